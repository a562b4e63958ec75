//! Brings a store of format 1 to format 2, inside the caller's transaction.

use std::collections::HashMap;

use jiff::Timestamp;
use rsalt_result::RunResult;
use rsalt_value::{Value, dict, from_value};
use rsalt_wire::Jid;
use rusqlite::{Connection, Row, params};

use super::columns::{damaged, from_json, spec_to_cbor, to_json};
use crate::model::{
    Argument, CallSpec, HostReturn, HostStatus, Inventory, JobSpec, Provenance, Receipt, Record,
    Retry, Work, arguments_of,
};

/// What format 1 stored in place of a secret.
const MASK: &str = "**********";

/// Foreign keys must be off, or hosts and events would go with the old table.
pub fn from_format_1(db: &Connection) -> rusqlite::Result<()> {
    db.execute_batch(
        "PRAGMA legacy_alter_table = ON;
         ALTER TABLE jobs RENAME TO old_jobs;
         PRAGMA legacy_alter_table = OFF;
         DROP INDEX jobs_by_start;
         DROP INDEX jobs_by_key;
         DROP INDEX jobs_by_parent;
         ALTER TABLE events ADD COLUMN time INTEGER NOT NULL DEFAULT 0;
         ALTER TABLE hosts ADD COLUMN begun INTEGER NOT NULL DEFAULT 0;
         ALTER TABLE hosts ADD COLUMN journal_at TEXT;
         ALTER TABLE hosts ADD COLUMN status TEXT NOT NULL DEFAULT 'waiting';
         ALTER TABLE hosts ADD COLUMN headline TEXT;
         ALTER TABLE hosts ADD COLUMN events_after INTEGER;
         UPDATE hosts SET events_after = 0;
         UPDATE hosts SET status = outcome WHERE outcome IS NOT NULL;
         UPDATE hosts SET begun = 1 WHERE open AND 'salt/job/' || jid || '/prog/' || id || '/0'
             IN (SELECT tag FROM events);",
    )?;
    db.execute_batch(super::SCHEMA)?;
    copy_jobs(db)?;
    convert_events(db)?;
    super::history::fill_from_results(db)?;
    db.execute_batch("DROP TABLE old_jobs")
}

fn copy_jobs(db: &Connection) -> rusqlite::Result<()> {
    let mut insert = db.prepare(
        "INSERT INTO jobs (jid, spec, family, clan, turn, started, ended, owner, request_key)
         SELECT jid, ?2, ?3, ?3, ?4, started, ended, owner, request_key FROM old_jobs WHERE jid = ?1",
    )?;
    // The order of insertion, which no clock can upset.
    let mut select = db.prepare("SELECT * FROM old_jobs ORDER BY rowid")?;
    let mut rows = select.query([])?;
    let mut families = HashMap::<Jid, Jid>::new();
    let mut last_turns = HashMap::<Jid, i64>::new();
    while let Some(row) = rows.next()? {
        let parent = row.get::<_, Option<String>>("retry_of")?.map(Jid::try_from);
        let retry = parent.transpose().map_err(damaged)?.map(|of| {
            // A parent that was pruned still names the family of its retries.
            let family = families.get(&of).unwrap_or(&of).clone();
            let last = last_turns.entry(family.clone()).or_default();
            *last += 1;
            Retry {
                of,
                family,
                turn: *last,
            }
        });
        let job = spec(row, retry)?;
        let family = job.family().clone();
        insert.execute((
            job.jid.as_str(),
            spec_to_cbor(&job)?,
            family.as_str(),
            job.turn(),
        ))?;
        families.insert(job.jid, family);
    }
    Ok(())
}

fn spec(row: &Row, retry: Option<Retry>) -> rusqlite::Result<JobSpec> {
    let function: String = row.get("function")?;
    let public = from_json(row, "arguments")?.to_vec().unwrap_or_default();
    let args = arguments_of(&Work::from_public(&function, &public)).into_owned();
    let named = args.named.into_iter();
    let call = CallSpec {
        function,
        positional: args.positional.into_iter().map(argument).collect(),
        named: named.map(|(name, it)| (name, argument(it))).collect(),
    };
    let receipt = Option::zip(row.get("request_key")?, row.get("request_mac")?);
    Ok(JobSpec {
        jid: row.get::<_, String>("jid")?.try_into().map_err(damaged)?,
        target: row.get("target")?,
        target_type: row.get("target_type")?,
        inventory: (from_json(row, "inventory")?.as_dict())
            .map(|hosts| Inventory::judged_by(hosts, |_, _, value| argument(value))),
        overrides: (from_json(row, "origin")?.as_dict().cloned()).unwrap_or_default(),
        provenance: Provenance {
            retry,
            plan: None,
            owner: row.get("owner")?,
            receipt: receipt.map(|(key, mac)| Receipt { key, mac }),
            ..Provenance::default()
        },
        ..JobSpec::new(call, row.get("user")?)
    })
}

