//! How jobs stand, and the requests to stop them, in SQL.

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, TryFutureExt};
use rsalt_wire::Jid;
use sqlx::postgres::PgRow;
use sqlx::{Executor, Row};

use super::columns::{self, damaged, text};
use super::progress::Step;
use super::writer::Change;
use super::{Postgres, Query};
use crate::jobs::store::{HostLine, Result, StatusStore};
use crate::model::{Cancellation, HostCounts, HostReturn, HostStatus, Record};

impl StatusStore for Postgres {
    fn request_cancel(&self, jid: Jid, asked: Cancellation) -> BoxFuture<'_, Result<()>> {
        self.write((jid, asked), |db, (jid, asked)| {
            let sql = "INSERT INTO cancels (jid, asker, time, terminates) VALUES ($1, $2, $3, $4)
                       ON CONFLICT (jid) DO UPDATE SET asker = $2, time = $3, terminates = $4
                           WHERE $4 > cancels.terminates";
            let insert = sqlx::query(sql).bind(jid.as_str()).bind(text(&asked.by));
            let insert = insert.bind(asked.time.as_microsecond());
            (db.execute(insert.bind(asked.terminates)).map_ok(drop)).boxed()
        })
    }

    fn cancellation(&self, jid: &Jid) -> Result<Option<Cancellation>> {
        let sql = "SELECT * FROM cancels WHERE jid = $1";
        let mut found = self.all(sql, by_job(jid), |row| {
            Ok(Cancellation {
                by: row.try_get("asker")?,
                time: columns::time(row, "time")?.unwrap_or_default(),
                terminates: row.try_get("terminates")?,
            })
        })?;
        Ok(found.pop())
    }

    fn mark_running(&self, jid: Jid, host: String) -> BoxFuture<'_, ()> {
        let time = jiff::Timestamp::now().as_microsecond();
        let host = text(&host).into_owned();
        self.enqueue(Change::Step(Step::Running { jid, host, time }))
    }

    fn host_counts(&self, jid: &Jid) -> Result<HostCounts> {
        let sql = "SELECT status, count(*) FROM hosts WHERE jid = $1 GROUP BY status";
        let counts = self.all(sql, by_job(jid), |row| {
            let count: i64 = row.try_get("count")?;
            Ok((status(row)?, usize::try_from(count).map_err(damaged)?))
        })?;
        Ok(counts.into_iter().collect())
    }

    fn host_lines(&self, jid: &Jid) -> Result<Vec<HostLine>> {
        let sql = "SELECT id, status, cause, headline, started, duration, states
                   FROM hosts WHERE jid = $1 ORDER BY place";
        self.all(sql, by_job(jid), host_line)
    }

    fn host_line(&self, jid: &Jid, host: &str) -> Result<Option<HostLine>> {
        let sql = "SELECT * FROM hosts WHERE jid = $1 AND id = $2";
        Ok(self.all(sql, by_host(jid, host), host_line)?.pop())
    }

    fn result_of(&self, jid: &Jid, host: &str) -> Result<Option<HostReturn>> {
        let sql = "SELECT data, mac FROM events WHERE number = (SELECT result FROM hosts WHERE jid = $1 AND id = $2)";
        self.vouched_result(jid, host, sql, by_host(jid, host))
    }

    fn finished_states(&self, jid: &Jid, host: &str) -> Result<Vec<Record>> {
        let sql = "SELECT data FROM events WHERE jid = $1
                       AND number > (SELECT events_after FROM hosts WHERE jid = $1 AND id = $2)
                       AND rtrim(tag, '0123456789') = 'salt/job/' || $1 || '/prog/' || $2 || '/'
                   ORDER BY number";
        let mut records = self.records(sql, by_host(jid, host))?;
        records.retain(Record::is_salts);
        Ok(records)
    }

    fn undos(&self, jid: &Jid) -> Result<Vec<Jid>> {
        let sql = "SELECT jid FROM jobs WHERE undo_of = $1 ORDER BY serial";
        self.all(sql, by_job(jid), columns::jid)
    }
}

pub fn by_job(jid: &Jid) -> impl Fn(Query) -> Query + Sync {
    move |query| query.bind(jid.as_str())
}

fn by_host(jid: &Jid, host: &str) -> impl Fn(Query) -> Query + Sync {
    move |query| query.bind(jid.as_str()).bind(text(host))
}

fn host_line(row: &PgRow) -> sqlx::Result<HostLine> {
    let headline: Option<&[u8]> = row.try_get("headline")?;
    Ok(HostLine {
        id: row.try_get("id")?,
        status: status(row)?,
        cause: columns::cause(row)?,
        headline: headline.map(|line| String::from_utf8_lossy(line).into_owned()),
        started: columns::time(row, "started")?,
        seconds: columns::seconds(row)?,
        states: columns::from_json(row, "states")?,
    })
}

fn status(row: &PgRow) -> sqlx::Result<HostStatus> {
    let name: &str = row.try_get("status")?;
    HostStatus::named(name).ok_or_else(|| damaged(format!("`{name}` is no status of a host")))
}
