//! PostgreSQL's errors, by what the store or the operator can do about them.

use std::io::{self, ErrorKind};
use std::time::Duration;

use sqlx::Error;

use crate::jobs::StoreError;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trouble {
    Unreachable,
    Crowded,
    ReadOnly,
    /// By another session, for now.
    Locked,
    Tls,
    Login,
    NoDatabase,
    NoRights,
    Full,
    /// One change is at fault, and not the others of its transaction.
    Refused,
    Fenced,
    Damaged,
    Other,
}

/// The SQLSTATE that our own functions raise for a delivery that is another's.
const FENCED: &str = "RS001";

pub fn failed(place: &str, error: &Error) -> StoreError {
    let trouble = Trouble::of(error);
    let cause = match error {
        _ if trouble == Trouble::Fenced => return StoreError::Fenced,
        // Its details may quote a row.
        Error::Database(refusal) => refusal.message().to_owned(),
        Error::Io(error) if error.kind() == ErrorKind::UnexpectedEof => {
            "the server closed the connection".to_owned()
        }
        Error::Io(error) => error.to_string(),
        Error::Tls(cause) => cause.to_string(),
        Error::RowNotFound => "it has no such job or host".to_owned(),
        other => other.to_string(),
    };
    trouble.error(place, cause)
}

/// For a server that has not answered in this time.
pub fn silence(waited: Duration) -> Error {
    let cause = format!("no answer in {} s", waited.as_secs());
    io::Error::new(ErrorKind::TimedOut, cause).into()
}

pub fn code(error: &Error) -> Option<String> {
    Some(error.as_database_error()?.code()?.into_owned())
}

impl Trouble {
    pub fn of(error: &Error) -> Self {
        match error {
            // This is how rustls tells of a certificate.
            Error::Io(error) if error.kind() == ErrorKind::InvalidData => Self::Tls,
            Error::Io(_) => Self::Unreachable,
            Error::Tls(_) => Self::Tls,
            Error::RowNotFound | Error::Encode(_) => Self::Refused,
            Error::Decode(_) | Error::ColumnDecode { .. } | Error::ColumnNotFound(_) => {
                Self::Damaged
            }
            _ => code(error).map_or(Self::Other, |code| Self::of_code(&code)),
        }
    }

    fn of_code(code: &str) -> Self {
        match (code, code.get(..2).unwrap_or_default()) {
            (FENCED, _) => Self::Fenced,
            ("53100", _) => Self::Full,
            ("53300", _) => Self::Crowded,
            ("25006", _) => Self::ReadOnly,
            ("3D000", _) => Self::NoDatabase,
            ("42501", _) => Self::NoRights,
            ("42P01" | "42703" | "42883" | "XX001" | "XX002", _) => Self::Damaged,
            ("55P03" | "25P03", _) | (_, "40") => Self::Locked,
            (_, "08" | "57") => Self::Unreachable,
            (_, "28") => Self::Login,
            (_, "21" | "22" | "23" | "54" | "P0") => Self::Refused,
            _ => Self::Other,
        }
    }

    /// As in a restart or a failover.
    pub fn is_absence(self) -> bool {
        matches!(self, Self::Unreachable | Self::Crowded | Self::ReadOnly)
    }

    pub fn may_pass(self) -> bool {
        self.is_absence() || self == Self::Locked
    }

    pub fn error(self, place: &str, cause: String) -> StoreError {
        StoreError::Failed {
            place: place.to_owned(),
            cause,
            advice: self.advice(),
            may_lack_room: self == Self::Full,
            is_away: self.may_pass(),
        }
    }

    fn advice(self) -> &'static str {
        match self {
            Self::Unreachable => "See that PostgreSQL runs there, and that this machine reaches it",
            Self::Crowded => "Raise the server's max_connections, or the role's limit",
            Self::ReadOnly => "Point job_store at the primary, with a role that may write",
            Self::Locked => "End the session that holds the lock; pg_stat_activity shows it",
            Self::Tls => {
                "The server needs TLS, and a certificate for the host in job_store, from an authority in sslrootcert, or from a public one if that is not set"
            }
            Self::Login => {
                "Check the role, its password (in job_store, PGPASSWORD, or ~/.pgpass with mode 0600) and the server's pg_hba.conf; for TLS, add ?sslmode=verify-full"
            }
            Self::NoDatabase => "Make it with `createdb --owner ROLE NAME`",
            Self::NoRights => "Use the role that owns the database and its schema rsalt",
            Self::Full => {
                "Free some space on the server, or lower keep_jobs_seconds or keep_changes_days"
            }
            Self::Damaged => {
                "Restore the schema rsalt from a backup, or rename it, and a new one is made"
            }
            Self::Refused | Self::Fenced | Self::Other => "The server's log may say more",
        }
    }
}
