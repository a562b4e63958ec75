//! A cluster's store, on pgmq. The rules are in the SQL files beside this one; this calls them.

mod calls;
mod columns;
mod install;
mod news;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use jiff::Timestamp;
use sqlx::postgres::PgRow;
use sqlx::{AssertSqlSafe, Connection, Execute, FromRow, Row};
use tokio::sync::OnceCell;

use self::columns::{Time, and_run};
use super::jobs::JobRows;
use super::{Patience, Postgres, Query, runtime};
use crate::jobs::store::cluster::{Delivery, NewJob, NewRun, Worker};
use crate::jobs::store::{JobStore, Result};

pub(super) const SCHEMA: &str = concat!(
    include_str!("tables.sql"),
    include_str!("deliveries.sql"),
    include_str!("runs.sql")
);

/// Each read passes the dead rows of its queue, and autovacuum comes only once a minute.
const CHANGES_BETWEEN_VACUUMS: usize = 5000;

/// For blobs and letters, which may be large and come over a slow link.
const FOR_BULK: Patience = Patience {
    answer: Duration::from_secs(120),
    ..Patience::USUAL
};

/// One for each store.
#[derive(Default)]
pub(super) struct Shared {
    installed: OnceCell<()>,
    news: Arc<news::News>,
    changes: AtomicUsize,
}

impl Postgres {
    /// One statement, which is its own transaction.
    async fn call_with<T>(&self, patience: Patience, mut query: Query) -> Result<Vec<T>>
    where
        T: for<'r> FromRow<'r, PgRow>,
    {
        let arguments = query.take_arguments();
        let arguments = arguments.map_err(|error| self.failed(sqlx::Error::Encode(error)))?;
        let input = (query.sql(), arguments.unwrap_or_default());
        let rows = self.run(patience, input, |db, (sql, arguments)| {
            Box::pin(sqlx::query_with(sql.clone(), arguments.clone()).fetch_all(db))
        });
        let all: sqlx::Result<_> = rows.await?.iter().map(T::from_row).collect();
        all.map_err(|error| self.failed(error))
    }

    async fn call<T>(&self, query: Query) -> Result<Vec<T>>
    where
        T: for<'r> FromRow<'r, PgRow>,
    {
        self.call_with(Patience::USUAL, query).await
    }

    async fn perform(&self, query: Query) -> Result<()> {
        self.call::<()>(query).await.map(drop)
    }

    async fn value<T>(&self, query: Query) -> Result<T>
    where
        (T,): for<'r> FromRow<'r, PgRow>,
    {
        let (value,) = self.only(self.call(query).await?)?;
        Ok(value)
    }

    fn only<T>(&self, mut rows: Vec<T>) -> Result<T> {
        rows.pop()
            .ok_or_else(|| self.failed(sqlx::Error::RowNotFound))
    }

    async fn time(&self, query: Query) -> Result<Timestamp> {
        self.only(self.call(query).await?).map(|Time(time)| time)
    }

    async fn submit_whole(&self, run: &NewRun, job: Option<&NewJob>) -> Result<Timestamp> {
        self.install_pgmq().await?;
        let rows = job.map(|it| JobRows::new(&it.job, &it.hosts, &it.event, self));
        let rows = rows.transpose().map_err(|error| self.failed(error))?;
        let submitted = self.run(FOR_BULK, (run.clone(), rows), |db, (run, job)| {
            Box::pin(async move {
                let mut transaction = db.begin().await?;
                let submit = sqlx::query("SELECT cluster_submit($1, $2, $3, $4, $5)");
                let is_new = and_run(submit, run).fetch_one(&mut *transaction).await?;
                if let (true, Some(job)) = (is_new.try_get(0)?, job) {
                    job.insert(&mut transaction).await?;
                }
                transaction.commit().await
            })
        });
        if let Err(error) = submitted.await {
            let store: &dyn JobStore = self;
            return Err(match job {
                Some(new) => store.why_refused(&new.job, error),
                None => error,
            });
        }
        let started =
            "SELECT micros(coalesce((SELECT started FROM cluster_runs WHERE id = $1), now()))";
        self.time(sqlx::query(started).bind(&run.id)).await
    }

    /// At most so many leads, urgent turns and other turns.
    async fn take(&self, worker: &Worker, most: [usize; 3]) -> Result<Vec<Delivery>> {
        let [leads, urgent, usual] = most.map(|it| i32::try_from(it).unwrap_or(i32::MAX));
        let query = sqlx::query(
            "SELECT taken.* FROM (VALUES
                 ('{rsalt_leads}', $1),
                 (ARRAY(SELECT queue_of(zone, TRUE) FROM unnest($4 || NULL::TEXT) AS zone), $2),
                 (ARRAY(SELECT queue_of(zone, FALSE) FROM unnest($4 || NULL::TEXT) AS zone), $3)
             ) AS lanes (queues, most),
             cluster_take(queues, fit_of($5, $6), ceil($7)::INT, most, $8) AS taken WHERE most > 0",
        );
        let query = (query
            .bind(leads)
            .bind(urgent)
            .bind(usual)
            .bind(&worker.zones))
        .bind(&worker.fit.key)
        .bind(&worker.fit.version)
        .bind(worker.lease.as_secs_f64())
        .bind(&worker.name);
        // Tried through an outage, it would take every lease before its holder could renew it.
        let taken: Vec<(String, i64, i32)> = self.call_with(Patience::ONCE, query).await?;
        if taken.is_empty() {
            return Ok(Vec::new());
        }
        self.count_changes(taken.len());
        // Apart, since a long answer to a frozen client would keep the messages locked.
        let (queues, messages, deliveries): (Vec<_>, Vec<_>, Vec<_>) = taken.into_iter().collect();
        let query = sqlx::query("SELECT * FROM cluster_deliveries($1, $2, $3)");
        self.call(query.bind(queues).bind(messages).bind(deliveries))
            .await
    }

    fn count_changes(&self, count: usize) {
        let before = self.cluster.changes.fetch_add(count, Ordering::Relaxed);
        if before / CHANGES_BETWEEN_VACUUMS == (before + count) / CHANGES_BETWEEN_VACUUMS {
            return;
        }
        let vacuum = self.run(Patience::ONCE, (), |db, ()| {
            Box::pin(async move {
                let tables =
                    "SELECT string_agg(format('pgmq.%I', 'q_' || name), ', ') FROM cluster_queues";
                let tables: String = sqlx::query(tables).fetch_one(&mut *db).await?.try_get(0)?;
                // To shorten a table, it would lock the others out.
                let vacuum =
                    format!("VACUUM (SKIP_LOCKED, INDEX_CLEANUP ON, TRUNCATE OFF) {tables}");
                sqlx::raw_sql(AssertSqlSafe(vacuum)).execute(db).await
            })
        });
        runtime::spawn(async move {
            if let Err(error) = vacuum.await {
                log::debug!("the queues were not vacuumed: {error}");
            }
        });
    }
}
