//! The task that writes, in order. What arrives while it commits goes into the next transaction.
//! Each transaction takes a ticket, by which another try learns whether the last one committed.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use sqlx::{AssertSqlSafe, Executor, PgConnection, Row};
use tokio::sync::{mpsc, oneshot};

use super::events::Commits;
use super::fault::Trouble;
use super::pool::{Patience, Pool};
use super::progress::{self, Step};
use super::{Statements, runtime};
use crate::jobs::store::Result;
use crate::jobs::store::cluster::Fence;

const BACKLOG: usize = 1024;
/// A transaction takes no more changes once it has this many bytes.
const MOST_BYTES: usize = 8 << 20;
/// The slowest link for which a large transaction is given time, in bytes a second.
const SLOWEST_LINK: usize = 256 << 10;
/// Long enough for a restart or a failover. Later writes get one try each until the server is back.
pub const OUTAGE: Duration = Duration::from_secs(60);
/// A round trip costs more than a row, so after a burst there is one transaction in this time.
const PACE: Duration = Duration::from_millis(10);
const BURST: u32 = 16;

pub enum Change {
    Step(Step),
    /// With about how many bytes it sends.
    Other(Box<dyn Runnable>, usize),
}

pub trait Runnable: Send + Sync {
    fn run<'a>(&'a self, db: &'a mut PgConnection) -> BoxFuture<'a, sqlx::Result<()>>;
}

impl<I: Send + Sync> Runnable for (I, Statements<I, ()>) {
    fn run<'a>(&'a self, db: &'a mut PgConnection) -> BoxFuture<'a, sqlx::Result<()>> {
        self.1(db, &self.0)
    }
}

impl Change {
    pub fn of<I: Send + Sync + 'static>(input: I, statements: Statements<I, ()>) -> Self {
        Self::sized(0, input, statements)
    }

    pub fn sized<I: Send + Sync + 'static>(
        bytes: usize,
        input: I,
        statements: Statements<I, ()>,
    ) -> Self {
        Self::Other(Box::new((input, statements)), bytes)
    }

    fn bytes(&self) -> usize {
        match self {
            Self::Step(step) => step.bytes(),
            Self::Other(_, bytes) => *bytes,
        }
    }
}

pub struct Writer(mpsc::Sender<Write>);

struct Write {
    change: Change,
    /// Whether it must also survive a failover. Every commit waits for the server's own disk:
    /// PostgreSQL loses one that does not in a mere crash, and then gives its numbers out again.
    durable: bool,
    done: oneshot::Sender<Result<i64>>,
}

struct Task {
    pool: Arc<Pool>,
    fence: Option<Fence>,
    id: i64,
    ticket: i64,
}

impl Writer {
    pub fn start(pool: &Arc<Pool>, commits: &Arc<Commits>, fence: Option<Fence>) -> Self {
        let (queue, mut writes) = mpsc::channel(BACKLOG);
        let commits = Arc::clone(commits);
        let mut task = Task {
            pool: Arc::clone(pool),
            fence,
            id: rand::random::<i64>() & i64::MAX,
            ticket: 0,
        };
        runtime::spawn(async move {
            let (mut batch, mut paid_until) = (Vec::new(), Instant::now());
            while writes.recv_many(&mut batch, BACKLOG).await > 0 {
                let is_backed_up = batch.len() == BACKLOG;
                while !batch.is_empty() {
                    let count = fitting(&batch);
                    task.write(batch.drain(..count).collect(), &writes).await;
                    commits.announce();
                }
                let now = Instant::now();
                paid_until = (paid_until + PACE).clamp(now, now + PACE * (BURST + 1));
                let debt = paid_until.saturating_duration_since(now + PACE * BURST);
                if !is_backed_up && !debt.is_zero() {
                    tokio::time::sleep(debt).await;
                }
            }
        });
        Self(queue)
    }

    /// Returns once the change is queued. The receiver then tells how its commit went.
    pub async fn submit(&self, change: Change, durable: bool) -> oneshot::Receiver<Result<i64>> {
        let (done, result) = oneshot::channel();
        let write = Write {
            change,
            durable,
            done,
        };
        // If the task is gone, the dropped `done` says so.
        let _ = self.0.send(write).await;
        result
    }
}

