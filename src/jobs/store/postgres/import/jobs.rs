//! Moves jobs that belong together, with their hosts and events, all or none.

use std::collections::HashMap;

use sqlx::{Connection, Executor, PgConnection, query, query_as};

use super::{CLASHING, Import, LONGEST, PATIENT, RUNNING};
use crate::jobs::store::postgres::columns::{text, unfit};
use crate::jobs::store::postgres::progress::column;
use crate::jobs::store::postgres::witness::{Statement, host_digest};
use crate::jobs::store::sqlite::export::{HostRow, JobRow};
use crate::jobs::store::{HistoryStore, JobStore, Result, StatusStore, StoreError};
use crate::model::{Cause, JobSpec, Outcome};

const HOSTS_AT_ONCE: usize = 5000;

/// An idempotency key that two sites have used stays with the job that was here first.
const JOB: &str = "
    INSERT INTO jobs (jid, spec, family, turn, parent, clan, undo_of, plan, started, ended, stored, touched,
                      owner, request_key, site, host_digest, mac)
    VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10,
            to_timestamp($9::bigint / 1e6), to_timestamp(coalesce($10::bigint, $9::bigint) / 1e6), $11,
            (SELECT $12::text WHERE NOT EXISTS (SELECT FROM jobs WHERE owner = $11 AND request_key = $12)),
            $13, $14, $15)
    ON CONFLICT DO NOTHING";
const HOSTS: &str = "
    INSERT INTO hosts (jid, id, place, outcome, cause, open, attempts, started, duration, fetched, states,
                       result, begun, journal_at, status, headline, events_after, mac, journal_mac)
    SELECT $1, * FROM unnest($2::text[], $3::int[], $4::text[], $5::text[], $6::boolean[], $7::bigint[],
        $8::bigint[], $9::bigint[], $10::text[], $11::text[], $12::bigint[], $13::boolean[], $14::text[],
        $15::text[], $16::bytea[], $17::bigint[], $18::bytea[], $19::bytea[])";
const EVENTS: &str = "
    INSERT INTO events (jid, number, tag, data, owed, time, mac) SELECT $1, * FROM
        unnest($2::bigint[], $3::text[], $4::text[], $5::smallint[], $6::bigint[], $7::bytea[])";

