//! All that the store holds, a page at a time, for an import into a shared store.

use std::path::Path;
use std::sync::Arc;

use rusqlite::{Connection, OpenFlags, Row, params};

use super::columns::{self, damaged};
use super::{Sqlite, history, mine};
use crate::fleet::MineAnswer;
use crate::jobs::history::{
    ChangeFilter, Check, Contact, Finding, NewChange, NewHistory, Outage, StoredChange,
};
use crate::jobs::store::{HistoryStore, Result};
use crate::model::JobSpec;

/// A page ends once it holds this many rows, or this many bytes.
const PAGE: (usize, usize) = (5000, 4 << 20);

/// The name of a job's group: a clan, or a plan's together with that of the job which applied it.
const GROUP: &str = "coalesce((SELECT plan FROM jobs AS first WHERE first.jid = jobs.clan), clan)";

pub struct JobRow {
    pub job: JobSpec,
    pub clan: String,
    pub plan: Option<String>,
}

pub struct HostRow {
    pub place: i32,
    pub stored: crate::jobs::StoredHost,
    pub duration: Option<i64>,
    pub fetched: String,
    pub states: Option<String>,
    pub status: String,
    pub headline: Option<String>,
    pub events_after: Option<i64>,
}

pub struct EventRow {
    pub number: i64,
    pub tag: String,
    pub data: String,
    pub owed: i16,
    pub time: i64,
}

pub struct StandingRow {
    pub host: String,
    pub check: Option<(Check, Vec<Finding>)>,
    pub outage: Option<Outage>,
}

impl Sqlite {
    /// The names of the groups that must move as one, oldest first.
    pub fn groups(&self) -> Result<Vec<String>> {
        let sql = format!("SELECT {GROUP} AS name FROM jobs GROUP BY name ORDER BY min(rowid)");
        self.all(&sql, [], |row| row.get(0))
    }

    pub fn group(&self, name: &str) -> Result<Vec<JobRow>> {
        let sql = format!(
            "SELECT * FROM jobs WHERE clan IN (?1, (SELECT jid FROM jobs WHERE plan = ?1 AND plan != jid))
                 AND {GROUP} = ?1 ORDER BY rowid"
        );
        self.all(&sql, [name], |row| {
            Ok(JobRow {
                job: columns::job(row)?,
                clan: row.get("clan")?,
                plan: row.get("plan")?,
            })
        })
    }

    pub fn host_rows(&self, jid: &str) -> Result<Vec<HostRow>> {
        let sql = "SELECT * FROM hosts WHERE jid = ? ORDER BY place";
        self.all(sql, [jid], |row| {
            Ok(HostRow {
                place: row.get("place")?,
                stored: columns::host(row)?,
                duration: row.get("duration")?,
                fetched: row.get("fetched")?,
                states: row.get("states")?,
                status: row.get("status")?,
                headline: row.get("headline")?,
                events_after: row.get("events_after")?,
            })
        })
    }

    pub fn event_rows(&self, jid: &str, after: i64) -> Result<Vec<EventRow>> {
        let sql = "SELECT * FROM events WHERE jid = ? AND number > ? ORDER BY number";
        self.page(sql, params![jid, after], "data", |row| {
            Ok(EventRow {
                number: row.get("number")?,
                tag: row.get("tag")?,
                data: row.get("data")?,
                owed: row.get("owed")?,
                time: row.get("time")?,
            })
        })
    }

    /// The shared store owes them from now on.
    pub fn hand_over_owed(&self, jid: &str) -> Result<()> {
        let sql = "UPDATE events SET owed = 0 WHERE jid = ? AND owed != 0";
        self.read(|db| db.execute(sql, [jid]).map(drop))
    }

    /// Newest first, from `newest` on: all that a job changed on a host, with that host.
    pub fn change_rows(&self, mut newest: i64) -> Result<Vec<(String, NewHistory)>> {
        let (mut rows, mut count, mut bytes) = (Vec::<(String, NewHistory)>::new(), 0, 0);
        'page: loop {
            let filter = ChangeFilter {
                newest: Some(newest),
                ..ChangeFilter::default()
            };
            let some = self.changes(&filter, 200)?;
            if some.is_empty() {
                break;
            }
            for change in some {
                // Such changes have ids in a row.
                let last = rows.last().filter(|it| it.0 == change.host);
                if !last.is_some_and(|it| *it.1.job == change.job) {
                    if count >= PAGE.0 || bytes >= PAGE.1 {
                        break 'page;
                    }
                    rows.push((change.host.clone(), with_no_change(&change)));
                }
                let diff = self.diff(change.id)?.unwrap_or_default();
                (newest, count, bytes) = (change.id - 1, count + 1, bytes + diff.len());
                if let Some((_, history)) = rows.last_mut() {
                    history.time = change.time();
                    history.changes.push(NewChange {
                        subject: change.subject,
                        result: change.result,
                        diff,
                    });
                }
            }
        }
        rows.iter_mut().for_each(|it| it.1.changes.reverse());
        Ok(rows)
    }

    pub fn standing_rows(&self, after: &str) -> Result<Vec<StandingRow>> {
        let sql = "SELECT host, summary, findings, outage
                   FROM (SELECT host FROM checks WHERE host > ?1 UNION SELECT host FROM outages WHERE host > ?1
                         ORDER BY host LIMIT 5000)
                       LEFT JOIN checks USING (host) LEFT JOIN outages USING (host) ORDER BY host";
        self.page(sql, [after], "findings", |row| {
            Ok(StandingRow {
                host: row.get(0)?,
                check: history::parsed(row, 1)
                    .ok()
                    .zip(history::parsed(row, 2).ok()),
                outage: history::parsed(row, 3).ok(),
            })
        })
    }

    pub fn mine_rows(&self, after: Option<&MineAnswer>) -> Result<Vec<MineAnswer>> {
        let sql = "SELECT * FROM mine WHERE (host, function) > (?, ?) ORDER BY host, function";
        let after = after.map_or(["", ""], |it| [&it.host, &it.function]);
        self.page(sql, after, "data", mine::answer)
    }

    fn page<T>(
        &self,
        sql: &str,
        params: impl rusqlite::Params,
        large_column: &str,
        of_row: fn(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        self.read(|db| {
            let mut select = db.prepare_cached(sql)?;
            let (mut rows, mut page, mut bytes) = (select.query(params)?, Vec::new(), 0);
            while page.len() < PAGE.0
                && bytes < PAGE.1
                && let Some(row) = rows.next()?
            {
                let large = row.get_ref(large_column)?.as_bytes_or_null();
                bytes += large.map_err(damaged)?.map_or(0, <[u8]>::len);
                page.push(of_row(row)?);
            }
            Ok(page)
        })
    }
}

/// Whether a store of any format surely holds nothing to import.
pub fn is_empty(path: &Path) -> bool {
    let holds_any = || -> rusqlite::Result<bool> {
        let db = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        for table in ["jobs", "changes", "checks", "outages", "mine"] {
            let any_row = format!("SELECT 1 FROM {table}");
            if db.table_exists(None, table)? && db.prepare(&any_row)?.exists([])? {
                return Ok(true);
            }
        }
        Ok(false)
    };
    matches!(holds_any(), Ok(false))
}

fn with_no_change(change: &StoredChange) -> NewHistory {
    NewHistory {
        time: change.time(),
        job: Arc::new(change.job.clone()),
        tree: change.tree.clone(),
        is_late: true,
        changes: Vec::new(),
        contact: Contact::Unknown,
        observation: None,
    }
}
