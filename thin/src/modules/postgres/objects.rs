//! Databases, tablespaces, schemas, extensions and languages.

use super::{Client, Connection, Row, identifier, literal};
use crate::prelude::*;

/// A kind of named object.
pub struct Catalog {
    /// In SQL, where letter case does not matter, and in comments.
    pub noun: &'static str,
    /// Has a column `name`.
    listing: &'static str,
}

pub const ROLES: Catalog = Catalog {
    noun: "Role",
    listing: "SELECT rolname AS name FROM pg_roles",
};
pub const DATABASES: Catalog = Catalog {
    noun: "Database",
    listing: r#"SELECT datname AS name, pg_get_userbyid(datdba) AS "Owner",
        pg_encoding_to_char(encoding) AS "Encoding", datcollate AS "Collate", datctype AS "Ctype",
        datacl AS "Access privileges", spcname AS "Tablespace"
        FROM pg_database JOIN pg_tablespace t ON t.oid = dattablespace"#,
};
pub const TABLESPACES: Catalog = Catalog {
    noun: "Tablespace",
    listing: r#"SELECT spcname AS name, pg_get_userbyid(spcowner) AS "Owner", spcacl AS "ACL",
        spcoptions AS "Opts", pg_tablespace_location(oid) AS "Location" FROM pg_tablespace"#,
};
pub const SCHEMAS: Catalog = Catalog {
    noun: "Schema",
    listing: "SELECT nspname AS name, pg_get_userbyid(nspowner) AS owner, nspacl AS acl FROM pg_namespace",
};
pub const EXTENSIONS: Catalog = Catalog {
    noun: "Extension",
    listing: "SELECT extname AS name, extversion, extrelocatable, nspname
        FROM pg_extension JOIN pg_namespace n ON n.oid = extnamespace",
};
pub const LANGUAGES: Catalog = Catalog {
    noun: "Language",
    listing: "SELECT lanname AS name FROM pg_language",
};

impl Catalog {
    pub fn find(&self, client: &Client, name: &str) -> Result<Option<Row>> {
        client.row(&format!(
            "SELECT * FROM ({}) o WHERE name = {}",
            self.listing,
            literal(name)
        ))
    }

    pub fn removal(&self, name: &str) -> String {
        format!("DROP {} {}", self.noun, identifier(name))
    }

    fn list(&self, client: &Client) -> Result<Dict> {
        let entry = |row: &Row| {
            let fields = row.to_dict();
            (fields.remove("name"), fields)
        };
        Ok(client.rows(self.listing)?.iter().map(entry).collect())
    }
}

/// ` KEYWORD value`, or nothing.
fn clause(keyword: &str, value: &Option<String>, quote: fn(&str) -> String) -> String {
    value
        .as_ref()
        .map_or_else(String::new, |value| format!(" {keyword} {}", quote(value)))
}

#[derive(Arguments)]
pub struct Database {
    pub tablespace: Option<String>,
    pub encoding: Option<String>,
    pub lc_collate: Option<String>,
    pub lc_ctype: Option<String>,
    pub owner: Option<String>,
    pub template: Option<String>,
}

impl Database {
    pub fn creation(&self, name: &str) -> String {
        [
            format!("CREATE DATABASE {}", identifier(name)),
            clause("TABLESPACE", &self.tablespace, identifier),
            clause("OWNER", &self.owner, identifier),
            clause("TEMPLATE", &self.template, identifier),
            clause("ENCODING", &self.encoding, literal),
            clause("LC_COLLATE", &self.lc_collate, literal),
            clause("LC_CTYPE", &self.lc_ctype, literal),
        ]
        .concat()
    }
}

pub fn database_alteration(
    name: &str,
    owner: &Option<String>,
    tablespace: &Option<String>,
) -> String {
    let alter = format!("ALTER DATABASE {}", identifier(name));
    clause(&format!("{alter} OWNER TO"), owner, identifier)
        + ";"
        + &clause(&format!("{alter} SET TABLESPACE"), tablespace, identifier)
}

