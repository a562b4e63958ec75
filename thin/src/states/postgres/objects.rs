//! The `present` states of databases and of what is in them.

use super::{SqlPlan, sql_states};
use crate::modules::postgres::identifier;
use crate::modules::postgres::objects::{
    self, DATABASES, Database, EXTENSIONS, Extension, LANGUAGES, Login, SCHEMAS, TABLESPACES,
};
use crate::prelude::*;

sql_states!(
    DatabasePresent,
    TablespacePresent,
    SchemaPresent,
    ExtensionPresent,
    LanguagePresent
);

/// Makes sure that a database exists. Its owner and tablespace can be changed later.
#[derive(Arguments)]
#[args(unsupported(owner_recurse))]
pub struct DatabasePresent {
    name: String,
    #[arg(flatten)]
    database: Database,
    #[arg(flatten)]
    login: Login,
}

impl DatabasePresent {
    fn plan(&self, host: &Host) -> Result<Check<SqlPlan>> {
        let (name, wanted, client) = (self.name.as_str(), &self.database, self.login.open(host)?);
        let pending = format!("Database {name} is set to be created");
        let current = match DATABASES.find(&client, name) {
            Err(error) => return Ok(Check::unreachable(error, pending)),
            Ok(Some(current)) => current,
            Ok(None) => {
                let plan = SqlPlan {
                    client,
                    sql: wanted.creation(name),
                    done: format!("The database {name} has been created"),
                    failed: format!("Failed to create database {name}"),
                    changes: dict! {name => "Present"},
                };
                return Ok(plan.pending(pending));
            }
        };
        // The server takes `utf-8` for `UTF8`.
        let plain = |text: &str| text.to_lowercase().replace(['-', '_'], "");
        let fixed = [
            ("Encoding", &wanted.encoding),
            ("Collate", &wanted.lc_collate),
            ("Ctype", &wanted.lc_ctype),
        ];
        if fixed.iter().any(|(column, value)| {
            value
                .as_ref()
                .is_some_and(|value| plain(value) != plain(current.text(column)))
        }) {
            bail!("Database {name} has wrong parameters which couldn't be changed on fly.");
        }
        let owner = wanted
            .owner
            .clone()
            .filter(|owner| owner != current.text("Owner"));
        let tablespace = wanted
            .tablespace
            .clone()
            .filter(|space| space != current.text("Tablespace"));
        if owner.is_none() && tablespace.is_none() {
            return Ok(Check::satisfied(format!(
                "Database {name} is already present"
            )));
        }
        let plan = SqlPlan {
            client,
            sql: objects::database_alteration(name, &owner, &tablespace),
            done: format!("Parameters for database {name} have been changed"),
            failed: format!("Failed to change parameters for database {name}"),
            changes: dict! {name => "Parameters changed"},
        };
        Ok(plan.pending(format!(
            "Database {name} exists, but parameters need to be changed"
        )))
    }
}

/// Makes sure that a tablespace exists.
#[derive(Arguments)]
pub struct TablespacePresent {
    name: String,
    directory: String,
    /// Such as `seq_page_cost`.
    options: Dict,
    owner: Option<String>,
    #[arg(flatten)]
    login: Login,
}

impl TablespacePresent {
    fn plan(&self, host: &Host) -> Result<Check<SqlPlan>> {
        let (name, client) = (self.name.as_str(), self.login.open(host)?);
        let pending = format!("Tablespace {name} is set to be created");
        let current = match TABLESPACES.find(&client, name) {
            Err(error) => return Ok(Check::unreachable(error, pending)),
            Ok(Some(current)) => current,
            Ok(None) => {
                let plan = SqlPlan {
                    client,
                    sql: objects::tablespace_creation(
                        name,
                        &self.directory,
                        &self.owner,
                        &self.options,
                    ),
                    done: format!("The tablespace {name} has been created"),
                    failed: format!("Failed to create tablespace {name}"),
                    changes: dict! {name => "Present"},
                };
                return Ok(plan.pending(pending));
            }
        };
        let location = current.text("Location");
        if location != self.directory.trim_end_matches('/') {
            bail!(
                "Tablespace {name} is not at the right location. It is at {location}, and cannot be moved"
            );
        }
        let set: Vec<_> = current
            .text("Opts")
            .trim_matches(['{', '}'])
            .split(',')
            .collect();
        let options: Dict = self
            .options
            .iter()
            .filter(|(key, value)| !set.contains(&format!("{key}={value}").as_str()))
            .collect();
        let (mut sql, changed) = (objects::tablespace_settings(name, &options), Dict::new());
        if let Some(owner) = self
            .owner
            .as_deref()
            .filter(|owner| *owner != current.text("Owner"))
        {
            sql += &format!(
                "ALTER TABLESPACE {} OWNER TO {}",
                identifier(name),
                identifier(owner)
            );
            changed.insert("owner", owner);
        }
        let (pending, done) = if options.is_empty() {
            ("owner", "owner")
        } else {
            ("options", "opts")
        };
        if !options.is_empty() {
            changed.insert("options", options);
        }
        if changed.is_empty() {
            return Ok(Check::satisfied(format!(
                "Tablespace {name} is already present"
            )));
        }
        let plan = SqlPlan {
            client,
            sql,
            done: format!("Tablespace {name} {done} changed"),
            failed: format!("Failed to change tablespace {name}"),
            changes: dict! {name => changed},
        };
        Ok(plan.pending(format!("Tablespace {name} {pending} to be altered")))
    }
}

