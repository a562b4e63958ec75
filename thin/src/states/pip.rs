//! The `pip` states.

use std::collections::BTreeMap;

use crate::modules::git::without_login;
use crate::modules::pip::requirement::{Requirement, normalize, public_version};
use crate::modules::pip::{Environment, Install, Pip};
use crate::prelude::*;

pub static STATES: Family<StateFunction> = Family::new(
    "pip",
    &[
        state::<Installed>("installed"),
        state::<Removed>("removed"),
        state::<Uptodate>("uptodate"),
    ],
);

type Versions = BTreeMap<String, String>;

fn survey(host: &Host, environment: &Environment, folder: Option<&str>) -> Result<(Pip, Versions)> {
    let pip = environment.open(host)?;
    let versions = pip.installed(folder)?;
    Ok((pip, versions))
}

/// A requirement without the password that its address may hold.
fn shown(text: &str) -> String {
    text.find("http").map_or_else(
        || text.to_owned(),
        |at| format!("{}{}", &text[..at], without_login(&text[at..])),
    )
}

fn all_shown(texts: &[impl AsRef<str>], separator: &str) -> String {
    Vec::from_iter(texts.iter().map(|text| shown(text.as_ref()))).join(separator)
}

/// Makes sure that Python packages are installed.
#[derive(Arguments)]
pub struct Installed {
    /// A requirement, such as `django >= 4, < 5`. Unused with `pkgs`, `requirements` or `editable`.
    name: String,
    pkgs: Vec<String>,
    #[arg(flatten)]
    options: Install,
    #[arg(flatten)]
    environment: Environment,
}

pub struct Installation {
    pip: Pip,
    before: Versions,
    missing: Vec<Requirement>,
    /// A line for each package that is as wanted.
    settled: String,
}

impl Installed {
    fn packages(&self) -> &[String] {
        if self.pkgs.is_empty() {
            std::slice::from_ref(&self.name)
        } else {
            &self.pkgs
        }
    }

    fn is_by_name(&self) -> bool {
        self.options.requirements.is_empty() && self.options.editable.is_empty()
    }

    fn is_forced(&self) -> bool {
        self.options.force_reinstall || self.options.ignore_installed
    }

    fn is_met(&self, pip: &Pip, versions: &Versions, requirement: &Requirement) -> Result<bool> {
        let Some((project, version)) = requirement
            .project
            .as_ref()
            .and_then(|project| versions.get_key_value(project))
        else {
            return Ok(false);
        };
        if self.is_forced() || !requirement.allows(version) {
            return Ok(false);
        }
        Ok(!self.options.upgrade
            || self
                .options
                .newest(pip, project, requirement)?
                .is_some_and(|newest| Some(newest) <= public_version(version)))
    }

    /// Joins what is said of the requirements files and of the editable packages, if there are any.
    fn of_sources(
        &self,
        files: impl Fn(String) -> String,
        editable: impl Fn(String) -> String,
    ) -> String {
        let listed = |words: &Words| (!words.is_empty()).then(|| all_shown(&words.0, ", "));
        let parts = listed(&self.options.requirements)
            .map(files)
            .into_iter()
            .chain(listed(&self.options.editable).map(editable));
        parts.collect::<Vec<_>>().join(" ")
    }

    fn pending(&self) -> String {
        match self.packages() {
            _ if !self.is_by_name() => self.of_sources(
                |files| format!("Requirements file '{files}' will be processed."),
                |places| format!("Package will be installed in editable mode (i.e. setuptools \"develop mode\") from {places}."),
            ),
            [package] => format!("Python package {} is set to be installed", shown(package)),
            several => several.iter().fold("Python package(s) set to be installed:".into(), |text: String, package| text + "\n" + &shown(package)),
        }
    }

    fn plan(&self, run: &Run) -> Result<Check<Installation>> {
        let named = if self.is_by_name() {
            self.packages()
        } else {
            &[]
        };
        let wanted = named
            .iter()
            .map(|text| Requirement::parse(text))
            .collect::<Result<Vec<_>>>()?;
        let (pip, before) = match survey(run, &self.environment, self.options.target.as_deref()) {
            Ok(found) => found,
            Err(error) => return Ok(Check::unreachable(error, self.pending())),
        };
        let (mut missing, mut settled) = (Vec::new(), String::new());
        for requirement in wanted {
            if self.is_met(&pip, &before, &requirement)? {
                settled += &format!(
                    "Python package {} was already installed\n",
                    shown(&requirement.text)
                );
            } else {
                missing.push(requirement);
            }
        }
        if missing.is_empty() && self.is_by_name() {
            let current = if self.options.upgrade {
                " and up-to-date"
            } else {
                ""
            };
            return Ok(Check::satisfied(format!(
                "{settled}All specified packages are already installed{current}"
            )));
        }
        Ok(Check::needs(
            Installation {
                pip,
                before,
                missing,
                settled,
            },
            self.pending(),
            Dict::new(),
        ))
    }

