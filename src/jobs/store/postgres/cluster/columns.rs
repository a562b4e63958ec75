//! The cluster's types as a statement's arguments, and from its rows.

use std::time::Duration;

use jiff::Timestamp;
use rsalt_wire::Jid;
use sqlx::postgres::PgRow;
use sqlx::{FromRow, Result, Row};

use super::super::columns::{self, damaged};
use super::Query;
use crate::jobs::store::cluster::{
    Blob, Delivery, Fence, Fit, Letter, NewRun, OfferedTurn, OpenLead, QueueDepth, Run, SeenWorker,
    TurnState, Worker,
};

/// One field of each item, to go as an array.
pub fn each<'a, T, F>(items: &'a [T], field: impl Fn(&'a T) -> F) -> Vec<F> {
    items.iter().map(field).collect()
}

/// Binds the first three arguments.
pub fn with_fences<T>(sql: &'static str, items: &[T], fence: fn(&T) -> &Fence) -> Query {
    sqlx::query(sql)
        .bind(each(items, |it| &*fence(it).queue))
        .bind(each(items, |it| fence(it).message))
        .bind(each(items, |it| fence(it).delivery))
}

/// Binds the first two arguments.
pub fn with_lead(sql: &'static str, lead: Option<&Fence>) -> Query {
    (sqlx::query(sql).bind(lead.map(|it| it.message))).bind(lead.map(|it| it.delivery))
}

/// Binds five more arguments.
pub fn and_run(query: Query, run: &NewRun) -> Query {
    (query.bind(&run.id).bind(run.jid.as_ref().map(Jid::as_str)))
        .bind(&run.fit.key)
        .bind(&run.fit.version)
        .bind(&run.sealed)
}

pub struct Time(pub Timestamp);

impl FromRow<'_, PgRow> for Time {
    fn from_row(row: &PgRow) -> Result<Self> {
        time(row, "micros").map(Self)
    }
}

fn time(row: &PgRow, column: &str) -> Result<Timestamp> {
    Timestamp::from_microsecond(row.try_get(column)?).map_err(damaged)
}

fn fit(row: &PgRow) -> Result<Fit> {
    Ok(Fit {
        key: row.try_get("key")?,
        version: row.try_get("version")?,
    })
}

fn jid(row: &PgRow) -> Result<Option<Jid>> {
    let text: Option<String> = row.try_get("jid")?;
    text.map(|it| Jid::try_from(it).map_err(damaged))
        .transpose()
}

fn count<T: TryFrom<i64, Error = std::num::TryFromIntError>>(
    row: &PgRow,
    column: &str,
) -> Result<T> {
    T::try_from(row.try_get(column)?).map_err(damaged)
}

fn duration(seconds: f64) -> Result<Duration> {
    Duration::try_from_secs_f64(seconds.max(0.0)).map_err(damaged)
}

impl FromRow<'_, PgRow> for Blob {
    fn from_row(row: &PgRow) -> Result<Self> {
        Ok(Self {
            digest: row.try_get("digest")?,
            sealed: row.try_get("sealed")?,
        })
    }
}

impl FromRow<'_, PgRow> for Run {
    fn from_row(row: &PgRow) -> Result<Self> {
        Ok(Self {
            signal: row.try_get("signal")?,
            ended: columns::time(row, "ended")?,
        })
    }
}

impl FromRow<'_, PgRow> for OfferedTurn {
    fn from_row(row: &PgRow) -> Result<Self> {
        Ok(Self {
            host: row.try_get("host")?,
            zone: row.try_get("zone")?,
            state: match row.try_get("state")? {
                "waiting" => TurnState::Waiting,
                "running" => TurnState::Running,
                "lapsed" => TurnState::Lapsed,
                "finished" | "overruled" => TurnState::Finished,
                _ => TurnState::Withdrawn,
            },
            was_started: row.try_get("was_started")?,
        })
    }
}

impl FromRow<'_, PgRow> for Delivery {
    fn from_row(row: &PgRow) -> Result<Self> {
        Ok(Self {
            fence: Fence {
                queue: row.try_get::<&str, _>("queue")?.into(),
                message: row.try_get("message")?,
                delivery: row.try_get("delivery")?,
            },
            run: row.try_get("run")?,
            host: row.try_get("host")?,
            zone: row.try_get("zone")?,
            sealed: row.try_get("sealed")?,
            is_urgent: row.try_get("is_urgent")?,
            note: row.try_get("note")?,
            taken: time(row, "taken")?,
        })
    }
}

impl FromRow<'_, PgRow> for Letter {
    fn from_row(row: &PgRow) -> Result<Self> {
        Ok(Self {
            number: row.try_get("number")?,
            host: row.try_get("host")?,
            delivery: row.try_get("delivery")?,
            serial: row.try_get("serial")?,
            is_last: row.try_get("is_last")?,
            sealed: row.try_get("sealed")?,
        })
    }
}

impl FromRow<'_, PgRow> for SeenWorker {
    fn from_row(row: &PgRow) -> Result<Self> {
        Ok(Self {
            worker: Worker {
                id: row.try_get("id")?,
                name: row.try_get("name")?,
                zones: row.try_get("zones")?,
                fit: fit(row)?,
                lease: duration(row.try_get("lease")?)?,
                turns: count(row, "turns")?,
                capacity: count(row, "capacity")?,
                leads: count(row, "leads")?,
            },
            started: time(row, "started")?,
            last_seen: time(row, "seen")?,
            is_alive: row.try_get("is_alive")?,
        })
    }
}

impl FromRow<'_, PgRow> for QueueDepth {
    fn from_row(row: &PgRow) -> Result<Self> {
        let longest_wait: Option<f64> = row.try_get("longest_wait")?;
        Ok(Self {
            zone: row.try_get("zone")?,
            fit: fit(row)?,
            waiting: count(row, "waiting")?,
            running: count(row, "running")?,
            longest_wait: longest_wait.map(duration).transpose()?,
        })
    }
}

impl FromRow<'_, PgRow> for OpenLead {
    fn from_row(row: &PgRow) -> Result<Self> {
        Ok(Self {
            run: row.try_get("id")?,
            jid: jid(row)?,
            fit: fit(row)?,
            started: time(row, "started")?,
            worker: row.try_get("worker")?,
            deliveries: row.try_get("delivery")?,
        })
    }
}
