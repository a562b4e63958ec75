//! MySQL and MariaDB, through their client program.

pub mod accounts;
mod caching_sha2;
mod client;
pub mod databases;
pub mod grants;

pub use client::{Client, Connection, Row, has_code, identifier, is_out_of_reach, literal};

use std::time::Instant;

use crate::host::fs;
use crate::modules::file::source::Origin;
use crate::prelude::*;

pub static FUNCTIONS: Family<Function> = Family::new(
    "mysql",
    &[
        FILE_QUERY,
        QUERY,
        VERSION,
        accounts::USER_CHPASS,
        accounts::USER_CREATE,
        accounts::USER_EXISTS,
        accounts::USER_LIST,
        accounts::USER_REMOVE,
        databases::DB_CREATE,
        databases::DB_EXISTS,
        databases::DB_GET,
        databases::DB_LIST,
        databases::DB_REMOVE,
        databases::DB_TABLES,
        grants::GRANT_ADD,
        grants::GRANT_EXISTS,
        grants::GRANT_REVOKE,
        grants::USER_GRANTS,
    ],
);

/// What the user's own SQL gave.
pub struct Outcome {
    seconds: f64,
    /// `None` if no statement asked for rows.
    pub rows: Option<Vec<Row>>,
    affected: Option<i64>,
}

impl Outcome {
    pub fn of_query(host: &Changer, client: &Client, query: &str) -> Result<Self> {
        let started = Instant::now();
        let mut results =
            client.script(host, format!("{query}\n;\nSELECT ROW_COUNT() AS count;\n"))?;
        let count = results
            .pop()
            .and_then(|rows| rows.first()?.get_str("count")?.parse().ok());
        Ok(Self {
            seconds: started.elapsed().as_secs_f64(),
            rows: results.pop(),
            affected: count,
        })
    }

    pub fn of_file(host: &Changer, client: &Client, address: &str) -> Result<Self> {
        let content = fs::read(&*Origin::new(host, address)?.fetch(host)?)?;
        let started = Instant::now();
        let results = client.script(
            host,
            content.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&content),
        )?;
        let rows = (!results.is_empty()).then(|| results.concat());
        Ok(Self {
            seconds: started.elapsed().as_secs_f64(),
            rows,
            affected: None,
        })
    }

    /// `shape` gives a row its form in `results`.
    pub fn describe(&self, shape: fn(&Row) -> Value) -> Dict {
        let seconds = self.seconds;
        let human = if seconds < 0.2 {
            format!("{:.1}ms", seconds * 1000.0)
        } else {
            format!("{seconds:.2}s")
        };
        let report =
            dict! {"query time" => dict! {"human" => human, "raw" => format!("{seconds:.5}")}};
        match &self.rows {
            Some(rows) => report.extend([
                ("rows returned", Value::from(rows.len())),
                (
                    "columns",
                    Value::Tuple(rows.first().map(Row::keys).unwrap_or_default().into()),
                ),
                ("results", rows.iter().map(shape).collect()),
            ]),
            None => report.extend(self.affected.map(|count| ("rows affected", count))),
        }
        report
    }
}

fn as_tuple(row: &Row) -> Value {
    Value::Tuple(row.values().into())
}

/// Runs SQL, and gives its `columns` and `results`, or the number of `rows affected`.
#[function(changing)]
pub fn query(
    host: &Changer,
    database: String,
    query: String,
    #[arg(flatten)] connection: Connection,
) -> Result<Dict> {
    let client = connection.open(host)?.in_database(&database);
    Ok(Outcome::of_query(host, &client, &query)?.describe(as_tuple))
}

/// Runs a file of SQL, up to its first error.
#[function(changing)]
pub fn file_query(
    host: &Changer,
    database: String,
    file_name: String,
    #[arg(flatten)] connection: Connection,
) -> Result<Dict> {
    let client = connection.open(host)?.in_database(&database);
    Ok(Outcome::of_file(host, &client, &file_name)?.describe(as_tuple))
}

/// Gives the server's version.
#[function(read_only)]
pub fn version(host: &Host, #[arg(flatten)] connection: Connection) -> Result<Option<String>> {
    Ok(connection.open(host)?.column("SELECT VERSION()")?.pop())
}
