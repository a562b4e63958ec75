//! Each change and each question, in SQL.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, TryFutureExt};
use jiff::Timestamp;
use rsalt_wire::Jid;
use sqlx::{Executor, Row};
use tokio::sync::watch;

use super::columns::{self, text};
use super::events::EventRow;
use super::jobs::{End, JobRows};
use super::progress::{Step, column};
use super::status::by_job;
use super::witness::Statement;
use super::writer::Change;
use super::{Postgres, Query, runtime};
use crate::jobs::cluster::ClusterStore;
use crate::jobs::history::NewHistory;
use crate::jobs::store::packing::{PackedRow, tags_of};
use crate::jobs::store::{
    Claim, EventPage, Filter, HistoryStore, JobStore, NewEvent, Result, SharedStore, StoreError,
    StoredHost,
};
use crate::model::{HostReturn, JobSpec, Record};

/// How much history goes to make room.
const MOST_CHANGES: usize = 100_000;

impl JobStore for Postgres {
    fn cluster(&self) -> Option<Arc<dyn ClusterStore>> {
        Some(Arc::new(self.clone()))
    }

    fn insert_job(
        &self,
        job: Arc<JobSpec>,
        hosts: Vec<String>,
        event: NewEvent,
    ) -> BoxFuture<'_, Result<()>> {
        let change = JobRows::new(&job, &hosts, &event, self)
            .map(|rows| Change::sized(rows.bytes(), rows, |db, rows| rows.insert(db).boxed()));
        // Were a failover to lose the job, none of its results could be stored.
        self.commit(change, true).map_ok(drop).boxed()
    }

    fn expect_journals(&self, jid: Jid, hosts: Vec<(String, String)>) -> BoxFuture<'_, Result<()>> {
        let bytes = hosts.iter().map(|it| it.0.len() + it.1.len()).sum();
        let said =
            |(id, address): &(String, String)| Statement::journal(&jid, &text(id), &text(address));
        let macs = column(&hosts, |host| self.witness.sign(&said(host)));
        let change = Change::sized(bytes, (jid, hosts, macs), |db, (jid, hosts, macs)| {
            let sql = "UPDATE hosts SET journal_at = new.address, journal_mac = new.mac
                       FROM unnest($1::text[], $2::text[], $3::text[], $4::bytea[]) AS new (jid, id, address, mac)
                       WHERE (hosts.jid, hosts.id) = (new.jid, new.id)";
            let update = sqlx::query(sql)
                .bind(column(hosts, |_| jid.as_str()))
                .bind(column(hosts, |it| text(&it.0)))
                .bind(column(hosts, |it| text(&it.1)))
                .bind(macs);
            db.execute(update).map_ok(drop).boxed()
        });
        self.commit(Ok(change), false).map_ok(drop).boxed()
    }

    fn mark_begun(&self, jid: Jid, host: String) -> BoxFuture<'_, ()> {
        let host = text(&host).into_owned();
        self.enqueue(Change::Step(Step::Begun { jid, host }))
    }

    fn add_event(&self, event: NewEvent) -> BoxFuture<'_, ()> {
        match self.event_step(&event, Vec::new()) {
            Ok(change) => self.enqueue(change),
            Err(_) => std::future::ready(()).boxed(),
        }
    }

    fn add_progress(&self, events: Vec<NewEvent>) -> BoxFuture<'_, ()> {
        let rows = PackedRow::of_progress(&events);
        Box::pin(async move {
            for row in rows {
                let (event, outdated) = (EventRow::of_packed(row, &self.witness), Vec::new());
                self.enqueue(Change::Step(Step::Event { event, outdated }))
                    .await;
            }
        })
    }

    fn add_output(&self, event: NewEvent, outdated: Vec<i64>) -> BoxFuture<'_, Result<i64>> {
        self.commit(self.event_step(&event, outdated), false)
    }

    fn output(&self, jid: &Jid, host: Option<&str>) -> Result<Vec<(i64, Record)>> {
        let sql = "SELECT number, data FROM events WHERE jid = $1 AND starts_with(tag, $2)
                       AND ($3 OR rtrim(tag, '0123456789') = $2) ORDER BY number";
        let name = host.map_or_else(String::new, |host| format!("{}/", text(host)));
        let start = format!("rsalt/job/{jid}/out/{name}");
        let bind = |query: Query| query.bind(jid.as_str()).bind(&start).bind(host.is_none());
        self.all(sql, bind, |row| {
            Ok((row.try_get("number")?, columns::record(row)?))
        })
    }

    fn add_result(
        &self,
        event: NewEvent<HostReturn>,
        history: Option<NewHistory>,
        durable: bool,
    ) -> BoxFuture<'_, Result<()>> {
        let change = Step::ended(event, history, &self.witness).map(Change::Step);
        self.commit(change, durable).map_ok(drop).boxed()
    }

    fn end_job(
        &self,
        jid: Jid,
        event: Option<NewEvent>,
        keep: Option<Duration>,
    ) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move {
            let event = event
                .map(|it| EventRow::new(&it, &self.witness))
                .transpose();
            let end = End {
                jid,
                time: Timestamp::now(),
                event: event.map_err(|error| self.failed(error))?,
                may_be_repeat: self.fence.is_some(),
            };
            self.write(end, |db, end| end.write(db).boxed()).await?;
            if let Err(error) = self.prune_jobs(keep).await {
                log::warn!("old jobs were not pruned: {error}");
            }
            Ok(())
        })
    }

    fn mark_delivered(&self, numbers: Vec<i64>) -> BoxFuture<'_, Result<()>> {
        self.write(numbers, |db, numbers| {
            let update = sqlx::query("UPDATE events SET owed = 0 WHERE number = ANY ($1)");
            db.execute(update.bind(numbers)).map_ok(drop).boxed()
        })
    }

    fn make_room(&self, keep: Option<Duration>, horizon: Option<Timestamp>) {
        let pruned: Result<()> = runtime::block_on(async || {
            while self.prune_jobs(keep).await? > 0 {}
            match horizon {
                Some(before) => self.prune_history(before, MOST_CHANGES).await,
                None => Ok(()),
            }
        });
        // Only this lets the room of dropped rows be used again.
        let vacuum = || self.read(async |db| db.execute("VACUUM jobs, hosts, events").await);
        if let Err(error) = pruned.and_then(|()| vacuum()) {
            log::info!("cannot make room: {error}");
        }
    }

    fn commits(&self) -> watch::Receiver<()> {
        self.commits.subscribe(&self.pool)
    }

    fn try_claim(&self, name: &str) -> Result<Option<Claim>> {
        self.take_claim(name)
    }

    fn confirm_claim<'a>(&'a self, jid: &'a Jid, needs_answer: bool) -> BoxFuture<'a, Result<()>> {
        self.confirm(jid, needs_answer).boxed()
    }

    fn is_claimed(&self, jid: &Jid) -> bool {
        if self.claims.is_own(jid.as_str()) {
            return true;
        }
        let found = self.all("SELECT is_claimed($1)", by_job(jid), |row| row.try_get(0));
        // A server that does not answer is no sign that the controller has died.
        found.ok().and_then(|mut all| all.pop()).unwrap_or(true)
    }

    fn job(&self, jid: &Jid) -> Result<JobSpec> {
        let found = self.jobs_where("SELECT * FROM jobs WHERE jid = $1", by_job(jid))?;
        (self.vouched(found)?.pop()).ok_or_else(|| StoreError::Unknown(jid.clone()))
    }

    fn newest_jobs(&self, filter: &Filter, last: Option<&JobSpec>) -> Result<Vec<JobSpec>> {
        let sql = "SELECT * FROM jobs WHERE started BETWEEN $1 AND $2
                       AND (started < $2 OR $3 IS NULL OR serial < (SELECT serial FROM jobs WHERE jid = $3))
                   ORDER BY started DESC, serial DESC LIMIT 100";
        let until = last.map(|job| job.started).or(filter.until);
        self.jobs_where(sql, |query| {
            query
                .bind(filter.since.map_or(i64::MIN, Timestamp::as_microsecond))
                .bind(until.map_or(i64::MAX, Timestamp::as_microsecond))
                .bind(last.map(|job| job.jid.as_str()))
        })
    }

    fn unended_jobs(&self) -> Result<Vec<JobSpec>> {
        let sql = "SELECT * FROM jobs WHERE ended IS NULL ORDER BY started";
        self.jobs_where(sql, |query| query)
    }

    fn unsettled_api_jobs(&self) -> Result<Vec<JobSpec>> {
        let sql = "SELECT * FROM jobs WHERE owner IS NOT NULL AND (ended IS NULL
                       OR EXISTS (SELECT FROM hosts WHERE jid = jobs.jid AND open)) ORDER BY started";
        self.jobs_where(sql, |query| query)
    }

    fn job_by_request(&self, owner: &str, key: &str) -> Result<Option<JobSpec>> {
        let sql = "SELECT * FROM jobs WHERE owner = $1 AND request_key = $2";
        let found = self.jobs_where(sql, |query| query.bind(text(owner)).bind(key));
        Ok(found?.pop())
    }

    fn family(&self, first: &Jid) -> Result<Vec<JobSpec>> {
        let sql = "SELECT * FROM jobs WHERE family = $1 ORDER BY turn";
        self.vouched(self.jobs_where(sql, by_job(first))?)
    }

    fn children(&self, parent: &Jid) -> Result<Vec<JobSpec>> {
        let sql = "SELECT * FROM jobs WHERE parent = $1 ORDER BY serial";
        self.vouched(self.jobs_where(sql, by_job(parent))?)
    }

    fn application(&self, plan: &Jid) -> Result<Option<JobSpec>> {
        let sql = "SELECT * FROM jobs WHERE plan = $1 AND plan != jid";
        Ok(self.jobs_where(sql, by_job(plan))?.pop())
    }

    fn hosts(&self, jid: &Jid) -> Result<Vec<StoredHost>> {
        let sql = "SELECT * FROM hosts WHERE jid = $1 ORDER BY place";
        match self.is_strict {
            true => self.vouched_hosts(jid, sql),
            false => self.all(sql, by_job(jid), columns::host),
        }
    }

    fn result(&self, host: &StoredHost) -> Result<Option<HostReturn>> {
        let Some(number) = host.result else {
            return Ok(None);
        };
        let sql = "SELECT data, mac FROM events WHERE number = $1";
        self.vouched_result(&host.jid, &host.id, sql, |query| query.bind(number))
    }

    fn tags(&self, jid: &Jid) -> Result<Vec<String>> {
        let sql = "SELECT tag, CASE WHEN tag LIKE '%/' THEN data END FROM events WHERE jid = $1 ORDER BY number";
        let tags = self.all(sql, by_job(jid), |row| {
            tags_of(jid, row.try_get(0)?, row.try_get(1)?).map_err(columns::damaged)
        });
        Ok(tags?.concat())
    }

    fn last_event_number(&self) -> Result<i64> {
        self.read(async |db| db.fetch_one("SELECT last_event_number()").await?.try_get(0))
    }

    fn events_after(&self, number: i64, jid: Option<&Jid>) -> Result<EventPage> {
        match jid {
            Some(jid) => self.page_of_job(number, jid),
            None => self.page_of_all(number),
        }
    }

    fn owed_events(&self, after: i64) -> Result<EventPage> {
        self.page_of_owed(after)
    }

    fn shared(&self) -> Option<&dyn SharedStore> {
        Some(self)
    }
}

impl Postgres {
    fn jobs_where(
        &self,
        sql: &'static str,
        bind: impl Fn(Query) -> Query + Sync,
    ) -> Result<Vec<JobSpec>> {
        self.all(sql, bind, |row| self.witness.job(row))
    }

    fn event_step(&self, event: &NewEvent, outdated: Vec<i64>) -> sqlx::Result<Change> {
        let event = EventRow::new(event, &self.witness)?;
        Ok(Change::Step(Step::Event { event, outdated }))
    }
}
