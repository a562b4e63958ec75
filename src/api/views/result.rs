//! `GET /jobs/JID/hosts/ID`: one host's result as a terminal shows it, a page of states at a time.

use axum::extract::rejection::PathRejection;
use axum::extract::{Path, State};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use rsalt_output::{Format, Style, harmless, render};
use rsalt_result::{RunResult, StateKey, StateOutcome, StateResult};
use rsalt_value::{Dict, Value, dict};
use tokio::sync::Semaphore;

use super::{Parameters, Patterns, Window, hosts, is_among, next_offset};
use crate::api::access::User;
use crate::api::exchange::{Data, Problem, Result};
use crate::api::routes::Shared;
use crate::jobs::{HostLine, Store, status};
use crate::model::{CommandOutput, HostReturn, HostStatus, JobSpec, Record, is_own_failure};
use crate::output::{as_nested, shortened};

/// Of one text.
const TEXT_BYTES: usize = 32 << 10;
/// A page ends with the state that takes its texts past this.
const PAGE_BYTES: usize = 512 << 10;
const ERRORS_SHOWN: usize = 20;
/// In the order in which they are shown.
const OUTCOMES: [(&str, StateOutcome); 4] = [
    ("failed", StateOutcome::Failed),
    ("changed", StateOutcome::Changed),
    ("skipped", StateOutcome::Skipped),
    ("ok", StateOutcome::Ok),
];

/// A result is read whole, so this bounds the memory that readers take.
static READING: Semaphore = Semaphore::const_new(4);

struct Selection {
    outcomes: Option<Vec<StateOutcome>>,
    patterns: Patterns,
    is_by_outcome: bool,
    window: Window,
}

/// The texts of one reply.
#[derive(Default)]
struct Texts {
    bytes: usize,
    is_cut: bool,
}

pub async fn show(
    State(server): Shared,
    user: User,
    names: Result<Path<(String, String)>, PathRejection>,
    given: Parameters,
) -> Result<Response> {
    let Path((jid, id)) = names.map_err(Problem::invalid)?;
    let job = server.visible_job(&user, &jid).await?;
    given.only(&["outcome", "match", "offset", "limit", "order", "format"])?;
    let is_text = given.choice("format", &[("json", false), ("text", true)])?;
    let is_by_outcome = given.choice("order", &[("status", true), ("run", false)])?;
    let selection = Selection {
        outcomes: given.choices("outcome", &OUTCOMES)?,
        patterns: given.patterns("match")?,
        is_by_outcome: is_by_outcome != Some(false),
        window: given.window(50, 500)?,
    };
    let turn = READING.acquire().await.map_err(Problem::ours)?;
    let reply = server.blocking(move |server| {
        // Held here, since the work goes on when a client hangs up.
        let _turn = turn;
        let line = status::host_line(&server.store, &job, &id)?;
        let line = line.ok_or_else(|| Problem::not_found(format!("host {id} in job {jid}")))?;
        // A collection may yet bring the answer of any other.
        let has_answered = line.status.is_ok() || line.status == HostStatus::Failed;
        let version =
            has_answered.then(|| format!("{} {}", job.jid, Value::from(hosts::entry(&line))));
        let reading =
            (server.recent.results).get_or(version, || read(&server.store, &job, &line))?;
        let (done, run) = &*reading;
        if is_text == Some(true) {
            let kind = [(header::CONTENT_TYPE, "text/plain; charset=utf-8")];
            return Ok((kind, whole_text(&line, done.as_ref())).into_response());
        }
        Ok(Data(selection.page(&line, done.as_ref(), run).into()).into_response())
    });
    reply.await
}

fn read(store: &Store, job: &JobSpec, line: &HostLine) -> Result<(Option<HostReturn>, RunResult)> {
    let done = match line.status.has_ended() {
        true => store.result_of(&job.jid, &line.id)?,
        false => None,
    };
    let run = match done.as_ref().filter(|done| done.has_answered()) {
        Some(done) => RunResult::read(&done.value),
        None => states_so_far(store.finished_states(&job.jid, &line.id)?),
    };
    Ok((done, run))
}

fn states_so_far(records: Vec<Record>) -> RunResult {
    let state = |record| {
        let Record::StateFinished { state, report, .. } = record else {
            return None;
        };
        let (module, function) = state.function.split_once('.')?;
        let key = StateKey {
            module: module.to_owned(),
            function: function.to_owned(),
            id: state.id,
            name: state.name,
        };
        Some((key, StateResult::read(&report)))
    };
    RunResult {
        states: records.into_iter().filter_map(state).collect(),
    }
}

fn whole_text(line: &HostLine, done: Option<&HostReturn>) -> String {
    let Some(done) = done else {
        let why = line.headline.as_deref().unwrap_or(line.status.as_str());
        return format!("{}:\n    {why}\n", line.id);
    };
    let format = done.outputter.as_ref().and_then(|name| name.parse().ok());
    let answer = dict! {&line.id => done.value.clone()}.into();
    let text = render(format.unwrap_or(Format::Nested), &answer, &Style::default());
    let rest = done.details.iter().chain(&done.account);
    text + "\n" + &String::from_iter(rest.map(|it| format!("\n{}\n", harmless(it))))
}

