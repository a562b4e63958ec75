//! Databases.

use super::{Client, Connection, Row, identifier, literal};
use crate::prelude::*;

#[derive(Arguments)]
pub struct Encoding {
    pub character_set: Option<String>,
    pub collate: Option<String>,
}

impl Encoding {
    /// `verb` is `CREATE` or `ALTER`.
    pub fn statement(&self, verb: &str, name: &str) -> String {
        let clause = |keyword: &str, value: &Option<String>| {
            value.as_ref().map_or_else(String::new, |value| {
                format!(" {keyword} {}", literal(value))
            })
        };
        format!(
            "{verb} DATABASE {}{}{}",
            identifier(name),
            clause("CHARACTER SET", &self.character_set),
            clause("COLLATE", &self.collate)
        )
    }
}

/// Its `character_set` and `collate`.
pub fn find(client: &Client, name: &str) -> Result<Option<Row>> {
    let sql = format!(
        "SELECT default_character_set_name AS character_set, default_collation_name AS `collate`
        FROM information_schema.schemata WHERE schema_name = {}",
        literal(name)
    );
    Ok(client.rows(&sql)?.pop())
}

pub fn removal(name: &str) -> Result<String> {
    if ["mysql", "information_schema", "performance_schema"].contains(&name) {
        bail!("Database {name} belongs to the server, and may not be removed");
    }
    Ok(format!("DROP DATABASE {}", identifier(name)))
}

/// Lists the databases.
#[function(read_only)]
pub fn db_list(host: &Host, #[arg(flatten)] connection: Connection) -> Result<Vec<String>> {
    connection.open(host)?.column("SHOW DATABASES")
}

/// Lists the tables of a database. False if there is none of that name.
#[function(read_only)]
pub fn db_tables(
    host: &Host,
    name: String,
    #[arg(flatten)] connection: Connection,
) -> Result<Value> {
    let client = connection.open(host)?;
    Ok(match find(&client, &name)? {
        Some(_) => client
            .column(&format!("SHOW TABLES IN {}", identifier(&name)))?
            .into(),
        None => false.into(),
    })
}

/// Says whether a database exists.
#[function(read_only)]
pub fn db_exists(
    host: &Host,
    name: String,
    #[arg(flatten)] connection: Connection,
) -> Result<bool> {
    Ok(find(&connection.open(host)?, &name)?.is_some())
}

/// Gives the character set and collation of a database.
#[function(read_only)]
pub fn db_get(host: &Host, name: String, #[arg(flatten)] connection: Connection) -> Result<Dict> {
    Ok(find(&connection.open(host)?, &name)?.unwrap_or_default())
}

/// Creates a database. False if it exists.
#[function(changing)]
pub fn db_create(
    host: &Changer,
    name: String,
    #[arg(flatten)] encoding: Encoding,
    #[arg(flatten)] connection: Connection,
) -> Result<bool> {
    let client = connection.open(host)?;
    Ok(find(&client, &name)?.is_none()
        && client.execute(host, &encoding.statement("CREATE", &name))?)
}

/// Removes a database. False if there is none.
#[function(changing)]
pub fn db_remove(
    host: &Changer,
    name: String,
    #[arg(flatten)] connection: Connection,
) -> Result<bool> {
    let client = connection.open(host)?;
    Ok(find(&client, &name)?.is_some() && client.execute(host, &removal(&name)?)?)
}
