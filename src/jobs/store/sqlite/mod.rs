//! The job store as one private SQLite file, which several controllers can write at once.

mod claim;
mod columns;
#[cfg(feature = "postgres")]
pub mod export;
mod fault;
mod history;
mod logins;
mod migrate;
mod mine;
mod prune;
mod queries;
mod status;
mod writer;

use std::fs::OpenOptions;
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, Params, Row, TransactionBehavior};

use self::fault::{Fault, Trouble, failed};
use self::writer::Care;
use super::{Result, StoreError};
use crate::serve::make_private_dir;

const FORMAT_VERSION: i64 = 2;
const SCHEMA: &str = concat!(
    include_str!("schema.sql"),
    include_str!("history/schema.sql")
);
const BUSY_PATIENCE: Duration = Duration::from_secs(15);

pub struct Sqlite {
    path: PathBuf,
    writer: writer::Writer,
    /// Each is opened when it is first needed. So a login is not looked up behind a long search.
    readers: [Mutex<Option<Connection>>; 3],
}

impl Sqlite {
    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join("jobs.sqlite");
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
            found => {
                let place = path.display().to_string();
                return Err(StoreError::Newer { place, found });
            }
        }
        let writer = writer::Writer::start(connection).map_err(|error| failed(&path, error))?;
        Ok(Self {
            path,
            writer,
            readers: Default::default(),
        })
    }

    fn read<T>(&self, query: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        let free = self.readers.iter().find_map(Mutex::try_lock);
        let mut reader = free.unwrap_or_else(|| self.readers[0].lock());
        let connection = reader.take().map_or_else(|| connect(&self.path), Ok);
        connection
            .and_then(|connection| query(reader.insert(connection)))
            .map_err(|error| failed(&self.path, error))
    }

    /// For a quick question that every job asks, and that is not worth a connection of its own.
    fn glance<T>(&self, query: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        match self.writer.lend() {
            Some(db) => query(&db).map_err(|error| failed(&self.path, error)),
            None => self.read(query),
        }
    }

    fn all<T>(
        &self,
        sql: &str,
        params: impl Params,
        of_row: fn(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        self.read(|db| db.prepare_cached(sql)?.query_map(params, of_row)?.collect())
    }

    fn write(
        &self,
        care: Care,
        change: impl FnOnce(&Connection) -> rusqlite::Result<()> + Send + 'static,
    ) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move {
            let committed = self.writer.submit(care, Box::new(change)).await.await;
            committed
                .unwrap_or_else(|_| Err(io::Error::other("its writer has stopped").into()))
                .map_err(|fault| failed(&self.path, fault))
        })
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