/// How many go into the next transaction.
fn fitting(writes: &[Write]) -> usize {
    let mut bytes = 0;
    let has_room = |write: &&Write| {
        let before = bytes;
        bytes += write.change.bytes();
        before < MOST_BYTES
    };
    writes.iter().take_while(has_room).count()
}

impl Task {
    /// A change that is refused fails alone: its transaction is halved until it is.
    async fn write(&mut self, writes: Vec<Write>, queue: &mpsc::Receiver<Write>) {
        let mut parts = vec![writes];
        while let Some(mut writes) = parts.pop() {
            self.ticket += 1;
            match self.commit(&writes, queue).await {
                Ok(numbers) => {
                    for (write, number) in writes.into_iter().zip(numbers) {
                        let _ = write.done.send(Ok(number));
                    }
                }
                Err(error) if writes.len() > 1 && Trouble::of(&error) == Trouble::Refused => {
                    parts.push(writes.split_off(writes.len() / 2));
                    parts.push(writes);
                }
                Err(error) => {
                    let error = self.pool.failed(error);
                    for write in writes {
                        let _ = write.done.send(Err(error.clone()));
                    }
                }
            }
        }
    }

    async fn commit(
        &self,
        writes: &[Write],
        queue: &mpsc::Receiver<Write>,
    ) -> sqlx::Result<Vec<i64>> {
        let bytes: usize = writes.iter().map(|write| write.change.bytes()).sum();
        let upload = Duration::from_secs((bytes / SLOWEST_LINK) as u64);
        let patience = Patience {
            answer: Patience::USUAL.answer + upload,
            outage: OUTAGE,
        };
        let numbers = &Mutex::default();
        let attempt = |mut db| async move {
            if self.begin(&mut db, writes, upload).await? {
                let drawn = apply(&mut db, writes).await?;
                // Kept for the next try, in case the answer to this is lost.
                *numbers.lock() = drawn;
            }
            db.execute("COMMIT").await?;
            Ok((db, ()))
        };
        loop {
            match self.pool.persist(patience, attempt).await {
                Ok(()) => return Ok(std::mem::take(&mut *numbers.lock())),
                Err(error) if self.fence.is_some() && !queue.is_closed() => {
                    if !Trouble::of(&error).may_pass() {
                        return Err(error);
                    }
                    tokio::time::sleep(Duration::from_millis(500)).await;
                }
                Err(error) => return Err(error),
            }
        }
    }

    /// Says whether the changes are yet to be made.
    async fn begin(
        &self,
        db: &mut PgConnection,
        writes: &[Write],
        upload: Duration,
    ) -> sqlx::Result<bool> {
        let is_durable = writes.iter().any(|write| write.durable);
        let begin = format!(
            "BEGIN; SET LOCAL synchronous_commit = {};
             SET LOCAL idle_in_transaction_session_timeout = '{}s'; SELECT begin_write({}, {})",
            if is_durable { "on" } else { "local" },
            upload.as_secs() + 5,
            self.id,
            self.ticket,
        );
        let row = db.fetch_one(sqlx::raw_sql(AssertSqlSafe(begin))).await?;
        let is_new: bool = row.try_get(0)?;
        if let Some(fence) = self.fence.as_ref().filter(|_| is_new) {
            check_fence(db, fence).await?;
        }
        Ok(is_new)
    }
}

pub async fn check_fence(db: &mut PgConnection, fence: &Fence) -> sqlx::Result<()> {
    let check = sqlx::query("SELECT check_fence($1, $2)");
    let check = check.bind(fence.message).bind(fence.delivery);
    db.execute(check).await.map(drop)
}

/// It gives a number for each change.
async fn apply(db: &mut PgConnection, writes: &[Write]) -> sqlx::Result<Vec<i64>> {
    let (mut numbers, mut steps) = (Vec::new(), Vec::new());
    for write in writes {
        match &write.change {
            Change::Step(step) => steps.push(step),
            Change::Other(statements, _) => {
                numbers.extend(progress::record(db, &steps).await?);
                steps.clear();
                statements.run(db).await?;
                numbers.push(0);
            }
        }
    }
    numbers.extend(progress::record(db, &steps).await?);
    Ok(numbers)
}
