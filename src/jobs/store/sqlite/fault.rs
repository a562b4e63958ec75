//! SQLite's errors, by what the operator can do about them.

use std::io;
use std::path::Path;

use rusqlite::ErrorCode;

use crate::jobs::StoreError;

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

pub fn failed(path: &Path, fault: impl Into<Fault>) -> StoreError {
    let Fault { trouble, cause } = fault.into();
    StoreError::Failed {
        place: path.display().to_string(),
        cause,
        advice: trouble.advice(),
        may_lack_room: trouble == Trouble::Unwritable,
        is_away: false,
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
                "If its disk is full, free some space or lower keep_jobs_seconds or keep_changes_days; else set cachedir to a folder that this user can write to"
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
