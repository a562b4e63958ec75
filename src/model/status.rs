//! How a job and each of its hosts stand, in the words that lists use.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::{Cause, HostReturn, Outcome, StateCounts};

/// In the order in which a person wants to see them. The names are part of the store's format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum HostStatus {
    Failed,
    NoReturn,
    NotConnected,
    Running,
    /// Its turn has not come.
    Waiting,
    /// The job stopped before its turn.
    Skipped,
    /// It ended ok, and a state changed something or would.
    Changed,
    Ok,
}

/// How many hosts have each status. One that no host has is left out.
pub type HostCounts = BTreeMap<HostStatus, usize>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JobState {
    Running,
    /// It starts no more hosts, and waits for those at work.
    Cancelling,
    Cancelled,
    /// Its controller died.
    Interrupted,
    /// Some host did not end ok.
    Failed,
    Ok,
}

/// A request that a job stop.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cancellation {
    pub by: String,
    pub time: Timestamp,
    /// Whether the work on hosts is to get SIGTERM too.
    pub terminates: bool,
}

impl HostStatus {
    pub const NAMES: [(&str, Self); 8] = [
        ("failed", Self::Failed),
        ("no-return", Self::NoReturn),
        ("not-connected", Self::NotConnected),
        ("running", Self::Running),
        ("waiting", Self::Waiting),
        ("skipped", Self::Skipped),
        ("changed", Self::Changed),
        ("ok", Self::Ok),
    ];

    pub fn of(done: &HostReturn, states: StateCounts) -> Self {
        match done.outcome {
            Outcome::Ok if states.changed > 0 => Self::Changed,
            Outcome::Ok => Self::Ok,
            Outcome::Failed => Self::Failed,
            Outcome::NoReturn => Self::NoReturn,
            Outcome::NotConnected if done.cause == Some(Cause::Untouched) => Self::Skipped,
            Outcome::NotConnected => Self::NotConnected,
        }
    }

    pub fn as_str(self) -> &'static str {
        Self::NAMES[self as usize].0
    }

    pub fn named(name: &str) -> Option<Self> {
        let row = Self::NAMES.iter().find(|row| row.0 == name);
        row.map(|row| row.1)
    }

    pub fn is_ok(self) -> bool {
        matches!(self, Self::Changed | Self::Ok)
    }

    pub fn has_ended(self) -> bool {
        !matches!(self, Self::Running | Self::Waiting)
    }
}

impl JobState {
    pub const NAMES: [(&str, Self); 6] = [
        ("running", Self::Running),
        ("cancelling", Self::Cancelling),
        ("cancelled", Self::Cancelled),
        ("interrupted", Self::Interrupted),
        ("failed", Self::Failed),
        ("ok", Self::Ok),
    ];

    pub fn as_str(self) -> &'static str {
        Self::NAMES[self as usize].0
    }

    pub fn has_controller(self) -> bool {
        matches!(self, Self::Running | Self::Cancelling)
    }
}

impl Cancellation {
    pub fn now(by: impl Into<String>, terminates: bool) -> Self {
        Self {
            by: by.into(),
            time: Timestamp::now(),
            terminates,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_variant_has_its_own_name() {
        for (name, status) in HostStatus::NAMES {
            assert_eq!(status.as_str(), name);
        }
        for (name, state) in JobState::NAMES {
            assert_eq!(state.as_str(), name);
        }
    }
}
