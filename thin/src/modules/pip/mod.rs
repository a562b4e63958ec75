//! Python packages, through the host's `pip`.

mod install;
pub mod requirement;
pub mod undo;

pub use install::Install;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::host::accounts;
use crate::host::process::{Command, Output};
use crate::prelude::*;

pub static FUNCTIONS: Family<Function> = Family::new(
    "pip",
    &[
        FREEZE,
        INSTALL,
        LIST,
        LIST_UPGRADES,
        UNINSTALL,
        UPGRADE,
        VERSION,
    ],
);

#[derive(Arguments)]
#[args(ignores(use_vt))]
pub struct Environment {
    /// A virtual environment, or the path of a `pip` or `python`. The default is `python3`.
    #[arg(alias = "pip_bin")]
    bin_env: Option<String>,
    /// Who runs pip.
    user: Option<String>,
    cwd: Option<String>,
    env_vars: Dict,
}

pub struct Pip {
    host: Host,
    program: PathBuf,
    user: Option<String>,
    cwd: Option<String>,
    variables: Dict,
}

#[derive(Deserialize)]
struct Listed {
    name: String,
    version: String,
    #[serde(default)]
    latest_version: String,
    #[serde(default)]
    latest_filetype: String,
}

impl Environment {
    pub fn open(&self, host: &Host) -> Result<Pip> {
        if let Some(user) = &self.user
            && accounts::user(host, user)?.is_none()
        {
            bail!("User {user} does not exist");
        }
        let variables = self.env_vars.shallow_copy();
        let program = match self.bin_env.as_deref().filter(|place| !place.is_empty()) {
            None => host
                .which("python3")
                .or_else(|| host.which("python"))
                .ok_or_else(|| Error::new("Could not find a `pip` binary"))?,
            Some(folder) if Path::new(folder).is_dir() => {
                variables.insert("VIRTUAL_ENV", folder);
                let found = ["bin/python", "bin/python3", "python"]
                    .iter()
                    .find_map(|name| host.which(Path::new(folder).join(name)));
                found.ok_or_else(|| {
                    Error::new(format!(
                        "Could not find a pip binary in virtualenv {folder}"
                    ))
                })?
            }
            Some(program) => host
                .which(program)
                .ok_or_else(|| Error::new(format!("Could not find a pip binary at {program}")))?,
        };
        Ok(Pip {
            host: host.clone(),
            program,
            user: self.user.clone(),
            cwd: self.cwd.clone(),
            variables,
        })
    }
}

impl Pip {
    fn command(&self, args: &[&str]) -> Command {
        let mut command = (self.host.command(&self.program).runas(self.user.as_deref()))
            .env("PIP_DISABLE_PIP_VERSION_CHECK", "1")
            .env("PIP_NO_INPUT", "1");
        if self
            .program
            .file_name()
            .is_some_and(|name| name.to_string_lossy().contains("python"))
        {
            command = command.args(["-m", "pip"]);
        }
        if let Some(cwd) = &self.cwd {
            command = command.cwd(cwd);
        }
        self.variables
            .iter()
            .fold(command.args(args), |command, (name, value)| {
                command.env(name.to_string(), value.to_string())
            })
    }

    fn list(&self, options: &[&str]) -> Result<Vec<Listed>> {
        let said = self
            .command(&["list", "--format=json"])
            .args(options)
            .read()?;
        let json = said
            .lines()
            .find(|line| line.starts_with('['))
            .unwrap_or_default();
        serde_json::from_str(json).explain(|| "Cannot read the output of pip list")
    }

    /// Versions, by normalized name. With a `folder`, of the packages in it.
    pub fn installed(&self, folder: Option<&str>) -> Result<BTreeMap<String, String>> {
        let options: Vec<_> = folder
            .iter()
            .flat_map(|folder| ["--path", folder])
            .collect();
        Ok(self
            .list(&options)?
            .into_iter()
            .map(|package| (requirement::normalize(&package.name), package.version))
            .collect())
    }

    /// The newer version of each package that has one.
    pub fn outdated(&self) -> Result<BTreeMap<String, String>> {
        let newer = |package: Listed| {
            (
                package.name,
                format!("{} [{}]", package.latest_version, package.latest_filetype),
            )
        };
        Ok(self
            .list(&["--outdated", "--no-cache-dir"])?
            .into_iter()
            .map(newer)
            .collect())
    }

