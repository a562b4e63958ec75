//! What a host is to check after its run, and what it says if that goes badly.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// A host stores this while its timer runs, so the names are part of that format.
#[derive(Clone, Serialize, Deserialize)]
pub struct Guard {
    pub health: Option<HealthCommand>,
    /// Roll back after a failure, or unless a new login confirms the job within this time.
    pub confirm_timeout: Option<Duration>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct HealthCommand {
    pub command: String,
    pub timeout: Duration,
}

/// Why a guarded job does not count as done, whatever its states say.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Setback {
    pub kind: SetbackKind,
    /// What went wrong, and how the host stands now.
    pub account: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SetbackKind {
    /// The health check failed, and nothing was undone.
    Unhealthy,
    RolledBack,
    /// Some changes have no inverse, or something else has changed them since.
    RolledBackPartly,
    /// Something could not be restored, or the host is sick all the same.
    RollbackFailed,
}

impl Setback {
    /// The module of the entry that tells of a setback among a run's states.
    pub const MODULE: &str = "rollout";
}
