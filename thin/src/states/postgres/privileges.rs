//! Privileges, and membership of groups.

use super::{Change, sql_states};
use crate::modules::postgres::objects::Login;
use crate::modules::postgres::privileges::Grant;
use crate::prelude::*;

sql_states!(Present, Absent);

/// Makes sure that a role has these privileges.
#[derive(Arguments)]
pub struct Present {
    #[arg(flatten)]
    grant: Grant,
    #[arg(flatten)]
    login: Login,
}

impl Present {
    fn plan(&self, host: &Host) -> Result<Check<Change>> {
        self.grant.wanted()?;
        let (name, what, client) = (
            self.grant.name.as_str(),
            self.grant.subject(),
            self.login.open(host)?,
        );
        let pending = format!("The privilege(s): {what} are set to be granted to {name}");
        Ok(match self.grant.standing(&client) {
            Err(error) => Check::unreachable(error, pending),
            Ok(None) => Check::unreachable(self.grant.no_such_object(), pending),
            Ok(Some(standing)) if standing.grant.is_empty() => {
                Check::satisfied("The requested privilege(s) are already set")
            }
            Ok(Some(standing)) => Change {
                client,
                sql: format!("BEGIN; {}; COMMIT", standing.grant),
                done: format!("The privilege(s): {what} have been granted to {name}"),
                failed: format!("Failed to grant privilege(s): {what} to {name}"),
                changes: dict! {name => "Present"},
            }
            .pending(pending),
        })
    }
}

/// Makes sure that a role has none of these privileges.
#[derive(Arguments)]
pub struct Absent {
    #[arg(flatten)]
    grant: Grant,
    #[arg(flatten)]
    login: Login,
}

impl Absent {
    fn plan(&self, host: &Host) -> Result<Check<Change>> {
        self.grant.wanted()?;
        let (name, what, client) = (
            self.grant.name.as_str(),
            self.grant.subject(),
            self.login.open(host)?,
        );
        let pending = format!("The privilege(s): {what} are set to be revoked from {name}");
        Ok(match self.grant.standing(&client) {
            Err(error) => Check::unreachable(error, pending),
            Ok(Some(standing)) if !standing.revoke.is_empty() => Change {
                client,
                sql: format!("BEGIN; {}; COMMIT", standing.revoke),
                done: format!("The privilege(s): {what} have been revoked from {name}"),
                failed: format!("Failed to revoke privilege(s): {what} from {name}"),
                changes: dict! {name => "Absent"},
            }
            .pending(pending),
            Ok(_) => {
                Check::satisfied("The requested privilege(s) are not set so cannot be revoked")
            }
        })
    }
}
