//! Privileges, and membership of groups.

use crate::modules::postgres::Client;
use crate::modules::postgres::objects::Login;
use crate::modules::postgres::privileges::{Direction, Grant};
use crate::prelude::*;

/// Makes sure that a role has these privileges.
#[derive(Arguments)]
pub struct Present {
    #[arg(flatten)]
    grant: Grant,
    #[arg(flatten)]
    login: Login,
}

impl State for Present {
    /// With the statements that are due.
    type Plan = (Client, String);

    fn check(&self, run: &Run) -> Result<Check<Self::Plan>> {
        self.grant.wanted()?;
        let (name, what) = (&self.grant.name, self.grant.subject());
        let client = self.login.open(run)?;
        let pending = format!("The privilege(s): {what} are set to be granted to {name}");
        Ok(match self.grant.due_statements(&client) {
            Err(error) => Check::unreachable(error, pending),
            Ok(None) => Check::unreachable(self.grant.no_such_object(), pending),
            Ok(Some(due)) if due.grant.is_empty() => {
                Check::satisfied("The requested privilege(s) are already set")
            }
            Ok(Some(due)) => Check::needs((client, due.grant), pending, Dict::new()),
        })
    }

    fn apply(&self, (client, sql): Self::Plan, run: &Changer) -> Result<Report> {
        let (name, what) = (&self.grant.name, self.grant.subject());
        (self.grant.carry_out(run, &client, &sql, Direction::Grant))
            .explain(|| format!("Failed to grant privilege(s): {what} to {name}"))?;
        Ok(Report::new(
            format!("The privilege(s): {what} have been granted to {name}"),
            dict! {name => "Present"},
        ))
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

impl State for Absent {
    /// With the statements that are due.
    type Plan = (Client, String);

    fn check(&self, run: &Run) -> Result<Check<Self::Plan>> {
        self.grant.wanted()?;
        let (name, what) = (&self.grant.name, self.grant.subject());
        let client = self.login.open(run)?;
        let pending = format!("The privilege(s): {what} are set to be revoked from {name}");
        Ok(match self.grant.due_statements(&client) {
            Err(error) => Check::unreachable(error, pending),
            Ok(Some(due)) if !due.revoke.is_empty() => {
                Check::needs((client, due.revoke), pending, Dict::new())
            }
            Ok(_) => {
                Check::satisfied("The requested privilege(s) are not set so cannot be revoked")
            }
        })
    }

    fn apply(&self, (client, sql): Self::Plan, run: &Changer) -> Result<Report> {
        let (name, what) = (&self.grant.name, self.grant.subject());
        (self.grant.carry_out(run, &client, &sql, Direction::Revoke))
            .explain(|| format!("Failed to revoke privilege(s): {what} from {name}"))?;
        Ok(Report::new(
            format!("The privilege(s): {what} have been revoked from {name}"),
            dict! {name => "Absent"},
        ))
    }
}
