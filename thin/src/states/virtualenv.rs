//! Python's virtual environments.

use std::collections::BTreeSet;

use crate::define::named;
use crate::host::Change;
use crate::host::fs::path;
use crate::host::unfinished::Unfinished;
use crate::modules::file::args::AbsPath;
use crate::modules::pip;
use crate::prelude::*;

pub static STATES: Family<StateFunction> = Family::new(
    "virtualenv",
    &[state::<Managed>("manage"), state::<Managed>("managed")],
);

/// The arguments that `pip.install` knows by another name.
const FOR_PIP: [(&str, &str); 6] = [
    ("pip_cache_dir", "cache_dir"),
    ("pip_exists_action", "exists_action"),
    ("pip_ignore_installed", "ignore_installed"),
    ("pip_no_cache_dir", "no_cache_dir"),
    ("pip_pkgs", "pkgs"),
    ("pip_upgrade", "upgrade"),
];

/// Makes a virtual environment, and installs `requirements` and `pip_pkgs` in it. Other arguments,
/// such as `index_url`, `cwd` and `pip_upgrade`, go to `pip.install`.
#[derive(Arguments)]
#[args(ignores(distribute, use_vt))]
#[args(unsupported(
    extra_search_dir,
    never_download,
    no_use_wheel,
    pip,
    pip_download,
    pip_download_cache,
    process_dependency_links,
    symlinks,
    use_wheel
))]
pub struct Managed {
    name: AbsPath,
    /// `virtualenv`, a Python, or `venv`. The default is `virtualenv` if the host has it.
    venv_bin: Option<String>,
    /// The environment's Python.
    python: Option<String>,
    system_site_packages: bool,
    /// Make it anew on every run.
    clear: bool,
    prompt: Option<String>,
    user: Option<String>,
    #[arg(extra)]
    for_pip: Dict,
}

impl Managed {
    fn python_version(&self, host: &Host) -> Result<String> {
        let python = host.command(self.name.path().join("bin/python"));
        let said = python
            .runas(self.user.as_deref())
            .arg("-V")
            .merge_stderr(true)
            .read()?;
        Ok(said.trim().to_owned())
    }

    fn maker(&self, host: &Host) -> Result<Vec<String>> {
        let configured = host
            .pillar()?
            .get_str("venv_bin")
            .or(host.opts().get_str("venv_bin"));
        let installed = || host.which("virtualenv").map(path::show);
        let tool = self.venv_bin.clone().or(configured).or_else(installed);
        let (tool, python) = (tool.as_deref().unwrap_or("venv"), self.python.as_deref());
        if let Some(python) = python.filter(|python| host.which(python).is_none()) {
            bail!("Cannot find requested python ({python}).");
        }
        let is_python = ["python", "pypy"]
            .iter()
            .any(|it| path::basename(tool).starts_with(it));
        let words = match python {
            _ if tool == "venv" => vec![python.unwrap_or("python3"), "-m", "venv"],
            None if is_python => vec![tool, "-m", "venv"],
            Some(_) if is_python => {
                bail!("Pass the target interpreter either as `venv_bin` or as `python`, not both.")
            }
            Some(python) => vec![tool, "--python", python],
            None => vec![tool],
        };
        Ok(words.into_iter().map(str::to_owned).collect())
    }

    /// Its Python comes first, and pip seconds later.
    fn half_made(&self, host: &Host) -> Unfinished {
        Unfinished::of(host, &["virtualenv", &path::show(self.name.path())])
    }

    fn create(&self, host: &Changer) -> Result<()> {
        let (words, folder) = (self.maker(host)?, self.name.path());
        let command = (host.view().command(&words[0]).args(&words[1..]))
            .args(
                self.prompt
                    .iter()
                    .map(|prompt| format!("--prompt={prompt}")),
            )
            .args(self.clear.then_some("--clear"))
            .args(
                self.system_site_packages
                    .then_some("--system-site-packages"),
            )
            .arg(folder)
            .runas(self.user.as_deref());
        let is_new = folder.symlink_metadata().is_err();
        let made = (self.half_made(host)).during(host, || command.changing(host).read());
        if made.is_err() && is_new {
            host.remove(folder)?;
        }
        made.map(drop).explain(|| "Failed to create virtualenv")
    }

