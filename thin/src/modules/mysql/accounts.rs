//! Accounts, and how they log in.

use sha1::{Digest, Sha1};

use super::{Client, Connection, Row, caching_sha2, has_code, identifier, literal};
use crate::prelude::*;

pub const NATIVE: &str = "mysql_native_password";
const CACHING_SHA2: &str = "caching_sha2_password";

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
                "SELECT *, HEX(authentication_string) AS in_hex FROM mysql.user
                WHERE User = {user} AND Host = {host}"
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
    /// By default `mysql_native_password`, or the server's own default where that one is off.
    auth_plugin: Option<String>,
}

/// MySQL 8.4 has the native plugin turned off, and MySQL 9 lacks it.
fn default_plugin(client: &Client) -> Result<String> {
    let active =
        "SELECT PLUGIN_NAME FROM information_schema.PLUGINS WHERE PLUGIN_STATUS = 'ACTIVE'";
    if client.column(active)?.iter().any(|name| name == NATIVE) {
        return Ok(NATIVE.to_owned());
    }
    // Such as `*,,` or `*:sha256_password,,`: the first factor is the password.
    let policy = client.column("SELECT @@authentication_policy")?.concat();
    let first = policy.split(',').next().unwrap_or_default();
    let named = first.trim_matches(['*', ':', ' ']);
    Ok(if named.is_empty() {
        CACHING_SHA2
    } else {
        named
    }
    .to_owned())
}

impl Credentials {
    pub fn password(&self) -> Option<&str> {
        self.password.as_deref().filter(|text| !text.is_empty())
    }

    fn plugin(&self, client: &Client) -> Result<String> {
        (self.auth_plugin.clone()).map_or_else(|| default_plugin(client), Ok)
    }

    /// A native password is hashed here, so that the server and its log never see it.
    fn hash(&self, plugin: &str) -> Option<String> {
        match self.password() {
            Some(text) => (plugin == NATIVE)
                .then(|| format!("*{}", hex::encode_upper(Sha1::digest(Sha1::digest(text))))),
            None => self.password_hash.clone().filter(|hash| !hash.is_empty()),
        }
    }

    pub fn is_passwordless(&self) -> bool {
        self.password().is_none() && self.password_hash.as_ref().is_none_or(String::is_empty)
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
        let stored_bytes = hex::decode(field("in_hex").unwrap_or_default()).unwrap_or_default();
        let wanted = self.plugin(client)?;
        match (self.hash(&wanted), self.password()) {
            (None, None) => {
                Ok(self.unix_socket || (stored.is_none() && !plugin.ends_with("_socket")))
            }
            _ if plugin != wanted => Ok(false),
            (Some(hash), _) => Ok(stored_bytes == hash.as_bytes() || stored == Some(hash)),
            (None, Some(password)) if plugin == CACHING_SHA2 => {
                Ok(caching_sha2::verify(&stored_bytes, password) == Some(true))
            }
            // Other plugins salt their hashes in their own ways, so only a login can tell.
            (None, Some(password)) => {
                let client = client.clone().logged_in_as(account.user, password);
                match client.rows("DO 0") {
                    Err(error) if [1045, 1698].iter().any(|code| has_code(&error, *code)) => {
                        Ok(false)
                    }
                    other => other.map(|_| true),
                }
            }
        }
    }

    /// `verb` is `CREATE` or `ALTER`.
    pub fn statement(&self, client: &Client, verb: &str, account: &Account) -> Result<String> {
        self.validate()?;
        let is_mariadb = client
            .column("SELECT VERSION()")?
            .concat()
            .contains("MariaDB");
        let name = self.plugin(client)?;
        let plugin = identifier(&name);
        let by_password = match (self.hash(&name), self.password()) {
            (Some(hash), _) if name == CACHING_SHA2 && hash.starts_with('*') => bail!(
                "password_hash is one of {NATIVE}, but the account is to use {name}. \
                 Give the password itself, or a hash of that plugin"
            ),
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
    host: &Changer,
    #[arg(flatten)] named: Named,
    #[arg(flatten)] credentials: Credentials,
    #[arg(flatten)] connection: Connection,
) -> Result<bool> {
    let (client, account) = (connection.open(host)?, named.account());
    Ok(account.find(&client)?.is_none()
        && client.execute(host, &credentials.statement(&client, "CREATE", &account)?)?)
}

/// Changes how an account logs in.
#[function(changing)]
pub fn user_chpass(
    host: &Changer,
    #[arg(flatten)] named: Named,
    #[arg(flatten)] credentials: Credentials,
    #[arg(flatten)] connection: Connection,
) -> Result<bool> {
    let client = connection.open(host)?;
    client.execute(
        host,
        &credentials.statement(&client, "ALTER", &named.account())?,
    )
}

/// Removes an account. False if there is none.
#[function(changing)]
pub fn user_remove(
    host: &Changer,
    #[arg(flatten)] named: Named,
    #[arg(flatten)] connection: Connection,
) -> Result<bool> {
    let (client, account) = (connection.open(host)?, named.account());
    Ok(account.find(&client)?.is_some() && client.execute(host, &account.removal())?)
}
