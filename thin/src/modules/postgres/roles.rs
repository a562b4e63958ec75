//! Users and groups, which PostgreSQL calls roles.

use super::password::Encryption;
use super::{Client, Connection, Row, identifier, literal};
use crate::prelude::*;

#[derive(Arguments, Clone)]
pub struct Attributes {
    pub createdb: Option<bool>,
    pub createroles: Option<bool>,
    /// `scram-sha-256`, `md5` (the default), or False to leave hashing to the server.
    pub encrypted: Option<Encryption>,
    pub superuser: Option<bool>,
    pub replication: Option<bool>,
    pub inherit: Option<bool>,
    pub login: Option<bool>,
    pub connlimit: Option<i32>,
    /// When the password expires.
    pub valid_until: Option<String>,
    /// Roles to join. It stays in its others.
    pub groups: Words,
}

pub struct Switch {
    pub argument: &'static str,
    pub column: &'static str,
    keyword: &'static str,
    pub wanted: bool,
}

/// A password or its hash. False removes the password.
#[derive(Clone)]
pub struct Password(pub Option<String>);

impl Arg for Password {
    fn from_value(value: Value) -> Result<Self> {
        match value.as_bool() {
            Some(false) => Ok(Self(None)),
            _ => <String as Arg>::from_value(value).map(|text| Self(Some(text))),
        }
    }
}

impl Attributes {
    pub fn switches(&self) -> impl Iterator<Item = Switch> {
        [
            (
                "createdb",
                "can create databases",
                "CREATEDB",
                self.createdb,
            ),
            ("inherit", "inherits privileges", "INHERIT", self.inherit),
            ("login", "can login", "LOGIN", self.login),
            (
                "createroles",
                "can create roles",
                "CREATEROLE",
                self.createroles,
            ),
            (
                "replication",
                "replication",
                "REPLICATION",
                self.replication,
            ),
            ("superuser", "superuser", "SUPERUSER", self.superuser),
        ]
        .into_iter()
        .filter_map(|(argument, column, keyword, wanted)| {
            Some(Switch {
                argument,
                column,
                keyword,
                wanted: wanted?,
            })
        })
    }

    pub fn create(&self, name: &str, password: Option<&Password>, login: bool) -> Result<String> {
        Self {
            login: self.login.or(Some(login)),
            ..self.clone()
        }
        .statement(name, password, None)
    }

    /// Creates the role, or alters the `current` one. It names only the switches that differ,
    /// since some take a superuser even to be left as they are.
    pub fn statement(
        &self,
        name: &str,
        password: Option<&Password>,
        current: Option<&Row>,
    ) -> Result<String> {
        let role = identifier(name);
        let mut sql = format!(
            "BEGIN; {} ROLE {role}",
            if current.is_some() { "ALTER" } else { "CREATE" }
        );
        for switch in self.switches() {
            if current.is_none_or(|row| row.flag(switch.column) != switch.wanted) {
                sql += &format!(
                    " {}{}",
                    if switch.wanted { "" } else { "NO" },
                    switch.keyword
                );
            }
        }
        if let Some(limit) = self.connlimit {
            sql += &format!(" CONNECTION LIMIT {limit}");
        }
        match password.map(|password| password.0.as_deref()) {
            None | Some(Some("")) => {}
            Some(None) => sql += " PASSWORD NULL",
            Some(Some(text)) => {
                sql += &format!(
                    " PASSWORD {}",
                    literal(&self.encrypted.unwrap_or_default().hash(name, text)?)
                );
            }
        }
        if let Some(time) = &self.valid_until {
            sql += &format!(" VALID UNTIL {}", literal(time));
        }
        for group in self.groups.iter() {
            sql += &format!("; GRANT {} TO {role}", identifier(group));
        }
        Ok(sql + "; COMMIT;")
    }
}

/// Only a superuser may read passwords.
fn listing(passwords: bool) -> String {
    let (password, table) = if passwords {
        (", rolpassword AS password", "pg_authid")
    } else {
        ("", "pg_roles")
    };
    format!(
        r#"SELECT rolname AS name, rolsuper AS superuser, rolinherit AS "inherits privileges",
        rolcreaterole AS "can create roles", rolcreatedb AS "can create databases",
        rolcanlogin AS "can login", rolreplication AS replication, rolconnlimit AS connections,
        rolvaliduntil::timestamp(0) AS "expiry time",
        (SELECT rolconfig FROM pg_roles WHERE oid = r.oid) AS "defaults variables",
        (SELECT json_agg(pg_get_userbyid(roleid)) FROM pg_auth_members WHERE member = r.oid) AS groups
        {password} FROM {table} r"#
    )
}