    fn wants_packages(&self) -> bool {
        let is_given = |key| self.for_pip.get(key).is_some_and(|it| it.is_truthy());
        is_given("requirements") || is_given("pip_pkgs")
    }

    /// The names of packages with their versions.
    fn packages(&self, host: &Host) -> Result<BTreeSet<String>> {
        let args = Args::new()
            .kwarg("bin_env", &self.name)
            .kwarg("user", self.user.clone());
        let listed = pip::freeze(host, Arguments::bind(args)?)?;
        Ok(Vec::<String>::from_value(listed)?.into_iter().collect())
    }

    fn install(&self, host: &Changer, report: &mut Report) -> Result<()> {
        let args = dict! {"bin_env" => &self.name, "user" => self.user.clone()};
        for (key, value) in &self.for_pip {
            let key = key.to_string();
            let renamed = FOR_PIP.iter().find(|(ours, _)| *ours == key).map(|it| it.1);
            let key = renamed.unwrap_or(&key);
            if pip::INSTALL.signature.knows(key) {
                args.insert(key, value);
            } else {
                host.warn(format!(
                    "virtualenv.managed has no argument '{key}', so it was ignored"
                ));
            }
        }
        let before = self.packages(host)?;
        let outcome = host.call("pip.install", named(&args))?;
        let field = |key| outcome.get(key).unwrap_or_default();
        if field("retcode").is_truthy() {
            report.result = Some(false);
            report.comment += &format!("\n{}\n{}", field("stdout"), field("stderr"));
        }
        let after = self.packages(host)?;
        let only_in = |one: &BTreeSet<String>, other| match one.is_subset(other) {
            true => Value::from(""),
            false => one.difference(other).collect(),
        };
        if before != after {
            let packages =
                dict! {"new" => only_in(&after, &before), "old" => only_in(&before, &after)};
            report.changes.insert("packages", packages);
        }
        Ok(())
    }

    fn converge(&self, exists: bool, host: &Changer) -> Result<Report> {
        let mut report = Report::new("virtualenv exists", Dict::new());
        if exists && self.clear {
            report
                .changes
                .insert("cleared_packages", self.packages(host)?);
            report.changes.insert("old", self.python_version(host)?);
        }
        if !exists || self.clear {
            self.create(host)?;
            report.changes.insert("new", self.python_version(host)?);
            report.comment = if self.clear {
                "Cleared existing virtualenv"
            } else {
                "Created new virtualenv"
            }
            .into();
        }
        if self.wants_packages() {
            let installed = self.install(host, &mut report);
            installed.map_err(|error| error.with_changes(report.changes.clone()))?;
        }
        Ok(report)
    }
}

impl State for Managed {
    /// Whether the environment exists.
    type Plan = bool;

    fn check(&self, run: &Run) -> Result<Check<bool>> {
        let name = &self.name;
        let exists = name.path().join("bin/python").exists() && !self.half_made(run).is_noted();
        if exists && !self.clear {
            let comment = format!("Virtualenv {name} is already created");
            if !self.wants_packages() {
                return Ok(Check::satisfied("virtualenv exists").or_in_a_dry_run(comment));
            }
            return Ok(Check::Needs {
                plan: true,
                preview: Report::new(comment, Dict::new()),
            });
        }
        let verb = if exists { "cleared" } else { "created" };
        let check = Check::needs(
            exists,
            format!("Virtualenv {name} is set to be {verb}"),
            Dict::new(),
        );
        Ok(check.promising(Promise::Directory(name.path().into())))
    }

    fn apply(&self, exists: bool, host: &Changer) -> Result<Report> {
        let converge = || self.converge(exists, host);
        if exists && !self.clear {
            return converge();
        }
        // An undo takes back the whole folder, with its packages.
        host.make(Change::Tree(self.name.path()), || {
            host.needing_no_undo(converge)
        })
    }
}
