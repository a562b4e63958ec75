//! How one state ended.

use std::sync::LazyLock;

use rsalt_value::{Dict, Value};

use crate::Marks;

/// The keys of Salt's dict, which all results share.
struct Fields {
    name: Value,
    changes: Value,
    result: Value,
    comment: Value,
    sls: Value,
    run_number: Value,
    start_time: Value,
    duration: Value,
    id: Value,
}

static FIELDS: LazyLock<Fields> = LazyLock::new(|| Fields {
    name: "name".into(),
    changes: "changes".into(),
    result: "result".into(),
    comment: "comment".into(),
    sls: "__sls__".into(),
    run_number: "__run_num__".into(),
    start_time: "start_time".into(),
    duration: "duration".into(),
    id: "__id__".into(),
});

/// How one state went.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum StateOutcome {
    /// The host was already as the state wants it.
    Ok,
    /// It changed something, or under `test=True` it would.
    Changed,
    /// It failed, or a state that it requires did.
    Failed,
    /// A condition such as `unless` or `onchanges` kept it from running.
    Skipped,
}

impl StateOutcome {
    /// As [`StateResult::outcome`], from Salt's dict.
    pub(crate) fn read(state: &Dict) -> Self {
        let flag = |key| state.get(key)?.as_bool();
        let has_changed = state.get("changes").is_some_and(|it| it.is_truthy());
        let was_skipped = flag("__state_ran__") == Some(false) || flag("skip_watch") == Some(true);
        Self::of(flag("result"), has_changed, was_skipped)
    }

    /// A result that is neither true nor false proves nothing.
    fn of(result: Option<bool>, has_changed: bool, was_skipped: bool) -> Self {
        match result {
            Some(false) => Self::Failed,
            None => Self::Changed,
            Some(true) if has_changed => Self::Changed,
            Some(true) if was_skipped => Self::Skipped,
            Some(true) => Self::Ok,
        }
    }

    /// `ok`, `changed`, `failed` or `skipped`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Changed => "changed",
            Self::Failed => "failed",
            Self::Skipped => "skipped",
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct StateResult {
    /// `None` for a change that a dry run left undone.
    pub result: Option<bool>,
    pub comment: String,
    /// A dict, unless it was read from a function that only imitates a run.
    pub changes: Value,
    /// Its requisites kept it from running.
    pub was_held_back: bool,
    /// It is not to react to `watch`, although it changed nothing.
    pub skips_watch: bool,
    pub name: Option<Value>,
    /// `None` for an error of the run itself, which no state declared.
    pub id: Option<String>,
    pub sls: Option<String>,
    pub run_number: i64,
    /// The time of day on the host.
    pub start_time: Option<String>,
    /// Milliseconds: a number, or from an old Salt, text such as `1.5 ms`.
    pub duration: Option<Value>,
    /// Further keys, such as `warnings`, in the order in which they were given.
    pub extra: Dict,
    /// From a dry run. They are no part of Salt's dict.
    pub marks: Marks,
}

impl StateResult {
    pub fn new(result: Option<bool>, comment: impl Into<String>) -> Self {
        Self {
            result,
            comment: comment.into(),
            changes: Dict::new().into(),
            ..Self::default()
        }
    }

    pub fn failure(comment: impl Into<String>) -> Self {
        Self::new(Some(false), comment)
    }

    /// From Salt's dict, whatever it lacks.
    pub fn read(dict: &Value) -> Self {
        let mut state = Self::default();
        for (key, value) in dict.as_dict().into_iter().flatten() {
            match key.as_str() {
                Some("result") if value.is_none() => {}
                Some("result") => {
                    state.result = Some(value.is_truthy());
                    (state.extra).extend(value.as_bool().is_none().then_some((key, value)));
                }
                Some("comment") => state.comment = value.to_string(),
                Some("changes") => state.changes = value,
                Some("name") => state.name = Some(value),
                Some("__id__") => state.id = Some(value.to_string()),
                Some("__sls__") => state.sls = (!value.is_none()).then(|| value.to_string()),
                Some("__run_num__") => state.run_number = value.as_i64().unwrap_or(0),
                Some("start_time") => state.start_time = Some(value.to_string()),
                Some("duration") => state.duration = Some(value),
                _ => drop(state.extra.insert(key, value)),
            }
        }
        state.was_held_back = state.flag("__state_ran__") == Some(false);
        state.skips_watch = dict.get("skip_watch").is_some_and(|it| it.is_truthy());
        state
    }

