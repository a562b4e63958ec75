//! Brings a store of format 1 to format 2, inside the caller's transaction.

use std::collections::HashMap;

use rsalt_value::Value;
use rusqlite::{Connection, Row, params};

use super::read::parse_json;
use super::write::encode;
use crate::jobs::spec::{Argument, CallSpec, Inventory, JobSpec, arguments_of};
use crate::model::Work;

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
         ALTER TABLE hosts ADD COLUMN begun INTEGER NOT NULL DEFAULT 0;
         UPDATE hosts SET begun = 1 WHERE open AND 'salt/job/' || jid || '/prog/' || id || '/0'
             IN (SELECT tag FROM events);",
    )?;
    db.execute_batch(super::SCHEMA)?;
    copy_jobs(db)?;
    db.execute_batch("DROP TABLE old_jobs")
}

fn copy_jobs(db: &Connection) -> rusqlite::Result<()> {
    let mut insert = db.prepare(
        "INSERT INTO jobs (jid, spec, family, turn, retry_of, user, started, ended, owner, request_key, request_mac)
         SELECT jid, ?2, ?3, ?4, retry_of, user, started, ended, owner, request_key, request_mac
         FROM old_jobs WHERE jid = ?1",
    )?;
    // The order of insertion, which no clock can upset.
    let mut select = db.prepare("SELECT * FROM old_jobs ORDER BY rowid")?;
    let mut rows = select.query([])?;
    let mut families = HashMap::<String, String>::new();
    let mut last_turns = HashMap::<String, i64>::new();
    while let Some(row) = rows.next()? {
        let jid: String = row.get("jid")?;
        let (family, turn) = match row.get::<_, Option<String>>("retry_of")? {
            None => (jid.clone(), 0),
            Some(parent) => {
                // A parent that was pruned still names the family of its retries.
                let family = families.get(&parent).cloned().unwrap_or(parent);
                let turn = last_turns.entry(family.clone()).or_default();
                *turn += 1;
                (family, *turn)
            }
        };
        insert.execute(params![jid, encode(&spec(row)?)?, family, turn])?;
        families.insert(jid, family);
    }
    Ok(())
}

fn spec(row: &Row) -> rusqlite::Result<JobSpec> {
    let function: String = row.get("function")?;
    let public = parse_json(row, "arguments")?.to_vec().unwrap_or_default();
    let args = arguments_of(&Work::from_public(&function, &public));
    let named = args.named.into_iter();
    let inventory = parse_json(row, "inventory")?;
    Ok(JobSpec {
        call: CallSpec {
            function,
            positional: args.positional.into_iter().map(argument).collect(),
            named: named.map(|(name, it)| (name, argument(it))).collect(),
        },
        target: row.get("target")?,
        target_type: row.get("target_type")?,
        inventory: inventory
            .as_dict()
            .map(|hosts| Inventory::judged_by(hosts, |_, _, value| argument(value))),
        overrides: (parse_json(row, "origin")?.as_dict().cloned()).unwrap_or_default(),
        inputs: None,
    })
}

fn argument(value: Value) -> Argument {
    match value.as_str() {
        Some(MASK) => Argument::Secret { shown: value },
        _ => Argument::Plain(value),
    }
}
