//! Every change to the store.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use rsalt_value::{Value, json};
use rsalt_wire::Jid;
use rusqlite::{Connection, params};
use tokio::sync::watch;

use super::{Result, Retry, Store, StoreError, StoredJob, prune};
use crate::jobs::JobSpec;
use crate::model::{Cause, HostResult};

pub const OWED_RETURN: i64 = 1;
pub const OWED_EVENT: i64 = 2;

pub struct NewEvent {
    pub jid: Jid,
    pub tag: String,
    pub data: Value,
    /// [`OWED_RETURN`] and [`OWED_EVENT`].
    pub owed: i64,
}

impl Store {
    pub async fn add_job(&self, job: StoredJob, hosts: Vec<String>, event: NewEvent) -> Result<()> {
        let (jid, retry) = (job.jid.clone(), job.provenance.retry.clone());
        let added = self.write(false, move |db| {
            insert_job(db, &job)?;
            let mut add_host =
                db.prepare_cached("INSERT INTO hosts (jid, id, place) VALUES (?, ?, ?)")?;
            for (place, id) in (0_i64..).zip(&hosts) {
                add_host.execute(params![job.jid.as_str(), id, place])?;
            }
            insert_event(db, &event).map(drop)
        });
        added.await.map_err(|error| {
            let is_overtaken = |retry: &Retry| {
                let family = self.family(&retry.family);
                family.is_ok_and(|all| all.last().map(StoredJob::turn) != Some(retry.turn - 1))
            };
            match retry.filter(is_overtaken) {
                _ if self.job(&jid).is_ok() => StoreError::Taken(jid),
                Some(retry) => StoreError::Overtaken(retry.of),
                None => error,
            }
        })
    }

    /// Returns once the mark is queued.
    pub async fn mark_begun(&self, jid: Jid, host: String) {
        let change = move |db: &Connection| {
            db.prepare_cached("UPDATE hosts SET begun = 1 WHERE jid = ? AND id = ?")?
                .execute([jid.as_str(), &host])
                .map(drop)
        };
        self.0.writer.submit(false, Box::new(change)).await;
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
            // With no such row this fails, and so the host keeps its result.
            let (is_open, cause): (bool, Option<String>) = db
                .prepare_cached("SELECT open, cause FROM hosts WHERE jid = ? AND id = ?")?
                .query_row([event.jid.as_str(), &result.host], |row| {
                    Ok((row.get(0)?, row.get(1)?))
                })?;
            let is_found_again = cause.as_deref() == Some(Cause::RecordLost.as_str())
                && result.ending.fault().is_none();
            if !is_open && !is_found_again {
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

    /// Marks the job as ended, and drops families that ended longer ago than `keep`.
    pub async fn end_job(
        &self,
        jid: Jid,
        event: Option<NewEvent>,
        keep: Option<Duration>,
    ) -> Result<()> {
        let path = self.0.path.clone();
        let change = move |db: &Connection| {
            db.prepare_cached("UPDATE jobs SET ended = ? WHERE jid = ?")?
                .execute(params![Timestamp::now().as_microsecond(), jid.as_str()])?;
            event.map(|event| insert_event(db, &event)).transpose()?;
            // Without it, only a full disk is harder to get over.
            let _ = prune::top_up_reserve(&path);
            keep.map_or(Ok(()), |keep| prune::prune(db, &path, keep).map(drop))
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
            .unwrap_or_else(|_| Err(std::io::Error::other("its writer has stopped").into()))
            .map_err(|fault| self.failed(fault))
    }
}

/// It fails for a retry that does not follow the last turn of its family.
fn insert_job(db: &Connection, job: &StoredJob) -> rusqlite::Result<()> {
    let from = &job.provenance;
    let (boot, uptime) = prune::uptime().unzip();
    let sql = "INSERT INTO jobs (jid, spec, family, turn, retry_of, user, started, boot, uptime, owner, request_key, request_mac)
               SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12
               WHERE ?4 = 0 OR ?4 - 1 = (SELECT max(turn) FROM jobs WHERE family = ?3)";
    let inserted = db.prepare_cached(sql)?.insert(params![
        job.jid.as_str(),
        encode(&job.spec)?,
        job.family().as_str(),
        job.turn(),
        from.retry.as_ref().map(|retry| retry.of.as_str()),
        job.user,
        job.started.as_microsecond(),
        boot,
        uptime,
        from.owner,
        from.receipt.as_ref().map(|receipt| &receipt.key),
        from.receipt.as_ref().map(|receipt| &receipt.mac),
    ]);
    inserted.map(drop)
}

pub(super) fn encode(spec: &JobSpec) -> rusqlite::Result<Vec<u8>> {
    rsalt_wire::encode(spec).map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))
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
    json::dump_whole(&rsalt_output::as_json_data(value), &Default::default())
        .map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))
}
