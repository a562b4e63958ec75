use std::path::Path;

use super::unanswered;
use crate::host::fs::Perms;
use crate::modules::mysql::{Client, Connection, Outcome, databases};
use crate::prelude::*;

/// Where SQL runs, and what becomes of its result.
#[derive(Arguments)]
#[args(ignores(name))]
struct Setting {
    database: String,
    /// A file for the result, or `grain`.
    output: Option<String>,
    grain: Option<String>,
    /// A key within the grain.
    key: Option<String>,
    /// False does not run the SQL if the output exists.
    #[arg(default = true)]
    overwrite: bool,
    #[arg(default = true)]
    check_db_exists: bool,
    #[arg(flatten)]
    connection: Connection,
}

enum Output<'a> {
    Nowhere,
    File(&'a str),
    /// `name` or `name:key`.
    Grain(String),
}

impl Setting {
    fn output(&self) -> Result<Output<'_>> {
        Ok(match (self.output.as_deref(), &self.grain, &self.key) {
            (None, ..) => Output::Nowhere,
            (Some("grain"), None, _) => {
                bail!("Error: output type 'grain' needs the grain parameter\n")
            }
            (Some("grain"), Some(grain), None) => Output::Grain(grain.clone()),
            (Some("grain"), Some(grain), Some(key)) => Output::Grain(format!("{grain}:{key}")),
            (Some(file), ..) => Output::File(file),
        })
    }

    fn check(&self, host: &Host) -> Result<Check<Client>> {
        let (storing, existing) = match self.output()? {
            Output::Nowhere => ("not storing result".into(), None),
            Output::File(file) => (
                format!("storing result in file: {file}"),
                Path::new(file).is_file().then(|| format!("File {file}")),
            ),
            Output::Grain(path) => {
                let is_set = !host
                    .call("grains.get", Args::new().arg(&path).arg(Value::None))?
                    .is_none();
                (
                    format!("storing result in grain: {path}"),
                    is_set.then(|| format!("Grain {path}")),
                )
            }
        };
        if let Some(output) = existing.filter(|_| !self.overwrite) {
            return Ok(Check::satisfied(format!(
                "No execution needed. {output} already set"
            )));
        }
        let (client, pending) = (
            self.connection.open(host)?,
            format!("Query would execute, {storing}"),
        );
        match self
            .check_db_exists
            .then(|| databases::find(&client, &self.database))
        {
            Some(Err(error)) => unanswered(error, pending),
            Some(Ok(None)) => {
                let absent = format!("Database {} is not present", self.database);
                Ok(Check::blocked(Error::new(&absent), absent, Dict::new()))
            }
            _ => Ok(Check::needs(
                client.in_database(&self.database),
                pending,
                Dict::new(),
            )),
        }
    }

    fn store(&self, host: &Changer, outcome: &Outcome) -> Result<Report> {
        let result = outcome.describe(|row| row.into());
        let stored = match self.output()? {
            Output::Nowhere => Ok("Executed".to_owned()),
            Output::File(file) => {
                let records = outcome
                    .rows
                    .as_deref()
                    .unwrap_or(std::slice::from_ref(&result));
                let text: String = records
                    .iter()
                    .flat_map(Dict::iter)
                    .map(|(column, value)| format!("{column}:{value}\n"))
                    .collect();
                host.write(file, text.as_bytes(), Perms::KEEP)
                    .map(|()| format!("Executed. Output into {file}"))
                    .map_err(Error::from)
            }
            Output::Grain(path) => self
                .store_grain(host, &result)
                .map(|()| format!("Executed. Output into grain: {path}")),
        };
        let said = stored.map_err(|error| error.with_changes(dict! {"query" => "Executed"}))?;
        Ok(Report::new(
            Value::from(result).to_string(),
            dict! {"query" => said},
        ))
    }

    fn store_grain(&self, host: &Changer, result: &Dict) -> Result<()> {
        let grain = self.grain.as_deref().unwrap_or_default();
        let value = match &self.key {
            Some(key) => {
                let keys = host
                    .grains()
                    .get_dict(grain)
                    .unwrap_or_default()
                    .shallow_copy();
                keys.insert(key, result);
                keys
            }
            None => result.clone(),
        };
        host.call("grains.setval", Args::new().arg(grain).arg(value))
            .map(drop)
    }
}

/// Runs SQL, every time. Limit it with `onchanges`, `unless` or `overwrite`.
#[derive(Arguments)]
pub struct Query {
    query: String,
    #[arg(flatten)]
    setting: Setting,
}

impl State for Query {
    type Plan = Client;

    fn check(&self, run: &Run) -> Result<Check<Client>> {
        self.setting.check(run)
    }

    fn apply(&self, client: Client, run: &Changer) -> Result<Report> {
        self.setting
            .store(run, &Outcome::of_query(run, &client, &self.query)?)
    }
}

/// As `mysql_query.run`, for a file of SQL. It stops at the first error.
#[derive(Arguments)]
pub struct File {
    /// A path, or a `salt://` or web address.
    query_file: String,
    #[arg(flatten)]
    setting: Setting,
}

impl State for File {
    type Plan = Client;

    fn check(&self, run: &Run) -> Result<Check<Client>> {
        self.setting.check(run)
    }

    fn apply(&self, client: Client, run: &Changer) -> Result<Report> {
        self.setting
            .store(run, &Outcome::of_file(run, &client, &self.query_file)?)
    }
}
