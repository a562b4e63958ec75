//! The `postgres_*` states.

mod cluster;
mod objects;
mod privileges;
mod removal;
mod roles;

use crate::modules::postgres::Client;
use crate::prelude::*;

const fn pair<Present: State, Absent: State>() -> [StateFunction; 2] {
    [state::<Present>("present"), state::<Absent>("absent")]
}

type States = Family<StateFunction>;

pub static CLUSTER: States = Family::new(
    "postgres_cluster",
    &pair::<cluster::Present, cluster::Absent>(),
);
pub static DATABASE: States = Family::new(
    "postgres_database",
    &pair::<objects::DatabasePresent, removal::Database>(),
);
pub static EXTENSION: States = Family::new(
    "postgres_extension",
    &pair::<objects::ExtensionPresent, removal::Extension>(),
);
pub static GROUP: States = Family::new("postgres_group", &pair::<roles::Group, removal::Group>());
pub static INITDB: States = Family::new(
    "postgres_initdb",
    &[state::<cluster::Initialized>("present")],
);
pub static LANGUAGE: States = Family::new(
    "postgres_language",
    &pair::<objects::LanguagePresent, removal::Language>(),
);
pub static PRIVILEGES: States = Family::new(
    "postgres_privileges",
    &pair::<privileges::Present, privileges::Absent>(),
);
pub static SCHEMA: States = Family::new(
    "postgres_schema",
    &pair::<objects::SchemaPresent, removal::Schema>(),
);
pub static TABLESPACE: States = Family::new(
    "postgres_tablespace",
    &pair::<objects::TablespacePresent, removal::Tablespace>(),
);
pub static USER: States = Family::new("postgres_user", &pair::<roles::User, removal::User>());

/// SQL to run, and what to say afterwards.
pub struct SqlPlan {
    client: Client,
    sql: String,
    done: String,
    failed: String,
    changes: Dict,
}

impl SqlPlan {
    fn pending(self, comment: impl Into<String>) -> Check<Self> {
        Check::needs(self, comment, Dict::new())
    }

    fn apply(self, host: &Changer) -> Result<Report> {
        self.client
            .execute(host, &self.sql)
            .explain(|| &self.failed)?;
        Ok(Report::new(self.done, self.changes))
    }
}

/// Makes a state of a struct whose method `plan` gives the [`SqlPlan`].
macro_rules! sql_states {
    ($($state:ty),*) => {$(
        impl State for $state {
            type Plan = SqlPlan;

            fn check(&self, run: &Run) -> Result<Check<SqlPlan>> {
                self.plan(run)
            }

            fn apply(&self, plan: SqlPlan, run: &Changer) -> Result<Report> {
                plan.apply(run)
            }
        }
    )*};
}
use sql_states;
