//! One connection's work on one host: the shim, the upload and the wire, or a raw command.
//! Nothing here retries, and nothing here trusts what the host sends.

mod boot;
mod command;
mod converse;
mod inbox;
mod pre_flight;
mod raw;

pub use boot::{Boot, Install, Wire};
pub use converse::{Stage, Trail, converse};
pub use pre_flight::pre_flight;
pub use raw::{capture, run_raw};

use crate::model::{Cause, Fault};
use crate::ssh::{self, ConnectError};

/// Why a try ended without a reply.
#[derive(Debug)]
pub struct Setback {
    pub fault: Fault,
    /// Whether another try could go better.
    pub transient: bool,
}

impl Setback {
    pub fn lasting(cause: Cause, message: impl Into<String>) -> Self {
        Self { fault: Fault::new(cause, message), transient: false }
    }

    pub fn passing(cause: Cause, message: impl Into<String>) -> Self {
        Self { fault: Fault::new(cause, message), transient: true }
    }

    fn link_lost() -> Self {
        Self::passing(Cause::LinkLost, "the connection was lost")
    }
}

impl From<ConnectError> for Setback {
    fn from(error: ConnectError) -> Self {
        let cause = match error.cause {
            ssh::Cause::Dns => Cause::Dns,
        };
        Self { transient: error.is_transient(), fault: Fault::new(cause, error.to_string()) }
    }
}