/// Format 1 held each event as it is printed.
fn convert_events(db: &Connection) -> rusqlite::Result<()> {
    let mut update = db.prepare("UPDATE events SET data = ?, time = ? WHERE number = ?")?;
    let mut select = db.prepare("SELECT * FROM events ORDER BY number")?;
    let mut rows = select.query([])?;
    while let Some(row) = rows.next()? {
        let (number, tag): (i64, String) = (row.get("number")?, row.get("tag")?);
        // One that cannot be read stays as it is, and does not keep the store from opening.
        let data = from_json(row, "data").unwrap_or_default();
        match record(&tag, &data)
            .map_err(damaged)
            .and_then(|it| Ok((to_json(&it)?, it)))
        {
            Ok((text, record)) => {
                if let Record::HostDone(done) = record {
                    describe_host(db, &row.get::<_, String>("jid")?, &done)?;
                }
                let stamp = format!("{}Z", data.get("_stamp").unwrap_or_default());
                let time = stamp.parse().map_or(0, Timestamp::as_microsecond);
                update.execute(params![text, time, number])?;
            }
            Err(error) => log::warn!("the stored event {tag} is damaged: {error}"),
        }
    }
    Ok(())
}

/// A host's later result replaces an earlier one.
fn describe_host(db: &Connection, jid: &str, done: &HostReturn) -> rusqlite::Result<()> {
    let status = HostStatus::of(done, RunResult::counts_in(&done.value));
    let headline = (!status.is_ok()).then(|| done.headline());
    db.prepare_cached("UPDATE hosts SET status = ?, headline = ? WHERE jid = ? AND id = ?")?
        .execute(params![status.as_str(), headline, jid, done.host])
        .map(drop)
}

fn record(tag: &str, data: &Value) -> rsalt_value::Result<Record> {
    let old = data.as_dict().cloned().unwrap_or_default();
    let fields = dict! {
        "hosts" => old.get("minions"),
        "host" => old.get("id"),
        "report" => old.get("data").and_then(|it| it.get("ret")),
        "value" => old.get("return"),
        "outputter" => old.get("out"),
    };
    // The other fields have kept their names.
    fields.update(&old);
    let kind = match tag.split('/').nth(3) {
        Some("end") => return Ok(Record::JobDone),
        Some("new") => "JobStarted",
        Some("start") => "HostStarted",
        Some("state") => "StateStarted",
        Some("prog") => "StateFinished",
        _ => "HostDone",
    };
    from_value(Value::from(dict! {kind => fields}))
}

fn argument(value: Value) -> Argument {
    match value.as_str() {
        Some(MASK) => Argument::Secret { shown: value },
        _ => Argument::Plain(value),
    }
}

#[cfg(test)]
mod tests {
    use crate::jobs::store::JobStore;
    use crate::jobs::store::sqlite::Sqlite;

    #[test]
    fn events_are_printed_as_format_1_held_them() {
        for sql in [
            include_str!("../../../../tests/it/compatibility/format-1/jobs.sql"),
            include_str!("../../../../tests/it/compatibility/format-1/family.sql"),
        ] {
            let folder = tempfile::tempdir().unwrap();
            let old = rusqlite::Connection::open(folder.path().join("jobs.sqlite")).unwrap();
            old.execute_batch(sql).unwrap();
            let all = "SELECT group_concat(tag || data, '' ORDER BY number) FROM events";
            let held: String = old.query_row(all, [], |row| row.get(0)).unwrap();
            let page = Sqlite::open(folder.path()).unwrap().events_after(0, None);
            let events = page.unwrap().events.into_iter();
            assert_eq!(
                String::from_iter(events.map(|it| it.tag() + &it.json())),
                held
            );
        }
    }
}
