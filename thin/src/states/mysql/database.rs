use super::{SqlPlan, unanswered};
use crate::modules::mysql::Connection;
use crate::modules::mysql::databases::{self, Encoding};
use crate::prelude::*;

/// Makes sure that a database exists, with this default encoding.
#[derive(Arguments)]
pub struct Present {
    name: String,
    #[arg(flatten)]
    encoding: Encoding,
    #[arg(flatten)]
    connection: Connection,
}

impl State for Present {
    /// The change, and the encoding before it if the database exists.
    type Plan = (SqlPlan, Option<Dict>);

    fn check(&self, run: &Run) -> Result<Check<Self::Plan>> {
        let (name, client) = (self.name.as_str(), self.connection.open(run)?);
        let pending = format!("Database {name} is not present and needs to be created");
        let current = match databases::find(&client, name) {
            Err(error) => return unanswered(error, pending),
            Ok(Some(current)) => current,
            Ok(None) => {
                let plan = SqlPlan {
                    client,
                    sql: self.encoding.statement("CREATE", name),
                    done: format!("The database {name} has been created"),
                    failed: format!("Failed to create database {name}"),
                    changes: dict! {name => "Present"},
                };
                return Ok(Check::needs((plan, None), pending, Dict::new()));
            }
        };
        // Newer servers show `utf8` as `utf8mb3`.
        let plain = |text: &str| text.to_lowercase().replace("utf8mb3", "utf8");
        let difference = |(field, wanted): (&str, &Option<String>)| {
            let (wanted, found) = (wanted.as_ref()?, current.get_str(field)?);
            (plain(wanted) != plain(&found)).then(|| {
                format!(
                    "Database {} {wanted} != {found} needs to be updated",
                    field.replace('_', " ")
                )
            })
        };
        let fields = [
            ("character_set", &self.encoding.character_set),
            ("collate", &self.encoding.collate),
        ];
        let comment = fields
            .into_iter()
            .filter_map(difference)
            .collect::<Vec<_>>()
            .join("\n");
        if comment.is_empty() {
            return Ok(Check::satisfied(format!(
                "Database {name} is already present"
            )));
        }
        let plan = SqlPlan {
            client,
            sql: self.encoding.statement("ALTER", name),
            done: comment.clone(),
            failed: format!("Failed to update database {name}"),
            changes: Dict::new(),
        };
        Ok(Check::needs((plan, Some(current)), comment, Dict::new()))
    }

    fn apply(&self, (plan, before): Self::Plan, run: &Changer) -> Result<Report> {
        let client = plan.client.clone();
        let report = plan.apply(run)?;
        if let Some(before) = before {
            for (field, now) in databases::find(&client, &self.name)?.unwrap_or_default() {
                let old = before.get_value(&field).filter(|old| *old != now);
                report
                    .changes
                    .extend(old.map(|old| (field, dict! {"before" => old, "now" => now})));
            }
        }
        Ok(report)
    }
}

/// Makes sure that a database does not exist.
#[derive(Arguments)]
pub struct Absent {
    name: String,
    #[arg(flatten)]
    connection: Connection,
}

impl State for Absent {
    type Plan = SqlPlan;

    fn check(&self, run: &Run) -> Result<Check<SqlPlan>> {
        let (name, client) = (self.name.as_str(), self.connection.open(run)?);
        let pending = format!("Database {name} is present and needs to be removed");
        match databases::find(&client, name) {
            Err(error) => unanswered(error, pending),
            Ok(None) => Ok(Check::satisfied(format!(
                "Database {name} is not present, so it cannot be removed"
            ))),
            Ok(Some(_)) => SqlPlan {
                client,
                sql: databases::removal(name)?,
                done: format!("Database {name} has been removed"),
                failed: format!("Unable to remove database {name}"),
                changes: dict! {name => "Absent"},
            }
            .pending(pending),
        }
    }

    fn apply(&self, plan: SqlPlan, run: &Changer) -> Result<Report> {
        plan.apply(run)
    }
}
