//! How jobs stand, and the requests to stop them, in SQL.

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use rsalt_wire::Jid;
use rusqlite::{Connection, Params, Row, params};

use super::{Care, Sqlite, columns};
use crate::jobs::store::packing::records_of;
use crate::jobs::store::{HostLine, Result, StatusStore};
use crate::model::{Cancellation, HostCounts, HostReturn, HostStatus, Record};

impl StatusStore for Sqlite {
    fn request_cancel(&self, jid: Jid, asked: Cancellation) -> BoxFuture<'_, Result<()>> {
        self.write(Care::Usual, move |db| {
            let sql = "INSERT INTO cancels (jid, user, time, terminates) VALUES (?1, ?2, ?3, ?4)
                       ON CONFLICT DO UPDATE SET user = ?2, time = ?3, terminates = ?4 WHERE ?4 > terminates";
            let time = asked.time.as_microsecond();
            let row = params![jid.as_str(), asked.by, time, asked.terminates];
            db.prepare_cached(sql)?.execute(row).map(drop)
        })
    }

    fn cancellation(&self, jid: &Jid) -> Result<Option<Cancellation>> {
        let sql = "SELECT * FROM cancels WHERE jid = ?";
        let mut found = self.all(sql, [jid.as_str()], |row| {
            Ok(Cancellation {
                by: row.get("user")?,
                time: columns::time(row, "time")?.unwrap_or_default(),
                terminates: row.get("terminates")?,
            })
        })?;
        Ok(found.pop())
    }

    fn mark_running(&self, jid: Jid, host: String) -> BoxFuture<'_, ()> {
        let now = jiff::Timestamp::now().as_microsecond();
        let change = move |db: &Connection| {
            let sql = "UPDATE hosts SET status = 'running', started = coalesce(started, ?3),
                           events_after = coalesce(events_after, (SELECT max(number) FROM events))
                       WHERE jid = ?1 AND id = ?2 AND open";
            let row = params![jid.as_str(), host, now];
            db.prepare_cached(sql)?.execute(row).map(drop)
        };
        let queued = self.writer.submit(Care::Prompt, Box::new(change));
        queued.map(drop).boxed()
    }

    fn host_counts(&self, jid: &Jid) -> Result<HostCounts> {
        let sql = "SELECT status, count(*) FROM hosts WHERE jid = ? GROUP BY status";
        let counts = self.all(sql, [jid.as_str()], |row| {
            Ok((status(row)?, row.get::<_, u32>(1)? as usize))
        })?;
        Ok(counts.into_iter().collect())
    }

    fn host_lines(&self, jid: &Jid) -> Result<Vec<HostLine>> {
        let sql = "SELECT id, status, cause, headline, started, duration, states
                   FROM hosts WHERE jid = ? ORDER BY place";
        self.all(sql, [jid.as_str()], host_line)
    }

    fn host_line(&self, jid: &Jid, host: &str) -> Result<Option<HostLine>> {
        let sql = "SELECT * FROM hosts WHERE jid = ? AND id = ?";
        Ok(self.all(sql, [jid.as_str(), host], host_line)?.pop())
    }

    fn result_of(&self, jid: &Jid, host: &str) -> Result<Option<HostReturn>> {
        let sql = "SELECT data FROM events WHERE number = (SELECT result FROM hosts WHERE jid = ? AND id = ?)";
        Ok(match self.records(sql, [jid.as_str(), host])?.pop() {
            Some(Record::HostDone(done)) => Some(done),
            _ => None,
        })
    }

    fn finished_states(&self, jid: &Jid, host: &str) -> Result<Vec<Record>> {
        let sql = "SELECT data FROM events WHERE jid = ?1
                       AND number > (SELECT events_after FROM hosts WHERE jid = ?1 AND id = ?2)
                       AND rtrim(tag, '0123456789') = 'salt/job/' || ?1 || '/prog/' || ?2 || '/'
                   ORDER BY number";
        let mut records = self.records(sql, [jid.as_str(), host])?;
        records.retain(Record::is_salts);
        Ok(records)
    }

    fn undos(&self, jid: &Jid) -> Result<Vec<Jid>> {
        let sql = "SELECT jid FROM jobs WHERE undo_of = ? ORDER BY rowid";
        self.all(sql, [jid.as_str()], |row| {
            Jid::try_from(row.get::<_, String>(0)?).map_err(columns::damaged)
        })
    }
}

impl Sqlite {
    /// They are parsed after the connection is given back, so a large one keeps nobody waiting.
    pub(super) fn records(&self, sql: &str, params: impl Params) -> Result<Vec<Record>> {
        let texts: Vec<String> = self.all(sql, params, |row| row.get(0))?;
        records_of(&texts).map_err(|error| super::failed(&self.path, columns::damaged(error)))
    }
}

fn host_line(row: &Row) -> rusqlite::Result<HostLine> {
    let micros: Option<i64> = row.get("duration")?;
    Ok(HostLine {
        id: row.get("id")?,
        status: status(row)?,
        cause: columns::cause(row)?,
        headline: row.get("headline")?,
        started: columns::time(row, "started")?,
        seconds: micros.map(|micros| micros as f64 / 1e6),
        states: columns::from_json(row, "states")?,
    })
}

fn status(row: &Row) -> rusqlite::Result<HostStatus> {
    let name: String = row.get("status")?;
    let unknown = || std::io::Error::other(format!("`{name}` is no status of a host"));
    HostStatus::named(&name).ok_or_else(|| columns::damaged(unknown()))
}
