//! A job's beginning and its end.

use std::sync::Arc;

use jiff::Timestamp;
use rsalt_wire::Jid;
use sqlx::{Executor, PgConnection};

use super::Postgres;
use super::columns::{text, unfit};
use super::events::EventRow;
use super::retention::Retention;
use super::witness::{Statement, host_digest};
use crate::jobs::store::NewEvent;
use crate::model::{JobSpec, PlanRole};

/// The lock on the job that it joins keeps their clan from being pruned meanwhile. An orchestration
/// that seemed dead, and was retried, starts no more steps.
const INSERT: &str = "
    WITH job AS (
        INSERT INTO jobs (jid, spec, family, turn, started, owner, request_key, plan, parent, undo_of, clan,
                          site, host_digest, mac)
        SELECT $1, $2, $3, $4, $5, $6, $7, CASE WHEN $4 = 0 AND $9 IS NULL THEN $8 END, $9, $10,
            coalesce((SELECT clan FROM jobs WHERE jid = coalesce($9, $3) FOR KEY SHARE), $3), $12, $13, $14
        WHERE ($4 = 0 OR $4 - 1 = (SELECT max(turn) FROM jobs WHERE family = $3))
            AND NOT EXISTS (SELECT FROM jobs WHERE jid = $9 AND $4 = 0 AND ended IS NULL AND is_retried(jobs))
        RETURNING jid
    ), added AS (
        INSERT INTO hosts (jid, id, place)
        SELECT jid, id, place - 1 FROM job, unnest($11::text[]) WITH ORDINALITY AS listed (id, place))
    SELECT jid FROM job";

/// A job with its hosts and its first event, ready to be sent.
pub struct JobRows {
    job: JobSpec,
    /// CBOR keeps the type of each argument.
    spec: Vec<u8>,
    hosts: Vec<String>,
    event: EventRow,
    site: Arc<str>,
    retention: Retention,
    host_digest: String,
    mac: Option<Vec<u8>>,
}

impl JobRows {
    pub fn new(
        job: &JobSpec,
        hosts: &[String],
        event: &NewEvent,
        store: &Postgres,
    ) -> sqlx::Result<Self> {
        let witness = &store.witness;
        let spec = rsalt_wire::encode(job).map_err(unfit)?;
        let hosts = Vec::from_iter(hosts.iter().map(|id| text(id).into_owned()));
        let host_digest = host_digest(hosts.iter().map(String::as_str));
        Ok(Self {
            job: job.clone(),
            mac: witness.sign(&Statement::job(job, &spec, &witness.site, &host_digest)),
            spec,
            hosts,
            event: EventRow::new(event, witness)?,
            site: Arc::clone(&witness.site),
            retention: store.retention,
            host_digest,
        })
    }

    pub fn bytes(&self) -> usize {
        // The event names each host too.
        self.spec.len() + 2 * self.event.bytes()
    }

    /// In a transaction.
    pub async fn insert(&self, db: &mut PgConnection) -> sqlx::Result<()> {
        let (job, from) = (&self.job, &self.job.provenance);
        self.retention.note(db, &self.site).await?;
        let insert = sqlx::query(INSERT)
            .bind(job.jid.as_str())
            .bind(&self.spec)
            .bind(job.family().as_str())
            .bind(job.turn())
            .bind(job.started.as_microsecond())
            .bind(from.owner.as_deref().map(text))
            .bind(from.receipt.as_ref().map(|receipt| &receipt.key))
            .bind(from.plan.as_ref().map(|role| match role {
                PlanRole::Makes => job.jid.as_str(),
                PlanRole::Applies(plan) => plan.as_str(),
            }))
            .bind(from.parent.as_ref().map(|parent| parent.jid.as_str()))
            .bind(from.undo_of.as_ref().map(Jid::as_str))
            .bind(&self.hosts)
            .bind(&*self.site)
            .bind(&self.host_digest)
            .bind(&self.mac);
        db.fetch_one(insert).await?;
        self.event.insert(db).await
    }
}

pub struct End {
    pub jid: Jid,
    pub time: Timestamp,
    pub event: Option<EventRow>,
    /// A lead that takes over may find that the last one got this far.
    pub may_be_repeat: bool,
}

impl End {
    pub async fn write(&self, db: &mut PgConnection) -> sqlx::Result<()> {
        let sql = "UPDATE jobs SET ended = $2, touched = now() WHERE jid = $1
                   RETURNING (SELECT tag FROM events WHERE jid = $1 ORDER BY number DESC LIMIT 1)";
        let update = sqlx::query_scalar::<_, Option<String>>(sql).bind(self.jid.as_str());
        let update = update.bind(self.time.as_microsecond());
        let last_tag = update.fetch_optional(&mut *db).await?.flatten();
        match &self.event {
            Some(event) if self.may_be_repeat && last_tag.as_ref() == Some(&event.tag) => Ok(()),
            Some(event) => event.insert(db).await,
            None => Ok(()),
        }
    }
}
