//! What a job reports as it runs.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use rsalt_value::Dict;
use rsalt_wire::{Progress, Reply, Setback, SetbackKind};
use serde::{Deserialize, Serialize};

use super::StateCounts;
use super::record::{read_time, write_time};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Event {
    JobStarted {
        hosts: Vec<String>,
    },
    /// The controller turns to this host.
    HostStarted {
        host: String,
    },
    /// The work has begun on the host, so from here on it is never started again.
    HostRunning {
        host: String,
    },
    /// A try failed, and another follows.
    HostRetrying {
        host: String,
        cause: String,
    },
    Progress {
        host: String,
        progress: Progress,
    },
    /// The host ended ok, and its result waits, since the rollout may yet be rolled back.
    HostHeld {
        host: String,
    },
    Orchestrated(super::Milestone),
    /// Exactly one for each host.
    HostDone(Arc<HostResult>),
    JobDone,
}

/// How a host ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Outcome {
    /// It answered, and the work succeeded.
    Ok,
    /// It answered, and the work failed.
    Failed,
    /// The work started, and its result is not known.
    NoReturn,
    /// Nothing ran.
    NotConnected,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HostResult {
    pub host: String,
    pub ending: Ending,
    /// How many times the controller dialled.
    pub attempts: u32,
    #[serde(serialize_with = "write_time", deserialize_with = "read_time")]
    pub started: Timestamp,
    pub duration: Duration,
    /// The files that the host fetched, as `env:path`.
    pub fetched: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Ending {
    /// Ok with a retcode of 0, failed with any other. A raw command's value is a dict of
    /// `stdout`, `stderr` and `retcode`.
    Replied(Reply),
    NoReturn(Fault),
    NotConnected(Fault),
}

#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Fault {
    pub cause: Cause,
    /// What happened, and what to do about it. It may quote the host.
    pub message: String,
    /// The `stdout`, `stderr` and `retcode` of a script that failed, which are then the answer.
    pub output: Option<Dict>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    Dns,
    Refused,
    Timeout,
    HostKey,
    Auth,
    AccountExpired,
    Sudo,
    Config,
    /// A list of hosts has a name that the roster lacks.
    NotInRoster,
    /// The target goes by grains, and the host could not be asked for them.
    UnknownGrains,
    /// No worker of the cluster serves the host's zone.
    NoWorker,
    PreFlight,
    /// The runtime could not be put in place, or could not record the job.
    Thin,
    /// The host sent garbage, or too much.
    Protocol,
    LinkLost,
    /// The rollout stopped, or the job was cancelled, before this host's turn.
    Untouched,
    /// The controller stopped waiting. The work goes on.
    Abandoned,
    Rebooted,
    Killed,
    /// The host ran a job of this jid before, and its result was collected.
    AlreadyRan,
    /// The job started, and the host no longer knows of it. It may have ended well, or still run.
    RecordLost,
    /// The health check failed, and the job's changes stand. A host with this cause or one below
    /// has answered.
    Unhealthy,
    RolledBack,
    RolledBackPartly,
    /// Something could not be restored, or the host is sick all the same.
    RollbackFailed,
}

impl Outcome {
    pub(crate) const ALL: [Self; 4] = [Self::Ok, Self::Failed, Self::NoReturn, Self::NotConnected];

    /// `ok`, `failed`, `no-return` or `not-connected`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Failed => "failed",
            Self::NoReturn => "no-return",
            Self::NotConnected => "not-connected",
        }
    }

    pub(crate) fn named(name: &str) -> Result<Self, UnknownOutcome> {
        let named = Self::ALL
            .into_iter()
            .find(|outcome| outcome.as_str() == name);
        named.ok_or_else(|| UnknownOutcome(name.to_owned()))
    }
}

#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not ok, failed, no-return or not-connected")]
pub struct UnknownOutcome(String);

impl Ending {
    /// Whether the host may yet turn out to hold a result.
    pub fn is_open(&self) -> bool {
        matches!(self, Self::NoReturn(fault) if !fault.cause.is_final())
    }