    /// Upgrades each package by itself, so that one failure does not stop the rest.
    pub fn upgrade(&self, host: &Changer, names: impl IntoIterator<Item = String>) -> Result<Dict> {
        let (old, mut complaints) = (self.installed(None)?, Vec::new());
        for name in names {
            let command = self.command(&["install", "--upgrade", "--", &name]);
            let output = command.changing(host).run()?;
            if !output.succeeded() {
                complaints.push(output.complaint().to_owned());
            }
        }
        let new = self.installed(None)?;
        let changes: Dict = (new
            .iter()
            .filter(|(name, version)| old.get(*name) != Some(version)))
        .map(|(name, version)| {
            (
                name,
                dict! {"old" => old.get(name).map_or("", String::as_str), "new" => version},
            )
        })
        .collect();
        Ok(
            dict! {"changes" => changes, "result" => complaints.is_empty(), "comment" => complaints.join("\n")},
        )
    }

    pub fn uninstall(
        &self,
        host: &Changer,
        packages: &[String],
        files: &[String],
    ) -> Result<Output> {
        let (mut command, mut copies) = (self.command(&["uninstall", "--yes"]), Vec::new());
        for file in files {
            let path = install::readable(self, file, &mut copies, 0)?;
            command = command.args(["--requirement", &path]);
        }
        command.arg("--").args(packages).changing(host).run()
    }
}

fn outcome(output: Output) -> Return {
    let value = dict! {"pid" => output.pid, "retcode" => output.code, "stdout" => output.stdout.trim_end(), "stderr" => output.stderr.trim_end()};
    Return::new(value, i32::from(!output.succeeded()))
}

/// Installs packages. In a text, `,` parts the packages, and `;` the bounds of one.
#[function(changing)]
pub fn install(
    host: &Changer,
    pkgs: Words,
    #[arg(flatten)] options: Install,
    #[arg(flatten)] environment: Environment,
) -> Result<Return> {
    let is_bound = |part: &str| part.trim_start().starts_with(['<', '>', '=', '!', '~']);
    let packages: Vec<_> = pkgs
        .iter()
        .map(|text| {
            if text.split(';').skip(1).all(is_bound) {
                text.replace(';', ",")
            } else {
                text.clone()
            }
        })
        .collect();
    let packages: Vec<_> = packages.iter().map(String::as_str).collect();
    options
        .run(host, &environment.open(host)?, &packages)
        .map(outcome)
}

/// Removes packages.
#[function(changing, unsupported(log, proxy, timeout, extra_args))]
pub fn uninstall(
    host: &Changer,
    pkgs: Words,
    requirements: Words,
    #[arg(flatten)] environment: Environment,
) -> Result<Return> {
    environment
        .open(host)?
        .uninstall(host, &pkgs, &requirements)
        .map(outcome)
}

/// Gives the version of each installed package whose name starts with `prefix`.
#[function(read_only)]
pub fn list(
    host: &Host,
    prefix: Option<String>,
    #[arg(flatten)] environment: Environment,
) -> Result<Dict> {
    let prefix = requirement::normalize(&prefix.unwrap_or_default());
    Ok(environment
        .open(host)?
        .installed(None)?
        .into_iter()
        .filter(|(name, _)| name.starts_with(&prefix))
        .collect())
}

/// Lists the installed packages as requirements.
#[function(read_only)]
pub fn freeze(host: &Host, #[arg(flatten)] environment: Environment) -> Result<Value> {
    Ok(environment
        .open(host)?
        .command(&["freeze", "--all"])
        .read()?
        .lines()
        .collect())
}

/// Gives the newer version of each package that has one.
#[function(read_only)]
pub fn list_upgrades(host: &Host, #[arg(flatten)] environment: Environment) -> Result<Value> {
    Ok(environment.open(host)?.outdated()?.into())
}

/// Upgrades every package that has a newer version.
#[function(changing)]
pub fn upgrade(host: &Changer, #[arg(flatten)] environment: Environment) -> Result<Dict> {
    let pip = environment.open(host)?;
    pip.upgrade(host, pip.outdated()?.into_keys())
}

/// Gives pip's version.
#[function(read_only)]
pub fn version(host: &Host, #[arg(flatten)] environment: Environment) -> Result<Option<String>> {
    Ok(environment
        .open(host)?
        .command(&["--version"])
        .read()?
        .split_whitespace()
        .nth(1)
        .map(str::to_owned))
}
