//! What checks a job's work on each host, and what takes it back.

use std::time::Duration;

use rsalt_wire::{Guard, HealthCommand};
use serde::{Deserialize, Serialize};

/// All is off for a job that changes nothing, and only a state run has more than a health check.
#[derive(Clone, Serialize, Deserialize)]
pub struct Safeguards {
    pub health: Option<HealthCheck>,
    pub rollback: Rollback,
    /// Under a rollback, how long a host waits for the controller to show that it can still log in.
    pub confirm_timeout: Duration,
    /// Whether hosts keep what each change replaced.
    pub keeps_journal: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct HealthCheck {
    /// For the host's shell. It may hold a secret.
    pub command: String,
    /// How long it is tried until it passes.
    pub timeout: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Rollback {
    Off,
    /// A host that fails or is sick undoes the job.
    Host,
    /// So do the others, once the rollout stops.
    All,
}

impl Safeguards {
    /// `None` if a host has nothing to do after its run.
    pub fn for_hosts(&self) -> Option<Guard> {
        let health = self.health.clone();
        let guard = Guard {
            health: health
                .map(|HealthCheck { command, timeout }| HealthCommand { command, timeout }),
            confirm_timeout: self.rollback.is_on().then_some(self.confirm_timeout),
        };
        (guard.health.is_some() || guard.confirm_timeout.is_some()).then_some(guard)
    }
}

impl HealthCheck {
    pub const USUAL_TIMEOUT: Duration = Duration::from_secs(60);
}

impl Rollback {
    pub fn is_on(self) -> bool {
        self != Self::Off
    }
}

impl Default for Safeguards {
    fn default() -> Self {
        Self {
            health: None,
            rollback: Rollback::Off,
            confirm_timeout: Duration::from_secs(120),
            keeps_journal: false,
        }
    }
}
