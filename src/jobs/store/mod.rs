//! The job store: one private SQLite file that several controllers can write at once.

mod claim;
mod job;
mod read;
mod write;
mod writer;

use std::fs::OpenOptions;
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rsalt_wire::Jid;
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, TransactionBehavior};

pub use claim::Claim;
pub use job::{Provenance, Receipt, StoredJob};
pub use read::{Filter, StoredEvent, StoredHost};
pub use write::{NewEvent, OWED_EVENT, OWED_RETURN};

use crate::model::Config;
use crate::serve::make_private_dir;

const FORMAT_VERSION: i64 = 1;
const BUSY_PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, thiserror::Error)]
pub enum StoreError {
    #[error("the job store {}: {cause}", path.display())]
    Failed { path: PathBuf, cause: String },
    #[error("the job store {} has format {found}, from a newer rsalt-ssh; upgrade this one", path.display())]
    Newer { path: PathBuf, found: i64 },
    #[error("there is already a job {0}; leave out --jid, or see `rsalt-run jobs.report {0}`")]
    Taken(Jid),
    #[error("job {0} is still being run or collected by another process")]
    Claimed(Jid),
    #[error(
        "there is no job {0} in the job store; `rsalt-run jobs.list_jobs` lists those there are"
    )]
    Unknown(Jid),
}

pub type Result<T, E = StoreError> = std::result::Result<T, E>;

/// A clone is the same open store.
#[derive(Clone)]
pub struct Store(Arc<Open>);

struct Open {
    path: PathBuf,
    writer: writer::Writer,
    /// Opened on the first read, which a plain run never makes.
    reader: Mutex<Option<Connection>>,
}

impl Store {
    /// Makes the store if it is missing. It blocks.
    pub fn open(config: &Config) -> Result<Self> {
        let path = config.cachedir.join("jobs.sqlite");
        create_private(&path).map_err(|error| failed(&path, error))?;
        let mut connection = connect(&path).map_err(|error| failed(&path, error))?;
        match set_up(&mut connection).map_err(|error| failed(&path, error))? {
            FORMAT_VERSION => {}
            found => return Err(StoreError::Newer { path, found }),
        }
        let writer = writer::Writer::start(connection).map_err(|error| failed(&path, error))?;
        Ok(Self(Arc::new(Open {
            path,
            writer,
            reader: Mutex::default(),
        })))
    }

    fn read<T>(&self, query: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        let mut reader = self.0.reader.lock();
        let connection = reader.take().map_or_else(|| connect(&self.0.path), Ok);
        connection
            .and_then(|connection| query(reader.insert(connection)))
            .map_err(|error| self.failed(error))
    }

    fn failed(&self, cause: impl ToString) -> StoreError {
        failed(&self.0.path, cause)
    }
}

fn failed(path: &Path, cause: impl ToString) -> StoreError {
    StoreError::Failed {
        path: path.to_owned(),
        cause: cause.to_string(),
    }
}

/// SQLite gives its side files the mode of this one.
fn create_private(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), make_private_dir)?;
    match OpenOptions::new()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(path)
    {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}

fn connect(path: &Path) -> rusqlite::Result<Connection> {
    let connection = Connection::open(path)?;
    connection.busy_timeout(BUSY_PATIENCE)?;
    // A checkpoint at each exit would cost a short run two syncs. A short log keeps opening quick.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    connection.execute_batch("PRAGMA foreign_keys = ON; PRAGMA journal_size_limit = 0")?;
    Ok(connection)
}

/// Returns the store's format version.
fn set_up(connection: &mut Connection) -> rusqlite::Result<i64> {
    let version = |connection: &Connection| {
        connection.pragma_query_value(None, "user_version", |row| row.get(0))
    };
    match version(connection)? {
        0 => {}
        found => return Ok(found),
    }
    // SQLite does not wait for the lock that this one statement needs.
    for tries_left in (0..500).rev() {
        match connection.pragma_update(None, "journal_mode", "WAL") {
            Err(error)
                if tries_left > 0 && error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) =>
            {
                std::thread::sleep(Duration::from_millis(10));
            }
            other => {
                other?;
                break;
            }
        }
    }
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    if version(&transaction)? == 0 {
        transaction.execute_batch(include_str!("schema.sql"))?;
        transaction.pragma_update(None, "user_version", FORMAT_VERSION)?;
    }
    let found = version(&transaction)?;
    transaction.commit().map(|()| found)
}