    fn install(&self, plan: Installation, host: &Changer) -> Result<Report> {
        let (pip, before, missing, settled) = (plan.pip, plan.before, plan.missing, plan.settled);
        let texts: Vec<_> = missing.iter().map(|it| it.text.as_str()).collect();
        let output = self.options.run(host, &pip, &texts)?;
        if !output.succeeded() {
            let what = match self.is_by_name() {
                true => format!(
                    "{settled}Failed to install packages: {}.",
                    all_shown(&texts, ", ")
                ),
                false => self.of_sources(
                    |files| format!("Unable to process requirements file \"{files}\""),
                    |places| format!("Unable to install from VCS checkout {places}."),
                ),
            };
            bail!(
                "{what} Error: {} {}",
                output.stdout.trim_end(),
                output.stderr.trim_end()
            );
        }
        let (after, changes) = (pip.installed(self.options.target.as_deref())?, Dict::new());
        let acted = after != before || output.stdout.contains("Successfully installed");
        if !self.is_by_name() {
            let sources = [
                ("requirements", &self.options.requirements),
                ("editable", &self.options.editable),
            ];
            changes.extend(
                sources
                    .iter()
                    .filter(|(_, given)| acted && !given.is_empty())
                    .map(|(key, _)| (*key, true)),
            );
            let comment = self.of_sources(
                |files| {
                    if acted {
                        format!("Successfully processed requirements file {files}.")
                    } else {
                        "Requirements were already installed.".into()
                    }
                },
                |places| format!("Package successfully installed from VCS checkout {places}."),
            );
            return Ok(Report::new(comment, changes));
        }
        for Requirement { project, text, .. } in missing.iter().filter(|_| acted) {
            let key = match project
                .as_ref()
                .and_then(|project| after.get_key_value(project))
            {
                Some((name, version)) if self.is_forced() || before.get(name) != Some(version) => {
                    format!("{name}=={version}")
                }
                None if project.is_none() => format!("{}==???", shown(text)),
                _ => continue,
            };
            changes.insert(key, "Installed");
        }
        Ok(Report::new(
            format!("{settled}All packages were successfully installed"),
            changes,
        ))
    }

    fn title(&self) -> Option<String> {
        Some(all_shown(self.packages(), ";"))
    }
}

impl State for Installed {
    type Plan = Installation;

    fn check(&self, run: &Run) -> Result<Check<Installation>> {
        let mut check = self.plan(run)?;
        let (Check::Done(report)
        | Check::Needs {
            preview: report, ..
        }
        | Check::Blocked {
            preview: report, ..
        }) = &mut check;
        report.name = self.title();
        Ok(check)
    }

    fn apply(&self, plan: Installation, run: &Changer) -> Result<Report> {
        Ok(Report {
            name: self.title(),
            ..self.install(plan, run).unwrap_or_else(Report::from)
        })
    }
}

/// Makes sure that a Python package is not installed.
#[derive(Arguments)]
#[args(strict, unsupported(log, proxy, timeout))]
pub struct Removed {
    name: String,
    /// The packages of these files are removed with it.
    requirements: Words,
    #[arg(flatten)]
    environment: Environment,
}

impl State for Removed {
    /// With the version that is installed.
    type Plan = (Pip, String);

    fn check(&self, run: &Run) -> Result<Check<Self::Plan>> {
        let pending = format!("Package {} is set to be removed", self.name);
        Ok(match survey(run, &self.environment, None) {
            Err(error) => Check::unreachable(error, pending),
            Ok((pip, mut versions)) => match versions.remove(&normalize(&self.name)) {
                Some(version) => Check::needs((pip, version), pending, Dict::new()),
                None => Check::satisfied("Package is not installed."),
            },
        })
    }

    fn apply(&self, (pip, _version): Self::Plan, run: &Changer) -> Result<Report> {
        let output = pip.uninstall(run, std::slice::from_ref(&self.name), &self.requirements)?;
        // pip succeeds even when it leaves a package of another environment alone.
        if !output.succeeded() || pip.installed(None)?.contains_key(&normalize(&self.name)) {
            bail!(
                "Could not remove package. {} {}",
                output.stdout.trim_end(),
                output.stderr.trim_end()
            );
        }
        Ok(Report::new(
            "Package was successfully removed.",
            dict! {&self.name => "Removed"},
        ))
    }
}

/// Makes sure that no Python package has a newer version.
#[derive(Arguments)]
#[args(strict, ignores(name))]
pub struct Uptodate {
    #[arg(flatten)]
    environment: Environment,
}

impl State for Uptodate {
    type Plan = (Pip, Versions);

    fn check(&self, run: &Run) -> Result<Check<Self::Plan>> {
        const PENDING: &str = "System update will be performed";
        let pip = self.environment.open(run);
        Ok(match pip.and_then(|pip| Ok((pip.outdated()?, pip))) {
            Err(error) => Check::unreachable(error, PENDING),
            Ok((outdated, _)) if outdated.is_empty() => {
                Check::satisfied("System is already up-to-date.")
            }
            Ok((outdated, pip)) => Check::needs((pip, outdated), PENDING, Dict::new()),
        })
    }

    fn apply(&self, (pip, outdated): Self::Plan, run: &Changer) -> Result<Report> {
        let outcome = pip.upgrade(run, outdated.into_keys())?;
        match outcome
            .get_str("comment")
            .filter(|complaints| !complaints.is_empty())
        {
            Some(complaints) => Err(Error::new(complaints)
                .with_changes(outcome.get_dict("changes").unwrap_or_default())),
            None => Ok(Report::new("Upgrade successful.", outcome)),
        }
    }
}
