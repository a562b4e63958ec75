//! How a host stands, and what each state run does to that knowledge. The names of what is
//! serialized here are part of the store's format.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::{Outage, Subject};

/// Of each kind, for one host.
const MOST_FINDINGS: usize = 1000;

/// Worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Failed,
    Unreachable,
    Drifted,
    Pending,
    NeverChecked,
    InStep,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Standing {
    pub check: Option<Check>,
    /// Until the host next answers.
    pub outage: Option<Outage>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sighting {
    /// In microseconds.
    pub time: i64,
    pub jid: String,
}

/// What the state runs so far have shown, less the list of findings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Check {
    /// The last highstate, or the last run if there was none.
    pub seen: Sighting,
    pub scope: String,
    is_of_highstate: bool,
    /// A narrower run since then, which found something.
    troubled: Option<Sighting>,
    /// The time of the last run of any scope.
    pub updated: i64,
    /// Why no state ran.
    pub error: Option<String>,
    /// In the order of [`FindingKind::ALL`].
    counts: [usize; 4],
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub kind: FindingKind,
    pub state: Subject,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FindingKind {
    Failed,
    Drifted,
    Pending,
    EveryRun,
}

/// What one state run saw.
#[derive(Clone)]
pub struct Observation {
    pub seen: Sighting,
    /// Whether later runs may have been heard of first.
    pub is_late: bool,
    pub reach: Reach,
    pub scope: String,
    pub error: Option<String>,
    pub states: HashSet<Subject>,
    pub findings: Vec<Finding>,
}

/// Which earlier findings a run replaces.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Highstate,
    /// Those of its SLS files, which may have lost states since.
    Files,
    States,
}

impl Status {
    pub const ALL: [Self; 6] = [
        Self::Failed,
        Self::Unreachable,
        Self::Drifted,
        Self::Pending,
        Self::NeverChecked,
        Self::InStep,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Failed => "failed",
            Self::Unreachable => "unreachable",
            Self::Drifted => "drifted",
            Self::Pending => "pending",
            Self::NeverChecked => "never-checked",
            Self::InStep => "in-step",
        }
    }
}

impl FindingKind {
    pub const ALL: [Self; 4] = [Self::Failed, Self::Drifted, Self::Pending, Self::EveryRun];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Failed => "failed",
            Self::Drifted => "drifted",
            Self::Pending => "pending",
            Self::EveryRun => "every_run",
        }
    }
}

impl Standing {
    pub fn status(&self) -> Status {
        let has = |kind| self.count(kind) > 0;
        match &self.check {
            _ if self.outage.is_some() => Status::Unreachable,
            None => Status::NeverChecked,
            Some(check) if check.error.is_some() || has(FindingKind::Failed) => Status::Failed,
            _ if has(FindingKind::Drifted) => Status::Drifted,
            _ if has(FindingKind::Pending) => Status::Pending,
            _ => Status::InStep,
        }
    }

    pub fn count(&self, kind: FindingKind) -> usize {
        (self.check.as_ref()).map_or(0, |check| check.counts[kind as usize])
    }

    /// What the status rests on.
    pub fn as_of(&self) -> Option<&Sighting> {
        if let Some(outage) = &self.outage {
            return Some(&outage.seen);
        }
        let check = self.check.as_ref()?;
        let troubled = (check.troubled.as_ref()).filter(|_| self.status() != Status::InStep);
        Some(troubled.unwrap_or(&check.seen))
    }

    pub fn why(&self) -> Option<&str> {
        let outage = self.outage.as_ref().map(|outage| outage.why.as_str());
        outage.or_else(|| self.check.as_ref()?.error.as_deref())
    }
}

impl Observation {
    /// What is known with this added, or `None` if it adds nothing.
    pub fn over(self, known: Option<(Check, Vec<Finding>)>) -> Option<(Check, Vec<Finding>)> {
        let (mut check, mut findings) = known.unwrap_or_default();
        let is_highstate = self.reach == Reach::Highstate;
        let has_same_scope = is_highstate || (!check.is_of_highstate && check.scope == self.scope);
        let is_own_answer =
            (check.troubled.iter().chain([&check.seen])).any(|it| it.jid == self.seen.jid);
        // A slip in the name of an SLS says nothing of the host.
        if (self.error.is_some() && !has_same_scope)
            || (self.is_late && self.seen.time < check.updated && !is_own_answer)
        {
            return None;
        }
        if self.error.is_none() {
            let files = HashSet::<_>::from_iter(self.states.iter().map(|state| &state.sls));
            findings.retain(|Finding { state, .. }| match self.reach {
                Reach::Highstate => false,
                // One with no SLS tells of an earlier run as a whole, as its rollback does.
                Reach::Files => state.sls.is_some() && !files.contains(&state.sls),
                Reach::States => !self.states.contains(state),
            });
        }
        let is_trouble = |finding: &Finding| finding.kind != FindingKind::EveryRun;
        check.updated = self.seen.time;
        if is_highstate || !check.is_of_highstate {
            (check.seen, check.scope, check.error) = (self.seen, self.scope, self.error);
            (check.is_of_highstate, check.troubled) = (is_highstate, None);
        } else if self.findings.iter().any(is_trouble) {
            check.troubled = Some(self.seen);
        }
        findings.extend(self.findings);
        check.counts = [0; 4];
        findings.retain(|finding| {
            check.counts[finding.kind as usize] += 1;
            check.counts[finding.kind as usize] <= MOST_FINDINGS
        });
        Some((check, findings))
    }
}
