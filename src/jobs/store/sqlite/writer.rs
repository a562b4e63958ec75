//! The one thread that writes. What arrives while it commits goes into the next transaction, so
//! a thousand results cost a few syncs.

use std::io;
use std::time::Duration;

use rusqlite::{Connection, TransactionBehavior};
use tokio::sync::{mpsc, oneshot, watch};

use super::{BUSY_PATIENCE, Fault, Trouble};

const BACKLOG: usize = 1024;
/// In pages. Each new process reads the whole log, so it is kept short.
const LOG_LIMIT: i64 = 128;

/// How long to wait for a lock that has just outlasted [`BUSY_PATIENCE`], or each host would wait.
const BRIEF_PATIENCE: Duration = Duration::from_millis(100);

type Change = Box<dyn FnOnce(&Connection) -> rusqlite::Result<()> + Send>;

pub struct Writer {
    queue: mpsc::Sender<Write>,
    commits: watch::Receiver<()>,
}

struct Write {
    change: Change,
    /// Whether it must survive a power cut, and not only the process's death.
    durable: bool,
    done: oneshot::Sender<Result<(), Fault>>,
}

impl Writer {
    pub fn start(mut connection: Connection) -> io::Result<Self> {
        let (queue, mut writes) = mpsc::channel::<Write>(BACKLOG);
        let (committed, commits) = watch::channel(());
        std::thread::Builder::new()
            .name("job store".to_owned())
            .spawn(move || {
                let mut batch = Vec::new();
                let mut patience = BUSY_PATIENCE;
                while writes.blocking_recv_many(&mut batch, BACKLOG) > 0 {
                    let durable = batch.iter().any(|write| write.durable);
                    let (changes, waiting): (Vec<_>, Vec<_>) = batch
                        .drain(..)
                        .map(|write| (write.change, write.done))
                        .unzip();
                    let results = commit(&mut connection, changes, durable, patience);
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
        Ok(Self { queue, commits })
    }

    /// Returns once the change is queued. The receiver then tells how its commit went.
    pub async fn submit(
        &self,
        durable: bool,
        change: Change,
    ) -> oneshot::Receiver<Result<(), Fault>> {
        let (done, result) = oneshot::channel();
        // If the thread is gone, the dropped `done` says so.
        let _ = self
            .queue
            .send(Write {
                change,
                durable,
                done,
            })
            .await;
        result
    }

    /// Changes after each commit of this process.
    pub fn commits(&self) -> watch::Receiver<()> {
        self.commits.clone()
    }
}

/// A change that fails is undone alone.
fn commit(
    connection: &mut Connection,
    changes: Vec<Change>,
    durable: bool,
    patience: Duration,
) -> rusqlite::Result<Vec<Result<(), Fault>>> {
    connection.busy_timeout(patience)?;
    connection.pragma_update(None, "synchronous", if durable { "FULL" } else { "NORMAL" })?;
    connection.pragma_update(None, "wal_autocheckpoint", LOG_LIMIT)?;
    let mut transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let mut results = Vec::new();
    for change in changes {
        let step = transaction.savepoint()?;
        let changed = change(&step);
        let result = changed.and_then(move |()| step.commit());
        match result {
            // A full disk undoes the whole transaction, and with it the changes before this one.
            Err(error) if transaction.is_autocommit() => return Err(error),
            result => results.push(result.map_err(Fault::from)),
        }
    }
    transaction.commit().map(|()| results)
}