pub fn tablespace_creation(
    name: &str,
    location: &str,
    owner: &Option<String>,
    options: &Dict,
) -> String {
    let owner = clause("OWNER", owner, identifier);
    let create = format!(
        "CREATE TABLESPACE {}{owner} LOCATION {};",
        identifier(name),
        literal(location)
    );
    create + &tablespace_settings(name, options)
}

pub fn tablespace_settings(name: &str, options: &Dict) -> String {
    let set = |(key, value): (Value, Value)| {
        let (key, value) = (identifier(&key.to_string()), literal(&value.to_string()));
        format!(
            "ALTER TABLESPACE {} SET ({key} = {value});",
            identifier(name)
        )
    };
    options.iter().map(set).collect()
}

pub fn schema_creation(name: &str, owner: &Option<String>) -> String {
    format!(
        "CREATE SCHEMA {}{}",
        identifier(name),
        clause("AUTHORIZATION", owner, identifier)
    )
}

#[derive(Arguments)]
#[args(ignores(if_not_exists), unsupported(from_version))]
pub struct Extension {
    schema: Option<String>,
    /// An older installed version is upgraded to this.
    ext_version: Option<String>,
}

impl Extension {
    /// Empty if the `current` one is as wanted.
    pub fn statement(&self, name: &str, current: Option<&Row>) -> String {
        let name = identifier(name);
        let Some(current) = current else {
            let schema = clause("SCHEMA", &self.schema, identifier);
            return format!(
                "CREATE EXTENSION {name}{schema}{}",
                clause("VERSION", &self.ext_version, literal)
            );
        };
        let numbers = |version: &str| -> Vec<u64> {
            version
                .split(|letter: char| !letter.is_ascii_digit())
                .filter_map(|part| part.parse().ok())
                .collect()
        };
        let mut sql = String::new();
        if let Some(schema) = &self.schema
            && current.flag("extrelocatable")
            && current.text("nspname") != schema
        {
            sql += &format!("ALTER EXTENSION {name} SET SCHEMA {};", identifier(schema));
        }
        if let Some(version) = &self.ext_version
            && numbers(current.text("extversion")) < numbers(version)
        {
            sql += &format!("ALTER EXTENSION {name} UPDATE TO {};", literal(version));
        }
        sql
    }
}

/// How states, and the schema functions, spell a [`Connection`].
#[derive(Arguments)]
pub struct Login {
    /// The system user that runs `psql`. For a local server the default is `postgres`.
    user: Option<String>,
    /// The role to connect as.
    db_user: Option<String>,
    db_password: Option<String>,
    db_host: Option<String>,
    db_port: Option<String>,
    /// The database to connect to.
    maintenance_db: Option<String>,
}

impl Login {
    pub fn open(&self, host: &Host) -> Result<Client> {
        let connection = Connection {
            user: self.db_user.clone(),
            host: self.db_host.clone(),
            port: self.db_port.clone(),
            maintenance_db: self.maintenance_db.clone(),
            password: self.db_password.clone(),
            runas: self.user.clone(),
        };
        connection.open(host)
    }
}

/// Creates a database.
#[function(changing)]
pub fn db_create(
    host: &Changer,
    name: String,
    #[arg(flatten)] connection: Connection,
    #[arg(flatten)] database: Database,
) -> Result<bool> {
    connection
        .open(host)?
        .execute(host, &database.creation(&name))
}

/// Changes the tablespace or owner of a database.
#[function(changing, unsupported(owner_recurse))]
pub fn db_alter(
    host: &Changer,
    name: String,
    #[arg(flatten)] connection: Connection,
    tablespace: Option<String>,
    owner: Option<String>,
) -> Result<bool> {
    connection
        .open(host)?
        .execute(host, &database_alteration(&name, &owner, &tablespace))
}

/// Creates a tablespace.
#[function(changing)]
pub fn tablespace_create(
    host: &Changer,
    name: String,
    location: String,
    options: Dict,
    owner: Option<String>,
    #[arg(flatten)] connection: Connection,
) -> Result<bool> {
    connection.open(host)?.execute(
        host,
        &tablespace_creation(&name, &location, &owner, &options),
    )
}

