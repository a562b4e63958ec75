//! Every question to the store. These block.

use jiff::Timestamp;
use rsalt_pattern::glob;
use rsalt_value::{Dict, Value, json};
use rsalt_wire::Jid;
use rusqlite::types::Type;
use rusqlite::{OptionalExtension, Params, Row, params};

use super::{Provenance, Receipt, Result, Retry, Store, StoreError, StoredJob};
use crate::model::Outcome;

/// A page of events ends once it holds this many, or this many bytes.
const PAGE: (usize, usize) = (500, 4 << 20);

pub struct StoredHost {
    pub id: String,
    /// `None` while it works, or if its controller died.
    pub outcome: Option<Outcome>,
    pub cause: Option<String>,
    pub attempts: u32,
    pub started: Option<Timestamp>,
    pub seconds: Option<f64>,
    pub fetched: Value,
    /// Whether the host said that work which may change it had begun.
    pub has_begun: bool,
    open: bool,
    result: Option<i64>,
}

pub struct StoredEvent {
    pub number: i64,
    pub jid: Jid,
    pub tag: String,
    /// JSON.
    pub data: String,
    pub owed: i64,
}

/// Which jobs to list. An empty list of globs picks all.
#[derive(Default)]
pub struct Filter {
    pub functions: Vec<String>,
    pub targets: Vec<String>,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    /// Only this many of the newest.
    pub newest: Option<usize>,
}

impl StoredHost {
    /// Whether the host may hold a result that the store lacks.
    pub fn is_open(&self) -> bool {
        self.open
    }

    pub fn has_answered(&self) -> bool {
        matches!(self.outcome, Some(Outcome::Ok | Outcome::Failed))
    }
}

impl Store {
    pub fn job(&self, jid: &Jid) -> Result<StoredJob> {
        let found = self.read(|db| {
            db.query_row("SELECT * FROM jobs WHERE jid = ?", [jid.as_str()], job)
                .optional()
        })?;
        found.ok_or_else(|| StoreError::Unknown(jid.clone()))
    }

    /// Oldest first. `is_wanted` may ask the store.
    pub fn jobs(
        &self,
        filter: &Filter,
        is_wanted: &dyn Fn(&StoredJob) -> bool,
    ) -> Result<Vec<StoredJob>> {
        let fits = |globs: &[String], text: &str| {
            globs.is_empty() || globs.iter().any(|pattern| glob(pattern, text))
        };
        let fits_target = |StoredJob { spec, .. }: &StoredJob| {
            fits(&filter.targets, &spec.target)
                || (spec.target_type == "list"
                    && spec.target.split(',').any(|id| fits(&filter.targets, id)))
        };
        let micros = |time: Option<Timestamp>, or| time.map_or(or, |time| time.as_microsecond());
        let (most, mut jobs) = (filter.newest.unwrap_or(usize::MAX), Vec::new());
        // In pages, so that a long list keeps nobody else from reading.
        let mut below = (micros(filter.until, i64::MAX), i64::MAX);
        while jobs.len() < most {
            let page = self.all(
                "SELECT *, rowid FROM jobs WHERE started BETWEEN ?1 AND ?2 AND (started < ?2 OR rowid < ?3)
                 ORDER BY started DESC, rowid DESC LIMIT 100",
                [micros(filter.since, i64::MIN), below.0, below.1],
                |row| Ok((job(row)?, row.get("rowid")?)),
            )?;
            let Some((last, row)) = page.last() else {
                break;
            };
            below = (last.started.as_microsecond(), *row);
            let picked = page.into_iter().map(|(job, _)| job).filter(|job| {
                fits(&filter.functions, &job.spec.call.function)
                    && fits_target(job)
                    && is_wanted(job)
            });
            let room = most - jobs.len();
            jobs.extend(picked.take(room));
        }
        jobs.reverse();
        Ok(jobs)
    }

    /// The jobs that no controller has ended: they run now, or their controller died.
    pub fn unended_jobs(&self) -> Result<Vec<StoredJob>> {
        self.all(
            "SELECT * FROM jobs WHERE ended IS NULL ORDER BY started",
            [],
            job,
        )
    }

