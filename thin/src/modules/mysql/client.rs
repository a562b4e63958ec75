//! Runs SQL. It travels on the client program's input, and the login in a private file.

use std::path::Path;

use crate::host::process::Command;
use crate::modules::settings;
use crate::prelude::*;

/// The `connection_*` arguments. Each defaults to the `mysql.*` setting of its name.
#[derive(Arguments, Clone, Default)]
#[args(
    ignores(connection_use_unicode),
    unsupported(connection_default_group, connection_conv, client_flags)
)]
pub struct Connection {
    connection_host: Option<String>,
    connection_port: Option<String>,
    connection_user: Option<String>,
    connection_pass: Option<String>,
    connection_db: Option<String>,
    connection_unix_socket: Option<String>,
    /// An option file with a `[client]` group.
    connection_default_file: Option<String>,
    connection_charset: Option<String>,
}

#[derive(Clone)]
pub struct Client {
    host: Host,
    includes: Vec<String>,
    /// A later one wins.
    options: Vec<(&'static str, String)>,
    database: Option<String>,
}

impl Connection {
    /// Nothing connects yet.
    pub fn open(&self, host: &Host) -> Result<Client> {
        let setting = |given, name: &str| settings::given_or(host, given, &format!("mysql.{name}"));
        let (server, port) = (
            setting(&self.connection_host, "host")?,
            setting(&self.connection_port, "port")?,
        );
        let (socket, user) = (
            setting(&self.connection_unix_socket, "unix_socket")?,
            setting(&self.connection_user, "user")?,
        );
        // An empty password is one too: it is how a tree logs in before it has set one.
        let password = self.connection_pass.clone().map_or_else(
            || settings::read(host, "mysql.pass"),
            |given| Ok(Some(given)),
        )?;
        let mut includes = vec!["/etc/my.cnf".to_owned(), "/etc/mysql/my.cnf".to_owned()];
        includes.extend(
            host.env_var("HOME")
                .filter(|_| host.runas().is_none())
                .map(|home| format!("{home}/.my.cnf")),
        );
        includes.retain(|file| std::fs::File::open(file).is_ok());
        includes.extend(setting(&self.connection_default_file, "default_file")?);
        // The client would take `localhost` for the usual socket, whatever the port.
        let by_port = socket.is_none() && port.as_ref().is_some_and(|port| port != "3306");
        let charset =
            setting(&self.connection_charset, "charset")?.unwrap_or_else(|| "utf8mb4".into());
        let options = [
            ("host", server),
            ("port", port),
            ("protocol", by_port.then(|| "tcp".into())),
            ("socket", socket),
            ("user", user),
            ("password", password),
            ("default-character-set", Some(charset)),
        ];
        Ok(Client {
            host: host.clone(),
            includes,
            options: options
                .into_iter()
                .filter_map(|(name, value)| Some((name, value?)))
                .collect(),
            database: setting(&self.connection_db, "db")?,
        })
    }
}

/// Texts and nulls, by column.
pub type Row = Dict;

impl Client {
    pub fn in_database(mut self, database: &str) -> Self {
        self.database = Some(database.to_owned()).filter(|name| !name.is_empty());
        self
    }

    pub fn logged_in_as(mut self, user: &str, password: &str) -> Self {
        self.options
            .extend([("user", user.to_owned()), ("password", password.to_owned())]);
        self.in_database("")
    }

    fn option_file(&self) -> Result<String> {
        let mut text = String::new();
        for file in &self.includes {
            if !Path::new(file).is_file() {
                bail!("The option file {file} {MISSING}");
            }
            text += &format!("!include {file}\n");
        }
        text += "[client]\n";
        for (name, value) in &self.options {
            let value = value
                .replace('\\', r"\\")
                .replace('"', "\\\"")
                .replace('\n', r"\n")
                .replace('\r', r"\r");
            text += &format!("{name}=\"{value}\"\n");
        }
        Ok(text)
    }

    /// Runs the user's own SQL up to the first error, and gives the rows of each result.
    pub fn script(&self, host: &Changer, sql: impl Into<Vec<u8>>) -> Result<Vec<Vec<Row>>> {
        self.send(sql.into(), |command| command.changing(host))
    }

