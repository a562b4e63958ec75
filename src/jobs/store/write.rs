//! Every change to the store.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use rsalt_value::{Value, json};
use rsalt_wire::Jid;
use rusqlite::{Connection, params};
use tokio::sync::watch;

use super::{Result, Store, StoreError, StoredJob};
use crate::model::HostResult;

pub const OWED_RETURN: i64 = 1;
pub const OWED_EVENT: i64 = 2;
/// As long as hosts keep a result that was not collected.
const KEEP_UNFINISHED: Duration = Duration::from_secs(30 * 24 * 3600);
/// So that one run never pays for a long backlog.
const PRUNE_AT_ONCE: i64 = 50;

pub struct NewEvent {
    pub jid: Jid,
    pub tag: String,
    pub data: Value,
    /// [`OWED_RETURN`] and [`OWED_EVENT`].
    pub owed: i64,
}

impl Store {
    pub async fn add_job(&self, job: StoredJob, hosts: Vec<String>, event: NewEvent) -> Result<()> {
        let jid = job.jid.clone();
        let added = self.write(false, move |db| {
            let from = job.provenance;
            let (key, mac) = from.receipt.map(|it| (it.key, it.mac)).unzip();
            db.prepare_cached(
                "INSERT INTO jobs VALUES (?, ?, ?, ?, ?, ?, ?, NULL, ?, ?, ?, ?, ?, ?)",
            )?
            .execute(params![
                job.jid.as_str(),
                job.function,
                to_json(&job.arguments.into())?,
                job.target,
                job.target_type,
                job.user,
                job.started.as_microsecond(),
                from.retry_of.as_ref().map(Jid::as_str),
                to_json(&from.origin.into())?,
                from.inventory.map(|it| to_json(&it.into())).transpose()?,
                from.owner,
                key,
                mac,
            ])?;
            let mut add_host =
                db.prepare_cached("INSERT INTO hosts (jid, id, place) VALUES (?, ?, ?)")?;
            for (place, id) in (0_i64..).zip(&hosts) {
                add_host.execute(params![job.jid.as_str(), id, place])?;
            }
            insert_event(db, &event).map(drop)
        });
        added.await.map_err(|error| {
            if self.job(&jid).is_ok() {
                StoreError::Taken(jid)
            } else {
                error
            }
        })
    }

    /// Returns once the event is queued.
    pub async fn add_event(&self, event: NewEvent) {
        self.0
            .writer
            .submit(
                false,
                Box::new(move |db| insert_event(db, &event).map(drop)),
            )
            .await;
    }

    /// Replaces a result that was not known, as a collection does, and never one that was.
    pub async fn add_result(
        &self,
        result: Arc<HostResult>,
        event: NewEvent,
        durable: bool,
    ) -> Result<()> {
        let change = move |db: &Connection| {
            let sql = "SELECT 1 FROM hosts WHERE jid = ? AND id = ? AND open";
            if !db
                .prepare_cached(sql)?
                .exists([event.jid.as_str(), &result.host])?
            {
                return Ok(());
            }
            let number = insert_event(db, &event)?;
            let sql = "UPDATE hosts SET outcome = ?3, cause = ?4, attempts = attempts + ?5,
                           started = coalesce(started, ?6), duration = ?6 + ?7 - coalesce(started, ?6), result = ?8, open = ?10, states = ?11,
                           fetched = iif(fetched = '[]', ?9, (SELECT json_group_array(value) FROM
                               (SELECT value FROM json_each(fetched) UNION SELECT value FROM json_each(?9))))
                       WHERE jid = ?1 AND id = ?2";
            let update = db.prepare_cached(sql)?.execute(params![
                event.jid.as_str(),
                result.host,
                result.ending.outcome().as_str(),
                result.ending.fault().map(|fault| fault.cause.as_str()),
                result.attempts,
                result.started.as_microsecond(),
                i64::try_from(result.duration.as_micros()).unwrap_or_default(),
                number,
                to_json(&result.fetched.clone().into())?,
                result.ending.is_open(),
                event.data.get("states").as_ref().map(to_json).transpose()?,
            ]);
            update.map(drop)
        };
        self.write(durable, change).await
    }

    /// Marks the job as ended, and drops jobs that ended longer ago than `keep`.
    pub async fn end_job(
        &self,
        jid: Jid,
        event: Option<NewEvent>,
        keep: Option<Duration>,
    ) -> Result<()> {
        let now = Timestamp::now().as_microsecond();
        let ago = move |span: Duration| {
            now.saturating_sub(i64::try_from(span.as_micros()).unwrap_or(i64::MAX))
        };
        let change = move |db: &Connection| {
            db.prepare_cached("UPDATE jobs SET ended = ? WHERE jid = ?")?
                .execute(params![now, jid.as_str()])?;
            event.map(|event| insert_event(db, &event)).transpose()?;
            let Some(keep) = keep else { return Ok(()) };
            let sql = "DELETE FROM jobs WHERE jid IN (
                           SELECT jid FROM jobs AS old WHERE started < ?1
                           AND (started < ?2 OR ended < ?1 AND NOT EXISTS
                               (SELECT 1 FROM hosts WHERE jid = old.jid AND open))
                           AND jid NOT IN (SELECT jid FROM events WHERE owed != 0)
                           LIMIT ?3)";
            // Preparing the deletion costs more than seeing that there is nothing old.
            if db
                .prepare_cached("SELECT 1 FROM jobs WHERE started < ?")?
                .exists([ago(keep)])?
            {
                db.prepare_cached(sql)?.execute([
                    ago(keep),
                    ago(keep.max(KEEP_UNFINISHED)),
                    PRUNE_AT_ONCE,
                ])?;
            }
            Ok(())
        };
        self.write(false, change).await
    }

    pub async fn mark_delivered(&self, numbers: Vec<i64>) -> Result<()> {
        let change = move |db: &Connection| {
            let mut update = db.prepare_cached("UPDATE events SET owed = 0 WHERE number = ?")?;
            numbers
                .iter()
                .try_for_each(|number| update.execute([number]).map(drop))
        };
        self.write(false, change).await
    }

    /// Changes after each commit of this process. Other processes' commits show only to a poll.
    pub fn commits(&self) -> watch::Receiver<()> {
        self.0.writer.commits()
    }

    async fn write(
        &self,
        durable: bool,
        change: impl FnOnce(&Connection) -> rusqlite::Result<()> + Send + 'static,
    ) -> Result<()> {
        let committed = self.0.writer.submit(durable, Box::new(change)).await.await;
        committed
            .unwrap_or_else(|_| Err("its writer has stopped".to_owned()))
            .map_err(|cause| self.failed(cause))
    }
}

fn insert_event(db: &Connection, event: &NewEvent) -> rusqlite::Result<i64> {
    let mut insert =
        db.prepare_cached("INSERT INTO events (jid, tag, data, owed) VALUES (?, ?, ?, ?)")?;
    insert.insert(params![
        event.jid.as_str(),
        event.tag,
        to_json(&event.data)?,
        event.owed
    ])
}

fn to_json(value: &Value) -> rusqlite::Result<String> {
    json::dump(&rsalt_output::as_json_data(value))
        .map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))
}
