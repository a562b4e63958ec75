//! Users and groups.

use super::{SqlPlan, sql_states};
use crate::modules::postgres::objects::Login;
use crate::modules::postgres::roles::{self, Attributes, Password};
use crate::modules::postgres::{Client, Row, literal, password};
use crate::prelude::*;

sql_states!(User, Group);

/// Makes sure that a role that can log in exists, with these attributes.
#[derive(Arguments)]
pub struct User {
    #[arg(flatten)]
    role: Role,
}

/// Makes sure that a role that cannot log in exists, with these attributes.
#[derive(Arguments)]
pub struct Group {
    #[arg(flatten)]
    role: Role,
}

impl User {
    fn plan(&self, host: &Host) -> Result<Check<SqlPlan>> {
        self.role.plan(host, "User", true)
    }
}

impl Group {
    fn plan(&self, host: &Host) -> Result<Check<SqlPlan>> {
        self.role.plan(host, "Group", false)
    }
}

#[derive(Arguments)]
struct Role {
    name: String,
    #[arg(flatten)]
    attributes: Attributes,
    /// The password, or its hash.
    password: Option<Password>,
    /// The password of a new role, which is then left alone.
    default_password: Option<Password>,
    /// Sets the password on every run, for servers that do not show its hash.
    refresh_password: bool,
    #[arg(flatten)]
    login: Login,
}

impl Role {
    fn plan(&self, host: &Host, noun: &str, can_log_in: bool) -> Result<Check<SqlPlan>> {
        let (name, client) = (self.name.as_str(), self.login.open(host)?);
        let compares_password = self.password.is_some() && !self.refresh_password;
        let current = match roles::find(&client, name, compares_password) {
            Err(error) => {
                return Ok(Check::unreachable(
                    error,
                    format!("{noun} {name} is set to be created"),
                ));
            }
            Ok(current) => current,
        };
        let (verb, sql, preview, changes) = match current {
            None => {
                let password = self.password.as_ref().or(self.default_password.as_ref());
                let sql = self.attributes.create(name, password, can_log_in)?;
                ("create", sql, Dict::new(), dict! {name => "Present"})
            }
            Some(current) => {
                let differences = self.differences(&client, &current)?;
                if differences.is_empty() {
                    return Ok(Check::satisfied(format!(
                        "{noun} {name} is already present"
                    )));
                }
                let password = self
                    .password
                    .as_ref()
                    .filter(|_| differences.contains_key("password"));
                let sql = self.attributes.statement(name, password, Some(&current))?;
                let changes = dict! {name => differences};
                ("update", sql, changes.clone(), changes)
            }
        };
        let done = format!("The {} {name} has been {verb}d", noun.to_lowercase());
        let failed = format!("Failed to {verb} {} {name}", noun.to_lowercase());
        let plan = SqlPlan {
            client,
            sql,
            done,
            failed,
            changes,
        };
        Ok(Check::needs(
            plan,
            format!("{noun} {name} is set to be {verb}d"),
            preview,
        ))
    }

    fn differences(&self, client: &Client, current: &Row) -> Result<Dict> {
        let wanted = &self.attributes;
        let differences: Dict = (wanted.switches())
            .filter(|switch| current.flag(switch.column) != switch.wanted)
            .map(|switch| (switch.argument, switch.wanted))
            .collect();
        let stored = current.text("password");
        let password_differs = match self.password.as_ref().map(|password| password.0.as_deref()) {
            None | Some(Some("")) => false,
            _ if self.refresh_password => true,
            Some(None) => !stored.is_empty(),
            Some(Some(text)) => !password::matches(&self.name, text, stored, wanted.encrypted),
        };
        if password_differs {
            differences.insert("password", true);
        }
        if let Some(limit) = wanted.connlimit
            && limit.to_string() != current.text("connections")
        {
            differences.insert("connlimit", limit);
        }
        if let Some(time) = &wanted.valid_until {
            let parsed = client.row(&format!(
                "SELECT {}::timestamptz::timestamp(0) AS time",
                literal(time)
            ))?;
            let expiry = Some(current.text("expiry time")).filter(|time| !time.is_empty());
            if parsed.is_none_or(|row| row.text("time") != expiry.unwrap_or("infinity")) {
                differences.insert("valid_until", time.as_str());
            }
        }
        let joined = roles::groups_of(current);
        let missing: Vec<_> = wanted
            .groups
            .iter()
            .filter(|group| !joined.contains(group))
            .cloned()
            .collect();
        if !missing.is_empty() {
            differences.insert("groups", missing);
        }
        Ok(differences)
    }
}