    fn send(&self, sql: Vec<u8>, mark: impl Fn(Command) -> Command) -> Result<Vec<Vec<Row>>> {
        let Some(program) = self
            .host
            .which("mariadb")
            .or_else(|| self.host.which("mysql"))
        else {
            bail!("The client program, mariadb or mysql, {MISSING}");
        };
        let options = self
            .host
            .private_file(self.option_file()?.as_bytes(), None)?;
        let output = mark(self.host.command(program))
            .arg(format!("--defaults-file={}", options.path().display()))
            // Even then the client reads `~/.mylogin.cnf`, whose login would win over ours.
            .env("MYSQL_TEST_LOGIN_FILE", "/dev/null/none")
            // Binary mode also turns off the client's own commands, such as `system`.
            .args([
                "--batch",
                "--xml",
                "--binary-mode",
                "--skip-force",
                "--skip-reconnect",
                "--skip-safe-updates",
            ])
            .args(
                self.database
                    .iter()
                    .map(|name| format!("--database={name}")),
            )
            .stdin(sql)
            .run()?;
        if !output.succeeded() {
            return Err(
                server_error(&output.stderr).unwrap_or_else(|| Error::new(output.stderr.trim()))
            );
        }
        if output.truncated {
            bail!("The result of the query is too large");
        }
        Ok(results(&output.stdout))
    }

    /// Runs SQL that was built with [`literal`], and gives the rows of its last result.
    pub fn rows(&self, sql: &str) -> Result<Vec<Row>> {
        let mut results = self.send(with_escapes(sql), |query| query)?;
        Ok(results.pop().unwrap_or_default())
    }

    /// The first field of each row.
    pub fn column(&self, sql: &str) -> Result<Vec<String>> {
        Ok(self
            .rows(sql)?
            .iter()
            .filter_map(|row| row.values().first().map(Value::to_string))
            .collect())
    }

    /// For functions, which say that they worked with `True`.
    pub fn execute(&self, host: &Changer, sql: &str) -> Result<bool> {
        self.script(host, with_escapes(sql)).map(|_| true)
    }
}

/// Makes the server read backslashes as [`literal`] writes them.
fn with_escapes(sql: &str) -> Vec<u8> {
    format!("SET SESSION sql_mode = REPLACE(@@sql_mode, 'NO_BACKSLASH_ESCAPES', '');\n{sql};\n")
        .into()
}

const MISSING: &str = "was not found";

/// Whether there is no client or no server to ask, as opposed to a server that refuses.
pub fn is_out_of_reach(error: &Error) -> bool {
    error.message.ends_with(MISSING) || has_code(error, 2002) || has_code(error, 2003)
}

pub fn has_code(error: &Error, code: u32) -> bool {
    error.message.starts_with(&format!("MySQL Error {code}:"))
}

/// Only the `ERROR` line: the rest may repeat the statement.
fn server_error(said: &str) -> Option<Error> {
    let (head, reason) = said
        .lines()
        .rev()
        .find_map(|line| line.strip_prefix("ERROR "))?
        .split_once(": ")?;
    Some(Error::new(format!(
        "MySQL Error {}: {reason}",
        head.split(' ').next()?
    )))
}

/// Reads the client's XML, in which data never holds a bare `<`, `>` or `"`.
fn results(xml: &str) -> Vec<Vec<Row>> {
    let plain = |text: &str| {
        text.replace("&lt;", "<")
            .replace("&gt;", ">")
            .replace("&quot;", "\"")
            .replace("&amp;", "&")
    };
    let field = |text: &str| {
        let (name, rest) = text.split_once('"')?;
        let value = rest
            .strip_prefix('>')
            .and_then(|rest| rest.split('<').next());
        Some((plain(name), value.map(plain)))
    };
    let row = |text: &str| {
        let row = Row::new();
        for (mut name, value) in text.split("<field name=\"").skip(1).filter_map(field) {
            // A join can give two columns one name.
            while row.contains_key(&name) {
                name.push('_');
            }
            row.insert(name, value);
        }
        row
    };
    xml.split("<resultset ")
        .skip(1)
        .map(|result| result.split("<row>").skip(1).map(row).collect())
        .collect()
}

pub fn identifier(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

pub fn literal(text: &str) -> String {
    format!(
        "'{}'",
        text.replace('\\', r"\\")
            .replace('\'', "''")
            .replace('\0', r"\0")
    )
}

#[cfg(test)]
mod tests {
    #[test]
    fn columns_of_one_name_are_all_kept() {
        let xml = r#"<resultset ><row><field name="id">1</field><field name="id">2</field></row>"#;
        assert_eq!(super::results(xml)[0][0].values(), ["1".into(), "2".into()]);
    }
}
