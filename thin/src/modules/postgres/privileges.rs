//! What a role may do with an object, and which groups it is in.

use std::collections::BTreeMap;

use super::{Client, Connection, Row, identifier, literal};
use crate::prelude::*;

/// A privilege on tables, from this version of the server on.
const MAINTAIN: &str = "MAINTAIN";
const MAINTAIN_SINCE: u32 = 170_000;

#[derive(Arguments)]
pub struct Grant {
    /// The role, or `public`.
    pub name: String,
    /// `ALL` stands for every table, sequence or function of the schema.
    pub object_name: String,
    /// `table`, `sequence`, `function`, `schema`, `tablespace`, `language`, `database` or `group`.
    object_type: String,
    privileges: Words,
    /// The role may pass the privileges on.
    grant_option: bool,
    /// The schema of the object.
    #[arg(default = "public")]
    prepend: String,
}

/// The statements that would give the role all of a grant, and take all of it away. Each is
/// empty if there is nothing to do.
#[derive(Default)]
pub struct DueStatements {
    pub grant: String,
    pub revoke: String,
}

#[derive(Clone, Copy)]
pub enum Direction {
    Grant,
    Revoke,
}

impl Grant {
    fn kind(&self) -> String {
        self.object_type.to_lowercase()
    }

    /// For comments.
    pub fn subject(&self) -> String {
        if self.kind() == "group" {
            self.object_name.clone()
        } else {
            self.privileges.join(",")
        }
    }

