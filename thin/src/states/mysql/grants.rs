use super::{SqlPlan, unanswered};
use crate::modules::mysql::Connection;
use crate::modules::mysql::grants::Grant;
use crate::prelude::*;

/// Makes sure that an account has these privileges.
#[derive(Arguments)]
pub struct Present {
    name: String,
    #[arg(flatten)]
    grant: Grant,
    /// If any is missing, first revoke all that the account has on the object.
    revoke_first: bool,
    /// What the account's connections need, such as `[{SSL: True}]`. It is set with the grant.
    ssl_option: Option<Value>,
    #[arg(flatten)]
    connection: Connection,
}

impl State for Present {
    type Plan = SqlPlan;

    fn check(&self, run: &Run) -> Result<Check<SqlPlan>> {
        let (grant, database) = (&self.grant.grant, &self.grant.database);
        let account = self.grant.named.account();
        let (client, granting) = (
            self.connection.open(run)?,
            self.grant.statement(&self.ssl_option.clone().into())?,
        );
        let pending = format!("MySQL grant {} is set to be created", self.name);
        match self.grant.held(&client) {
            Err(error) => unanswered(error, pending),
            Ok(held) if self.grant.is_within(&held)? => Ok(Check::satisfied(format!(
                "Grant {grant} on {database} to {account} is already present"
            ))),
            Ok(held) => SqlPlan {
                client,
                // The first grant shows that the server takes it, before anything is revoked.
                sql: if self.revoke_first {
                    format!("{granting};\n{}{granting}", held.revocation(&account))
                } else {
                    granting
                },
                done: format!("Grant {grant} on {database} to {account} has been added"),
                failed: format!("Failed to execute: \"GRANT {grant} ON {database} TO {account}\""),
                changes: dict! {&self.name => "Present"},
            }
            .pending(pending),
        }
    }

    fn apply(&self, plan: SqlPlan, run: &Changer) -> Result<Report> {
        plan.apply(run)
    }
}

/// Makes sure that an account has none of these privileges on the object.
#[derive(Arguments)]
pub struct Absent {
    name: String,
    #[arg(flatten)]
    grant: Grant,
    #[arg(flatten)]
    connection: Connection,
}

impl State for Absent {
    type Plan = SqlPlan;

    fn check(&self, run: &Run) -> Result<Check<SqlPlan>> {
        let (grant, database) = (&self.grant.grant, &self.grant.database);
        let account = self.grant.named.account();
        let client = self.connection.open(run)?;
        let pending = format!("MySQL grant {} is set to be revoked", self.name);
        match self
            .grant
            .held(&client)
            .and_then(|held| self.grant.revocation(&held))
        {
            Err(error) => unanswered(error, pending),
            Ok(sql) if sql.is_empty() => Ok(Check::satisfied(format!(
                "Grant {grant} on {database} to {account} is not present, so it cannot be revoked"
            ))),
            Ok(sql) => SqlPlan {
                client,
                sql,
                done: format!("Grant {grant} on {database} for {account} has been revoked"),
                failed: format!("Unable to revoke grant {grant} on {database} for {account}"),
                changes: dict! {&self.name => "Absent"},
            }
            .pending(pending),
        }
    }

    fn apply(&self, plan: SqlPlan, run: &Changer) -> Result<Report> {
        plan.apply(run)
    }
}
