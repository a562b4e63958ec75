//! Privileges.

use std::collections::{BTreeMap, BTreeSet};

use super::accounts::{Account, Named};
use super::{Client, Connection, has_code, identifier, literal};
use crate::prelude::*;

const ALL: &str = "ALL PRIVILEGES";
const GRANT_OPTION: &str = "GRANT OPTION";
/// MySQL 8 spells out a global `ALL`. These together stand for it.
const ALL_SPELT_OUT: [&str; 8] = [
    "SELECT",
    "DROP",
    "SHUTDOWN",
    "FILE",
    "SUPER",
    "CREATE USER",
    "CREATE TABLESPACE",
    "DROP ROLE",
];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Privilege {
    name: String,
    column: Option<String>,
}

impl Privilege {
    fn named(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            column: None,
        }
    }

    /// Reads a list such as `select (a, b), insert`.
    fn list(text: &str) -> Result<Vec<Self>> {
        let (mut privileges, mut rest) = (Vec::new(), text.trim());
        while !rest.is_empty() {
            let (name, tail) = rest.split_at(rest.find([',', '(']).unwrap_or(rest.len()));
            let name = name
                .split_whitespace()
                .collect::<Vec<_>>()
                .join(" ")
                .to_uppercase();
            if name.is_empty()
                || !name
                    .chars()
                    .all(|letter| letter.is_ascii_alphanumeric() || " _".contains(letter))
                || name.contains(" ON ")
            {
                bail!("Invalid grant : '{text}'");
            }
            let name = if name == "ALL" { ALL } else { &name };
            rest = match tail.strip_prefix('(').map(|tail| tail.split_once(')')) {
                Some(None) => bail!("Invalid grant : '{text}'"),
                Some(Some((columns, tail))) => {
                    let on = |column: &str| Self {
                        column: Some(column.trim().trim_matches('`').to_lowercase()),
                        ..Self::named(name)
                    };
                    privileges.extend(columns.split(',').map(on));
                    tail
                }
                None => {
                    privileges.push(Self::named(name));
                    tail
                }
            }
            .trim_start_matches([',', ' ']);
        }
        Ok(privileges)
    }

    /// The same for each name that MariaDB has for it.
    fn canonical(&self) -> Self {
        let name = self
            .name
            .replace("BINLOG MONITOR", "REPLICATION CLIENT")
            .replace("REPLICATION REPLICA", "REPLICATION SLAVE");
        Self {
            name: name.replace("REPLICA MONITOR", "SLAVE MONITOR"),
            column: self.column.clone(),
        }
    }
}

fn sql_list<'a>(privileges: impl IntoIterator<Item = &'a Privilege>) -> String {
    let sql = |privilege: &Privilege| match &privilege.column {
        Some(column) => format!("{} ({})", privilege.name, identifier(column)),
        None => privilege.name.clone(),
    };
    privileges
        .into_iter()
        .map(sql)
        .collect::<Vec<_>>()
        .join(", ")
}

#[derive(Arguments)]
pub struct Grant {
    /// Privileges, with commas between them.
    pub grant: String,
    /// `database.table`, where either may be `*`.
    pub database: String,
    #[arg(flatten)]
    pub named: Named,
    grant_option: bool,
    /// False takes `database` as SQL, so that it can hold wildcards.
    #[arg(default = true)]
    escape: bool,
}

/// What an account has on one object.
#[derive(Default)]
pub struct Held {
    /// By the server's spelling of the object. To it, `a_b` and `a\_b` are two.
    privileges: BTreeMap<String, BTreeSet<Privilege>>,
    account_exists: bool,
}

impl Held {
    fn covers(&self, wanted: &Privilege) -> bool {
        match wanted.name.as_str() {
            "USAGE" => self.account_exists,
            _ => self.privileges.values().any(|held| covers(held, wanted)),
        }
    }

    /// Takes all of it away.
    pub fn revocation(&self, account: &Account) -> String {
        let mut sql = String::new();
        for (object, privileges) in &self.privileges {
            for privilege in privileges {
                sql += &format!(
                    "REVOKE {} ON {object} FROM {};\n",
                    sql_list([privilege]),
                    account.sql()
                );
            }
        }
        sql
    }
}

fn covers(held: &BTreeSet<Privilege>, wanted: &Privilege) -> bool {
    let has = |name: &str| held.contains(&Privilege::named(name));
    match wanted.name.as_str() {
        GRANT_OPTION => has(GRANT_OPTION),
        ALL => has(ALL) || ALL_SPELT_OUT.into_iter().all(has),
        _ => has(ALL) || held.contains(&wanted.canonical()),
    }
}

/// `None` if there is no such account.
fn shown_grants(client: &Client, account: &Account) -> Result<Option<Vec<String>>> {
    match client.column(&format!("SHOW GRANTS FOR {}", account.sql())) {
        Err(error) if has_code(&error, 1141) => Ok(None),
        other => other.map(Some),
    }
}

impl Grant {
    fn wanted(&self) -> Result<Vec<Privilege>> {
        let mut wanted = Privilege::list(&self.grant)?;
        if wanted.is_empty() {
            bail!("'grant' names no privilege");
        }
        wanted.extend(self.grant_option.then(|| Privilege::named(GRANT_OPTION)));
        Ok(wanted)
    }

    fn object(&self) -> Result<String> {
        let Some((database, table)) = self.database.rsplit_once('.') else {
            bail!(
                "'database' must be database.table, such as {}.*",
                self.database
            );
        };
        Ok(match (database, table) {
            _ if !self.escape => self.database.clone(),
            ("*", "*") => "*.*".into(),
            // Here `_` would match any character.
            (_, "*") => format!("{}.*", identifier(database).replace('_', r"\_")),
            _ => format!("{}.{}", identifier(database), identifier(table)),
        })
    }