    /// The privileges asked for, with `ALL` spelt out.
    pub fn wanted(&self) -> Result<Vec<&'static str>> {
        let kind = self.kind();
        let all: &[&'static str] = match kind.as_str() {
            "table" => &[
                "INSERT",
                "SELECT",
                "UPDATE",
                "DELETE",
                "TRUNCATE",
                "REFERENCES",
                "TRIGGER",
                MAINTAIN,
            ],
            "sequence" => &["SELECT", "UPDATE", "USAGE"],
            "function" => &["EXECUTE"],
            "schema" => &["USAGE", "CREATE"],
            "tablespace" => &["CREATE"],
            "language" => &["USAGE"],
            "database" => &["CREATE", "TEMPORARY", "CONNECT"],
            "group" if self.privileges.is_empty() => return Ok(Vec::new()),
            "group" => bail!("The privileges option should not be set for object_type group"),
            _ => bail!("Invalid object_type: {kind} provided"),
        };
        let invalid = || {
            Error::new(format!(
                "Invalid privilege(s): {} provided for object {kind}",
                self.subject()
            ))
        };
        let mut wanted = Vec::new();
        for word in self.privileges.iter().map(|word| word.to_uppercase()) {
            match word.as_str() {
                "ALL" => wanted.extend(all),
                word => {
                    let word = if word == "TEMP" { "TEMPORARY" } else { word };
                    wanted.push(
                        *all.iter()
                            .find(|known| **known == word)
                            .ok_or_else(invalid)?,
                    );
                }
            }
        }
        if wanted.is_empty() {
            Err(invalid())
        } else {
            Ok(wanted)
        }
    }

    fn is_schema_wide(&self) -> bool {
        self.object_name.eq_ignore_ascii_case("all")
            && ["table", "sequence", "function"].contains(&self.kind().as_str())
    }

    /// A query for the objects: each one's name as the server quotes it, and its access list.
    fn objects(&self) -> String {
        let (name, schema) = (literal(&self.object_name), literal(&self.prepend));
        let every = self.is_schema_wide();
        let relations = |code: char, kinds: &str| {
            format!(
                "SELECT c.oid::regclass::text, coalesce(relacl, acldefault('{code}', relowner))
                FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
                WHERE nspname = {schema} AND relkind IN ({kinds}) AND ({every} OR relname = {name})"
            )
        };
        let global = |table: &str, prefix: &str, code: char, owner: &str| {
            format!(
                "SELECT quote_ident({prefix}name), coalesce({prefix}acl, acldefault('{code}', {owner}))
                FROM {table} WHERE {prefix}name = {name}"
            )
        };
        match self.kind().as_str() {
            "table" => relations('r', "'r', 'v', 'm', 'f', 'p'"),
            "sequence" => relations('s', "'S'"),
            "function" => format!(
                "SELECT p.oid::regprocedure::text, coalesce(proacl, acldefault('f', proowner))
                FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace
                WHERE nspname = {schema} AND pg_get_function_result(p.oid) IS NOT NULL
                AND ({every} OR {name} IN (proname, p.oid::regprocedure::text))"
            ),
            "schema" => global("pg_namespace", "nsp", 'n', "nspowner"),
            "tablespace" => global("pg_tablespace", "spc", 't', "spcowner"),
            "language" => global("pg_language", "lan", 'l', "lanowner"),
            _ => global("pg_database", "dat", 'd', "datdba"),
        }
    }

    /// `None` if there is no such object.
    pub fn due_statements(&self, client: &Client) -> Result<Option<DueStatements>> {
        let (mut wanted, kind) = (self.wanted()?, self.kind());
        if kind == "group" {
            return self.membership(client).map(Some);
        }
        let is_named = (self.privileges.iter()).any(|word| word.eq_ignore_ascii_case(MAINTAIN));
        if wanted.contains(&MAINTAIN) && !is_named {
            let older = format!(
                "SELECT current_setting('server_version_num')::int < {MAINTAIN_SINCE} AS older"
            );
            if client.row(&older)?.is_some_and(|row| row.flag("older")) {
                wanted.retain(|privilege| *privilege != MAINTAIN);
            }
        }
        let (role, grantee) = if self.name.eq_ignore_ascii_case("public") {
            ("PUBLIC".to_owned(), "0".to_owned())
        } else {
            (
                identifier(&self.name),
                format!(
                    "(SELECT oid FROM pg_roles WHERE rolname = {})",
                    literal(&self.name)
                ),
            )
        };
        let rows = client.rows(&format!(
            "SELECT object, privilege_type, is_grantable FROM ({}) o (object, acl)
            LEFT JOIN LATERAL aclexplode(nullif(acl, '{{}}')) a ON grantee = {grantee}",
            self.objects()
        ))?;
        if rows.is_empty() && !self.is_schema_wide() {
            return Ok(None);
        }
        let mut held = BTreeMap::<&str, Vec<&Row>>::new();
        for row in &rows {
            held.entry(row.text("object")).or_default().push(row);
        }
        let option = if self.grant_option {
            " WITH GRANT OPTION"
        } else {
            ""
        };
        let mut due = DueStatements::default();
        for (object, held) in held {
            let has = |privilege: &str, grantable: bool| {
                held.iter().any(|row| {
                    row.text("privilege_type") == privilege
                        && (row.flag("is_grantable") || !grantable)
                })
            };
            let what = format!("{} ON {kind} {object}", wanted.join(", "));
            if !wanted
                .iter()
                .all(|privilege| has(privilege, self.grant_option))
            {
                due.grant += &format!("GRANT {what} TO {role}{option};\n");
            }
            if wanted.iter().any(|privilege| has(privilege, false)) {
                due.revoke += &format!("REVOKE {what} FROM {role};\n");
            }
        }
        Ok(Some(due))
    }

    fn membership(&self, client: &Client) -> Result<DueStatements> {
        let rows = client.rows(&format!(
            "SELECT admin_option FROM pg_auth_members WHERE pg_get_userbyid(roleid) = {} AND pg_get_userbyid(member) = {}",
            literal(&self.object_name),
            literal(&self.name)
        ))?;
        let (group, role) = (identifier(&self.object_name), identifier(&self.name));
        let mut due = DueStatements::default();
        if !rows
            .iter()
            .any(|row| row.flag("admin_option") || !self.grant_option)
        {
            let option = if self.grant_option {
                " WITH ADMIN OPTION"
            } else {
                ""
            };
            due.grant = format!("GRANT {group} TO {role}{option}");
        }
        if !rows.is_empty() {
            due.revoke = format!("REVOKE {group} FROM {role}");
        }
        Ok(due)
    }

    /// Grants or revokes, and says whether there was anything to do. The server only warns of a
    /// statement that it will not carry out, so this looks again afterwards.
    pub fn carry_out(
        &self,
        host: &Changer,
        client: &Client,
        sql: &str,
        way: Direction,
    ) -> Result<bool> {
        if sql.is_empty() {
            return Ok(false);
        }
        client.execute(host, &format!("BEGIN; {sql}; COMMIT"))?;
        let left = self.due(client, way)?;
        let Some(ignored) = left.lines().next() else {
            return Ok(true);
        };
        let reason = match way {
            Direction::Grant => "Connect as the owner, or as a role that has the grant option",
            Direction::Revoke => "Only the role that made a grant can revoke it",
        };
        bail!(
            "The server ignored `{}`. {reason}",
            ignored.trim_end_matches(';')
        )
    }

    fn due(&self, client: &Client, way: Direction) -> Result<String> {
        match (self.due_statements(client)?, way) {
            (None, Direction::Grant) => Err(self.no_such_object()),
            (None, Direction::Revoke) => Ok(String::new()),
            (Some(due), Direction::Grant) => Ok(due.grant),
            (Some(due), Direction::Revoke) => Ok(due.revoke),
        }
    }

    pub fn no_such_object(&self) -> Error {
        Error::new(format!("There is no {} {}", self.kind(), self.object_name))
    }
}

/// Says whether a role has all of these privileges.
#[function(read_only)]
pub fn has_privileges(
    host: &Host,
    #[arg(flatten)] grant: Grant,
    #[arg(flatten)] connection: Connection,
) -> Result<bool> {
    Ok(grant
        .due_statements(&connection.open(host)?)?
        .is_some_and(|due| due.grant.is_empty()))
}

/// Grants privileges. False if the role has them.
#[function(changing)]
pub fn privileges_grant(
    host: &Changer,
    #[arg(flatten)] grant: Grant,
    #[arg(flatten)] connection: Connection,
) -> Result<bool> {
    let (client, way) = (connection.open(host)?, Direction::Grant);
    grant.carry_out(host, &client, &grant.due(&client, way)?, way)
}

/// Revokes privileges. False if the role has none of them.
#[function(changing)]
pub fn privileges_revoke(
    host: &Changer,
    #[arg(flatten)] grant: Grant,
    #[arg(flatten)] connection: Connection,
) -> Result<bool> {
    let (client, way) = (connection.open(host)?, Direction::Revoke);
    grant.carry_out(host, &client, &grant.due(&client, way)?, way)
}
