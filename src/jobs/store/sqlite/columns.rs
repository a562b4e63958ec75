//! Values as columns, and rows as values.

use std::error::Error;

use jiff::Timestamp;
use rsalt_value::{Value, from_value, json, to_value};
use rusqlite::types::Type;
use rusqlite::{Result, Row};
use serde::Serialize;

use crate::jobs::store::StoredHost;
use crate::jobs::store::packing::UnpackedRow;
use crate::model::{Cause, JobSpec, Outcome, Record};

pub fn job(row: &Row) -> Result<JobSpec> {
    let mut spec = row.get_ref("spec")?.as_blob().map_err(damaged)?;
    Ok(JobSpec {
        jid: row.get::<_, String>("jid")?.try_into().map_err(damaged)?,
        started: time(row, "started")?.unwrap_or_default(),
        ended: time(row, "ended")?,
        ..rsalt_wire::read_frame(&mut spec).map_err(damaged)?
    })
}

pub fn host(row: &Row) -> Result<StoredHost> {
    let text = |column| row.get::<_, Option<String>>(column);
    let micros: Option<i64> = row.get("duration")?;
    Ok(StoredHost {
        jid: row.get::<_, String>("jid")?.try_into().map_err(damaged)?,
        id: row.get("id")?,
        outcome: text("outcome")?.and_then(|name| Outcome::named(&name).ok()),
        cause: cause(row)?,
        attempts: row.get("attempts")?,
        started: time(row, "started")?,
        seconds: micros.map(|micros| micros as f64 / 1e6),
        fetched: from_json(row, "fetched")?,
        has_begun: row.get("begun")?,
        is_open: row.get("open")?,
        journal_at: row.get("journal_at")?,
        result: row.get("result")?,
    })
}

pub fn unpacked(row: &Row) -> Result<UnpackedRow> {
    UnpackedRow::of(row.get_ref("data")?.as_str().map_err(damaged)?).map_err(damaged)
}

pub fn record(row: &Row) -> Result<Record> {
    unpacked(row)?.record().map_err(damaged)
}

pub fn cause(row: &Row) -> Result<Option<Cause>> {
    from_value(Value::from(row.get::<_, Option<String>>("cause")?)).map_err(damaged)
}

pub fn time(row: &Row, column: &str) -> Result<Option<Timestamp>> {
    let micros: Option<i64> = row.get(column)?;
    Ok(micros.and_then(|micros| Timestamp::from_microsecond(micros).ok()))
}

pub fn from_json(row: &Row, column: &str) -> Result<Value> {
    let text = row.get_ref(column)?.as_str_or_null().map_err(damaged)?;
    text.map_or(Ok(Value::None), json::parse).map_err(damaged)
}

pub fn to_json(value: &impl Serialize) -> Result<String> {
    let value = rsalt_output::as_json_data(&to_value(value).map_err(unfit)?);
    json::dump_whole(&value, &Default::default()).map_err(unfit)
}

/// CBOR keeps the type of each argument.
pub fn spec_to_cbor(spec: &JobSpec) -> Result<Vec<u8>> {
    rsalt_wire::encode(spec).map_err(unfit)
}

pub fn damaged(cause: impl Error + Send + Sync + 'static) -> rusqlite::Error {
    rusqlite::Error::FromSqlConversionFailure(0, Type::Text, Box::new(cause))
}

pub fn unfit(cause: impl Error + Send + Sync + 'static) -> rusqlite::Error {
    rusqlite::Error::ToSqlConversionFailure(Box::new(cause))
}
