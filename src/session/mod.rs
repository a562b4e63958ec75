//! One connection's work on one host: the shim, the upload and the wire, or a raw command.
//! Nothing here retries, and nothing here trusts what the host sends.

mod boot;
mod command;
mod converse;
mod escalation;
#[cfg(fuzzing)]
pub mod fuzzing;
mod inbox;
mod pre_flight;
mod raw;

pub use boot::{Boot, Install, USUAL_FOLDER, Wire};
pub use command::after_hook;
pub use converse::{Emit, Stage, StageTracker, converse};
pub use pre_flight::{PreFlightScripts, pre_flight};
pub use raw::{RawCommand, capture, raw_reply, run_raw};

use crate::model::{Cause, Fault};
use crate::ssh::{self, ConnectError};

/// Why a try ended without a reply.
#[derive(Debug)]
pub struct AttemptError {
    pub fault: Fault,
    /// Whether another try could go better.
    pub transient: bool,
}

impl AttemptError {
    pub fn permanent(cause: Cause, message: impl Into<String>) -> Self {
        Self {
            fault: Fault::new(cause, message),
            transient: false,
        }
    }

    pub fn transient(cause: Cause, message: impl Into<String>) -> Self {
        Self {
            fault: Fault::new(cause, message),
            transient: true,
        }
    }

    fn link_lost() -> Self {
        Self::transient(Cause::LinkLost, "the connection was lost")
    }
}

impl From<ConnectError> for AttemptError {
    fn from(error: ConnectError) -> Self {
        let cause = match error.cause {
            ssh::Cause::Config => Cause::Config,
            ssh::Cause::Dns => Cause::Dns,
            ssh::Cause::Refused | ssh::Cause::Unreachable => Cause::Refused,
            ssh::Cause::Timeout => Cause::Timeout,
            ssh::Cause::Dropped => Cause::LinkLost,
            ssh::Cause::Protocol => Cause::Protocol,
            ssh::Cause::HostKeyUnknown
            | ssh::Cause::HostKeyChanged
            | ssh::Cause::HostKeyRevoked => Cause::HostKey,
            ssh::Cause::Auth => Cause::Auth,
            ssh::Cause::AccountExpired => Cause::AccountExpired,
        };
        Self {
            transient: error.is_transient(),
            fault: Fault::new(cause, error.to_string()),
        }
    }
}
