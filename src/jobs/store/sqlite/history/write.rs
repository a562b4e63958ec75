//! Adds to history, and drops its oldest part.

use rusqlite::{Connection, OptionalExtension, Params, Result, Row, params};
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::id_set::IdSet;
use super::parsed;
use crate::jobs::history::{Contact, Historian, JobSummary, NewHistory, Observation};
use crate::jobs::store::sqlite::columns::{self, damaged};
use crate::model::Record;

const DIGEST_BYTES: usize = 16;

/// With `replaces`, it stands for what the same job has said of the host before.
pub fn add(db: &Connection, host: &str, new: NewHistory, replaces: bool) -> Result<()> {
    if replaces {
        let sql = "DELETE FROM changes INDEXED BY changes_by_host
                   WHERE host = (SELECT id FROM change_hosts WHERE name = ?1)
                     AND id >= (SELECT first FROM change_jobs WHERE jid = ?2 AND started = ?3)
                     AND job = (SELECT id FROM change_jobs WHERE jid = ?2 AND started = ?3)";
        run(db, sql, params![host, new.job.jid, new.job.started])?;
    }
    if !new.changes.is_empty() {
        add_changes(db, host, &new)?;
    }
    match new.contact {
        Contact::Answered => run(db, "DELETE FROM outages WHERE host = ?", [host])?,
        Contact::Failed(outage) => {
            let row = params![host, outage.seen.time, json(&outage)?];
            run(db, "REPLACE INTO outages VALUES (?, ?, ?)", row)?;
        }
        Contact::Unknown => {}
    }
    (new.observation).map_or(Ok(()), |seen| observe(db, host, seen))
}

fn add_changes(db: &Connection, host: &str, new: &NewHistory) -> Result<()> {
    let count = i64::try_from(new.changes.len()).map_err(damaged)?;
    let first = free_ids(db, new.time.as_microsecond(), count)?;
    let last = first + count - 1;
    let host = id_of(
        db,
        "INSERT INTO change_hosts (name, uses, last) VALUES (?, ?, ?) ON CONFLICT
         DO UPDATE SET uses = uses + excluded.uses, last = max(last, excluded.last) RETURNING id",
        params![host, count, last],
    )?;
    let job = id_of(
        db,
        "INSERT INTO change_jobs (jid, started, user, person, owner, uses, first, last, git_commit, dirty, orchestration, summary)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT
         DO UPDATE SET uses = uses + excluded.uses, first = min(first, excluded.first), last = max(last, excluded.last)
         RETURNING id",
        params![
            new.job.jid,
            new.job.started,
            new.job.user,
            new.job.person(),
            new.job.owner,
            count,
            first,
            last,
            new.tree.as_ref().map(|tree| &tree.commit),
            new.tree.as_ref().map(|tree| tree.is_dirty),
            new.job.orchestration,
            json(&*new.job)?,
        ],
    )?;
    let mut subjects = Vec::new();
    for (id, change) in (first..).zip(&new.changes) {
        let subject = &change.subject;
        let [state, sls] = [&subject.id, &subject.sls].map(|it| it.as_deref().unwrap_or_default());
        let subject = id_of(
            db,
            "INSERT INTO change_subjects (name, function, state, sls, uses, last) VALUES (?, ?, ?, ?, 1, ?)
             ON CONFLICT DO UPDATE SET uses = uses + 1, last = max(last, excluded.last) RETURNING id",
            params![subject.name, subject.function, state, sls, id],
        )?;
        let mut hosts = IdSet::hosts_of(db, subject)?;
        subjects.push(subject);
        if hosts.insert(host) {
            run(
                db,
                "REPLACE INTO subject_hosts VALUES (?, ?)",
                (subject, hosts.0),
            )?;
        }
        let diff = id_of(
            db,
            "INSERT INTO change_diffs (digest, last, text) VALUES (?, ?, ?)
             ON CONFLICT DO UPDATE SET last = max(last, excluded.last) RETURNING id",
            params![
                &Sha256::digest(&change.diff)[..DIGEST_BYTES],
                id,
                change.diff
            ],
        )?;
        let row = [id, host, subject, job, diff, change.result as i64];
        run(db, "INSERT INTO changes VALUES (?, ?, ?, ?, ?, ?)", row)?;
    }
    widen_reach(db, &new.job, host, &subjects)
}

