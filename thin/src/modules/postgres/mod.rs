//! PostgreSQL, through `psql`.

mod client;
pub mod cluster;
pub mod objects;
pub mod password;
pub mod privileges;
pub mod roles;

pub use client::{Client, Connection, Row, identifier, literal};

use crate::prelude::*;

pub static FUNCTIONS: Family<Function> = Family::new(
    "postgres",
    &[
        PSQL_QUERY,
        VERSION,
        cluster::CLUSTER_CREATE,
        cluster::CLUSTER_EXISTS,
        cluster::CLUSTER_LIST,
        cluster::CLUSTER_REMOVE,
        cluster::DATADIR_EXISTS,
        cluster::DATADIR_INIT,
        objects::CREATE_EXTENSION,
        objects::DB_ALTER,
        objects::DB_CREATE,
        objects::DB_EXISTS,
        objects::DB_LIST,
        objects::DB_REMOVE,
        objects::DROP_EXTENSION,
        objects::IS_INSTALLED_EXTENSION,
        objects::SCHEMA_CREATE,
        objects::SCHEMA_EXISTS,
        objects::SCHEMA_LIST,
        objects::SCHEMA_REMOVE,
        objects::TABLESPACE_CREATE,
        objects::TABLESPACE_EXISTS,
        objects::TABLESPACE_LIST,
        objects::TABLESPACE_REMOVE,
        privileges::HAS_PRIVILEGES,
        privileges::PRIVILEGES_GRANT,
        privileges::PRIVILEGES_REVOKE,
        roles::GROUP_CREATE,
        roles::GROUP_REMOVE,
        roles::GROUP_UPDATE,
        roles::ROLE_GET,
        roles::USER_CREATE,
        roles::USER_EXISTS,
        roles::USER_LIST,
        roles::USER_REMOVE,
        roles::USER_UPDATE,
    ],
);

/// Runs a query that returns rows, and gives each as a dictionary of texts.
#[function(changing)]
pub fn psql_query(
    host: &Changer,
    query: String,
    #[arg(flatten)] connection: Connection,
    /// Lets the query change data.
    write: bool,
) -> Result<Vec<Dict>> {
    let (client, query) = (connection.open(host)?, query.trim().trim_end_matches(';'));
    let rows = match write {
        true => client.write_rows(host, query)?,
        false => client.rows(query)?,
    };
    Ok(rows.iter().map(Row::to_dict).collect())
}

/// Gives the server's version.
#[function(read_only)]
pub fn version(host: &Host, #[arg(flatten)] connection: Connection) -> Result<Option<String>> {
    let row = connection
        .open(host)?
        .row("SELECT current_setting('server_version') AS version")?;
    Ok(row.map(|row| row.text("version").to_owned()))
}
