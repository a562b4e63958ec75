//! Exit codes, and the ways in which a command ends without running a job.

use rsalt_diagnostic::Diagnostic;

use super::flags;
use crate::jobs::arguments::BadArgument;
use crate::jobs::queries::QueryError;
use crate::jobs::{ReturnerError, StoreError};
use crate::library::{Error, Refusal};
use crate::model::{BadSetting, Ending};
use crate::output::StatusLine;

pub const OK: u8 = 0;
pub const BAD_INPUT: u8 = 1;
pub const NO_MATCH: u8 = 2;
pub const DRIFT: u8 = 3;
/// Some host did not end ok.
pub const HOST_TROUBLE: u8 = 20;
pub const USAGE: u8 = 64;
pub const CANNOT_WRITE: u8 = 73;
pub const INTERRUPTED: u8 = 130;

/// The codes that salt-ssh passes on from a host.
const PASSED_ON: [u8; 8] = [OK, 10, 11, 12, 13, 14, 70, 73];

/// What one host asks the exit code to be. The highest wins.
pub fn of_host(ending: &Ending) -> u8 {
    match ending {
        Ending::Replied(reply) => u8::try_from(reply.retcode)
            .ok()
            .filter(|code| PASSED_ON.contains(code)),
        _ => None,
    }
    .unwrap_or(HOST_TROUBLE)
}

pub enum Failure {
    /// A bad flag, or a request for help.
    Parser(clap::Error),
    Usage(String),
    Input(Diagnostic),
    NoMatch,
    /// With what was read for the roster.
    NotInRoster(String),
    Output(String),
}

impl From<Diagnostic> for Failure {
    fn from(fault: Diagnostic) -> Self {
        Self::Input(fault)
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Config(fault) | Refusal::Job(fault) => fault.into(),
            Refusal::Setting(bad) => bad.into(),
            Refusal::NoHosts => Self::NoMatch,
            other => Diagnostic::error(other).into(),
        }
    }
}

impl From<BadSetting> for Failure {
    fn from(bad: BadSetting) -> Self {
        Self::Usage(bad.under(&flags::spelling(bad.name)))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        error.0.into()
    }
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        Refusal::from(error).into()
    }
}

impl From<ReturnerError> for Failure {
    fn from(error: ReturnerError) -> Self {
        Refusal::from(error).into()
    }
}

impl From<BadArgument> for Failure {
    fn from(BadArgument(message): BadArgument) -> Self {
        Self::Usage(message)
    }
}

impl From<QueryError> for Failure {
    fn from(error: QueryError) -> Self {
        match error {
            QueryError::Argument(error) => error.into(),
            QueryError::Store(error) => error.into(),
        }
    }
}

impl Failure {
    pub fn report(self) -> u8 {
        let (message, code) = match self {
            Self::Parser(error) => {
                // Help piped to `head` is not a failure.
                let _ = error.print();
                return if error.use_stderr() { USAGE } else { OK };
            }
            Self::NoMatch => {
                log::error!("No matching targets found in roster.");
                return NO_MATCH;
            }
            Self::NotInRoster(sources) => {
                log::error!("No matching targets found in roster. It was read from {sources}");
                return NO_MATCH;
            }
            Self::Usage(message) => (
                format!("error: {message}\n\nFor more information, try '--help'."),
                USAGE,
            ),
            Self::Input(fault) => (fault.to_string(), BAD_INPUT),
            Self::Output(message) => (format!("error: {message}"), CANNOT_WRITE),
        };
        StatusLine::say(&message);
        code
    }
}
