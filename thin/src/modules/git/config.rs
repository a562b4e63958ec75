//! Settings of a repository, or of a user.

use indexmap::IndexMap;
use rsalt_secrets::in_argument;

use super::undo::Setting;
use super::{Git, RunAs, operand};
use crate::prelude::*;

/// git takes a value only from its command line, but it hands its editor the file. This one has git
/// set a stand-in in a copy, under git's own lock, and then puts the value in its place.
const PRIVATE_EDITOR: &str = r#"f() {
    file=$(readlink -f "$1") && copy=$file.lock && (set -C; umask 077; : >"$copy") || return
    cp -p "$file" "$copy" &&
        git config --file "$copy" "$RSALT_ACTION" "$RSALT_KEY" rsalt-stand-in &&
        text=$(cat "$copy") &&
        printf '%s\n' "${text%%rsalt-stand-in*}$RSALT_VALUE${text#*rsalt-stand-in}" >"$copy" &&
        mv "$copy" "$file" || rm -f "$copy"
}; f"#;

pub struct Config {
    pub git: Git,
    scope: &'static str,
}

impl Config {
    pub fn new(host: &Host, run_as: &RunAs, repo: Option<&str>, global: bool) -> Result<Self> {
        match repo {
            _ if global => Ok(Self {
                git: run_as.git(host),
                scope: "--global",
            }),
            Some(repo) => Ok(Self {
                git: run_as.git_in(host, repo),
                scope: "--local",
            }),
            None => bail!("Non-global config options require the 'repo' argument to be set"),
        }
    }

    fn read(&self, args: &[&str]) -> Result<Vec<String>> {
        let output = self
            .git
            .command()
            .args(["config", self.scope, "--null"])
            .args(args)
            .run()?;
        // 1 means that nothing matched.
        if output.code != 0 && output.code != 1 {
            bail!("{}", output.complaint());
        }
        Ok(output
            .stdout
            .split_terminator('\0')
            .map(str::to_owned)
            .collect())
    }

    pub fn values(&self, key: &str) -> Result<Vec<String>> {
        self.read(&["--get-all", operand(key)?])
    }

    pub fn matching(
        &self,
        keys: &str,
        values: Option<&str>,
    ) -> Result<IndexMap<String, Vec<String>>> {
        let mut found = IndexMap::<_, Vec<_>>::new();
        for entry in self.read(&[&["--get-regexp", operand(keys)?], values.as_slice()].concat())? {
            let (key, value) = entry.split_once('\n').unwrap_or((&entry, ""));
            found
                .entry(key.to_owned())
                .or_default()
                .push(value.to_owned());
        }
        Ok(found)
    }

    pub fn set(&self, host: &Changer, key: &str, values: &[String], add: bool) -> Result<()> {
        host.tracked(&Setting::new(&self.git, key), || {
            self.store(host, key, values, add)
        })
    }

    fn store(&self, host: &Changer, key: &str, values: &[String], add: bool) -> Result<()> {
        let git = host.using(self.git.clone());
        for (index, value) in values.iter().enumerate() {
            let action = if index == 0 && !add {
                "--replace-all"
            } else {
                "--add"
            };
            if in_argument(key, &value.as_str().into()).is_empty() {
                git.run(&["config", self.scope, action, operand(key)?, value])?;
            } else {
                self.set_privately(host, action, operand(key)?, value)?;
            }
        }
        Ok(())
    }

    fn set_privately(&self, host: &Changer, action: &str, key: &str, value: &str) -> Result<()> {
        let escaped = value
            .replace('\\', r"\\")
            .replace('"', "\\\"")
            .replace('\n', r"\n");
        let output = (self.git.command().args(["config", self.scope, "--edit"]))
            .changing(host)
            .env("GIT_EDITOR", PRIVATE_EDITOR)
            .env("RSALT_ACTION", action)
            .env("RSALT_KEY", key)
            .env("RSALT_VALUE", format!("\"{escaped}\""))
            .run()?;
        // git ignores the failure of its editor.
        if !self.values(key)?.iter().any(|it| it == value) {
            bail!("Cannot set {key}: {}", output.complaint());
        }
        Ok(())
    }

    pub fn unset(&self, host: &Changer, key: &str, values: Option<&str>) -> Result<()> {
        let mut args = vec!["config", self.scope, "--unset-all", operand(key)?];
        args.extend(values);
        let unset = || host.using(self.git.clone()).run(&args).map(drop);
        host.tracked(&Setting::new(&self.git, key), unset)
    }
}

/// The values that `value` or `multivar` ask for.
pub fn wanted_values(value: &Option<String>, multivar: &Words) -> Result<Vec<String>> {
    match (value, multivar.is_empty()) {
        (Some(value), true) => Ok(vec![value.clone()]),
        (None, false) => Ok(multivar.to_vec()),
        (Some(_), false) => bail!("Only one of 'value' and 'multivar' is permitted"),
        (None, true) => bail!("Either 'value' or 'multivar' is required"),
    }
}

/// Gives the last value of a setting, or with `all` every one. None if it is not set.
#[function(read_only)]
pub fn config_get(
    host: &Host,
    key: String,
    cwd: Option<String>,
    #[arg(flatten)] run_as: RunAs,
    global: bool,
    all: bool,
) -> Result<Value> {
    let mut values = Config::new(host, &run_as, cwd.as_deref(), global)?.values(&key)?;
    Ok(if all && !values.is_empty() {
        values.into()
    } else {
        values.pop().into()
    })
}

/// Changes a setting, and gives its values.
#[function(changing)]
#[allow(clippy::too_many_arguments)]
pub fn config_set(
    host: &Changer,
    key: String,
    value: Option<String>,
    multivar: Words,
    cwd: Option<String>,
    #[arg(flatten)] run_as: RunAs,
    global: bool,
    add: bool,
) -> Result<Vec<String>> {
    let config = Config::new(host, &run_as, cwd.as_deref(), global)?;
    config.set(host, &key, &wanted_values(&value, &multivar)?, add)?;
    config.values(&key)
}