fn widen_reach(db: &Connection, job: &JobSummary, host: i64, changed: &[i64]) -> Result<()> {
    let (user, owner) = (&job.user, job.owner.as_deref().unwrap_or_default());
    let sql = "SELECT hosts, subjects FROM user_reach WHERE user = ? AND owner = ?";
    let sets = |row: &Row| Ok((IdSet(row.get(0)?), IdSet(row.get(1)?)));
    let known = db.prepare_cached(sql)?.query_row((user, owner), sets);
    let (mut hosts, mut subjects) = known.optional()?.unwrap_or_default();
    let mut has_grown = hosts.insert(host);
    for subject in changed {
        has_grown |= subjects.insert(*subject);
    }
    if has_grown {
        let row = (user, owner, job.person(), hosts.0, subjects.0);
        run(db, "REPLACE INTO user_reach VALUES (?, ?, ?, ?, ?)", row)?;
    }
    Ok(())
}

/// The first of `count` free ids in a row, from a time on.
fn free_ids(db: &Connection, mut first: i64, count: i64) -> Result<i64> {
    // Hosts that are collected share one time, and a second's reach steps over them all at once.
    let reach = count.max(1_000_000);
    let mut taken = db.prepare_cached("SELECT max(id) FROM changes WHERE id >= ? AND id < ?")?;
    let mut last_taken =
        |from: i64, span: i64| taken.query_row([from, from + span], |row| row.get(0));
    while let Some::<i64>(blocker) = last_taken(first, count)? {
        first = last_taken(first, reach)?.unwrap_or(blocker) + 1;
    }
    Ok(first)
}

fn observe(db: &Connection, host: &str, seen: Observation) -> Result<()> {
    let mut select = db.prepare_cached("SELECT summary, findings FROM checks WHERE host = ?")?;
    let known = select.query_row([host], |row| {
        // The next run mends a damaged row, which must not cost it its result.
        Ok(parsed(row, 0).ok().zip(parsed(row, 1).ok()))
    });
    let Some((check, findings)) = seen.over(known.optional()?.flatten()) else {
        return Ok(());
    };
    let row = params![host, check.updated, json(&check)?, json(&findings)?];
    run(db, "REPLACE INTO checks VALUES (?, ?, ?, ?)", row)
}

pub fn has_older(db: &Connection, before: i64) -> Result<bool> {
    (db.prepare_cached("SELECT 1 FROM changes WHERE id < ?")?).exists([before])
}

/// Returns how many changes it dropped.
pub fn drop_oldest(db: &Connection, before: i64, most: i64) -> Result<usize> {
    let sql =
        "DELETE FROM changes WHERE id IN (SELECT id FROM changes WHERE id < ? ORDER BY id LIMIT ?)";
    db.execute(sql, [before, most])
}

/// Drops up to `most` of each kind of row that only dropped changes used, and returns how many.
pub fn drop_unused(db: &Connection, before: i64, most: i64) -> Result<usize> {
    let sql = "SELECT coalesce(min(id), ?) FROM changes";
    let oldest: i64 = db.query_row(sql, [i64::MAX], |row| row.get(0))?;
    let mut dropped = 0;
    for table in ["hosts", "subjects", "jobs", "diffs"] {
        let unused = format!("SELECT id FROM change_{table} WHERE last < ? LIMIT ?");
        let sql = format!("DELETE FROM change_{table} WHERE id IN ({unused})");
        dropped += db.execute(&sql, [oldest, most])?;
    }
    db.execute("DELETE FROM checks WHERE updated < ?", [before])?;
    db.execute("DELETE FROM outages WHERE updated < ?", [before])?;
    Ok(dropped)
}

/// For a store that has results and no history.
pub fn fill_from_results(db: &Connection) -> Result<()> {
    let mut jobs = db.prepare("SELECT * FROM jobs ORDER BY started, rowid")?;
    let mut results = db.prepare(
        "SELECT data FROM hosts JOIN events ON number = result WHERE hosts.jid = ? ORDER BY number",
    )?;
    for job in jobs.query_map([], columns::job)? {
        let job = job?;
        let historian = Historian::new(&job, false);
        let mut rows = results.query([job.jid.as_str()])?;
        while let Some(row) = rows.next()? {
            // A damaged event does not keep the store from opening.
            if let Ok(Record::HostDone(done)) = columns::record(row) {
                add(db, &done.host, historian.read(&done, &[]), false)?;
            }
        }
    }
    Ok(())
}

fn run(db: &Connection, sql: &str, row: impl Params) -> Result<()> {
    db.prepare_cached(sql)?.execute(row).map(drop)
}

fn id_of(db: &Connection, sql: &str, row: impl Params) -> Result<i64> {
    db.prepare_cached(sql)?.query_row(row, |row| row.get(0))
}

fn json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(damaged)
}
