//! History's tables, in the same file and the same transactions as the results.

mod id_set;
mod search;
mod write;

use std::collections::HashMap;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use jiff::Timestamp;
use rsalt_wire::Jid;
use rusqlite::{Connection, Row, params};
use serde::de::DeserializeOwned;

pub(super) use self::write::{add, drop_oldest, drop_unused, fill_from_results, has_older};
use super::columns::damaged;
use super::{Care, Sqlite};
use crate::jobs::history::{
    ChangeFilter, Finding, NewHistory, Standing, StoredChange, TreeVersion,
};
use crate::jobs::store::{HistoryStore, Result};

impl HistoryStore for Sqlite {
    fn note_tree(&self, jid: Jid, version: TreeVersion) -> BoxFuture<'_, ()> {
        let change = move |db: &Connection| {
            let row = params![jid.as_str(), version.commit, version.is_dirty];
            (db.execute("INSERT INTO job_trees VALUES (?, ?, ?)", row)).map(drop)
        };
        (self.writer.submit(Care::Prompt, Box::new(change)).map(drop)).boxed()
    }

    fn tree(&self, jid: &Jid) -> Result<Option<TreeVersion>> {
        let sql = "SELECT * FROM job_trees WHERE jid = ?";
        Ok(self.all(sql, [jid.as_str()], tree)?.pop().flatten())
    }

    fn note_unanswered(&self, entry: NewHistory) -> BoxFuture<'_, Result<()>> {
        if (self.read(|db| unanswered(db, &entry))).is_ok_and(|hosts| hosts.is_empty()) {
            return std::future::ready(Ok(())).boxed();
        }
        self.write(Care::Usual, move |db| {
            let hosts = unanswered(db, &entry)?;
            (hosts.iter()).try_for_each(|host| add(db, host, entry.clone(), false))
        })
    }

    fn prune_history(&self, before: Timestamp, most: usize) -> BoxFuture<'_, Result<()>> {
        let most = i64::try_from(most).unwrap_or(i64::MAX);
        let before = before.as_microsecond();
        if matches!(self.glance(|db| has_older(db, before)), Ok(false)) {
            return std::future::ready(Ok(())).boxed();
        }
        self.write(Care::Usual, move |db| {
            drop_oldest(db, before, most)?;
            drop_unused(db, before, most).map(drop)
        })
    }

    fn changed_hosts(&self) -> Result<Vec<String>> {
        self.all("SELECT name FROM change_hosts", [], |row| row.get(0))
    }

    fn changes(&self, filter: &ChangeFilter, limit: usize) -> Result<Vec<StoredChange>> {
        self.read(|db| search::changes(&*db.unchecked_transaction()?, filter, limit))
    }

    fn diff(&self, change: i64) -> Result<Option<String>> {
        let sql =
            "SELECT text FROM change_diffs WHERE id = (SELECT diff FROM changes WHERE id = ?)";
        Ok(self.all(sql, [change], |row| row.get(0))?.pop())
    }

    fn standings(&self) -> Result<HashMap<String, Standing>> {
        let mut all = HashMap::<String, Standing>::new();
        for (host, check) in self.all("SELECT host, summary FROM checks", [], by_host)? {
            all.entry(host).or_default().check = Some(check);
        }
        for (host, outage) in self.all("SELECT host, outage FROM outages", [], by_host)? {
            all.entry(host).or_default().outage = Some(outage);
        }
        Ok(all)
    }

    fn findings(&self, host: &str) -> Result<Vec<Finding>> {
        let sql = "SELECT findings FROM checks WHERE host = ?";
        let found = self.all(sql, [host], |row| parsed(row, 0))?.pop();
        Ok(found.unwrap_or_default())
    }

    fn hosts_with_changes(&self, jid: &Jid) -> Result<Vec<String>> {
        let sql = "SELECT id FROM hosts WHERE jid = ? AND states ->> 'changed' > 0 ORDER BY place";
        self.all(sql, [jid.as_str()], |row| row.get(0))
    }
}

fn unanswered(db: &Connection, entry: &NewHistory) -> rusqlite::Result<Vec<String>> {
    let mut select = db.prepare_cached(
        "SELECT id FROM hosts WHERE jid = ?1 AND begun AND outcome IS NULL AND NOT EXISTS (
             SELECT 1 FROM change_jobs AS jobs CROSS JOIN change_hosts AS named
                 CROSS JOIN changes INDEXED BY changes_by_host
             WHERE jobs.jid = ?1 AND jobs.started = ?2 AND named.name = hosts.id AND host = named.id
                 AND changes.id BETWEEN jobs.first AND jobs.last AND job = jobs.id)",
    )?;
    let hosts = select.query_map(params![entry.job.jid, entry.job.started], |row| row.get(0))?;
    hosts.collect()
}

fn tree(row: &Row) -> rusqlite::Result<Option<TreeVersion>> {
    let both = Option::zip(row.get("git_commit")?, row.get("dirty")?);
    Ok(both.map(|(commit, is_dirty)| TreeVersion { commit, is_dirty }))
}

fn by_host<T: DeserializeOwned>(row: &Row) -> rusqlite::Result<(String, T)> {
    Ok((row.get(0)?, parsed(row, 1)?))
}

pub(super) fn parsed<T: DeserializeOwned>(row: &Row, column: usize) -> rusqlite::Result<T> {
    serde_json::from_str(row.get_ref(column)?.as_str().map_err(damaged)?).map_err(damaged)
}
