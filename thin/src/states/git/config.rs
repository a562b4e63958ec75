//! Settings of a repository, or of a user.

use std::path::Path;

use indexmap::IndexMap;

use crate::modules::git::RunAs;
use crate::modules::git::config::{Config, wanted_values};
use crate::prelude::*;

#[derive(Arguments)]
struct Scope {
    repo: Option<String>,
    /// Use the user's own settings, instead of a repository's.
    global: bool,
    #[arg(flatten)]
    run_as: RunAs,
}

impl Scope {
    fn open(&self, host: &Host) -> Result<Config> {
        Config::new(host, &self.run_as, self.repo.as_deref(), self.global)
    }

    /// Fails for what an earlier state may yet provide.
    fn is_ready(&self, config: &Config) -> Result<()> {
        match &self.repo {
            Some(repo) if !self.global && !Path::new(repo).is_dir() => {
                bail!("Repository {repo} does not exist")
            }
            _ => config.git.is_ready(),
        }
    }
}

/// Makes sure that a setting has a value, or several.
#[derive(Arguments)]
#[args(strict)]
pub struct Set {
    name: String,
    value: Option<String>,
    multivar: Words,
    #[arg(flatten)]
    scope: Scope,
}

impl Set {
    fn sentence(&self, verb: &str) -> String {
        let value = self.value.as_ref().map_or_else(
            || Value::from(self.multivar.to_vec()).to_string(),
            |value| format!("'{value}'"),
        );
        format!(
            "{}'{}' {verb} {value}",
            if self.scope.global { "Global key " } else { "" },
            self.name
        )
    }
}

fn transition(old: &[String], new: &[String]) -> (&'static str, Dict) {
    let verb = if old.is_empty() { "added as" } else { "set to" };
    (
        verb,
        dict! {"old" => (!old.is_empty()).then_some(old), "new" => new},
    )
}

impl State for Set {
    /// The old values.
    type Plan = Vec<String>;

    fn check(&self, run: &Run) -> Result<Check<Vec<String>>> {
        let (new, config) = (
            wanted_values(&self.value, &self.multivar)?,
            self.scope.open(run)?,
        );
        let ready = self.scope.is_ready(&config);
        let old = if ready.is_ok() {
            config.values(&self.name)?
        } else {
            Vec::new()
        };
        let (verb, changes) = transition(&old, &new);
        let pending = self.sentence(&format!("would be {verb}"));
        Ok(match ready {
            Err(error) => Check::blocked(error, pending, changes),
            Ok(()) if old == new => Check::satisfied(self.sentence("is already set to")),
            Ok(()) => Check::needs(old, pending, changes),
        })
    }

    fn apply(&self, old: Vec<String>, run: &Changer) -> Result<Report> {
        let new = wanted_values(&self.value, &self.multivar)?;
        self.scope
            .open(run)?
            .set(run, &self.name, &new, false)
            .explain(|| format!("Failed to set '{}'", self.name))?;
        let (verb, changes) = transition(&old, &new);
        Ok(Report::new(
            self.sentence(&format!("was {verb}")),
            dict! {&self.name => changes},
        ))
    }
}

/// Makes sure that the settings whose names match a regular expression are not set.
#[derive(Arguments)]
#[args(strict)]
pub struct Unset {
    name: String,
    /// Remove only the values that match.
    value_regex: Option<String>,
    /// Allow removing several values of one setting.
    all: bool,
    #[arg(flatten)]
    scope: Scope,
}

type Matches = IndexMap<String, Vec<String>>;

impl State for Unset {
    type Plan = Matches;

    fn check(&self, run: &Run) -> Result<Check<Matches>> {
        let config = self.scope.open(run)?;
        if let Err(error) = self.scope.is_ready(&config) {
            return Ok(Check::blocked(
                error,
                "Matching keys would be unset",
                Dict::new(),
            ));
        }
        let keys = format!(
            "^{}$",
            self.name.trim_start_matches('^').trim_end_matches('$')
        );
        let found = config.matching(&keys, self.value_regex.as_deref())?;
        if found.is_empty() {
            return Ok(Check::satisfied("No matching keys are set"));
        }
        let several = found.iter().filter(|(_, values)| values.len() > 1);
        let several: Vec<_> = several
            .map(|(key, values)| format!("{key} ({})", values.join(", ")))
            .collect();
        if !self.all && !several.is_empty() {
            let subject = match self.value_regex {
                Some(_) => "Multiple values are matched by value_regex for the following keys",
                None => "Multivar(s) matched by the key expression",
            };
            bail!(
                "{subject} (set 'all' to True to force removal): {}",
                several.join("; ")
            );
        }
        let comment = format!("{} key(s) would have value(s) unset", found.len());
        Ok(Check::needs(
            found.clone(),
            comment,
            found.into_iter().collect(),
        ))
    }

    fn apply(&self, found: Matches, run: &Changer) -> Result<Report> {
        let (config, changes) = (self.scope.open(run)?, Dict::new());
        for (key, values) in found {
            let unset = config
                .unset(run, &key, self.value_regex.as_deref())
                .explain(|| format!("Failed to unset '{key}'"));
            unset.map_err(|error| error.with_changes(changes.clone()))?;
            changes.insert(key, values);
        }
        Ok(Report::new("Value(s) successfully unset", changes))
    }
}
