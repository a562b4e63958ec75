//! The one thread that writes. What arrives while it commits goes into the next transaction, so
//! a thousand results cost a few syncs.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use rusqlite::Connection;
use tokio::sync::{mpsc, oneshot, watch};

use super::{BUSY_PATIENCE, Fault, Trouble};

const BACKLOG: usize = 1024;
/// More than a job prepares.
const STATEMENTS: usize = 64;
/// In pages. Each new process reads the whole log, so it is kept short.
const LOG_LIMIT: i64 = 128;
/// While jobs only start.
const LONGEST_LOG: i64 = 8192;

/// How long to wait for a lock that has just outlasted [`BUSY_PATIENCE`], or each host would wait.
const BRIEF_PATIENCE: Duration = Duration::from_millis(100);

type Change = Box<dyn FnOnce(&Connection) -> rusqlite::Result<()> + Send>;

/// What a commit owes to a change. That of a batch is its greatest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Care {
    /// It is small and a job's start waits for it, so it leaves the log for a later one to empty.
    Prompt,
    /// It survives the process's death.
    Usual,
    /// It survives a power cut too.
    Durable,
}

pub struct Writer {
    queue: mpsc::Sender<Write>,
    commits: watch::Receiver<()>,
    connection: Arc<Mutex<Connection>>,
}

struct Write {
    change: Change,
    care: Care,
    done: oneshot::Sender<Result<(), Fault>>,
}

impl Writer {
    pub fn start(connection: Connection) -> io::Result<Self> {
        let (queue, mut writes) = mpsc::channel::<Write>(BACKLOG);
        let (committed, commits) = watch::channel(());
        connection.set_prepared_statement_cache_capacity(STATEMENTS);
        let connection = Arc::new(Mutex::new(connection));
        let own = Arc::clone(&connection);
        std::thread::Builder::new()
            .name("job store".to_owned())
            .spawn(move || {
                let mut batch = Vec::new();
                let (mut patience, mut adapted_to) = (BUSY_PATIENCE, None);
                while writes.blocking_recv_many(&mut batch, BACKLOG) > 0 {
                    let care = batch
                        .iter()
                        .fold(Care::Prompt, |most, it| most.max(it.care));
                    let (changes, waiting): (Vec<_>, Vec<_>) = batch
                        .drain(..)
                        .map(|write| (write.change, write.done))
                        .unzip();
                    let db = own.lock();
                    let results = db.busy_timeout(patience).and_then(|()| {
                        if adapted_to != Some(care) {
                            adapted_to = None;
                            adapt(&db, care)?;
                            adapted_to = Some(care);
                        }
                        commit(&db, changes)
                    });
                    drop(db);
                    let results = results.map_err(Fault::from);
                    patience = match &results {
                        Err(fault) if fault.trouble == Trouble::Locked => BRIEF_PATIENCE,
                        _ => BUSY_PATIENCE,
                    };
                    let results = results.unwrap_or_else(|fault| vec![Err(fault); waiting.len()]);
                    for (done, result) in waiting.into_iter().zip(results) {
                        let _ = done.send(result);
                    }
                    committed.send_replace(());
                }
            })?;
        Ok(Self {
            queue,
            commits,
            connection,
        })
    }

    /// Its connection, unless that is in use.
    pub fn lend(&self) -> Option<MutexGuard<'_, Connection>> {
        self.connection.try_lock()
    }

    /// Returns once the change is queued. The receiver then tells how its commit went.
    pub async fn submit(&self, care: Care, change: Change) -> oneshot::Receiver<Result<(), Fault>> {
        let (done, result) = oneshot::channel();
        // If the thread is gone, the dropped `done` says so.
        let _ = self.queue.send(Write { change, care, done }).await;
        result
    }

    /// Changes after each commit of this process.
    pub fn commits(&self) -> watch::Receiver<()> {
        self.commits.clone()
    }
}

fn adapt(db: &Connection, care: Care) -> rusqlite::Result<()> {
    let (syncing, log_limit) = match care {
        Care::Prompt => ("NORMAL", LONGEST_LOG),
        Care::Usual => ("NORMAL", LOG_LIMIT),
        Care::Durable => ("FULL", LOG_LIMIT),
    };
    db.pragma_update(None, "synchronous", syncing)?;
    db.pragma_update(None, "wal_autocheckpoint", log_limit)
}

/// A change that fails is undone alone. The library's transactions would parse each statement anew.
fn commit(db: &Connection, changes: Vec<Change>) -> rusqlite::Result<Vec<Result<(), Fault>>> {
    let run = |sql| db.prepare_cached(sql)?.execute([]).map(drop);
    let whole = || {
        run("BEGIN IMMEDIATE")?;
        let mut results = Vec::new();
        for change in changes {
            run("SAVEPOINT change")?;
            match change(db) {
                // A full disk undoes the whole transaction, and with it the changes before this one.
                Err(error) if db.is_autocommit() => return Err(error),
                Err(error) => {
                    run("ROLLBACK TO change")?;
                    results.push(Err(error.into()));
                }
                Ok(()) => results.push(Ok(())),
            }
            run("RELEASE change")?;
        }
        run("COMMIT").map(|()| results)
    };
    whole().inspect_err(|_| {
        // It fails where the transaction has already ended.
        let _ = run("ROLLBACK");
    })
}
