//! What a host knows of why its states differ, and what it notes of a job that changes it.

use serde::{Deserialize, Serialize};

/// Of a state that changed, or would. A host's stored reply holds these names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Divergence {
    pub run_number: i64,
    pub reason: Reason,
    pub changes_on_every_run: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reason {
    /// The state asks for what it asked when the host last satisfied it.
    HostMoved,
    /// It asks for something else now, or is new to the host.
    TreeMoved,
    /// It only answers another state's change.
    Reaction,
    /// It is a command with no condition.
    Unconditional,
}

/// For the host's own history. Secrets are masked.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct JobCaption {
    pub arguments: String,
    pub note: Option<String>,
}