    /// The HTTP API's jobs that were not seen to their end.
    pub fn unsettled_api_jobs(&self) -> Result<Vec<StoredJob>> {
        self.all(
            "SELECT * FROM jobs WHERE owner IS NOT NULL AND (ended IS NULL
                 OR EXISTS (SELECT 1 FROM hosts WHERE jid = jobs.jid AND open)) ORDER BY started",
            [],
            job,
        )
    }

    pub fn job_by_request(&self, owner: &str, receipt: &Receipt) -> Result<Option<StoredJob>> {
        let sql = "SELECT * FROM jobs WHERE owner = ? AND request_key = ?";
        Ok(self.all(sql, [owner, &receipt.key], job)?.pop())
    }

    /// A first job and all its retries, in the order in which they ran.
    pub fn family(&self, first: &Jid) -> Result<Vec<StoredJob>> {
        let sql = "SELECT * FROM jobs WHERE family = ? ORDER BY turn";
        self.all(sql, [first.as_str()], job)
    }

    pub fn retries_of(&self, jid: &Jid) -> Result<Vec<Jid>> {
        self.all(
            "SELECT jid FROM jobs WHERE retry_of = ? ORDER BY turn",
            [jid.as_str()],
            |row| parse_jid(row.get(0)?),
        )
    }

    /// In the roster's order.
    pub fn hosts(&self, jid: &Jid) -> Result<Vec<StoredHost>> {
        self.all(
            "SELECT * FROM hosts WHERE jid = ? ORDER BY place",
            [jid.as_str()],
            |row| {
                let outcome: Option<String> = row.get("outcome")?;
                Ok(StoredHost {
                    id: row.get("id")?,
                    outcome: outcome.and_then(|name| Outcome::named(&name).ok()),
                    cause: row.get("cause")?,
                    attempts: row.get("attempts")?,
                    started: row.get::<_, Option<i64>>("started")?.map(time),
                    seconds: row
                        .get::<_, Option<i64>>("duration")?
                        .map(|micros| micros as f64 / 1e6),
                    fetched: parse_json(row, "fetched")?,
                    has_begun: row.get("begun")?,
                    open: row.get("open")?,
                    result: row.get("result")?,
                })
            },
        )
    }

    /// The tags of the job's events so far.
    pub fn tags(&self, jid: &Jid) -> Result<Vec<String>> {
        let sql = "SELECT tag FROM events WHERE jid = ?";
        self.all(sql, [jid.as_str()], |row| row.get(0))
    }

    /// The data of the host's `ret` event.
    pub fn result(&self, host: &StoredHost) -> Result<Option<Dict>> {
        let data = self.all(
            "SELECT data FROM events WHERE number = ?",
            [host.result],
            |row| parse_json(row, "data"),
        )?;
        Ok(data.first().and_then(Value::as_dict).cloned())
    }

    pub fn last_event_number(&self) -> Result<i64> {
        self.read(|db| {
            db.query_row("SELECT coalesce(max(number), 0) FROM events", [], |row| {
                row.get(0)
            })
        })
    }

    /// The next page of events after a number, of one job or of all.
    pub fn events_after(&self, number: i64, jid: Option<&Jid>) -> Result<Vec<StoredEvent>> {
        match jid {
            Some(jid) => self.page(
                "SELECT * FROM events WHERE jid = ? AND number > ? ORDER BY number",
                params![jid.as_str(), number],
            ),
            None => self.page(
                "SELECT * FROM events WHERE number > ? ORDER BY number",
                [number],
            ),
        }
    }

    /// The next page of what MySQL has not been given, after a number.
    pub fn owed_events(&self, number: i64) -> Result<Vec<StoredEvent>> {
        let sql = "SELECT * FROM events WHERE owed != 0 AND number > ? ORDER BY number";
        self.page(sql, [number])
    }

    fn page(&self, sql: &str, params: impl Params) -> Result<Vec<StoredEvent>> {
        self.read(|db| {
            let mut select = db.prepare_cached(sql)?;
            let mut rows = select.query(params)?;
            let (mut events, mut bytes) = (Vec::new(), 0);
            while events.len() < PAGE.0
                && bytes < PAGE.1
                && let Some(row) = rows.next()?
            {
                let data: String = row.get("data")?;
                bytes += data.len();
                events.push(StoredEvent {
                    number: row.get("number")?,
                    jid: parse_jid(row.get("jid")?)?,
                    tag: row.get("tag")?,
                    owed: row.get("owed")?,
                    data,
                });
            }
            Ok(events)
        })
    }

    fn all<T>(
        &self,
        sql: &str,
        params: impl Params,
        of_row: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        self.read(|db| db.prepare_cached(sql)?.query_map(params, of_row)?.collect())
    }
}

fn job(row: &Row) -> rusqlite::Result<StoredJob> {
    let mut spec = row.get_ref("spec")?.as_blob().map_err(damaged)?;
    let retry = match row.get::<_, Option<String>>("retry_of")? {
        Some(of) => Some(Retry {
            of: parse_jid(of)?,
            family: parse_jid(row.get("family")?)?,
            turn: row.get("turn")?,
        }),
        None => None,
    };
    Ok(StoredJob {
        jid: parse_jid(row.get("jid")?)?,
        spec: rsalt_wire::read_frame(&mut spec).map_err(damaged)?,
        user: row.get("user")?,
        started: time(row.get("started")?),
        ended: row.get::<_, Option<i64>>("ended")?.map(time),
        provenance: Provenance {
            retry,
            owner: row.get("owner")?,
            receipt: Option::zip(row.get("request_key")?, row.get("request_mac")?)
                .map(|(key, mac)| Receipt { key, mac }),
        },
    })
}

fn time(micros: i64) -> Timestamp {
    Timestamp::from_microsecond(micros).unwrap_or_default()
}

fn parse_jid(text: String) -> rusqlite::Result<Jid> {
    text.try_into().map_err(damaged)
}

pub(super) fn parse_json(row: &Row, column: &str) -> rusqlite::Result<Value> {
    let text = row.get_ref(column)?.as_str_or_null().map_err(damaged)?;
    text.map_or(Ok(Value::None), json::parse).map_err(damaged)
}

fn damaged(cause: impl std::error::Error + Send + Sync + 'static) -> rusqlite::Error {
    rusqlite::Error::FromSqlConversionFailure(0, Type::Text, Box::new(cause))
}
