//! Runs SQL. It travels on `psql`'s input, and the password in its environment.

use std::path::PathBuf;
use std::time::Duration;

use crate::host::fs;
use crate::host::process::Command;
use crate::modules::settings;
use crate::prelude::*;

#[derive(Arguments, Clone, Default)]
pub struct Connection {
    /// The role to connect as.
    pub user: Option<String>,
    pub host: Option<String>,
    pub port: Option<String>,
    /// The database to connect to.
    pub maintenance_db: Option<String>,
    pub password: Option<String>,
    /// The system user that runs `psql`. For a local server the default is `postgres`.
    pub runas: Option<String>,
}

#[derive(Clone)]
pub struct Client {
    host: Host,
    settled: Connection,
    timeout: Option<Duration>,
}

impl Connection {
    /// Fills in the `postgres.*` settings. Nothing connects yet.
    pub fn open(&self, host: &Host) -> Result<Client> {
        let server = settings::given_or(host, &self.host, "postgres.host")?;
        let local = server.as_ref().is_none_or(|server| server.starts_with('/'));
        let settled = Self {
            user: settings::given_or(host, &self.user, "postgres.user")?,
            port: settings::given_or(host, &self.port, "postgres.port")?,
            maintenance_db: settings::given_or(
                host,
                &self.maintenance_db,
                "postgres.maintenance_db",
            )?,
            password: settings::given_or(host, &self.password, "postgres.pass")?,
            runas: self
                .runas
                .clone()
                .or_else(|| local.then(|| "postgres".to_owned())),
            host: server,
        };
        let timeout = settings::read(host, "postgres.timeout")?
            .map(|seconds| <Duration as Arg>::from_value(seconds.into()))
            .transpose()
            .explain(|| "postgres.timeout")?;
        Ok(Client {
            host: host.clone(),
            settled,
            timeout,
        })
    }
}

/// Finds one of PostgreSQL's programs, most of which distributions keep off `PATH`.
pub fn program(host: &Host, name: &str) -> Result<PathBuf> {
    if let Some(folder) = settings::read(host, "postgres.bins_dir")?
        && let Some(found) = host.which(format!("{folder}/{name}"))
    {
        return Ok(found);
    }
    let newest = || {
        let folders = ["/usr/lib/postgresql/*", "/usr/pgsql-*"].iter();
        let found = folders.flat_map(|folder| fs::glob(&format!("{folder}/bin/{name}")));
        found.max_by_key(|path| {
            let mut numbers = path.split(|letter: char| !letter.is_ascii_digit());
            numbers.find_map(|number| number.parse::<u32>().ok())
        })
    };
    host.which(name)
        .or_else(|| newest().map(PathBuf::from))
        .ok_or_else(|| {
            Error::new(format!(
                "{name} was not found: install PostgreSQL, or set postgres.bins_dir"
            ))
        })
}

impl Client {
    pub fn in_database(mut self, database: &str) -> Self {
        self.settled.maintenance_db = Some(database.to_owned());
        self
    }

    fn psql(&self, sql: &str) -> Result<Command> {
        // psql would drop the rest of the line, closing quote included.
        if sql.contains('\0') {
            bail!("PostgreSQL cannot take a NUL character");
        }
        let to = &self.settled;
        let mut command = (self.host.command(program(&self.host, "psql")?))
            .args([
                "--no-psqlrc",
                "--no-password",
                "--quiet",
                "--set=ON_ERROR_STOP=1",
            ])
            // Otherwise an error quotes the statement, which may hold a password.
            .arg("--set=VERBOSITY=terse")
            // Unlike --dbname, this is never read as a connection string.
            .env(
                "PGDATABASE",
                to.maintenance_db.as_deref().unwrap_or("postgres"),
            )
            .env("PGCLIENTENCODING", "UTF8")
            .runas(to.runas.as_deref())
            .timeout(self.timeout)
            .stdin(sql);
        for (flag, value) in [
            ("--username", &to.user),
            ("--host", &to.host),
            ("--port", &to.port),
        ] {
            if let Some(value) = value {
                command = command.args([flag, value.as_str()]);
            }
        }
        if let Some(password) = &to.password {
            command = command.env("PGPASSWORD", password);
        }
        Ok(command)
    }

    /// Runs statements, and stops at the first that fails.
    pub fn execute(&self, host: &Changer, sql: &str) -> Result<bool> {
        self.psql(sql)?.changing(host).read().map(|_| true)
    }

    /// The rows of a query, in a transaction in which the server lets nothing change.
    pub fn rows(&self, query: &str) -> Result<Vec<Row>> {
        rows_of(self.copy(query, "ONLY")?)
    }

    /// The rows of a statement that may write.
    pub fn write_rows(&self, host: &Changer, query: &str) -> Result<Vec<Row>> {
        rows_of(self.copy(query, "WRITE")?.changing(host))
    }

    fn copy(&self, query: &str, mode: &str) -> Result<Command> {
        self.psql(&format!(
            "BEGIN READ {mode};\nCOPY ({query}\n) TO STDOUT WITH CSV HEADER;\nCOMMIT;\n"
        ))
    }

    pub fn row(&self, query: &str) -> Result<Option<Row>> {
        Ok(self.rows(query)?.into_iter().next())
    }
}

fn rows_of(copy: Command) -> Result<Vec<Row>> {
    let mut records = csv_records(&copy.read()?).into_iter();
    let header = records.next().unwrap_or_default();
    let row = |fields| Row(header.iter().cloned().zip(fields).collect());
    Ok(records.map(row).collect())
}

pub struct Row(Vec<(String, String)>);

impl Row {
    /// Empty for NULL.
    pub fn text(&self, column: &str) -> &str {
        self.0
            .iter()
            .find(|(name, _)| name == column)
            .map_or("", |(_, value)| value)
    }

    pub fn flag(&self, column: &str) -> bool {
        self.text(column) == "t"
    }

    pub fn to_dict(&self) -> Dict {
        self.0.iter().cloned().collect()
    }
}

fn csv_records(text: &str) -> Vec<Vec<String>> {
    let (mut records, mut record, mut field) = (Vec::new(), Vec::new(), String::new());
    let (mut letters, mut quoted) = (text.chars().peekable(), false);
    while let Some(letter) = letters.next() {
        match letter {
            '"' if quoted && letters.next_if_eq(&'"').is_some() => field.push('"'),
            '"' => quoted = !quoted,
            ',' | '\n' if !quoted => {
                record.push(std::mem::take(&mut field));
                if letter == '\n' {
                    records.push(std::mem::take(&mut record));
                }
            }
            _ => field.push(letter),
        }
    }
    records
}

pub fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// Means the same whatever `standard_conforming_strings` is.
pub fn literal(text: &str) -> String {
    format!("E'{}'", text.replace('\\', "\\\\").replace('\'', "''"))
}
