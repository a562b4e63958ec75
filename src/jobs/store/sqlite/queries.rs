//! Each change and each question, in SQL.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use jiff::Timestamp;
use rsalt_result::RunResult;
use rsalt_value::Value;
use rsalt_wire::Jid;
use rusqlite::{Connection, Params, params};
use tokio::sync::watch;

use super::{Care, Sqlite, claim, columns, prune};
use crate::jobs::history::NewHistory;
use crate::jobs::store::packing::{PackedRow, tags_of};
use crate::jobs::store::{
    Claim, EventPage, Filter, JobStore, NewEvent, Owed, Result, StoreError, StoredEvent, StoredHost,
};
use crate::model::{Cause, HostReturn, HostStatus, JobSpec, Outcome, PlanRole, Record};

/// A page of events ends once it holds this many, or this many bytes.
const PAGE: (usize, usize) = (500, 4 << 20);
const ONE_JOB: &str = "SELECT * FROM jobs WHERE jid = ?";

impl JobStore for Sqlite {
    fn insert_job(
        &self,
        job: Arc<JobSpec>,
        hosts: Vec<String>,
        event: NewEvent,
    ) -> BoxFuture<'_, Result<()>> {
        self.write(Care::Prompt, move |db| {
            let (jid, from) = (job.jid.as_str(), &job.provenance);
            let (boot, uptime) = prune::uptime().unzip();
            let sql = "INSERT INTO jobs (jid, spec, family, turn, started, boot, uptime, owner, request_key, plan, parent, undo_of, clan)
                       SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, iif(?4 = 0 AND ?11 IS NULL, ?10, NULL), ?11, ?12,
                           coalesce((SELECT clan FROM jobs WHERE jid = coalesce(?11, ?3)), ?3)
                       WHERE ?4 = 0 OR ?4 - 1 = (SELECT max(turn) FROM jobs WHERE family = ?3)";
            db.prepare_cached(sql)?.insert(params![
                jid,
                columns::spec_to_cbor(&job)?,
                job.family().as_str(),
                job.turn(),
                job.started.as_microsecond(),
                boot,
                uptime,
                from.owner,
                from.receipt.as_ref().map(|receipt| &receipt.key),
                from.plan.as_ref().map(|role| match role {
                    PlanRole::Makes => jid,
                    PlanRole::Applies(plan) => plan.as_str(),
                }),
                from.parent.as_ref().map(|parent| parent.jid.as_str()),
                from.undo_of.as_ref().map(Jid::as_str),
            ])?;
            let mut add_host = db.prepare_cached("INSERT INTO hosts (jid, id, place) VALUES (?, ?, ?)")?;
            for (place, id) in (0_i64..).zip(&hosts) {
                add_host.execute(params![jid, id, place])?;
            }
            insert_event(db, &event).map(drop)
        })
    }

    fn expect_journals(&self, jid: Jid, hosts: Vec<(String, String)>) -> BoxFuture<'_, Result<()>> {
        self.write(Care::Prompt, move |db| {
            let mut update =
                db.prepare_cached("UPDATE hosts SET journal_at = ? WHERE jid = ? AND id = ?")?;
            (hosts.iter()).try_for_each(|(id, address)| {
                update.execute(params![address, jid.as_str(), id]).map(drop)
            })
        })
    }

    fn mark_begun(&self, jid: Jid, host: String) -> BoxFuture<'_, ()> {
        let change = move |db: &Connection| {
            let mut update =
                db.prepare_cached("UPDATE hosts SET begun = 1 WHERE jid = ? AND id = ?")?;
            update.execute([jid.as_str(), &host]).map(drop)
        };
        self.writer
            .submit(Care::Prompt, Box::new(change))
            .map(drop)
            .boxed()
    }

    fn add_event(&self, event: NewEvent) -> BoxFuture<'_, ()> {
        let care = match event.record {
            Record::HostStarted { .. } => Care::Prompt,
            _ => Care::Usual,
        };
        let change = move |db: &Connection| insert_event(db, &event).map(drop);
        self.writer.submit(care, Box::new(change)).map(drop).boxed()
    }

    fn add_progress(&self, events: Vec<NewEvent>) -> BoxFuture<'_, ()> {
        let change = move |db: &Connection| {
            let rows = PackedRow::of_progress(&events);
            (rows.iter()).try_for_each(|row| insert_row(db, row).map(drop))
        };
        (self.writer.submit(Care::Usual, Box::new(change)).map(drop)).boxed()
    }

    fn add_output(&self, event: NewEvent, outdated: Vec<i64>) -> BoxFuture<'_, Result<i64>> {
        let (tell, mut number) = tokio::sync::oneshot::channel();
        let written = self.write(Care::Usual, move |db| {
            let mut delete = db.prepare_cached("DELETE FROM events WHERE number = ?")?;
            (outdated.iter()).try_for_each(|number| delete.execute([number]).map(drop))?;
            let _ = tell.send(insert_event(db, &event)?);
            Ok(())
        });
        let numbered = move |()| number.try_recv().unwrap_or_default();
        written.map(|done| done.map(numbered)).boxed()
    }

    fn output(&self, jid: &Jid, host: Option<&str>) -> Result<Vec<(i64, Record)>> {
        let sql =
            "SELECT number, data FROM events WHERE jid = ?1 AND substr(tag, 1, length(?2)) = ?2
                       AND (?3 IS NULL OR rtrim(tag, '0123456789') = ?2 || '/') ORDER BY number";
        let start = format!("rsalt/job/{jid}/out/{}", host.unwrap_or_default());
        let numbered = |row: &rusqlite::Row| Ok((row.get("number")?, columns::record(row)?));
        self.all(sql, params![jid.as_str(), start, host], numbered)
    }

    fn add_result(
        &self,
        event: NewEvent<HostReturn>,
        history: Option<NewHistory>,
        durable: bool,
    ) -> BoxFuture<'_, Result<()>> {
        let care = if durable { Care::Durable } else { Care::Usual };
        self.write(care, move |db| {
            let NewEvent { jid, time, record: done, owed } = event;
            // With no such row this fails, and so the host keeps its result.
            let known = db
                .prepare_cached("SELECT * FROM hosts WHERE jid = ? AND id = ?")?
                .query_row([jid.as_str(), &done.host], columns::host)?;
            if !known.gives_way_to(&done) {
                return Ok(());
            }
            if let Some(new) = history {
                let replaces = known.outcome.is_some() || new.is_late;
                super::history::add(db, &done.host, new, replaces)?;
            }
            let record = Record::HostDone(done.clone());
            let event = NewEvent { jid, time, record, owed };
            let counts = RunResult::counts_in(&done.value);
            let sql = "UPDATE hosts SET outcome = ?3, cause = ?4, attempts = attempts + ?5,
                           started = min(coalesce(started, ?6), ?6), duration = ?6 + ?7 - min(coalesce(started, ?6), ?6), result = ?8, open = ?10, states = ?11,
                           journal_at = iif(?12, journal_at, NULL), status = ?13, headline = ?14,
                           fetched = iif(fetched = '[]', ?9, (SELECT json_group_array(value) FROM
                               (SELECT value FROM json_each(fetched) UNION SELECT value FROM json_each(?9))))
                       WHERE jid = ?1 AND id = ?2";
            let update = db.prepare_cached(sql)?.execute(params![
                event.jid.as_str(),
                done.host,
                done.outcome.as_str(),
                done.cause.map(Cause::as_str),
                if known.is_overturned_by(&done) { 0 } else { done.attempts },
                done.started.as_microsecond(),
                (done.seconds * 1e6) as i64,
                insert_event(db, &event)?,
                columns::to_json(&done.fetched)?,
                done.is_open(),
                columns::to_json(&Value::from(counts))?,
                done.may_have_changed(counts),
                HostStatus::of(&done, counts).as_str(),
                (done.outcome != Outcome::Ok).then(|| done.headline()),
            ]);
            update.map(drop)
        })
    }

    fn end_job(
        &self,
        jid: Jid,
        event: Option<NewEvent>,
        keep: Option<Duration>,
    ) -> BoxFuture<'_, Result<()>> {
        let path = self.path.clone();
        self.write(Care::Usual, move |db| {
            db.prepare_cached("UPDATE jobs SET ended = ? WHERE jid = ?")?
                .execute(params![Timestamp::now().as_microsecond(), jid.as_str()])?;
            event.map(|event| insert_event(db, &event)).transpose()?;
            // Without it, only a full disk is harder to get over.
            let _ = prune::top_up_reserve(&path);
            keep.map_or(Ok(()), |keep| prune::prune(db, &path, keep).map(drop))
        })
    }

    fn mark_delivered(&self, numbers: Vec<i64>) -> BoxFuture<'_, Result<()>> {
        self.write(Care::Usual, move |db| {
            let mut update = db.prepare_cached("UPDATE events SET owed = 0 WHERE number = ?")?;
            (numbers.iter()).try_for_each(|number| update.execute([number]).map(drop))
        })
    }

    fn make_room(&self, keep: Option<Duration>, horizon: Option<Timestamp>) {
        prune::make_room(self, keep, horizon.map(Timestamp::as_microsecond));
    }

    fn commits(&self) -> watch::Receiver<()> {
        self.writer.commits()
    }

    fn try_claim(&self, name: &str) -> Result<Option<Claim>> {
        claim::take(&self.path, name).map_err(|error| super::failed(&self.path, error))
    }

    fn is_claimed(&self, jid: &Jid) -> bool {
        claim::is_held(&self.path, jid.as_str())
    }

    fn job(&self, jid: &Jid) -> Result<JobSpec> {
        let found = self.all(ONE_JOB, [jid.as_str()], columns::job)?.pop();
        found.ok_or_else(|| StoreError::Unknown(jid.clone()))
    }

    fn newest_jobs(&self, filter: &Filter, last: Option<&JobSpec>) -> Result<Vec<JobSpec>> {
        let sql = "SELECT * FROM jobs WHERE started BETWEEN ?1 AND ?2
                       AND (started < ?2 OR ?3 IS NULL OR rowid < (SELECT rowid FROM jobs WHERE jid = ?3))
                   ORDER BY started DESC, rowid DESC LIMIT 100";
        let until = last.map(|job| job.started).or(filter.until);
        let limits = (
            filter.since.map_or(i64::MIN, Timestamp::as_microsecond),
            until.map_or(i64::MAX, Timestamp::as_microsecond),
            last.map(|job| job.jid.as_str()),
        );
        self.all(sql, limits, columns::job)
    }

    fn unended_jobs(&self) -> Result<Vec<JobSpec>> {
        let sql = "SELECT * FROM jobs WHERE ended IS NULL ORDER BY started";
        self.all(sql, [], columns::job)
    }

    fn interrupted_jobs(&self) -> Result<Vec<JobSpec>> {
        let unended: Vec<String> = self.glance(|db| {
            let sql = "SELECT jid FROM jobs WHERE ended IS NULL ORDER BY started";
            (db.prepare_cached(sql)?.query_map([], |row| row.get(0))?).collect()
        })?;
        let mut jobs = Vec::new();
        for jid in unended
            .iter()
            .filter(|jid| !claim::is_held(&self.path, jid))
        {
            jobs.extend(self.all(ONE_JOB, [jid], columns::job)?);
        }
        jobs.retain(|job| job.ended.is_none());
        Ok(jobs)
    }

    fn unsettled_api_jobs(&self) -> Result<Vec<JobSpec>> {
        let sql = "SELECT * FROM jobs WHERE owner IS NOT NULL AND (ended IS NULL
                       OR EXISTS (SELECT 1 FROM hosts WHERE jid = jobs.jid AND open)) ORDER BY started";
        self.all(sql, [], columns::job)
    }

    fn job_by_request(&self, owner: &str, key: &str) -> Result<Option<JobSpec>> {
        let sql = "SELECT * FROM jobs WHERE owner = ? AND request_key = ?";
        Ok(self.all(sql, [owner, key], columns::job)?.pop())
    }

    fn family(&self, first: &Jid) -> Result<Vec<JobSpec>> {
        let sql = "SELECT * FROM jobs WHERE family = ? ORDER BY turn";
        self.all(sql, [first.as_str()], columns::job)
    }

    fn children(&self, parent: &Jid) -> Result<Vec<JobSpec>> {
        let sql = "SELECT * FROM jobs WHERE parent = ? ORDER BY rowid";
        self.all(sql, [parent.as_str()], columns::job)
    }

    fn application(&self, plan: &Jid) -> Result<Option<JobSpec>> {
        let sql = "SELECT * FROM jobs WHERE plan = ? AND plan != jid";
        Ok(self.all(sql, [plan.as_str()], columns::job)?.pop())
    }

    fn hosts(&self, jid: &Jid) -> Result<Vec<StoredHost>> {
        let sql = "SELECT * FROM hosts WHERE jid = ? ORDER BY place";
        self.all(sql, [jid.as_str()], columns::host)
    }

    fn result(&self, host: &StoredHost) -> Result<Option<HostReturn>> {
        let sql = "SELECT data FROM events WHERE number = ?";
        Ok(match self.records(sql, [host.result])?.pop() {
            Some(Record::HostDone(done)) => Some(done),
            _ => None,
        })
    }

    fn tags(&self, jid: &Jid) -> Result<Vec<String>> {
        let sql = "SELECT tag, iif(tag GLOB '*/', data, NULL) FROM events WHERE jid = ?";
        let rows: Vec<(String, Option<String>)> =
            self.all(sql, [jid.as_str()], |row| Ok((row.get(0)?, row.get(1)?)))?;
        let tags = (rows.into_iter()).map(|(tag, data)| tags_of(jid, tag, data.as_deref()));
        let tags = tags
            .collect::<Result<Vec<_>, _>>()
            .map_err(columns::damaged);
        Ok(tags
            .map_err(|error| super::failed(&self.path, error))?
            .concat())
    }

    fn last_event_number(&self) -> Result<i64> {
        let sql = "SELECT coalesce(max(number), 0) FROM events";
        self.read(|db| db.query_row(sql, [], |row| row.get(0)))
    }

    fn events_after(&self, number: i64, jid: Option<&Jid>) -> Result<EventPage> {
        let of_one = "SELECT * FROM events WHERE jid = ? AND number > ? ORDER BY number";
        let of_all = "SELECT * FROM events WHERE number > ? ORDER BY number";
        self.read(|db| match jid {
            Some(jid) => page(db, of_one, (jid.as_str(), number), number),
            None => page(db, of_all, [number], number),
        })
    }

    fn owed_events(&self, after: i64) -> Result<EventPage> {
        let sql = "SELECT * FROM events WHERE owed != 0 AND number > ? ORDER BY number";
        self.read(|db| page(db, sql, [after], after))
    }
}

