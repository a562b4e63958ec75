//! Gates that pass when an address gives the right answer.

use std::time::Duration;

use rsalt_result::NoUndo;

use crate::modules::http::{Pace, Query, Wanted};
use crate::prelude::*;

pub static STATES: Family<StateFunction> = Family::new(
    "http",
    &[
        state::<Once>("query"),
        state::<Wait>("wait_for_successful_query"),
    ],
);

#[derive(Arguments)]
#[args(ignores(text))]
pub struct Gate {
    /// The address.
    name: String,
    /// What the body must hold.
    #[arg(name = "match")]
    pattern: Option<String>,
    /// `string`, or `pcre` for a regular expression.
    #[arg(default = "string")]
    match_type: String,
    /// The status code that the answer must have.
    status: Option<Value>,
    /// `string`, `list` or `pcre`.
    #[arg(default = "string")]
    status_type: String,
    #[arg(flatten)]
    query: Query,
    #[arg(flatten)]
    pace: Pace,
}

impl Gate {
    fn judge(&self, data: Dict) -> Result<Report> {
        let text = |key| match data.get(key) {
            Some(Value::Bytes(bytes)) => String::from_utf8_lossy(&bytes).into_owned(),
            other => other.map(|it| it.to_string()).unwrap_or_default(),
        };
        let search = |pattern: &str, key| rsalt_pattern::regex(pattern)?.is_match(&text(key));
        let (mut findings, has_failed) = (Vec::new(), data.contains_key("error"));
        // Else a pattern such as `.*` or `^[^45]` would pass a server that is down.
        let is_answer = !has_failed || data.contains_key("body");
        if let Some(pattern) = &self.pattern {
            // The body of an error counts only if `status` can vouch for it.
            let counts = is_answer && (!has_failed || self.status.is_some());
            findings.push(match self.match_type.as_str() {
                "string" => (
                    format!("Match text \"{pattern}\" was"),
                    counts && text("body").contains(pattern),
                ),
                "pcre" => (
                    format!("Match pattern \"{pattern}\" was"),
                    search(pattern, "body")? && counts,
                ),
                other => bail!("match_type must be string or pcre, not {other}"),
            });
        }
        if let Some(status) = &self.status {
            let (found, wanted) = (text("status"), status.to_string());
            let kind = match self.status_type.as_str() {
                "string" if status.to_vec().is_some() => "list",
                kind => kind,
            };
            findings.push(match kind {
                "string" => (format!("Status {wanted} was"), wanted == found),
                "pcre" => (
                    format!("Status pattern \"{wanted}\" was"),
                    search(&wanted, "status")? && is_answer,
                ),
                "list" if Vec::<String>::from_value(status.clone())?.contains(&found) => {
                    (format!("Status {found} was"), true)
                }
                "list" => (format!("Statuses {wanted} were"), false),
                other => bail!("status_type must be string, list or pcre, not {other}"),
            });
        }
        if findings.is_empty() {
            bail!(" Either match text (match) or a status code (status) is required.");
        }
        let passed = findings.iter().all(|(_, found)| *found);
        let sentences = findings
            .iter()
            .map(|(what, found)| format!("{what} {}found.", if *found { "" } else { "not " }));
        let mut report =
            Report::new(Vec::from_iter(sentences).join(" "), Dict::new()).succeeded(passed);
        report
            .warnings
            .extend(data.get_str("error").filter(|_| !passed));
        report.extra.insert("data", data);
        Ok(report)
    }

    /// A dry run sends nothing.
    fn check(&self) -> Result<Check<()>> {
        let mut preview = self.judge(Dict::new())?;
        preview.result = None;
        preview.comment += " (TEST MODE)";
        let no_undo = (!self.query.only_asks()).then_some(NoUndo::NoInverse);
        Ok(Check::Needs { plan: (), preview }.without_undo(no_undo))
    }

    fn ask(&self, host: &Changer, limit: Duration) -> Result<Dict> {
        let wanted = Wanted {
            status: true,
            text: true,
        };
        self.query.send(host, &self.name, wanted, limit)
    }
}

/// Sends a request from the host, and fails unless the answer has `match` and `status`.
#[derive(Arguments)]
pub struct Once {
    #[arg(flatten)]
    gate: Gate,
    /// Seconds for which to try again while the request fails.
    wait_for: Option<Duration>,
}

impl State for Once {
    type Plan = ();

    fn check(&self, _: &Run) -> Result<Check<()>> {
        self.gate.check()
    }

    fn apply(&self, (): (), host: &Changer) -> Result<Report> {
        let (gate, is_answer) = (&self.gate, |data: &Dict| !data.contains_key("error"));
        gate.judge(match self.wait_for.filter(|wait| !wait.is_zero()) {
            Some(wait) => gate
                .pace
                .repeat(wait, |limit| gate.ask(host, limit), is_answer)?,
            None => gate.ask(host, Duration::MAX)?,
        })
    }
}

/// As `http.query`, again and again until it succeeds.
#[derive(Arguments)]
pub struct Wait {
    #[arg(flatten)]
    gate: Gate,
    /// Seconds after which it fails.
    #[arg(default = 300)]
    wait_for: Duration,
}

impl State for Wait {
    type Plan = ();

    fn check(&self, _: &Run) -> Result<Check<()>> {
        self.gate.check()
    }

    fn apply(&self, (): (), host: &Changer) -> Result<Report> {
        let attempt = |limit| self.gate.judge(self.gate.ask(host, limit)?);
        (self.gate.pace).repeat(self.wait_for, attempt, |report| report.result == Some(true))
    }
}
