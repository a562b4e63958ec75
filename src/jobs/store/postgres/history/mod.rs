//! History's tables, which are written in the same transactions as the results.

mod search;
pub(super) mod standings;
mod write;

use std::collections::HashMap;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use jiff::Timestamp;
use rsalt_wire::Jid;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::postgres::PgRow;
use sqlx::{Connection, Row, query, query_scalar};

pub(super) use self::write::{add, add_changes, job_key};
use super::Postgres;
use super::columns::{damaged, text};
use crate::jobs::history::{
    ChangeFilter, Finding, NewHistory, Standing, StoredChange, TreeVersion,
};
use crate::jobs::store::{HistoryStore, Result};

/// So that each transaction is short.
const PRUNED_AT_ONCE: usize = 20_000;

/// The lock keeps out a collection, and another process that is doing the same.
const LOCK_UNANSWERED: &str = r#"SELECT id FROM hosts WHERE jid = $1 AND begun AND outcome IS NULL
    AND NOT EXISTS (SELECT FROM changes WHERE job = $2 AND host = hosts.id COLLATE "C")
    FOR NO KEY UPDATE SKIP LOCKED"#;
/// It jumps from host to host in the index.
const CHANGED_HOSTS: &str = "
    WITH RECURSIVE found (name) AS (
        SELECT min(host) FROM changes
        UNION ALL SELECT (SELECT min(host) FROM changes WHERE host > name) FROM found WHERE name IS NOT NULL)
    SELECT name FROM found WHERE name IS NOT NULL";

impl HistoryStore for Postgres {
    fn note_tree(&self, jid: Jid, version: TreeVersion) -> BoxFuture<'_, ()> {
        self.queue((jid, version), |db, (jid, version): &(Jid, TreeVersion)| {
            Box::pin(async move {
                let sql = "INSERT INTO job_trees SELECT jid, $2, $3 FROM jobs WHERE jid = $1 ON CONFLICT DO NOTHING";
                let insert = query(sql).bind(jid.as_str()).bind(text(&version.commit));
                insert.bind(version.is_dirty).execute(db).await.map(drop)
            })
        })
    }

    fn tree(&self, jid: &Jid) -> Result<Option<TreeVersion>> {
        let sql = "SELECT git_commit, dirty FROM job_trees WHERE jid = $1";
        let mut found = self.all(sql, |query| query.bind(jid.as_str()), tree)?;
        Ok(found.pop().flatten())
    }

    fn note_unanswered(&self, entry: NewHistory) -> BoxFuture<'_, Result<()>> {
        self.run(self.patience(), entry, |db, entry: &NewHistory| {
            Box::pin(async move {
                let mut db = db.begin().await?;
                let mut hosts = Vec::<String>::new();
                // The second look sees what was committed while the first took its locks.
                for _ in 0..2 {
                    let select = query_scalar(LOCK_UNANSWERED).persistent(false);
                    let select = select.bind(&entry.job.jid).bind(job_key(&entry.job));
                    hosts = select.fetch_all(&mut *db).await?;
                    if hosts.is_empty() {
                        break;
                    }
                }
                if hosts.is_empty() {
                    return db.commit().await;
                }
                // Its controller may only be cut off, and a result is then to replace this.
                let mark =
                    query("UPDATE hosts SET presumed = true WHERE jid = $1 AND id = ANY ($2)");
                mark.bind(&entry.job.jid)
                    .bind(&hosts)
                    .execute(&mut *db)
                    .await?;
                let entries = Vec::from_iter(hosts.iter().map(|it| (it.as_str(), entry, true)));
                add(&mut db, &entries).await?;
                db.commit().await
            })
        })
    }

    fn prune_history(&self, before: Timestamp, most: usize) -> BoxFuture<'_, Result<()>> {
        let pruning = async move {
            let Some(before) = self.history_horizon(before).await? else {
                return Ok(());
            };
            let mut left = most;
            while left > 0 {
                let share = left.min(PRUNED_AT_ONCE);
                let limits = (before, share as i64);
                let dropped = self.run(self.patience(), limits, |db, limits: &(i64, i64)| {
                    Box::pin(write::prune(db, limits.0, limits.1))
                });
                if dropped.await? < share as u64 {
                    break;
                }
                left -= share;
            }
            Ok(())
        };
        pruning.boxed()
    }

    fn changed_hosts(&self) -> Result<Vec<String>> {
        self.all(CHANGED_HOSTS, |query| query, |row| row.try_get(0))
    }

    fn changes(&self, filter: &ChangeFilter, limit: usize) -> Result<Vec<StoredChange>> {
        self.read(async |db| search::changes(db, filter, limit).await)
    }

    fn diff(&self, change: i64) -> Result<Option<String>> {
        let sql =
            "SELECT content FROM change_diffs WHERE id = (SELECT diff FROM changes WHERE id = $1)";
        let content = |row: &PgRow| String::from_utf8(row.try_get(0)?).map_err(damaged);
        Ok(self.all(sql, |query| query.bind(change), content)?.pop())
    }

    fn standings(&self) -> Result<HashMap<String, Standing>> {
        let sql = "SELECT host, summary, outage FROM standings WHERE summary IS NOT NULL OR outage IS NOT NULL";
        let standing = |row: &PgRow| {
            let standing = Standing {
                check: row.try_get::<Option<&str>, _>(1)?.map(parsed).transpose()?,
                outage: row.try_get::<Option<&str>, _>(2)?.map(parsed).transpose()?,
            };
            Ok((row.try_get(0)?, standing))
        };
        Ok(HashMap::from_iter(self.all(
            sql,
            |query| query,
            standing,
        )?))
    }

    fn findings(&self, host: &str) -> Result<Vec<Finding>> {
        let sql = "SELECT findings FROM standings WHERE host = $1 AND findings IS NOT NULL";
        let findings = |row: &PgRow| parsed(row.try_get(0)?);
        let mut found = self.all(sql, |query| query.bind(text(host)), findings)?;
        Ok(found.pop().unwrap_or_default())
    }

    fn hosts_with_changes(&self, jid: &Jid) -> Result<Vec<String>> {
        let sql = "SELECT id FROM hosts WHERE jid = $1 AND (states::json ->> 'changed')::bigint > 0 ORDER BY place";
        self.all(sql, |query| query.bind(jid.as_str()), |row| row.try_get(0))
    }
}

fn tree(row: &PgRow) -> sqlx::Result<Option<TreeVersion>> {
    let both = Option::zip(row.try_get("git_commit")?, row.try_get("dirty")?);
    Ok(both.map(|(commit, is_dirty)| TreeVersion { commit, is_dirty }))
}

fn parsed<T: DeserializeOwned>(json: &str) -> sqlx::Result<T> {
    serde_json::from_str(json).map_err(damaged)
}

fn json(value: &impl Serialize) -> sqlx::Result<String> {
    serde_json::to_string(value).map_err(damaged)
}
