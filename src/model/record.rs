//! The events that are kept of a job. The names of the fields and variants here, and those of
//! `StateLabel`, are part of the store's format.

use std::time::Duration;

use jiff::Timestamp;
use rsalt_value::Value;
use rsalt_wire::{HostPlan, Jid, Printed, Reply, Setback, SetbackKind, StateLabel};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Cause, Ending, Fault, HostResult, Milestone, Outcome, StateCounts};

/// It repeats nothing that the job's description says.
#[derive(Clone, Serialize, Deserialize)]
pub enum Record {
    JobStarted {
        hosts: Vec<String>,
    },
    HostStarted {
        host: String,
    },
    StateStarted {
        host: String,
        state: StateLabel,
    },
    StateFinished {
        host: String,
        state: StateLabel,
        report: Value,
    },
    Orchestrated(Milestone),
    Output {
        host: String,
        printed: Printed,
    },
    HostDone(HostReturn),
    JobDone,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct HostReturn {
    pub host: String,
    #[serde(with = "OutcomeName")]
    pub outcome: Outcome,
    /// Why the host gave no answer, or why its answer does not stand.
    pub cause: Option<Cause>,
    /// What the health check and the rollback have to say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub account: Option<String>,
    /// The answer, or else the text that says why there is none.
    pub value: Value,
    pub retcode: i32,
    /// From the dry run of a plan. No reader of events gets it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan: Option<Box<HostPlan>>,
    /// Each error of the answer, with its source line, snippet and hint.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub details: Vec<String>,
    pub outputter: Option<String>,
    pub attempts: u32,
    #[serde(serialize_with = "write_time", deserialize_with = "read_time")]
    pub started: Timestamp,
    pub seconds: f64,
    pub fetched: Vec<String>,
}

/// Keeps serde out of the public type.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Outcome", rename_all = "kebab-case")]
pub enum OutcomeName {
    Ok,
    Failed,
    NoReturn,
    NotConnected,
}

impl Record {
    /// An event that comes again, as a host's progress does when it is collected, has the same.
    pub fn tag(&self, jid: &Jid) -> String {
        let prefix = if self.is_salts() { "salt" } else { "rsalt" };
        let name = match self {
            Self::JobStarted { .. } => "new".to_owned(),
            Self::HostStarted { host } => format!("start/{host}"),
            Self::StateStarted { host, state } => format!("state/{host}/{}", state.number),
            Self::StateFinished { host, state, .. } => format!("prog/{host}/{}", state.number),
            Self::Orchestrated(Milestone::Compiled(_)) => "steps".to_owned(),
            Self::Orchestrated(Milestone::Targeted { step, .. }) => format!("targeted/{step}"),
            Self::Orchestrated(Milestone::Checked { step, .. }) => format!("checked/{step}"),
            Self::Orchestrated(Milestone::Rolling { step, .. }) => format!("rolling/{step}"),
            Self::Orchestrated(Milestone::ChildStarted { child, .. }) => format!("child/{child}"),
            Self::Output { host, printed } => format!("out/{host}/{}", printed.first),
            Self::HostDone(done) => format!("ret/{}", done.host),
            Self::JobDone => "end".to_owned(),
        };
        format!("{prefix}/job/{jid}/{name}")
    }

    /// Whether Salt has such an event.
    pub fn is_salts(&self) -> bool {
        matches!(
            self,
            Self::JobStarted { .. } | Self::StateFinished { .. } | Self::HostDone(_)
        )
    }
}

impl HostReturn {
    pub fn has_answered(&self) -> bool {
        matches!(self.outcome, Outcome::Ok | Outcome::Failed)
    }

    /// Whether the host may yet turn out to hold a result.
    pub fn is_open(&self) -> bool {
        self.outcome == Outcome::NoReturn && !self.cause.is_some_and(Cause::is_final)
    }

    /// Of a state run with these counts. A state that failed may have got halfway.
    pub fn may_have_changed(&self, states: StateCounts) -> bool {
        match self.outcome {
            Outcome::NotConnected => false,
            _ if self.cause == Some(Cause::RolledBack) => false,
            // A result that was cut has no states to count.
            Outcome::Ok => states.changed > 0 || self.value.as_dict().is_none(),
            // A list holds the errors that kept the run from starting.
            Outcome::Failed => self.value.as_list().is_none(),
            Outcome::NoReturn => true,
        }
    }
}

/// As far as the store keeps it: masked, and with no warnings.
impl From<HostReturn> for HostResult {
    fn from(done: HostReturn) -> Self {
        let fault = || Fault {
            output: done.value.as_dict().cloned(),
            ..Fault::new(
                done.cause.unwrap_or(Cause::Protocol),
                done.value.to_string(),
            )
        };
        let kind = match done.cause {
            Some(Cause::RolledBack) => SetbackKind::RolledBack,
            Some(Cause::RolledBackPartly) => SetbackKind::RolledBackPartly,
            Some(Cause::RollbackFailed) => SetbackKind::RollbackFailed,
            _ => SetbackKind::Unhealthy,
        };
        let ending = match done.outcome {
            Outcome::NoReturn => Ending::NoReturn(fault()),
            Outcome::NotConnected => Ending::NotConnected(fault()),
            Outcome::Ok | Outcome::Failed => Ending::Replied(Reply {
                value: done.value,
                retcode: done.retcode,
                details: done.details,
                outputter: done.outputter,
                warnings: Vec::new(),
                plan: done.plan,
                grains: None,
                journal: None,
                setback: (done.account).map(|account| Box::new(Setback { kind, account })),
                divergences: Vec::new(),
            }),
        };
        Self {
            host: done.host,
            ending,
            attempts: done.attempts,
            started: done.started,
            duration: Duration::try_from_secs_f64(done.seconds).unwrap_or_default(),
            fetched: done.fetched,
        }
    }
}

pub(super) fn write_time<S: Serializer>(time: &Timestamp, out: S) -> Result<S::Ok, S::Error> {
    out.collect_str(time)
}

pub(super) fn read_time<'de, D: Deserializer<'de>>(source: D) -> Result<Timestamp, D::Error> {
    String::deserialize(source)?
        .parse()
        .map_err(serde::de::Error::custom)
}
