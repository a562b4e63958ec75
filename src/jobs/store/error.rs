//! What can go wrong with the store, and how to go on.

use std::io;
use std::path::PathBuf;

use rsalt_wire::Jid;
use rusqlite::ErrorCode;

#[derive(Clone, Debug, thiserror::Error)]
pub enum StoreError {
    #[error("the job store {}: {}. {}", path.display(), fault.cause, fault.trouble.advice())]
    Failed { path: PathBuf, fault: Fault },
    #[error("the job store {} has format {found}, from a newer rsalt-ssh; upgrade this one", path.display())]
    Newer { path: PathBuf, found: i64 },
    #[error(
        "{0}\nNothing has run: a job that may change a host must be recorded first. To run it with no record, add --unrecorded"
    )]
    NotRecorded(Box<StoreError>),
    #[error("there is already a job {0}; leave out --jid, or see `rsalt-run jobs.report {0}`")]
    Taken(Jid),
    #[error("job {0} is still being run or collected by another process")]
    Claimed(Jid),
    #[error(
        "another retry of job {0} came first, so this one ran nothing; see `rsalt-run jobs.report {0}`"
    )]
    Overtaken(Jid),
    #[error(
        "there is no job {0} in the job store; `rsalt-run jobs.list_jobs` lists those there are"
    )]
    Unknown(Jid),
}

#[derive(Clone, Debug)]
pub struct Fault {
    pub trouble: Trouble,
    pub cause: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trouble {
    Locked,
    Damaged,
    /// A full disk shows in many ways, so this is all else.
    Unwritable,
}

impl StoreError {
    /// Whether the store itself is at fault, and not what was asked of it.
    pub fn is_outage(&self) -> bool {
        matches!(self, Self::Failed { .. } | Self::Newer { .. })
    }

    pub fn may_lack_room(&self) -> bool {
        matches!(self, Self::Failed { fault, .. } if fault.trouble == Trouble::Unwritable)
    }
}

impl Trouble {
    fn advice(self) -> &'static str {
        match self {
            Self::Locked => {
                "End the program that holds it, such as an open sqlite3 or a stopped rsalt-ssh"
            }
            Self::Damaged => "Move it aside with its -wal and -shm files, and a new one is made",
            Self::Unwritable => {
                "If its disk is full, free some space or lower keep_jobs_seconds; else set cachedir to a folder that this user can write to"
            }
        }
    }
}

impl From<rusqlite::Error> for Fault {
    fn from(error: rusqlite::Error) -> Self {
        let trouble = match (error.sqlite_error_code(), &error) {
            (Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked), _) => Trouble::Locked,
            // SQLite's general error is what a missing table gives.
            (
                Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase | ErrorCode::Unknown),
                _,
            )
            | (_, rusqlite::Error::FromSqlConversionFailure(..)) => Trouble::Damaged,
            _ => Trouble::Unwritable,
        };
        let cause = error.to_string();
        Self { trouble, cause }
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self {
            trouble: Trouble::Unwritable,
            cause: error.to_string(),
        }
    }
}