impl Selection {
    fn page(&self, line: &HostLine, done: Option<&HostReturn>, run: &RunResult) -> Dict {
        let mut states = Vec::from_iter(&run.states);
        states.retain(|(key, _)| self.patterns.fit(&key.id) || self.patterns.fit(&key.name));
        let counts = dict! {"total" => states.len()};
        counts.extend(OUTCOMES.map(|(name, outcome)| {
            let with_it = states.iter().filter(|(_, it)| it.outcome() == outcome);
            (name, with_it.count())
        }));
        states.retain(|(_, state)| is_among(&self.outcomes, state.outcome()));
        states
            .sort_by_key(|(_, state)| (self.is_by_outcome.then(|| rank(state)), state.run_number));

        let (mut texts, mut shown) = (Texts::default(), Vec::new());
        let range = self.window.within(states.len());
        for (key, state) in &states[range.clone()] {
            shown.push(texts.state(key, state));
            if texts.bytes > PAGE_BYTES {
                break;
            }
        }
        let page = dict! {"host" => hosts::entry(line)};
        page.update(&texts.answer(line, done, !run.states.is_empty()));
        page.update(&dict! {
            "counts" => counts,
            "matched" => states.len(),
            "next" => next_offset(range.start + shown.len(), states.len()),
            "is_cut" => texts.is_cut,
            "states" => shown,
        });
        page
    }
}

fn rank(state: &StateResult) -> (Option<usize>, bool) {
    let place = OUTCOMES.iter().position(|row| row.1 == state.outcome());
    (place, !is_own_failure(state))
}

/// A terminal shows a control sequence as no text. Each redrawing of a line gets a line of its own.
fn as_printed(text: &str) -> String {
    let mut parts = text.split("\x1b[");
    let mut plain = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let end = part.trim_start_matches(|letter| matches!(letter, '0'..='?'));
        match end.strip_prefix(|letter| matches!(letter, '@'..='~')) {
            Some(rest) => plain.push_str(rest),
            None => plain.extend(["\x1b[", part]),
        }
    }
    plain.replace("\r\n", "\n").replace('\r', "\n")
}

impl Texts {
    fn of(&mut self, text: &str) -> String {
        let short = shortened(text, TEXT_BYTES);
        self.is_cut |= text.len() > TEXT_BYTES;
        self.bytes += short.len();
        harmless(&short).into_owned()
    }

    fn command(&mut self, command: &CommandOutput) -> Dict {
        dict! {
            "retcode" => command.retcode,
            "stdout" => self.of(&as_printed(&command.stdout)),
            "stderr" => self.of(&as_printed(&command.stderr)),
        }
    }

    /// All but the states.
    fn answer(&mut self, line: &HostLine, done: Option<&HostReturn>, has_states: bool) -> Dict {
        let answered = done.filter(|done| done.has_answered());
        let command = done.and_then(|it| CommandOutput::of(&it.value));
        let errors = match done {
            None => Vec::from_iter(line.headline.clone()),
            Some(done) if !done.details.is_empty() => done.details.clone(),
            Some(done) if !done.has_answered() => vec![done.value.to_string()],
            Some(_) => Vec::new(),
        };
        self.is_cut |= errors.len() > ERRORS_SHOWN;
        // The errors that stop a run are its answer too.
        let is_told = |done: &&HostReturn| !errors.is_empty() && done.value.as_list().is_some();
        let output = answered.filter(|done| !has_states && command.is_none() && !is_told(done));
        let output = output.map(|done| match done.value.as_str() {
            Some(text) => text.to_owned(),
            None => as_nested(&done.value),
        });
        dict! {
            "retcode" => answered.map(|done| done.retcode),
            "attempts" => done.map_or(0, |done| done.attempts),
            "errors" => Value::from_iter(errors.iter().take(ERRORS_SHOWN).map(|it| self.of(it))),
            "account" => answered.and_then(|done| done.account.as_deref()).map(|it| self.of(it)),
            "output" => output.map(|text| self.of(&as_printed(&text))),
            "command" => command.map(|it| self.command(&it)),
        }
    }

    fn state(&mut self, key: &StateKey, state: &StateResult) -> Dict {
        let command = CommandOutput::of(&state.changes);
        let (mut others, mut diff) = (state.changes.clone(), None);
        if let Some(changes) = state.changes.as_dict().map(Dict::shallow_copy) {
            diff = changes.get_str("diff");
            let of_command = command
                .iter()
                .flat_map(|_| ["pid", "retcode", "stdout", "stderr"]);
            for name in of_command.chain(diff.as_ref().map(|_| "diff")) {
                changes.remove(name);
            }
            others = changes.into();
        }
        let warnings = state.extra.get("warnings");
        let warnings = warnings.map(|all| all.to_vec().unwrap_or(vec![all]));
        let warnings = warnings.iter().flatten().take(ERRORS_SHOWN);
        dict! {
            "number" => state.run_number,
            "id" => self.of(&key.id),
            "name" => self.of(&key.name),
            "function" => self.of(&format!("{}.{}", key.module, key.function)),
            "sls" => state.sls.as_deref().map(|it| self.of(it)),
            "outcome" => state.outcome().as_str(),
            "result" => state.result,
            "comment" => self.of(&as_printed(state.comment.trim())),
            "warnings" => Value::from_iter(warnings.map(|it| self.of(&it.to_string()))),
            "started" => state.start_time.as_deref().map(|it| self.of(it)),
            "milliseconds" => Some(state.milliseconds()).filter(|it| it.is_finite()),
            "command" => command.map(|it| self.command(&it)),
            "diff" => diff.map(|it| self.of(&it)),
            "changes" => others.is_truthy().then(|| self.of(&as_nested(&others))),
        }
    }
}