pub fn find(client: &Client, name: &str, password: bool) -> Result<Option<Row>> {
    client.row(&format!(
        "{} WHERE rolname = {}",
        listing(password),
        literal(name)
    ))
}

pub fn groups_of(role: &Row) -> Vec<String> {
    serde_json::from_str(role.text("groups")).unwrap_or_default()
}

fn describe(role: &Row) -> Dict {
    let fields = role.to_dict();
    fields.remove("name");
    for column in [
        "superuser",
        "inherits privileges",
        "can create roles",
        "can create databases",
        "can login",
        "replication",
    ] {
        fields.insert(column, role.flag(column));
    }
    fields.insert("can update system catalogs", Value::None);
    fields.insert(
        "connections",
        role.text("connections")
            .parse::<i64>()
            .ok()
            .filter(|limit| *limit >= 0),
    );
    fields.insert(
        "expiry time",
        Some(role.text("expiry time")).filter(|time| !time.is_empty()),
    );
    fields.insert("groups", groups_of(role));
    fields
}

/// Describes every role.
#[function(read_only)]
pub fn user_list(
    host: &Host,
    #[arg(flatten)] connection: Connection,
    return_password: bool,
) -> Result<Dict> {
    let roles = connection.open(host)?.rows(&listing(return_password))?;
    Ok(roles
        .iter()
        .map(|role| (role.text("name"), describe(role)))
        .collect())
}

/// Describes a role, or gives None.
#[function(read_only)]
pub fn role_get(
    host: &Host,
    name: String,
    #[arg(flatten)] connection: Connection,
    return_password: bool,
) -> Result<Option<Dict>> {
    Ok(find(&connection.open(host)?, &name, return_password)?
        .as_ref()
        .map(describe))
}

/// Says whether a role exists.
#[function(read_only)]
pub fn user_exists(
    host: &Host,
    name: String,
    #[arg(flatten)] connection: Connection,
) -> Result<bool> {
    Ok(find(&connection.open(host)?, &name, false)?.is_some())
}

#[derive(Arguments)]
pub struct Definition {
    #[arg(flatten)]
    connection: Connection,
    #[arg(flatten)]
    attributes: Attributes,
    /// The role's own password.
    rolepassword: Option<Password>,
}

impl Definition {
    fn create(&self, host: &Changer, name: &str, login: bool) -> Result<bool> {
        let client = self.connection.open(host)?;
        if find(&client, name, false)?.is_some() {
            return Ok(false);
        }
        let password = self.rolepassword.as_ref();
        client.execute(host, &self.attributes.create(name, password, login)?)
    }

    fn update(&self, host: &Changer, name: &str) -> Result<bool> {
        let client = self.connection.open(host)?;
        let Some(current) = find(&client, name, false)? else {
            return Ok(false);
        };
        let (password, current) = (self.rolepassword.as_ref(), Some(&current));
        client.execute(host, &self.attributes.statement(name, password, current)?)
    }
}

fn remove(host: &Changer, client: &Client, name: &str) -> Result<bool> {
    Ok(find(client, name, false)?.is_some()
        && client.execute(host, &format!("DROP ROLE {}", identifier(name)))?)
}

/// Creates a user. False if it exists.
#[function(changing)]
pub fn user_create(
    host: &Changer,
    username: String,
    #[arg(flatten)] role: Definition,
) -> Result<bool> {
    role.create(host, &username, true)
}

/// Changes a user. False if there is none.
#[function(changing)]
pub fn user_update(
    host: &Changer,
    username: String,
    #[arg(flatten)] role: Definition,
) -> Result<bool> {
    role.update(host, &username)
}

/// Removes a user. False if there is none.
#[function(changing)]
pub fn user_remove(
    host: &Changer,
    username: String,
    #[arg(flatten)] connection: Connection,
) -> Result<bool> {
    remove(host, &connection.open(host)?, &username)
}

/// Creates a group. False if it exists.
#[function(changing)]
pub fn group_create(
    host: &Changer,
    groupname: String,
    #[arg(flatten)] role: Definition,
) -> Result<bool> {
    role.create(host, &groupname, false)
}

/// Changes a group. False if there is none.
#[function(changing)]
pub fn group_update(
    host: &Changer,
    groupname: String,
    #[arg(flatten)] role: Definition,
) -> Result<bool> {
    role.update(host, &groupname)
}

/// Removes a group. False if there is none.
#[function(changing)]
pub fn group_remove(
    host: &Changer,
    groupname: String,
    #[arg(flatten)] connection: Connection,
) -> Result<bool> {
    remove(host, &connection.open(host)?, &groupname)
}