    pub fn held(&self, client: &Client) -> Result<Held> {
        let plain = |object: &str| object.replace(['`', '"', '\\'], "");
        let wanted = plain(&self.object()?);
        let lines = shown_grants(client, &self.named.account())?;
        let mut held = Held {
            account_exists: lines.is_some(),
            ..Held::default()
        };
        for line in lines.unwrap_or_default() {
            if let Some((privileges, rest)) = line
                .strip_prefix("GRANT ")
                .and_then(|line| line.split_once(" ON "))
                && let Some((object, tail)) = rest.split_once(" TO ")
                && plain(object) == wanted
            {
                let on_object = held.privileges.entry(object.to_owned()).or_default();
                on_object.extend(
                    Privilege::list(privileges)?
                        .iter()
                        .filter(|it| it.name != "USAGE")
                        .map(Privilege::canonical),
                );
                on_object.extend(
                    tail.contains(" WITH GRANT OPTION")
                        .then(|| Privilege::named(GRANT_OPTION)),
                );
            }
        }
        Ok(held)
    }

    pub fn is_within(&self, held: &Held) -> Result<bool> {
        Ok(self
            .wanted()?
            .iter()
            .all(|privilege| held.covers(privilege)))
    }

    /// `ssl_option` is a list such as `[{SSL: True}, {SUBJECT: ..}]`.
    pub fn statement(&self, ssl_option: &Value) -> Result<String> {
        let account = self.named.account().sql();
        let option = if self.grant_option {
            " WITH GRANT OPTION"
        } else {
            ""
        };
        let mut requirements = Vec::new();
        let asked = if ssl_option.is_truthy() {
            <Dict as Arg>::from_value(ssl_option.clone()).explain(|| "ssl_option")?
        } else {
            Dict::new()
        };
        for (key, value) in asked {
            match key.to_string().trim().to_uppercase().as_str() {
                key @ ("SSL" | "X509") => {
                    requirements.extend(value.is_truthy().then(|| key.to_owned()))
                }
                key @ ("CIPHER" | "ISSUER" | "SUBJECT") => {
                    requirements.push(format!("{key} {}", literal(&value.to_string())))
                }
                _ => bail!("Invalid SSL option : '{key}'"),
            }
        }
        // `SSL` and `X509` must stand alone, and each of the others implies them.
        for weaker in ["SSL", "X509"] {
            if requirements.len() > 1 {
                requirements.retain(|it| it != weaker);
            }
        }
        let require = if requirements.is_empty() {
            String::new()
        } else {
            format!(
                ";\nALTER USER {account} REQUIRE {}",
                requirements.join(" AND ")
            )
        };
        // The first statement fails for a missing account, which some servers would otherwise
        // create without a password. TLS is required last, so that a bad grant locks nobody out.
        Ok(format!(
            "SHOW GRANTS FOR {account};\nGRANT {} ON {} TO {account}{option}{require}",
            sql_list(&Privilege::list(&self.grant)?),
            self.object()?
        ))
    }

    /// Takes away those of the privileges that are held. Empty if none is.
    pub fn revocation(&self, held: &Held) -> Result<String> {
        let wanted = self.wanted()?;
        let revoked = |(object, held): (&String, &BTreeSet<Privilege>)| {
            let is_revoked = |privilege: &&Privilege| match privilege.name.as_str() {
                "USAGE" => false,
                ALL => held.iter().any(|it| it.name != GRANT_OPTION),
                _ => covers(held, privilege),
            };
            (
                object.clone(),
                wanted.iter().filter(is_revoked).cloned().collect(),
            )
        };
        let part = Held {
            privileges: held.privileges.iter().map(revoked).collect(),
            account_exists: true,
        };
        Ok(part.revocation(&self.named.account()))
    }
}

/// Lists the grants of an account, without its password hash. False if there is no such account.
#[function(read_only)]
pub fn user_grants(
    host: &Host,
    #[arg(flatten)] named: Named,
    #[arg(flatten)] connection: Connection,
) -> Result<Value> {
    let without_hash = |line: &String| match line.split_once(" IDENTIFIED ") {
        Some((head, tail)) if tail.contains(" WITH GRANT OPTION") => {
            format!("{head} WITH GRANT OPTION")
        }
        Some((head, _)) => head.to_owned(),
        None => line.clone(),
    };
    Ok(
        shown_grants(&connection.open(host)?, &named.account())?.map_or(false.into(), |lines| {
            lines.iter().map(without_hash).collect()
        }),
    )
}

/// Says whether an account has all of these privileges.
#[function(read_only)]
pub fn grant_exists(
    host: &Host,
    #[arg(flatten)] grant: Grant,
    #[arg(flatten)] connection: Connection,
) -> Result<bool> {
    grant.is_within(&grant.held(&connection.open(host)?)?)
}

/// Grants privileges.
#[function(changing)]
pub fn grant_add(
    host: &Changer,
    #[arg(flatten)] grant: Grant,
    ssl_option: Option<Value>,
    #[arg(flatten)] connection: Connection,
) -> Result<bool> {
    connection
        .open(host)?
        .execute(host, &grant.statement(&ssl_option.into())?)
}

/// Revokes privileges. False if the account has none of them.
#[function(changing)]
pub fn grant_revoke(
    host: &Changer,
    #[arg(flatten)] grant: Grant,
    #[arg(flatten)] connection: Connection,
) -> Result<bool> {
    let client = connection.open(host)?;
    let sql = grant.revocation(&grant.held(&client)?)?;
    Ok(!sql.is_empty() && client.execute(host, &sql)?)
}
