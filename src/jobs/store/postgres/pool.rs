//! A few connections, a limit on each wait, and another try after a fault that may pass. sqlx's own
//! pool spends a round trip on each return, and hides why it cannot connect.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use sqlx::postgres::PgConnectOptions;
use sqlx::{Connection, PgConnection};
use tokio::sync::Semaphore;

use super::address::Address;
use super::fault::{self, Trouble};
use super::{Statements, runtime};
use crate::jobs::store::{Result, StoreError};

/// Each is opened only when all the others are in use.
const MOST_CONNECTIONS: usize = 4;
pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// A shorter one is not worth a warning.
const QUIET_OUTAGE: Duration = Duration::from_secs(3);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

#[derive(Clone, Copy)]
pub struct Patience {
    /// For one try.
    pub answer: Duration,
    /// For how long it is tried again, from when the process first missed the server.
    pub outage: Duration,
}

impl Patience {
    pub const USUAL: Self = Self {
        answer: Duration::from_secs(20),
        outage: Duration::from_secs(10),
    };
    pub const ONCE: Self = Self {
        outage: Duration::ZERO,
        ..Self::USUAL
    };
    pub const ENDLESS: Self = Self {
        outage: Duration::MAX,
        ..Self::USUAL
    };
}

pub struct Pool {
    address: Address,
    idle: Mutex<Vec<PgConnection>>,
    slots: Semaphore,
    missed_since: Mutex<Option<Instant>>,
    _runtime: Arc<runtime::Running>,
}

impl Pool {
    pub fn new(address: Address) -> Result<Self> {
        let failed = |error: std::io::Error| fault::failed(&address.place, &error.into());
        Ok(Self {
            _runtime: runtime::start().map_err(failed)?,
            address,
            idle: Mutex::default(),
            slots: Semaphore::new(MOST_CONNECTIONS),
            missed_since: Mutex::default(),
        })
    }

    pub fn address(&self) -> &Address {
        &self.address
    }

    pub fn place(&self) -> &str {
        &self.address.place
    }

    pub fn failed(&self, error: sqlx::Error) -> StoreError {
        fault::failed(self.place(), &error)
    }

    /// One that is not the pool's.
    pub async fn connect(&self) -> sqlx::Result<PgConnection> {
        connect(&self.address.route().await?).await
    }

    /// On the store's runtime, whether or not the caller waits.
    pub fn run<I: Send + Sync + 'static, T: Send + 'static>(
        self: &Arc<Self>,
        patience: Patience,
        input: I,
        statements: Statements<I, T>,
    ) -> BoxFuture<'static, Result<T>> {
        let (pool, caller) = (Arc::clone(self), Arc::clone(self));
        let task = runtime::spawn(async move {
            let input = &input;
            let attempt =
                move |mut db| async move { statements(&mut db, input).await.map(|it| (db, it)) };
            pool.persist(patience, attempt).await
        });
        let done = task.map(|joined| joined.unwrap_or(Err(sqlx::Error::WorkerCrashed)));
        (done.map(move |done| done.map_err(|error| caller.failed(error)))).boxed()
    }

    /// An attempt that fails loses its connection, and with it any transaction that it left open.
    pub async fn persist<T, F: Future<Output = sqlx::Result<(PgConnection, T)>>>(
        &self,
        patience: Patience,
        attempt: impl Fn(PgConnection) -> F,
    ) -> sqlx::Result<T> {
        let (began, mut pause) = (Instant::now(), Duration::ZERO);
        loop {
            let tried = Instant::now();
            let error = match within(patience.answer, self.lend(&attempt)).await {
                Ok(done) => {
                    *self.missed_since.lock() = None;
                    StoreError::note_answer();
                    return Ok(done);
                }
                Err(error) => error,
            };
            let (trouble, mut since) = (Trouble::of(&error), began);
            if trouble.is_absence() {
                self.idle.lock().clear();
                since = since.min(*self.missed_since.lock().get_or_insert(tried));
            }
            if !trouble.may_pass() || since.elapsed() >= patience.outage {
                return Err(error);
            }
            self.tell_of_waiting(error);
            tokio::time::sleep(pause).await;
            pause = (pause * 2).clamp(Duration::from_millis(25), LONGEST_PAUSE);
        }
    }

    fn tell_of_waiting(&self, error: sqlx::Error) {
        let since = *self.missed_since.lock();
        let error = self.failed(error);
        if since.is_some_and(|it| it.elapsed() >= QUIET_OUTAGE) && error.is_news() {
            crate::remarks::unheard(|| log::warn!("waiting for {error}"));
        }
    }

    async fn lend<T, F: Future<Output = sqlx::Result<(PgConnection, T)>>>(
        &self,
        attempt: &impl Fn(PgConnection) -> F,
    ) -> sqlx::Result<T> {
        let _slot = self.slots.acquire().await;
        let idle = self.idle.lock().pop();
        let db = match idle {
            Some(db) => db,
            None => self.connect().await?,
        };
        let (mut db, done) = attempt(db).await?;
        // They have grown to the largest result.
        db.shrink_buffers();
        self.idle.lock().push(db);
        Ok(done)
    }
}

pub async fn connect(options: &PgConnectOptions) -> sqlx::Result<PgConnection> {
    within(CONNECT_TIMEOUT, PgConnection::connect_with(options)).await
}

pub async fn within<T>(
    limit: Duration,
    task: impl Future<Output = sqlx::Result<T>>,
) -> sqlx::Result<T> {
    let ended = tokio::time::timeout(limit, task).await;
    ended.unwrap_or_else(|_| Err(fault::silence(limit)))
}
