//! What a check found. A fault that many hosts share stands once.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use indexmap::{IndexMap, IndexSet};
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
    /// Whether a warning fails the check.
    pub is_strict: bool,
    /// By the fault itself, however it was reached.
    findings: IndexMap<Diagnostic, Sightings>,
}

struct Sightings {
    first: Diagnostic,
    hosts: Vec<String>,
    /// Those whose rendering it stopped.
    sls_files: IndexSet<String>,
}

pub struct Finding<'a> {
    pub diagnostic: Diagnostic,
    /// Empty for a fault of the tree as a whole.
    pub hosts: &'a [String],
}

impl Report {
    pub(super) fn add(&mut self, diagnostic: Diagnostic, host: Option<&str>) {
        let (fault, sls) = apart_from_its_way(&diagnostic);
        let Sightings {
            hosts, sls_files, ..
        } = self.findings.entry(fault).or_insert(Sightings {
            first: diagnostic,
            hosts: Vec::new(),
            sls_files: IndexSet::new(),
        });
        sls_files.extend(sls);
        if hosts.last().map(String::as_str) != host {
            hosts.extend(host.map(str::to_owned));
        }
    }

    pub fn findings(&self, severity: Severity) -> impl Iterator<Item = Finding<'_>> {
        let all = self.findings.values().map(|seen| Finding {
            diagnostic: seen.described(),
            hosts: &seen.hosts,
        });
        all.filter(move |finding| finding.diagnostic.severity == severity)
    }

    /// Whether there is no error. Warnings count only in a strict check.
    pub fn passed(&self) -> bool {
        let fails = |fault: &Diagnostic| self.is_strict || fault.severity == Severity::Error;
        !self.findings.keys().any(fails)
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

/// A fault in `map.jinja` comes up in every SLS file and template that imports it. Also returns
/// which SLS file it was this time.
fn apart_from_its_way(seen: &Diagnostic) -> (Diagnostic, Option<String>) {
    if seen.location.is_none() {
        return (seen.clone(), None);
    }
    let rest = seen.message.strip_prefix("Rendering SLS '");
    let (sls, cause) = rest.and_then(|it| it.split_once("' failed: ")).unzip();
    let fault = Diagnostic {
        message: cause.unwrap_or(&seen.message).to_owned(),
        notes: Vec::new(),
        returned: None,
        ..seen.clone()
    };
    (fault, sls.map(str::to_owned))
}

impl Sightings {
    fn described(&self) -> Diagnostic {
        const SHOWN: usize = 5;
        let mut others = self.sls_files.iter().map(String::as_str);
        let is_new = |sls: &&str| !self.first.message.contains(&format!("'{sls}'"));
        let shown = Vec::from_iter(others.by_ref().filter(is_new).take(SHOWN)).join(", ");
        match others.count() {
            _ if shown.is_empty() => self.first.clone(),
            0 => self.first.clone().note(format!("it also stops {shown}")),
            more => (self.first.clone()).note(format!("it also stops {shown} and {more} more")),
        }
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
        } = &self.diagnostic;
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
        )?;
        match self.passed() || self.findings(Severity::Error).next().is_some() {
            true => Ok(()),
            false => f.write_str(". A strict check fails on warnings"),
        }
    }
}
