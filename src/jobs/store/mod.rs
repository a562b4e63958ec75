//! The job store: one private SQLite file that several controllers can write at once.

mod claim;
mod error;
mod job;
mod migrate;
mod prune;
mod read;
mod write;
mod writer;

use std::fs::OpenOptions;
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, TransactionBehavior};

pub use claim::Claim;
pub use error::StoreError;
use error::{Fault, Trouble};
pub use job::{Provenance, Receipt, Retry, StoredJob};
pub use read::{Filter, StoredEvent, StoredHost};
pub use write::{NewEvent, OWED_EVENT, OWED_RETURN};

use crate::model::Config;
use crate::serve::make_private_dir;

const FORMAT_VERSION: i64 = 2;
const SCHEMA: &str = include_str!("schema.sql");
const BUSY_PATIENCE: Duration = Duration::from_secs(15);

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
        match Self::open_at(path.clone()) {
            Err(error) if error.may_lack_room() && prune::free_reserve(&path) => {
                let opened = Self::open_at(path.clone());
                let _ = prune::take_reserve(&path, |free| free);
                opened
            }
            opened => opened,
        }
    }

    fn open_at(path: PathBuf) -> Result<Self> {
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

    fn failed(&self, fault: impl Into<Fault>) -> StoreError {
        failed(&self.0.path, fault)
    }
}

fn failed(path: &Path, fault: impl Into<Fault>) -> StoreError {
    StoreError::Failed {
        path: path.to_owned(),
        fault: fault.into(),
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

/// Makes the tables or migrates them, and returns the store's format version.
fn set_up(connection: &mut Connection) -> rusqlite::Result<i64> {
    let version = |connection: &Connection| {
        connection.pragma_query_value(None, "user_version", |row| row.get(0))
    };
    match version(connection)? {
        0 => choose_file_format(connection)?,
        1 => {}
        found => return Ok(found),
    }
    connection.pragma_update(None, "foreign_keys", false)?;
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    // Another process may have been quicker.
    let found = version(&transaction)?;
    match found {
        0 => transaction.execute_batch(SCHEMA)?,
        1 => migrate::from_format_1(&transaction)?,
        _ => {}
    }
    let found = found.max(FORMAT_VERSION);
    transaction.pragma_update(None, "user_version", found)?;
    transaction.commit()?;
    connection.pragma_update(None, "foreign_keys", true)?;
    Ok(found)
}

fn choose_file_format(connection: &Connection) -> rusqlite::Result<()> {
    let choose = || {
        connection.pragma_update(None, "auto_vacuum", "INCREMENTAL")?;
        connection.pragma_update(None, "journal_mode", "WAL")
    };
    // SQLite does not wait for the lock that a change of journal needs.
    let began = Instant::now();
    loop {
        match choose() {
            Err(error)
                if began.elapsed() < BUSY_PATIENCE
                    && error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) =>
            {
                std::thread::sleep(Duration::from_millis(10));
            }
            chosen => return chosen,
        }
    }
}
