//! Values as columns, and rows as values.

use std::borrow::Cow;
use std::error::Error;

use jiff::Timestamp;
use rsalt_value::{Value, from_value, json, to_value};
use rsalt_wire::Jid;
use serde::Serialize;
use sqlx::postgres::PgRow;
use sqlx::{Result, Row};

use crate::jobs::store::StoredHost;
use crate::jobs::store::packing::UnpackedRow;
use crate::model::{Cause, JobSpec, Outcome, Record};

pub fn job(row: &PgRow) -> Result<JobSpec> {
    let mut spec: &[u8] = row.try_get("spec")?;
    Ok(JobSpec {
        jid: jid(row)?,
        started: time(row, "started")?.unwrap_or_default(),
        ended: time(row, "ended")?,
        ..rsalt_wire::read_frame(&mut spec).map_err(damaged)?
    })
}

pub fn jid(row: &PgRow) -> Result<Jid> {
    Jid::try_from(row.try_get::<String, _>("jid")?).map_err(damaged)
}

pub fn host(row: &PgRow) -> Result<StoredHost> {
    let outcome: Option<&str> = row.try_get("outcome")?;
    Ok(StoredHost {
        jid: jid(row)?,
        id: row.try_get("id")?,
        outcome: outcome.and_then(|name| Outcome::named(name).ok()),
        cause: cause(row)?,
        attempts: row.try_get::<i32, _>("attempts")?.unsigned_abs(),
        started: time(row, "started")?,
        seconds: seconds(row)?,
        fetched: from_json(row, "fetched")?,
        has_begun: row.try_get("begun")?,
        is_open: row.try_get("open")?,
        journal_at: row.try_get("journal_at")?,
        result: row.try_get("result")?,
    })
}

pub fn unpacked(row: &PgRow) -> Result<UnpackedRow> {
    UnpackedRow::of(row.try_get("data")?).map_err(damaged)
}

pub fn record(row: &PgRow) -> Result<Record> {
    unpacked(row)?.record().map_err(damaged)
}

pub fn cause(row: &PgRow) -> Result<Option<Cause>> {
    from_value(Value::from(row.try_get::<Option<String>, _>("cause")?)).map_err(damaged)
}

pub fn time(row: &PgRow, column: &str) -> Result<Option<Timestamp>> {
    let micros: Option<i64> = row.try_get(column)?;
    Ok(micros.and_then(|micros| Timestamp::from_microsecond(micros).ok()))
}

pub fn seconds(row: &PgRow) -> Result<Option<f64>> {
    let micros: Option<i64> = row.try_get("duration")?;
    Ok(micros.map(|micros| micros as f64 / 1e6))
}

pub fn from_json(row: &PgRow, column: &str) -> Result<Value> {
    let text: Option<&str> = row.try_get(column)?;
    text.map_or(Ok(Value::None), json::parse).map_err(damaged)
}

pub fn to_json(value: &impl Serialize) -> Result<String> {
    let value = rsalt_output::as_json_data(&to_value(value).map_err(unfit)?);
    json::dump_whole(&value, &Default::default()).map_err(unfit)
}

/// A name, for a column of TEXT, which holds no NUL.
pub fn text(name: &str) -> Cow<'_, str> {
    if name.contains('\0') {
        name.replace('\0', "\u{2400}").into()
    } else {
        name.into()
    }
}

pub fn damaged(cause: impl Into<Box<dyn Error + Send + Sync>>) -> sqlx::Error {
    sqlx::Error::Decode(cause.into())
}

pub fn unfit(cause: impl Into<Box<dyn Error + Send + Sync>>) -> sqlx::Error {
    sqlx::Error::Encode(cause.into())
}
