//! What outlives a job's results: each change of each host, and how each host stands.

pub mod caption;
mod chronicle;
mod diff;
mod historian;
mod outline;
mod standing;
mod tree_version;

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use rsalt_result::{StateKey, StateResult};
use serde::{Deserialize, Serialize};

pub use chronicle::{Chronicle, note_interrupted};
pub use historian::{Historian, drifted_hosts};
pub use standing::{Check, Finding, FindingKind, Observation, Sighting, Standing, Status};
pub use tree_version::TreeVersion;

use crate::model::Config;

const DAY: f64 = 86_400.0;

/// What one host's result adds.
#[derive(Clone)]
pub struct NewHistory {
    pub job: Arc<JobSummary>,
    pub tree: Option<TreeVersion>,
    pub time: Timestamp,
    /// Whether the job had lost its first controller, so that history may know of it already.
    pub is_late: bool,
    /// In the order of the run.
    pub changes: Vec<NewChange>,
    pub contact: Contact,
    pub observation: Option<Observation>,
}

#[derive(Clone)]
pub enum Contact {
    Answered,
    Failed(Outage),
    /// The result says nothing of whether the host can be reached.
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outage {
    pub seen: Sighting,
    pub why: String,
}

#[derive(Clone)]
pub struct NewChange {
    pub subject: Subject,
    pub result: ChangeResult,
    pub diff: String,
}

/// All that history keeps of a job. The names here are part of the store's format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JobSummary {
    pub jid: String,
    /// In microseconds. A jid that was chosen by hand can come again once its job has expired.
    pub started: i64,
    pub kind: JobKind,
    pub function: String,
    pub arguments: String,
    pub user: String,
    pub owner: Option<String>,
    pub note: Option<String>,
    pub undo_of: Option<String>,
    /// The outermost that it was a step of.
    pub orchestration: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum JobKind {
    States,
    Undo,
    Function,
    Command,
}

/// A state, or else a function with its first argument for a name.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Subject {
    pub function: String,
    pub id: Option<String>,
    pub name: String,
    pub sls: Option<String>,
}

/// The store keeps the numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangeResult {
    Changed = 0,
    /// It may have got halfway.
    Failed = 1,
    RolledBack = 2,
    /// The work began, and no answer came.
    Unknown = 3,
}

pub struct StoredChange {
    /// Its time in microseconds, moved on to the next that no other change has.
    pub id: i64,
    pub host: String,
    pub subject: Subject,
    pub result: ChangeResult,
    pub diff_bytes: i64,
    pub job: JobSummary,
    pub tree: Option<TreeVersion>,
}

/// Which changes to find. Each `None` takes all.
#[derive(Clone, Default)]
pub struct ChangeFilter {
    pub hosts: Option<Vec<String>>,
    /// Of ids, and so of times. Both are included.
    pub oldest: Option<i64>,
    pub newest: Option<i64>,
    /// A glob, or a file or folder.
    pub path: Option<String>,
    /// A glob for a state's ID, function or SLS.
    pub state: Option<String>,
    /// A glob for the user, or the person behind sudo.
    pub user: Option<String>,
    /// A job, or an orchestration.
    pub jid: Option<String>,
    pub owner: Option<String>,
}

impl JobSummary {
    /// Who was at the keyboard. A login of the API is nobody's sudo, whatever its name.
    pub fn person(&self) -> &str {
        let behind_sudo = self.user.strip_prefix("sudo_");
        (behind_sudo.filter(|_| self.owner.is_none())).unwrap_or(&self.user)
    }
}

impl JobKind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::States => "states",
            Self::Undo => "undo",
            Self::Function => "function",
            Self::Command => "command",
        }
    }
}

impl Subject {
    fn of(key: &StateKey, state: &StateResult) -> Self {
        Self {
            function: diff::label(&format!("{}.{}", key.module, key.function)),
            id: Some(diff::label(&key.id)),
            name: diff::label(&key.name),
            sls: (state.sls.as_deref().filter(|it| !it.is_empty())).map(diff::label),
        }
    }
}

impl ChangeResult {
    pub const ALL: [Self; 4] = [Self::Changed, Self::Failed, Self::RolledBack, Self::Unknown];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Changed => "changed",
            Self::Failed => "failed",
            Self::RolledBack => "rolled-back",
            Self::Unknown => "unknown",
        }
    }
}

impl StoredChange {
    pub fn time(&self) -> Timestamp {
        Timestamp::from_microsecond(self.id).unwrap_or_default()
    }
}

/// What is older is past its time. `None` keeps all.
pub fn horizon(config: &Config) -> Option<Timestamp> {
    Timestamp::now().checked_sub(keep_for(config)?).ok()
}

/// `None` keeps changes for ever.
pub(super) fn keep_for(config: &Config) -> Option<Duration> {
    let keep = Duration::try_from_secs_f64(config.settings.keep_changes_days * DAY).ok()?;
    Some(keep).filter(|keep| !keep.is_zero())
}