fn insert_event(db: &Connection, event: &NewEvent) -> rusqlite::Result<i64> {
    insert_row(db, &PackedRow::of(event).map_err(columns::unfit)?)
}

/// A row takes a number for each event in it.
fn insert_row(db: &Connection, row: &PackedRow) -> rusqlite::Result<i64> {
    let number = match row.count {
        1 => None,
        count => {
            let mut last =
                db.prepare_cached("SELECT seq FROM sqlite_sequence WHERE name = 'events'")?;
            Some(last.query_row([], |row| row.get::<_, i64>(0))? + count as i64)
        }
    };
    let sql = "INSERT INTO events (number, jid, tag, data, owed, time) VALUES (?, ?, ?, ?, ?, ?)";
    db.prepare_cached(sql)?.insert(params![
        number,
        row.jid.as_str(),
        row.tag,
        row.data,
        row.owed.bits(),
        row.time.as_microsecond(),
    ])
}

fn page(
    db: &Connection,
    sql: &str,
    params: impl Params,
    after: i64,
) -> rusqlite::Result<EventPage> {
    let mut select = db.prepare_cached(sql)?;
    let mut rows = select.query(params)?;
    let (mut events, mut bytes, mut jobs) = (Vec::new(), 0, HashMap::new());
    while let Some(row) = rows.next()? {
        let jid: String = row.get("jid")?;
        if !jobs.contains_key(&jid) {
            let job = db
                .prepare_cached(ONE_JOB)?
                .query_row([&jid], columns::job)?;
            jobs.insert(jid.clone(), Arc::new(job));
        }
        let (unpacked, owed) = (columns::unpacked(row)?, Owed::of_bits(row.get("owed")?));
        bytes += unpacked.bytes;
        let time = columns::time(row, "time")?.unwrap_or_default();
        let unseen = unpacked.after(after, row.get("number")?, time);
        events.extend(unseen.map(|(number, time, record)| StoredEvent {
            number,
            job: Arc::clone(&jobs[&jid]),
            time,
            record,
            owed,
            is_unvouched: false,
        }));
        if events.len() >= PAGE.0 || bytes >= PAGE.1 {
            return Ok(EventPage {
                events,
                is_full: true,
            });
        }
    }
    Ok(EventPage {
        events,
        is_full: false,
    })
}
