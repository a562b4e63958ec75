use super::{SqlPlan, unanswered};
use crate::modules::mysql::accounts::{Account, Credentials};
use crate::modules::mysql::{Connection, has_code};
use crate::prelude::*;

/// Makes sure that an account exists, and logs in as stated.
#[derive(Arguments)]
pub struct Present {
    name: String,
    /// Where it may connect from.
    #[arg(default = "localhost")]
    host: String,
    #[arg(flatten)]
    credentials: Credentials,
    #[arg(flatten)]
    connection: Connection,
}

impl State for Present {
    type Plan = SqlPlan;

    fn check(&self, run: &Run) -> Result<Check<SqlPlan>> {
        let (wanted, user, host) = (&self.credentials, &self.name, &self.host);
        let account = Account { user, host };
        wanted.validate()?;
        let open = if wanted.allow_passwordless {
            " with passwordless login"
        } else {
            ""
        };
        let manner = format!(
            "{open}{}",
            if wanted.unix_socket {
                " using unix_socket"
            } else {
                ""
            }
        );
        let pending = format!("User {account} is set to be added{manner}");
        let mut client = self.connection.open(run)?;
        let mut found = account.find(&client);
        // A state that sets the password of the account that it connects as has already done so.
        if let (Err(error), Some(password)) = (&found, wanted.password())
            && (has_code(error, 1045) || has_code(error, 1698))
            && error.message.contains(&format!("'{}'@", self.name))
        {
            client = client.logged_in_as(&self.name, password);
            found = account.find(&client);
        }
        let current = match found {
            Err(error) => return unanswered(error, pending),
            Ok(Some(current)) => current,
            Ok(None) => {
                let plan = SqlPlan {
                    sql: wanted.statement(&client, "CREATE", &account)?,
                    client,
                    done: format!("The user {account} has been added{manner}"),
                    failed: format!("Failed to create user {account}"),
                    changes: dict! {&self.name => "Present"},
                };
                return plan.pending(pending);
            }
        };
        if wanted.hold(&client, &account, &current)? {
            let how = match wanted.password() {
                Some(_) => " with the desired password",
                None if wanted.is_passwordless() => open,
                None => " with the desired password hash",
            };
            return Ok(Check::satisfied(format!(
                "User {account} is already present{how}"
            )));
        }
        let (verb, past) = if wanted.is_passwordless() {
            ("clear", "cleared")
        } else {
            ("change", "changed")
        };
        let plan = SqlPlan {
            sql: wanted.statement(&client, "ALTER", &account)?,
            client,
            done: format!("Password for user {account} has been {past}"),
            failed: format!("Failed to {verb} password for user {account}"),
            changes: dict! {&self.name => "Updated"},
        };
        plan.pending(format!("Password for user {account} is set to be {past}"))
    }

    fn apply(&self, plan: SqlPlan, run: &Changer) -> Result<Report> {
        plan.apply(run)
    }
}

/// Makes sure that an account does not exist.
#[derive(Arguments)]
pub struct Absent {
    name: String,
    #[arg(default = "localhost")]
    host: String,
    #[arg(flatten)]
    connection: Connection,
}

impl State for Absent {
    type Plan = SqlPlan;

    fn check(&self, run: &Run) -> Result<Check<SqlPlan>> {
        let (client, user, host) = (self.connection.open(run)?, &self.name, &self.host);
        let account = Account { user, host };
        let pending = format!("User {account} is set to be removed");
        match account.find(&client) {
            Err(error) => unanswered(error, pending),
            Ok(None) => Ok(Check::satisfied(format!(
                "User {account} is not present, so it cannot be removed"
            ))),
            Ok(Some(_)) => SqlPlan {
                client,
                sql: account.removal(),
                done: format!("User {account} has been removed"),
                failed: format!("Failed to remove user {account}"),
                changes: dict! {&self.name => "Absent"},
            }
            .pending(pending),
        }
    }

    fn apply(&self, plan: SqlPlan, run: &Changer) -> Result<Report> {
        plan.apply(run)
    }
}
