//! The `mysql_*` states.

mod database;
mod grants;
mod query;
mod user;

use crate::modules::mysql::{Client, is_out_of_reach};
use crate::prelude::*;

type States = Family<StateFunction>;

pub static DATABASE: States = Family::new(
    "mysql_database",
    &[
        state::<database::Present>("present"),
        state::<database::Absent>("absent"),
    ],
);
pub static GRANTS: States = Family::new(
    "mysql_grants",
    &[
        state::<grants::Present>("present"),
        state::<grants::Absent>("absent"),
    ],
);
pub static QUERY: States = Family::new(
    "mysql_query",
    &[
        state::<query::Query>("run"),
        state::<query::File>("run_file"),
    ],
);
pub static USER: States = Family::new(
    "mysql_user",
    &[
        state::<user::Present>("present"),
        state::<user::Absent>("absent"),
    ],
);

/// SQL to run, and what to say afterwards.
pub struct SqlPlan {
    client: Client,
    sql: String,
    done: String,
    failed: String,
    changes: Dict,
}

impl SqlPlan {
    fn pending(self, comment: impl Into<String>) -> Result<Check<Self>> {
        Ok(Check::needs(self, comment, Dict::new()))
    }

    fn apply(self, host: &Changer) -> Result<Report> {
        match self.client.execute(host, &self.sql) {
            Ok(_) => Ok(Report::new(self.done, self.changes)),
            Err(error) => bail!("{} ({error})", self.failed),
        }
    }
}

/// The server could not be asked. If an earlier state may install or start it, a dry run goes on.
fn unanswered<Plan>(error: Error, comment: impl Into<String>) -> Result<Check<Plan>> {
    if is_out_of_reach(&error) {
        Ok(Check::unreachable(error, comment))
    } else {
        Err(error)
    }
}
