//! The job store in a PostgreSQL database, which controllers on many machines share.

mod address;
mod claim;
mod cluster;
mod columns;
mod events;
mod fault;
mod history;
mod import;
mod jobs;
mod logins;
mod mine;
mod pool;
mod progress;
mod queries;
mod retention;
mod runtime;
mod schema;
mod shared;
mod status;
mod tunnel;
mod vouch;
mod witness;
mod writer;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use sqlx::PgConnection;
use sqlx::postgres::{PgArguments, PgRow};

use self::claim::Claims;
use self::events::Commits;
use self::pool::{Patience, Pool};
use self::retention::Retention;
use self::witness::Witness;
use self::writer::{Change, Writer};
use super::cluster::Fence;
use super::{Result, StoreError};
use crate::model::Config;
use crate::seal::ClusterKey;

type Query = sqlx::query::Query<'static, sqlx::Postgres, PgArguments>;
/// Statements on a connection, with their input. They may be run more than once.
type Statements<I, T> = for<'a> fn(&'a mut PgConnection, &'a I) -> BoxFuture<'a, sqlx::Result<T>>;

#[derive(Clone)]
pub struct Postgres {
    pool: Arc<Pool>,
    /// Started by the first write.
    writer: Arc<OnceLock<Writer>>,
    claims: Arc<Claims>,
    commits: Arc<Commits>,
    cluster: Arc<cluster::Shared>,
    fence: Option<Fence>,
    witness: Witness,
    retention: Retention,
    /// See [`SharedStore::view`](super::SharedStore::view).
    is_strict: bool,
}

impl Postgres {
    pub fn open(config: &Config, url: &str) -> Result<Self> {
        let pool = Arc::new(Pool::new(address::parse(config, url)?)?);
        let key = ClusterKey::of(config).map_err(|error| StoreError::Failed {
            place: pool.place().to_owned(),
            cause: error.to_string(),
            advice: "Its records are marked with that key",
            may_lack_room: false,
            is_away: false,
        })?;
        runtime::block_on(async || schema::check(&pool).await)?;
        Ok(Self {
            pool,
            writer: Arc::default(),
            claims: Arc::default(),
            commits: Arc::default(),
            cluster: Arc::default(),
            fence: None,
            witness: Witness::new(key, &config.cachedir),
            retention: Retention::of(config),
            is_strict: false,
        })
    }

    /// The store for a lead. It waits out any outage, and its writes fail with [`StoreError::Fenced`]
    /// once the delivery is another's.
    fn fenced(&self, fence: Fence) -> Self {
        Self {
            writer: Arc::default(),
            fence: Some(fence),
            ..self.clone()
        }
    }

    /// A lead has nobody to try again for it.
    fn patience(&self) -> Patience {
        match self.fence {
            Some(_) => Patience::ENDLESS,
            None => Patience::USUAL,
        }
    }

    fn failed(&self, error: sqlx::Error) -> StoreError {
        self.pool.failed(error)
    }

    /// It blocks, and asks again if the connection is lost.
    fn read<T: Send>(
        &self,
        query: impl AsyncFn(&mut PgConnection) -> sqlx::Result<T> + Sync,
    ) -> Result<T> {
        self.read_within(Patience::USUAL.answer, query)
    }

    fn read_within<T: Send>(
        &self,
        answer: Duration,
        query: impl AsyncFn(&mut PgConnection) -> sqlx::Result<T> + Sync,
    ) -> Result<T> {
        let query = &query;
        let patience = Patience {
            answer,
            ..self.patience()
        };
        let attempt = move |mut db| async move { query(&mut db).await.map(|found| (db, found)) };
        runtime::block_on(async || self.pool.persist(patience, attempt).await)
            .map_err(|error| self.failed(error))
    }

    /// The rows are parsed after the connection is given back.
    fn all<T>(
        &self,
        sql: &'static str,
        bind: impl Fn(Query) -> Query + Sync,
        of_row: impl Fn(&PgRow) -> sqlx::Result<T>,
    ) -> Result<Vec<T>> {
        let rows = self.read(async |db| bind(sqlx::query(sql)).fetch_all(db).await)?;
        let all = rows.iter().map(of_row).collect::<sqlx::Result<_>>();
        all.map_err(|error| self.failed(error))
    }

    /// Runs at once and to its end, apart from the order of writes and from the fence.
    fn run<I: Send + Sync + 'static, T: Send + 'static>(
        &self,
        patience: Patience,
        input: I,
        statements: Statements<I, T>,
    ) -> BoxFuture<'static, Result<T>> {
        self.pool.run(patience, input, statements)
    }

    /// In the order of this process's writes, in a transaction, and once.
    fn write<I: Send + Sync + 'static>(
        &self,
        input: I,
        statements: Statements<I, ()>,
    ) -> BoxFuture<'_, Result<()>> {
        let committed = self.commit(Ok(Change::of(input, statements)), false);
        committed.map(|number| number.map(drop)).boxed()
    }

    /// As [`Self::write`], but it returns once the change is queued.
    fn queue<I: Send + Sync + 'static>(
        &self,
        input: I,
        statements: Statements<I, ()>,
    ) -> BoxFuture<'_, ()> {
        self.enqueue(Change::of(input, statements))
    }

    /// It gives the number of the change's event, if that is a step of a job.
    fn commit(&self, change: sqlx::Result<Change>, durable: bool) -> BoxFuture<'_, Result<i64>> {
        Box::pin(async move {
            let change = change.map_err(|error| self.failed(error))?;
            let committed = self.writer().submit(change, durable).await.await;
            committed.unwrap_or_else(|_| Err(self.failed(sqlx::Error::WorkerCrashed)))
        })
    }

    fn enqueue(&self, change: Change) -> BoxFuture<'_, ()> {
        self.writer().submit(change, false).map(drop).boxed()
    }

    fn writer(&self) -> &Writer {
        self.writer
            .get_or_init(|| Writer::start(&self.pool, &self.commits, self.fence.clone()))
    }
}
