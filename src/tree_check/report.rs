//! What a check found. A fault that many hosts share stands once.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use indexmap::IndexMap;
use rsalt_diagnostic::{Diagnostic, Severity};
use rsalt_value::{Dict, Value, dict};

/// `Display` is the text for a terminal.
#[derive(Default)]
pub struct Report {
    /// How many states compiled for each host.
    pub states: IndexMap<String, usize>,
    /// The functions that templates called and only a host can answer, `gpg`, and the
    /// grains that they read and the cache lacks.
    pub unanswered: BTreeSet<String>,
    /// The states, and the functions that need a host, which run without Python.
    pub native: BTreeSet<String>,
    /// What needs the Python bridge, and why.
    pub bridged: BTreeMap<String, String>,
    findings: IndexMap<Diagnostic, Vec<String>>,
}

pub struct Finding<'a> {
    pub diagnostic: &'a Diagnostic,
    /// Empty for a fault of the tree as a whole.
    pub hosts: &'a [String],
}

impl Report {
    pub(super) fn add(&mut self, diagnostic: Diagnostic, host: Option<&str>) {
        let hosts = self.findings.entry(diagnostic).or_default();
        if hosts.last().map(String::as_str) != host {
            hosts.extend(host.map(str::to_owned));
        }
    }

    pub fn findings(&self, severity: Severity) -> impl Iterator<Item = Finding<'_>> {
        let all = self
            .findings
            .iter()
            .map(|(diagnostic, hosts)| Finding { diagnostic, hosts });
        all.filter(move |finding| finding.diagnostic.severity == severity)
    }

    /// Whether there is no error. Warnings do not count.
    pub fn passed(&self) -> bool {
        self.findings(Severity::Error).next().is_none()
    }

    /// The form for `--out json`.
    pub fn to_value(&self) -> Value {
        let list = |severity| {
            self.findings(severity)
                .map(|finding| finding.to_value())
                .collect::<Value>()
        };
        Value::from(dict! {
            "result" => self.passed(),
            "states" => self.states.clone(),
            "errors" => list(Severity::Error),
            "warnings" => list(Severity::Warning),
            "unanswered" => self.unanswered.clone(),
            "native" => self.native.clone(),
            "bridge" => Dict::from_iter(&self.bridged),
        })
    }
}

impl Finding<'_> {
    fn to_value(&self) -> Value {
        let Diagnostic {
            message,
            location,
            notes,
            hint,
            ..
        } = self.diagnostic;
        Value::from(dict! {
            "message" => message.as_str(),
            "file" => location.as_ref().map(|at| at.file.as_str()),
            "line" => location.as_ref().map(|at| at.line),
            "column" => location.as_ref().map(|at| at.column),
            "notes" => notes.clone(),
            "hint" => hint.clone(),
            "hosts" => self.hosts,
        })
    }
}

impl fmt::Display for Finding<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let affected = match self.hosts {
            [] => return self.diagnostic.fmt(f),
            [first, second, more @ ..] if more.len() > 1 => {
                format!("{first}, {second} and {} more hosts", more.len())
            }
            few => few.join(", "),
        };
        self.diagnostic
            .clone()
            .note(format!("affects {affected}"))
            .fmt(f)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for finding in self
            .findings(Severity::Warning)
            .chain(self.findings(Severity::Error))
        {
            writeln!(f, "{finding}\n")?;
        }
        if !self.native.is_empty() {
            let names = Vec::from_iter(self.native.iter().map(String::as_str));
            writeln!(f, "Native: {}", names.join(", "))?;
        }
        for (subject, cause) in &self.bridged {
            writeln!(f, "Needs the Python bridge: {subject} ({cause})")?;
        }
        if !self.unanswered.is_empty() {
            let names = Vec::from_iter(self.unanswered.iter().map(String::as_str));
            writeln!(f, "Not answered without a host: {}", names.join(", "))?;
        }
        let count = |n: usize, noun: &str| format!("{n} {noun}{}", if n == 1 { "" } else { "s" });
        write!(
            f,
            "Checked {} on {}: {}, {}",
            count(self.states.values().sum(), "state"),
            count(self.states.len(), "host"),
            count(self.findings(Severity::Error).count(), "error"),
            count(self.findings(Severity::Warning).count(), "warning"),
        )
    }
}
