//! The `absent` states of named objects.

use super::{SqlPlan, sql_states};
use crate::modules::postgres::Client;
use crate::modules::postgres::objects::{self, Catalog, Login};
use crate::prelude::*;

struct Removal<'a> {
    catalog: Catalog,
    noun: &'a str,
    name: &'a str,
    database: Option<&'a str>,
    cascade: bool,
}

impl<'a> Removal<'a> {
    fn of(catalog: Catalog, noun: &'a str, name: &'a str) -> Self {
        Self {
            catalog,
            noun,
            name,
            database: None,
            cascade: false,
        }
    }

    fn plan(self, client: Client) -> Check<SqlPlan> {
        let Self { noun, name, .. } = self;
        let place = |word: &str| {
            self.database.map_or_else(String::new, |database| {
                format!(" {word} database {database}")
            })
        };
        let pending = format!("{noun} {name} is set to be removed{}", place("from"));
        match self.catalog.find(&client, name) {
            Err(error) => Check::unreachable(error, pending),
            Ok(None) => {
                let comma = if noun == objects::LANGUAGES.noun {
                    ""
                } else {
                    ","
                };
                Check::satisfied(format!(
                    "{noun} {name} is not present{}{comma} so it cannot be removed",
                    place("in")
                ))
            }
            Ok(Some(_)) => SqlPlan {
                client,
                sql: self.catalog.removal(name) + if self.cascade { " CASCADE" } else { "" },
                done: format!("{noun} {name} has been removed{}", place("from")),
                failed: format!("{noun} {name} failed to be removed"),
                changes: dict! {name => "Absent"},
            }
            .pending(pending),
        }
    }
}

macro_rules! removals {
    ($($(#[$doc:meta])* $state:ident in $catalog:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Arguments)]
        pub struct $state {
            name: String,
            #[arg(flatten)]
            login: Login,
        }

        impl $state {
            fn plan(&self, host: &Host) -> Result<Check<SqlPlan>> {
                let removal = Removal::of(objects::$catalog, stringify!($state), &self.name);
                Ok(removal.plan(self.login.open(host)?))
            }
        }
    )*};
}

removals! {
    /// Makes sure that a user does not exist.
    User in ROLES;
    /// Makes sure that a group does not exist.
    Group in ROLES;
    /// Makes sure that a database does not exist.
    Database in DATABASES;
    /// Makes sure that a tablespace does not exist.
    Tablespace in TABLESPACES;
    /// Makes sure that `maintenance_db` lacks a language.
    Language in LANGUAGES;
}
sql_states!(
    User, Group, Database, Tablespace, Language, Schema, Extension
);

/// Makes sure that a database lacks a schema.
#[derive(Arguments)]
pub struct Schema {
    dbname: String,
    name: String,
    #[arg(flatten)]
    login: Login,
}

impl Schema {
    fn plan(&self, host: &Host) -> Result<Check<SqlPlan>> {
        let removal = Removal {
            database: Some(&self.dbname),
            ..Removal::of(objects::SCHEMAS, "Schema", &self.name)
        };
        Ok(removal.plan(self.login.open(host)?.in_database(&self.dbname)))
    }
}

/// Makes sure that `maintenance_db` lacks an extension.
#[derive(Arguments)]
#[args(ignores(if_exists, restrict))]
pub struct Extension {
    name: String,
    /// Also removes what depends on it.
    cascade: bool,
    #[arg(flatten)]
    login: Login,
}

impl Extension {
    fn plan(&self, host: &Host) -> Result<Check<SqlPlan>> {
        let removal = Removal {
            cascade: self.cascade,
            ..Removal::of(objects::EXTENSIONS, "Extension", &self.name)
        };
        Ok(removal.plan(self.login.open(host)?))
    }
}
