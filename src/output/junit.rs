//! `--out junit`: a suite for each host, with a test case for each state.

use rsalt_output::harmless;
use rsalt_result::{RunResult, StateKey, StateOutcome, StateResult};

use super::{as_nested, shortened};
use crate::model::{Cause, HostReturn, JobSpec, Outcome, state_headline};

/// Common parsers refuse a text of over 10 MB, and no reader wants one.
const TEXT_BYTES: usize = 64 << 10;
const ATTRIBUTE_BYTES: usize = 1 << 10;

/// One host's part of the document.
pub struct Suite {
    totals: Totals,
    xml: String,
}

#[derive(Clone, Copy, Default)]
struct Totals {
    tests: usize,
    failures: usize,
    errors: usize,
    skipped: usize,
    seconds: f64,
}

struct Case {
    name: String,
    seconds: f64,
    verdict: Verdict,
    /// What a terminal would show of it.
    text: String,
}

/// Each but the first has its reason, in one line.
enum Verdict {
    Passed,
    Failure(String),
    /// The host gave no answer.
    Error(String),
    Skipped(String),
}

impl Suite {
    pub fn of(job: &JobSpec, done: &HostReturn) -> Self {
        let (function, seeks_drift) = (&job.call.function, job.overrides.get("drift"));
        let seeks_drift = seeks_drift.is_some_and(|it| it.is_truthy());
        let mut states = Vec::from_iter(RunResult::read(&done.value).states);
        states.sort_by_key(|(_, state)| state.run_number);
        let mut cases = Vec::from_iter(
            states
                .iter()
                .map(|(key, it)| Case::of_state(key, it, seeks_drift)),
        );
        // A host that is not ok must never pass.
        let is_explained = done.outcome == Outcome::Ok || states.iter().any(|(_, it)| it.failed());
        if cases.is_empty() || !is_explained {
            cases.push(Case::of_answer(function, done));
        }
        Self::new(&done.host, done.seconds, &cases)
    }

    /// For a host of a stored job that has no result.
    pub fn unanswered(function: &str, host: &str, why: &str) -> Self {
        let case = Case {
            name: function.to_owned(),
            seconds: 0.0,
            verdict: Verdict::Error(why.to_owned()),
            text: String::new(),
        };
        Self::new(host, 0.0, &[case])
    }

    fn new(host: &str, seconds: f64, cases: &[Case]) -> Self {
        let count = |is: fn(&Verdict) -> bool| cases.iter().filter(|it| is(&it.verdict)).count();
        let totals = Totals {
            tests: cases.len(),
            failures: count(|it| matches!(it, Verdict::Failure(_))),
            errors: count(|it| matches!(it, Verdict::Error(_))),
            skipped: count(|it| matches!(it, Verdict::Skipped(_))),
            seconds,
        };
        let host = attribute(host);
        let body = String::from_iter(cases.iter().map(|case| case.xml(&host)));
        let xml = format!(
            "  <testsuite name=\"{host}\" hostname=\"{host}\" {} skipped=\"{}\">\n{body}  </testsuite>\n",
            totals.attributes(),
            totals.skipped
        );
        Self { totals, xml }
    }
}

pub fn document(job: &JobSpec, suites: impl IntoIterator<Item = Suite>) -> String {
    let (mut all, mut body) = (Totals::default(), String::new());
    for Suite { totals, xml } in suites {
        all.tests += totals.tests;
        all.failures += totals.failures;
        all.errors += totals.errors;
        all.seconds += totals.seconds;
        body += &xml;
    }
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"{}\" {}>\n{body}</testsuites>",
        attribute(&format!("{} {}", job.call.function, job.jid)),
        all.attributes()
    )
}

impl Totals {
    fn attributes(&self) -> String {
        format!(
            "tests=\"{}\" failures=\"{}\" errors=\"{}\" time=\"{}\"",
            self.tests,
            self.failures,
            self.errors,
            time(self.seconds)
        )
    }
}

impl Case {
    fn of_state(key: &StateKey, state: &StateResult, seeks_drift: bool) -> Self {
        let mut name = format!("{}.{}: {}", key.module, key.function, key.id);
        if key.name != key.id {
            name += &format!(" ({})", key.name);
        }
        let changes = state.changed().then(|| as_nested(&state.changes));
        let warnings = state.warnings().map(|text| format!("Warnings: {text}"));
        let parts = [Some(state.comment.trim().to_owned()), changes, warnings];
        Self {
            name,
            seconds: state.milliseconds() / 1000.0,
            verdict: match state.outcome() {
                StateOutcome::Failed => Verdict::Failure(state_headline(state)),
                StateOutcome::Skipped => Verdict::Skipped(state_headline(state)),
                StateOutcome::Changed if seeks_drift => Verdict::Failure(format!(
                    "Drift: {}",
                    state.comment.lines().next().unwrap_or_default()
                )),
                _ => Verdict::Passed,
            },
            text: Vec::from_iter(parts.into_iter().flatten()).join("\n"),
        }
    }

    fn of_answer(function: &str, done: &HostReturn) -> Self {
        let rest = done.details.iter().chain(&done.account).cloned();
        Self {
            name: function.to_owned(),
            seconds: done.seconds,
            verdict: match done.outcome {
                Outcome::Ok => Verdict::Passed,
                Outcome::Failed => Verdict::Failure(done.headline()),
                _ if done.cause == Some(Cause::Untouched) => Verdict::Skipped(done.headline()),
                _ => Verdict::Error(done.headline()),
            },
            text: Vec::from_iter([as_nested(&done.value)].into_iter().chain(rest)).join("\n"),
        }
    }

    fn xml(&self, host: &str) -> String {
        let text = escaped(&shortened(&self.text, TEXT_BYTES));
        let fault = |tag, why| format!("<{tag} message=\"{}\">{text}</{tag}>", attribute(why));
        let inner = match &self.verdict {
            Verdict::Passed => format!("<system-out>{text}</system-out>"),
            Verdict::Failure(why) => fault("failure", why),
            Verdict::Error(why) => fault("error", why),
            Verdict::Skipped(why) => format!("<skipped message=\"{}\"/>", attribute(why)),
        };
        format!(
            "    <testcase classname=\"{host}\" name=\"{}\" time=\"{}\">\n      {inner}\n    </testcase>\n",
            attribute(&self.name),
            time(self.seconds)
        )
    }
}

fn time(seconds: f64) -> String {
    let is_sound = seconds.is_finite() && seconds > 0.0;
    format!("{:.3}", if is_sound { seconds } else { 0.0 })
}

fn attribute(text: &str) -> String {
    escaped(&shortened(text, ATTRIBUTE_BYTES)).replace(['\n', '\r', '\t'], " ")
}

/// XML 1.0 cannot hold control characters or U+FFFE and U+FFFF, even escaped.
fn escaped(text: &str) -> String {
    harmless(text)
        .replace(['\u{fffe}', '\u{ffff}'], "?")
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
}
