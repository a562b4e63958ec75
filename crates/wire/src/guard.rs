//! What a host is to check after its run, and what it says if that goes badly.

use std::time::Duration;

use rsalt_result::{RunResult, StateKey, StateResult};
use rsalt_value::{Dict, Value};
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

    /// Gives a run one more failed entry, so that whoever reads only its states is not misled.
    pub fn add_to(&self, run: &mut Value) {
        let Some(states) = run.as_dict().map(Dict::shallow_copy) else {
            return;
        };
        let (name, function) = match self.kind {
            SetbackKind::Unhealthy => ("health", "unhealthy"),
            SetbackKind::RolledBack => ("rollback", "rolled_back"),
            SetbackKind::RolledBackPartly => ("rollback", "rolled_back_partly"),
            SetbackKind::RollbackFailed => ("rollback", "rollback_failed"),
        };
        let key = StateKey {
            module: Self::MODULE.to_owned(),
            id: name.to_owned(),
            name: name.to_owned(),
            function: function.to_owned(),
        };
        let earlier = RunResult::read(run).states;
        let last = earlier.values().map(|state| state.run_number).max();
        let entry = StateResult {
            name: Some(name.into()),
            id: Some(name.to_owned()),
            run_number: last.map_or(0, |number| number.saturating_add(1)),
            start_time: Some(jiff::Zoned::now().strftime("%H:%M:%S.%6f").to_string()),
            duration: Some(0.0_f64.into()),
            ..StateResult::failure(self.account.as_str())
        };
        states.insert(key.to_string(), entry.to_dict());
        *run = states.into();
    }
}