/// Makes sure that a database has a schema.
#[derive(Arguments)]
pub struct SchemaPresent {
    dbname: String,
    name: String,
    /// The owner of a new schema.
    owner: Option<String>,
    #[arg(flatten)]
    login: Login,
}

impl SchemaPresent {
    fn plan(&self, host: &Host) -> Result<Check<SqlPlan>> {
        let Self { dbname, name, .. } = self;
        let client = self.login.open(host)?.in_database(dbname);
        let pending = format!("Schema {name} is set to be created in database {dbname}.");
        Ok(match SCHEMAS.find(&client, name) {
            Err(error) => Check::unreachable(error, pending),
            Ok(Some(_)) => {
                Check::satisfied(format!("Schema {name} already exists in database {dbname}"))
            }
            Ok(None) => SqlPlan {
                client,
                sql: objects::schema_creation(name, &self.owner),
                done: format!("Schema {name} has been created in database {dbname}"),
                failed: format!("Failed to create schema {name} in database {dbname}"),
                changes: dict! {name.as_str() => "Present"},
            }
            .pending(pending),
        })
    }
}

/// Makes sure that `maintenance_db` has an extension.
#[derive(Arguments)]
pub struct ExtensionPresent {
    name: String,
    #[arg(flatten)]
    extension: Extension,
    #[arg(flatten)]
    login: Login,
}

impl ExtensionPresent {
    fn plan(&self, host: &Host) -> Result<Check<SqlPlan>> {
        let (name, client) = (self.name.as_str(), self.login.open(host)?);
        let current = match EXTENSIONS.find(&client, name) {
            Err(error) => {
                return Ok(Check::unreachable(
                    error,
                    format!("Extension {name} is set to be installed"),
                ));
            }
            Ok(current) => current,
        };
        let sql = self.extension.statement(name, current.as_ref());
        if sql.is_empty() {
            return Ok(Check::satisfied(format!(
                "Extension {name} is already present"
            )));
        }
        let (verb, outcome) = if current.is_some() {
            ("upgrade", "Upgraded")
        } else {
            ("install", "Installed")
        };
        let past = outcome.to_lowercase();
        let plan = SqlPlan {
            client,
            sql,
            done: format!("The extension {name} has been {past}"),
            failed: format!("Failed to {verb} extension {name}"),
            changes: dict! {name => outcome},
        };
        Ok(plan.pending(format!("Extension {name} is set to be {past}")))
    }
}

/// Makes sure that `maintenance_db` has a procedural language.
#[derive(Arguments)]
pub struct LanguagePresent {
    name: String,
    #[arg(flatten)]
    login: Login,
}

impl LanguagePresent {
    fn plan(&self, host: &Host) -> Result<Check<SqlPlan>> {
        let (name, client) = (self.name.as_str(), self.login.open(host)?);
        let pending = format!("Language {name} is set to be installed");
        Ok(match LANGUAGES.find(&client, name) {
            Err(error) => Check::unreachable(error, pending),
            Ok(Some(_)) => Check::satisfied(format!("Language {name} is already installed")),
            Ok(None) => SqlPlan {
                client,
                sql: format!("CREATE LANGUAGE {}", identifier(name)),
                done: format!("Language {name} has been installed"),
                failed: format!("Failed to install language {name}"),
                changes: dict! {name => "Present"},
            }
            .pending(pending),
        })
    }
}