pub enum Moved {
    /// Those that were not there yet.
    Jobs(usize),
    Nothing(&'static str),
}

/// Of either store, so that each is told with its own place and advice.
#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error(transparent)]
    Shared(#[from] sqlx::Error),
    #[error(transparent)]
    Source(#[from] StoreError),
}

impl Import<'_> {
    pub(super) fn move_group(&self, group: &[JobRow]) -> Result<Moved> {
        self.store.read_within(LONGEST, async |db| {
            let mut db = db.begin().await?;
            db.execute(PATIENT).await?;
            let moved = match self.add_group(&mut db, group).await {
                Ok(moved) => Ok(moved),
                Err(Fault::Source(error)) => Err(error),
                Err(Fault::Shared(error)) => return Err(error),
            };
            match moved {
                Ok(Moved::Jobs(_)) => db.commit().await?,
                _ => db.rollback().await?,
            }
            Ok(moved)
        })?
    }

    async fn add_group(&self, db: &mut PgConnection, group: &[JobRow]) -> Result<Moved, Fault> {
        // One that has ended since its row was read would be copied as if its controller had died.
        for JobRow { job, .. } in group {
            if self.source.is_claimed(&job.jid) || self.source.job(&job.jid)?.ended != job.ended {
                return Ok(Moved::Nothing(RUNNING));
            }
        }
        let select = query_as("SELECT jid, started FROM jobs WHERE jid = ANY ($1)");
        let select = select.bind(column(group, |row| row.job.jid.as_str()));
        let there = HashMap::<String, i64>::from_iter(select.fetch_all(&mut *db).await?);
        let mut count = 0;
        for row in group {
            let is_in = match there.get(row.job.jid.as_str()) {
                Some(started) => *started == row.job.started.as_microsecond(),
                None => {
                    count += 1;
                    self.add_job(db, row).await?
                }
            };
            if !is_in {
                return Ok(Moved::Nothing(CLASHING));
            }
        }
        Ok(Moved::Jobs(count))
    }

    /// It returns false if another job has its place.
    async fn add_job(&self, db: &mut PgConnection, row: &JobRow) -> Result<bool, Fault> {
        let (job, from, site) = (&row.job, &row.job.provenance, &*self.witness.site);
        let mut hosts = self.source.host_rows(job.jid.as_str())?;
        for HostRow { stored, .. } in &mut hosts {
            stored.id = text(&stored.id).into_owned();
            stored.journal_at = stored.journal_at.as_ref().map(|it| text(it).into_owned());
        }
        let listed = host_digest(hosts.iter().map(|host| &*host.stored.id));
        let spec = rsalt_wire::encode(job).map_err(unfit)?;
        let insert = (query(JOB).bind(job.jid.as_str()).bind(&spec))
            .bind(job.family().as_str())
            .bind(job.turn())
            .bind(from.parent.as_ref().map(|parent| parent.jid.as_str()))
            .bind(&row.clan)
            .bind(from.undo_of.as_ref().map(|jid| jid.as_str()))
            .bind(&row.plan)
            .bind(job.started.as_microsecond())
            .bind(job.ended.map(|time| time.as_microsecond()))
            .bind(from.owner.as_deref().map(text))
            .bind(from.receipt.as_ref().map(|receipt| &receipt.key))
            .bind(site)
            .bind(&listed)
            .bind(
                self.witness
                    .sign(&Statement::job(job, &spec, site, &listed)),
            );
        if db.execute(insert).await?.rows_affected() == 0 {
            return Ok(false);
        }
        for some in hosts.chunks(HOSTS_AT_ONCE) {
            self.add_hosts(db, job, some).await?;
        }
        self.add_events(db, job.jid.as_str()).await?;
        if let Some(asked) = self.source.cancellation(&job.jid)? {
            let sql = "INSERT INTO cancels (jid, asker, time, terminates) VALUES ($1, $2, $3, $4)";
            let insert = query(sql).bind(job.jid.as_str()).bind(text(&asked.by));
            let insert = insert.bind(asked.time.as_microsecond());
            db.execute(insert.bind(asked.terminates)).await?;
        }
        if let Some(tree) = self.source.tree(&job.jid)? {
            let insert = query("INSERT INTO job_trees VALUES ($1, $2, $3)").bind(job.jid.as_str());
            let insert = insert.bind(text(&tree.commit)).bind(tree.is_dirty);
            db.execute(insert).await?;
        }
        Ok(true)
    }

    async fn add_hosts(
        &self,
        db: &mut PgConnection,
        job: &JobSpec,
        hosts: &[HostRow],
    ) -> sqlx::Result<()> {
        let shifted = |number: Option<i64>| Some(number? + self.shift);
        let sign = |said: Option<Statement>| self.witness.sign(&said?);
        let insert = (query(HOSTS).bind(job.jid.as_str()))
            .bind(column(hosts, |it| &*it.stored.id))
            .bind(column(hosts, |it| it.place))
            .bind(column(hosts, |it| it.stored.outcome.map(Outcome::as_str)))
            .bind(column(hosts, |it| it.stored.cause.map(Cause::as_str)))
            .bind(column(hosts, |it| it.stored.is_open))
            .bind(column(hosts, |it| i64::from(it.stored.attempts)))
            .bind(column(hosts, |it| {
                Some(it.stored.started?.as_microsecond())
            }))
            .bind(column(hosts, |it| it.duration))
            .bind(column(hosts, |it| &*it.fetched))
            .bind(column(hosts, |it| it.states.as_deref()))
            .bind(column(hosts, |it| shifted(it.stored.result)))
            .bind(column(hosts, |it| it.stored.has_begun))
            .bind(column(hosts, |it| it.stored.journal_at.as_deref()))
            .bind(column(hosts, |it| &*it.status))
            .bind(column(hosts, |it| {
                it.headline.as_deref().map(str::as_bytes)
            }))
            .bind(column(hosts, |it| shifted(it.events_after)))
            .bind(column(hosts, |it| {
                sign(Some(Statement::of_host(&it.stored)))
            }))
            .bind(column(hosts, |it| sign(Statement::of_journal(&it.stored))));
        db.execute(insert).await.map(drop)
    }

    async fn add_events(&self, db: &mut PgConnection, jid: &str) -> Result<(), Fault> {
        let mut after = 0;
        loop {
            let page = self.source.event_rows(jid, after)?;
            let Some(last) = page.last() else {
                return Ok(());
            };
            after = last.number;
            let insert = (query(EVENTS).bind(jid))
                .bind(column(&page, |it| it.number + self.shift))
                .bind(column(&page, |it| text(&it.tag)))
                .bind(column(&page, |it| &*it.data))
                .bind(column(&page, |it| it.owed))
                .bind(column(&page, |it| it.time))
                .bind(column(&page, |it| {
                    self.witness.sign(&Statement::event(jid, &it.data))
                }));
            db.execute(insert).await?;
        }
    }
}