/// Describes the schemas of a database.
#[function(read_only)]
pub fn schema_list(host: &Host, dbname: String, #[arg(flatten)] login: Login) -> Result<Dict> {
    SCHEMAS.list(&login.open(host)?.in_database(&dbname))
}

/// Says whether a schema exists.
#[function(read_only)]
pub fn schema_exists(
    host: &Host,
    dbname: String,
    name: String,
    #[arg(flatten)] login: Login,
) -> Result<bool> {
    Ok(SCHEMAS
        .find(&login.open(host)?.in_database(&dbname), &name)?
        .is_some())
}

/// Creates a schema. False if it exists.
#[function(changing)]
pub fn schema_create(
    host: &Changer,
    dbname: String,
    name: String,
    owner: Option<String>,
    #[arg(flatten)] login: Login,
) -> Result<bool> {
    let client = login.open(host)?.in_database(&dbname);
    Ok(SCHEMAS.find(&client, &name)?.is_none()
        && client.execute(host, &schema_creation(&name, &owner))?)
}

/// Removes an empty schema. False if there is none.
#[function(changing)]
pub fn schema_remove(
    host: &Changer,
    dbname: String,
    name: String,
    #[arg(flatten)] login: Login,
) -> Result<bool> {
    let client = login.open(host)?.in_database(&dbname);
    Ok(SCHEMAS.find(&client, &name)?.is_some() && client.execute(host, &SCHEMAS.removal(&name))?)
}

/// Says whether an extension is installed.
#[function(read_only)]
pub fn is_installed_extension(
    host: &Host,
    name: String,
    #[arg(flatten)] connection: Connection,
) -> Result<bool> {
    Ok(EXTENSIONS.find(&connection.open(host)?, &name)?.is_some())
}

/// Installs, moves or upgrades an extension.
#[function(changing)]
pub fn create_extension(
    host: &Changer,
    name: String,
    #[arg(flatten)] extension: Extension,
    #[arg(flatten)] connection: Connection,
) -> Result<bool> {
    let client = connection.open(host)?;
    client.execute(
        host,
        &extension.statement(&name, EXTENSIONS.find(&client, &name)?.as_ref()),
    )
}

/// Removes an extension, if it is installed.
#[function(changing, ignores(if_exists, restrict))]
pub fn drop_extension(
    host: &Changer,
    name: String,
    cascade: bool,
    #[arg(flatten)] connection: Connection,
) -> Result<bool> {
    let cascade = if cascade { " CASCADE" } else { "" };
    connection.open(host)?.execute(
        host,
        &format!("DROP EXTENSION IF EXISTS {}{cascade}", identifier(&name)),
    )
}

/// Describes every database.
#[function(read_only)]
pub fn db_list(host: &Host, #[arg(flatten)] connection: Connection) -> Result<Dict> {
    DATABASES.list(&connection.open(host)?)
}

/// Says whether a database exists.
#[function(read_only)]
pub fn db_exists(
    host: &Host,
    name: String,
    #[arg(flatten)] connection: Connection,
) -> Result<bool> {
    Ok(DATABASES.find(&connection.open(host)?, &name)?.is_some())
}

/// Removes a database.
#[function(changing)]
pub fn db_remove(
    host: &Changer,
    name: String,
    #[arg(flatten)] connection: Connection,
) -> Result<bool> {
    connection
        .open(host)?
        .execute(host, &DATABASES.removal(&name))
}

/// Describes every tablespace.
#[function(read_only)]
pub fn tablespace_list(host: &Host, #[arg(flatten)] connection: Connection) -> Result<Dict> {
    TABLESPACES.list(&connection.open(host)?)
}

/// Says whether a tablespace exists.
#[function(read_only)]
pub fn tablespace_exists(
    host: &Host,
    name: String,
    #[arg(flatten)] connection: Connection,
) -> Result<bool> {
    Ok(TABLESPACES.find(&connection.open(host)?, &name)?.is_some())
}

/// Removes a tablespace.
#[function(changing)]
pub fn tablespace_remove(
    host: &Changer,
    name: String,
    #[arg(flatten)] connection: Connection,
) -> Result<bool> {
    connection
        .open(host)?
        .execute(host, &TABLESPACES.removal(&name))
}