    pub fn outcome(&self) -> Outcome {
        match self {
            Self::Replied(reply) if reply.retcode == 0 => Outcome::Ok,
            Self::Replied(_) => Outcome::Failed,
            Self::NoReturn(_) => Outcome::NoReturn,
            Self::NotConnected(_) => Outcome::NotConnected,
        }
    }

    pub fn state_counts(&self) -> StateCounts {
        match self {
            Self::Replied(reply) => rsalt_result::RunResult::counts_in(&reply.value),
            Self::NoReturn(_) | Self::NotConnected(_) => StateCounts::default(),
        }
    }

    /// Why there is no answer, or why the answer does not stand.
    pub fn cause(&self) -> Option<Cause> {
        let of_setback = self.setback().map(|setback| match setback.kind {
            SetbackKind::Unhealthy => Cause::Unhealthy,
            SetbackKind::RolledBack => Cause::RolledBack,
            SetbackKind::RolledBackPartly => Cause::RolledBackPartly,
            SetbackKind::RollbackFailed => Cause::RollbackFailed,
        });
        of_setback.or(self.fault().map(|fault| fault.cause))
    }

    /// What the health check and the rollback have to say.
    pub fn account(&self) -> Option<&str> {
        self.setback().map(|setback| setback.account.as_str())
    }

    fn setback(&self) -> Option<&Setback> {
        match self {
            Self::Replied(reply) if reply.retcode != 0 => reply.setback.as_deref(),
            _ => None,
        }
    }

    /// Each error of the answer, with its source line, snippet and hint.
    pub fn details(&self) -> &[String] {
        match self {
            Self::Replied(reply) => &reply.details,
            Self::NotConnected(fault) if fault.output.is_some() => {
                std::slice::from_ref(&fault.message)
            }
            Self::NoReturn(_) | Self::NotConnected(_) => &[],
        }
    }

    pub fn fault(&self) -> Option<&Fault> {
        match self {
            Self::Replied(_) => None,
            Self::NoReturn(fault) | Self::NotConnected(fault) => Some(fault),
        }
    }
}

impl HostResult {
    /// For a host that ends with no try to reach it.
    pub fn undialled(host: &str, ending: Ending) -> Self {
        Self {
            host: host.to_owned(),
            ending,
            attempts: 0,
            started: Timestamp::now(),
            duration: Duration::ZERO,
            fetched: Vec::new(),
        }
    }
}

impl Fault {
    pub fn untouched() -> Self {
        Self::new(
            Cause::Untouched,
            "the job was stopped before this host's turn",
        )
    }

    pub fn new(cause: Cause, message: impl Into<String>) -> Self {
        let message = message.into();
        Self {
            cause,
            message,
            output: None,
        }
    }
}

impl Cause {
    /// Whether a host that gave no result for this reason never will.
    pub fn is_final(self) -> bool {
        matches!(
            self,
            Self::Rebooted | Self::Killed | Self::AlreadyRan | Self::RecordLost
        )
    }

    /// The headline for a host that a rollback has not brought back to how it was.
    pub fn alarm(self) -> Option<&'static str> {
        match self {
            Self::RollbackFailed => Some("ROLLBACK FAILED"),
            Self::RolledBackPartly => Some("ROLLBACK INCOMPLETE"),
            _ => None,
        }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Dns => "dns",
            Self::Refused => "refused",
            Self::Timeout => "timeout",
            Self::HostKey => "host-key",
            Self::Auth => "auth",
            Self::AccountExpired => "account-expired",
            Self::Sudo => "sudo",
            Self::Config => "config",
            Self::NotInRoster => "not-in-roster",
            Self::UnknownGrains => "unknown-grains",
            Self::NoWorker => "no-worker",
            Self::PreFlight => "pre-flight",
            Self::Thin => "thin",
            Self::Protocol => "protocol",
            Self::LinkLost => "link-lost",
            Self::Untouched => "untouched",
            Self::Abandoned => "abandoned",
            Self::Rebooted => "rebooted",
            Self::Killed => "killed",
            Self::AlreadyRan => "already-ran",
            Self::RecordLost => "record-lost",
            Self::Unhealthy => "unhealthy",
            Self::RolledBack => "rolled-back",
            Self::RolledBackPartly => "rolled-back-partly",
            Self::RollbackFailed => "rollback-failed",
        }
    }
}
