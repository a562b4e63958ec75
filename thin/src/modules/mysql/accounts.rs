//! Accounts, and how they log in.

use sha1::{Digest, Sha1};

use super::{Client, Connection, Row, has_code, identifier, literal};
use crate::prelude::*;

pub const NATIVE: &str = "mysql_native_password";

pub struct Account<'a> {
    pub user: &'a str,
    pub host: &'a str,
}

impl std::fmt::Display for Account<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}@{}", self.user, self.host)
    }
}

impl Account<'_> {
    pub fn sql(&self) -> String {
        format!("{}@{}", literal(self.user), literal(self.host))
    }

    pub fn find(&self, client: &Client) -> Result<Option<Row>> {
        let (user, host) = (literal(self.user), literal(&self.host.to_lowercase()));
        Ok(client
            .rows(&format!(
                "SELECT * FROM mysql.user WHERE User = {user} AND Host = {host}"
            ))?
            .pop())
    }

    pub fn removal(&self) -> String {
        format!("DROP USER {}", self.sql())
    }
}

#[derive(Arguments)]
#[args(ignores(password_column))]
pub struct Credentials {
    password: Option<String>,
    password_hash: Option<String>,
    /// Without this or `unix_socket`, a password is required.
    #[arg(alias = "passwordless")]
    pub allow_passwordless: bool,
    /// The system user of the same name logs in through the socket.
    pub unix_socket: bool,
    #[arg(default = "mysql_native_password")]
    auth_plugin: String,
}

impl Credentials {
    pub fn password(&self) -> Option<&str> {
        self.password.as_deref().filter(|text| !text.is_empty())
    }

    /// A native password is hashed here, so that the server and its log never see it.
    fn hash(&self) -> Option<String> {
        match self.password() {
            Some(text) => (self.auth_plugin == NATIVE)
                .then(|| format!("*{}", hex::encode_upper(Sha1::digest(Sha1::digest(text))))),
            None => self.password_hash.clone().filter(|hash| !hash.is_empty()),
        }
    }

    pub fn is_passwordless(&self) -> bool {
        self.password().is_none() && self.hash().is_none()
    }

    pub fn validate(&self) -> Result<()> {
        if self.is_passwordless() && !self.allow_passwordless && !self.unix_socket {
            bail!(
                "Either password or password_hash must be specified, unless allow_passwordless is True"
            );
        }
        Ok(())
    }

    /// Whether the account, whose row is `current`, logs in with these.
    pub fn hold(&self, client: &Client, account: &Account, current: &Row) -> Result<bool> {
        if self.unix_socket
            && !client
                .column(&format!("SHOW CREATE USER {}", account.sql()))?
                .concat()
                .contains("_socket")
        {
            return Ok(false);
        }
        let field = |name| current.get_str(name).filter(|text| !text.is_empty());
        let stored = field("authentication_string").or_else(|| field("Password"));
        let plugin = field("plugin").unwrap_or_else(|| NATIVE.into());
        match (self.hash(), self.password()) {
            (None, None) => {
                Ok(self.unix_socket || (stored.is_none() && !plugin.ends_with("_socket")))
            }
            _ if plugin != self.auth_plugin => Ok(false),
            (Some(hash), _) => Ok(stored == Some(hash)),
            // Other plugins salt their hashes, so only a login can tell.
            (None, Some(password)) => match client
                .clone()
                .logged_in_as(account.user, password)
                .execute("DO 0")
            {
                Err(error) if [1045, 1698].iter().any(|code| has_code(&error, *code)) => Ok(false),
                other => other,
            },
        }
    }

    /// `verb` is `CREATE` or `ALTER`.
    pub fn statement(&self, client: &Client, verb: &str, account: &Account) -> Result<String> {
        self.validate()?;
        let is_mariadb = client
            .column("SELECT VERSION()")?
            .concat()
            .contains("MariaDB");
        let plugin = identifier(&self.auth_plugin);
        let by_password = match (self.hash(), self.password()) {
            (Some(hash), _) => Some(format!("{plugin} AS {}", literal(&hash))),
            (None, Some(text)) if is_mariadb => {
                Some(format!("{plugin} AS PASSWORD({})", literal(text)))
            }
            (None, Some(text)) => Some(format!("{plugin} BY {}", literal(text))),
            (None, None) => None,
        };
        let method = match (by_password, self.unix_socket, is_mariadb) {
            (None, false, _) => format!("{plugin} AS ''"),
            (Some(method), false, _) => method,
            (None, true, true) => "unix_socket".into(),
            (None, true, false) => "auth_socket".into(),
            (Some(method), true, true) => format!("unix_socket OR {method}"),
            (Some(_), true, false) => {
                bail!("Only MariaDB lets an account have both a password and unix_socket")
            }
        };
        Ok(format!(
            "{verb} USER {} IDENTIFIED WITH {method}",
            account.sql()
        ))
    }
}

#[derive(Arguments)]
pub struct Named {
    user: String,
    #[arg(default = "localhost")]
    host: String,
}

impl Named {
    pub fn account(&self) -> Account<'_> {
        Account {
            user: &self.user,
            host: &self.host,
        }
    }
}

/// Lists the accounts, each as `User` and `Host`.
#[function(read_only)]
pub fn user_list(host: &Host, #[arg(flatten)] connection: Connection) -> Result<Vec<Dict>> {
    connection
        .open(host)?
        .rows("SELECT User, Host FROM mysql.user")
}

/// Says whether an account exists, and logs in with the credentials that are given.
#[function(read_only)]
pub fn user_exists(
    host: &Host,
    #[arg(flatten)] named: Named,
    #[arg(flatten)] credentials: Credentials,
    #[arg(flatten)] connection: Connection,
) -> Result<bool> {
    let (client, account) = (connection.open(host)?, named.account());
    match account.find(&client)? {
        Some(current) if credentials.validate().is_ok() => {
            credentials.hold(&client, &account, &current)
        }
        current => Ok(current.is_some()),
    }
}

/// Creates an account. False if it exists.
#[function(changing)]
pub fn user_create(
    host: &Host,
    #[arg(flatten)] named: Named,
    #[arg(flatten)] credentials: Credentials,
    #[arg(flatten)] connection: Connection,
) -> Result<bool> {
    let (client, account) = (connection.open(host)?, named.account());
    Ok(account.find(&client)?.is_none()
        && client.execute(&credentials.statement(&client, "CREATE", &account)?)?)
}

/// Changes how an account logs in.
#[function(changing)]
pub fn user_chpass(
    host: &Host,
    #[arg(flatten)] named: Named,
    #[arg(flatten)] credentials: Credentials,
    #[arg(flatten)] connection: Connection,
) -> Result<bool> {
    let client = connection.open(host)?;
    client.execute(&credentials.statement(&client, "ALTER", &named.account())?)
}

/// Removes an account. False if there is none.
#[function(changing)]
pub fn user_remove(
    host: &Host,
    #[arg(flatten)] named: Named,
    #[arg(flatten)] connection: Connection,
) -> Result<bool> {
    let (client, account) = (connection.open(host)?, named.account());
    Ok(account.find(&client)?.is_some() && client.execute(&account.removal())?)
}