    /// From what a state function in Python returned. An error is Salt's complaint about it.
    pub fn read_returned(returned: &Value) -> Result<Self, String> {
        let malformed = "Malformed state return. Data must be a dictionary type.";
        let dict = returned.as_dict().ok_or(malformed)?;
        let needed = ["name", "result", "changes", "comment"].into_iter();
        let lacking = Vec::from_iter(needed.filter(|key| !dict.contains_key(key))).join(", ");
        if !lacking.is_empty() {
            return Err(format!(
                "The following keys were not present in the state return: {lacking}."
            ));
        }
        let mut state = Self::read(returned);
        (state.changes.as_dict()).ok_or("'Changes' should be a dictionary.")?;
        if let Some(lines) = dict.get("comment").and_then(|it| it.to_vec()) {
            state.comment = joined(&lines);
        }
        state.extra.remove("result");
        // It has run, even if it returns the result of another that has not.
        state.was_held_back = false;
        Ok(state)
    }

    pub fn to_dict(&self) -> Dict {
        let fields = &*FIELDS;
        let field = |key: &Value, value: Value| (key.clone(), value);
        let name = field(&fields.name, self.name.as_ref().into());
        let changes = field(&fields.changes, self.changes.clone());
        let result = field(&fields.result, self.result.into());
        let comment = field(&fields.comment, (&self.comment).into());
        let run_number = field(&fields.run_number, self.run_number.into());
        let dict = match &self.id {
            Some(id) => Dict::from_iter([
                name,
                changes,
                result,
                comment,
                field(&fields.sls, self.sls.as_ref().into()),
                run_number,
                field(&fields.start_time, self.start_time.as_ref().into()),
                field(&fields.duration, self.duration.as_ref().into()),
                field(&fields.id, id.into()),
            ]),
            None => Dict::from_iter([comment, name, result, changes, run_number]),
        };
        dict.update(&self.extra);
        dict.extend(self.was_held_back.then_some(("__state_ran__", false)));
        dict
    }

    pub fn outcome(&self) -> StateOutcome {
        let result = self.result.filter(|_| !self.extra.contains_key("result"));
        let was_skipped = self.was_held_back || self.flag("skip_watch") == Some(true);
        StateOutcome::of(result, self.changed(), was_skipped)
    }

    pub fn failed(&self) -> bool {
        self.result == Some(false)
    }

    pub fn changed(&self) -> bool {
        self.changes.is_truthy()
    }

    pub fn is_parallel(&self) -> bool {
        self.extra.contains_key("__parallel__")
    }

    pub fn mark_parallel(&mut self) {
        self.extra.insert("__parallel__", true);
    }

    /// One to a line.
    pub fn warnings(&self) -> Option<String> {
        let warnings = self.extra.get("warnings")?;
        Some(joined(&warnings.to_vec().unwrap_or(vec![warnings])))
    }

    pub fn warn(&mut self, warning: String) {
        let warnings = self.extra.get_list("warnings").unwrap_or_default();
        warnings.push(warning);
        self.extra.insert("warnings", warnings);
    }

    pub fn milliseconds(&self) -> f64 {
        let text = Value::from(self.duration.as_ref()).to_string();
        text.trim_end_matches(" ms").parse().unwrap_or(0.0)
    }

    fn flag(&self, key: &str) -> Option<bool> {
        self.extra.get(key)?.as_bool()
    }
}

fn joined(lines: &[Value]) -> String {
    Vec::from_iter(lines.iter().map(Value::to_string)).join("\n")
}
