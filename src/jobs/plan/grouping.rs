//! Turns the hosts' dry runs into a list of changes.

use std::cmp::Reverse;
use std::collections::HashMap;

use indexmap::IndexMap;
use rsalt_result::{RunResult, StateKey, StateOutcome, StateResult};
use rsalt_value::Value;
use rsalt_wire::StateMarks;

use super::details;
use crate::model::{ChangeDetail, HostReturn, Plan, PlanNotice, PlannedChange};

pub struct Grouping {
    /// Whether a host's answer counts only with its fingerprint.
    needs_fingerprints: bool,
    changes: Changes,
    failures: Changes,
    changed: Vec<String>,
    unchanged: Vec<String>,
    errors: Notices,
    unreachable: Notices,
    warnings: Notices,
}

#[derive(Default)]
struct Changes {
    /// By what hosts must have in common to share an entry.
    groups: IndexMap<PlannedChange, PlannedChange>,
    /// Where each function and ID first stood in a run, and which of them was met first.
    places: HashMap<(String, String), (i64, usize)>,
}

#[derive(Default)]
struct Notices(IndexMap<String, Vec<String>>);

impl Grouping {
    pub fn new(needs_fingerprints: bool) -> Self {
        Self {
            needs_fingerprints,
            changes: Changes::default(),
            failures: Changes::default(),
            changed: Vec::new(),
            unchanged: Vec::new(),
            errors: Notices::default(),
            unreachable: Notices::default(),
            warnings: Notices::default(),
        }
    }

    pub fn add(&mut self, host: &str, result: Option<HostReturn>) {
        let Some(done) = result else {
            return self.unreachable.add("no-return", host);
        };
        if let Some(cause) = done.cause {
            return self.unreachable.add(cause.as_str(), host);
        }
        let run = RunResult::read(&done.value);
        if run.states.is_empty() && done.retcode != 0 {
            return self.errors.add(&error_text(&done.value), host);
        }
        if done.plan.is_none() && self.needs_fingerprints {
            let why = "This kind of run cannot be held to a plan, as when all of it takes the Python bridge";
            return self.errors.add(why, host);
        }
        let plan = done.plan.unwrap_or_default();
        for warning in &plan.warnings {
            self.warnings.add(warning, host);
        }
        let marks = HashMap::<_, _>::from_iter(plan.marks.iter().map(|it| (it.run_number, it)));
        let files = plan.new_files.iter();
        let files = HashMap::<_, _>::from_iter(files.map(|it| ((it.run_number, &*it.name), it)));
        for (key, state) in &run.states {
            let list = match state.outcome() {
                StateOutcome::Changed => &mut self.changes,
                StateOutcome::Failed => &mut self.failures,
                _ => continue,
            };
            let mut change = change_of(key, state, marks.get(&state.run_number).copied());
            let find = |name: &str| files.get(&(state.run_number, name)).copied();
            change.details = details::with_new_files(change.details, find);
            list.add(change, state, host);
        }
        match run.counts() {
            counts if counts.changed > 0 => self.changed.push(host.to_owned()),
            counts if counts.failed == 0 => self.unchanged.push(host.to_owned()),
            _ => {}
        }
    }

    pub fn finish(self) -> Plan {
        Plan {
            changes: self.changes.finish(),
            failures: self.failures.finish(),
            changed: self.changed,
            unchanged: self.unchanged,
            errors: self.errors.finish(),
            unreachable: self.unreachable.finish(),
            warnings: self.warnings.finish(),
            ..Plan::default()
        }
    }
}

impl Changes {
    fn add(&mut self, change: PlannedChange, state: &StateResult, host: &str) {
        let place = (state.run_number, self.places.len());
        let identity = (change.function.clone(), change.id.clone());
        self.places.entry(identity).or_insert(place);
        let bare = details::without_context(&change.details);
        let mut common = PlannedChange {
            details: bare.clone(),
            ..change.clone()
        };
        common.details.sort_by(|a, b| a.path.cmp(&b.path));
        let group = self.groups.entry(common).or_insert_with(|| change.clone());
        if group.details != change.details {
            group.details = bare;
        }
        if group.hosts.last().is_none_or(|last| last != host) {
            group.hosts.push(host.to_owned());
        }
    }

    /// Of one state's entries, the one with the most hosts comes first.
    fn finish(self) -> Vec<PlannedChange> {
        let mut changes = Vec::from_iter(self.groups.into_values());
        changes.sort_by_cached_key(|it| {
            let place = self.places.get(&(it.function.clone(), it.id.clone()));
            (place.copied(), Reverse(it.hosts.len()))
        });
        changes
    }
}

impl Notices {
    fn add(&mut self, message: &str, host: &str) {
        let hosts = self.0.entry(message.to_owned()).or_default();
        hosts.push(host.to_owned());
    }

    fn finish(self) -> Vec<PlanNotice> {
        let notice = |(message, hosts)| PlanNotice { message, hosts };
        self.0.into_iter().map(notice).collect()
    }
}

fn change_of(key: &StateKey, state: &StateResult, marks: Option<&StateMarks>) -> PlannedChange {
    let mut details = details::of(&state.changes);
    let shows_a_file = |detail: &ChangeDetail| {
        let is_content = |key: &String| key == "diff" || key == "newfile";
        detail.is_diff || detail.path.last().is_some_and(is_content)
    };
    // These comments only repeat the details.
    let is_told_whole = key.module == "ini"
        || state.comment == "It would be undone"
        || (key.module == "file" && matches!(&*key.function, "directory" | "recurse" | "managed"));
    let is_needed = state.failed() || !details.iter().any(|it| is_told_whole || shows_a_file(it));
    let arguments = marks.iter().flat_map(|it| &it.arguments);
    details.extend(arguments.map(|(name, value)| ChangeDetail {
        path: vec![name.clone()],
        text: value.clone(),
        is_diff: false,
    }));
    let comment = state.comment.trim();
    PlannedChange {
        step: None,
        function: format!("{}.{}", key.module, key.function),
        id: key.id.clone(),
        name: key.name.clone(),
        comment: (is_needed && !comment.is_empty()).then(|| comment.to_owned()),
        details,
        cannot_be_undone: marks.and_then(|it| it.no_undo.clone()),
        cannot_be_predicted: marks.and_then(|it| it.unpredictable.clone()),
        hosts: Vec::new(),
    }
}

pub fn error_text(answer: &Value) -> String {
    match answer.to_vec() {
        Some(lines) => Vec::from_iter(lines.iter().map(Value::to_string)).join("\n"),
        None if answer.is_truthy() => answer.to_string(),
        None => {
            "No states ran: the top file matches nothing, or the SLS files are empty".to_owned()
        }
    }
}
