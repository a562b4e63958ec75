//! The host's packages and their repositories, on apt, dnf, yum, zypper, pacman and apk.
//!
//! A [`Manager`] only speaks to its tool. What is the same for all of them (version ranges,
//! holds, when to refresh, what changed) is in [`Packages`].

mod functions;
mod inventory;
mod managers;
mod options;
pub mod repositories;
mod request;
mod reviewed;
mod tool;
mod transaction;
pub mod undo;
mod version;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

pub use functions::FUNCTIONS;
pub use inventory::{Inventory, Versions, differences};
pub use managers::apt;
pub use options::Options;
pub use request::{PackageArgs, PackageFile, PackageSpec, valid_name};
pub use tool::Tool;
pub use transaction::HoldOutcome;
pub use version::{Constraint, Scheme};

use crate::prelude::*;

/// What to hand to the tool for one package.
pub struct Package {
    pub name: String,
    /// An exact version, or else the newest.
    pub version: Option<String>,
}

impl Package {
    fn new(name: &str, version: Option<&str>) -> Self {
        let (name, version) = (name.to_owned(), version.map(str::to_owned));
        Self { name, version }
    }

    fn joined_by(&self, separator: &str) -> String {
        match &self.version {
            Some(version) => format!("{}{separator}{version}", self.name),
            None => self.name.clone(),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Install,
    Downgrade,
    Reinstall,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Apt,
    Dnf,
    Zypper,
    Pacman,
    Apk,
}

pub trait Manager: Sync {
    fn kind(&self) -> Kind;

    fn scheme(&self) -> Scheme;

    fn inventory(&self, host: &Host) -> Result<Inventory>;

    /// Drops an architecture that is the host's own from a name.
    fn normalize<'n>(&self, name: &'n str, _inventory: &Inventory) -> &'n str {
        name
    }

    /// Fetches the repositories' lists, and returns what `pkg.refresh_db` does. They are only the
    /// tool's cache, so a check may do this.
    fn refresh_lists(&self, tool: &Tool) -> Result<Value>;

    /// The versions that the repositories have of these packages, or of all if none is named.
    fn offered(&self, tool: &Tool, names: &[&str]) -> Result<Versions>;

    /// The version that an install would choose.
    fn candidates(&self, tool: &Tool, names: &[&str]) -> Result<BTreeMap<String, String>> {
        let offered = self.offered(tool, names)?.into_iter();
        let newest = |versions: Vec<String>| {
            versions
                .into_iter()
                .max_by(|a, b| self.scheme().compare(a, b))
        };
        Ok(offered
            .filter_map(|(name, versions)| Some((name, newest(versions)?)))
            .collect())
    }

    fn upgrades(&self, tool: &Tool) -> Result<BTreeMap<String, String>>;

    fn install(&self, tool: &Changing<Tool>, action: Action, items: &[Package]) -> Result<()>;

    fn install_files(&self, tool: &Changing<Tool>, action: Action, files: &[&Path]) -> Result<()>;

    /// How the tool needs a package file's name to end.
    fn file_suffix(&self) -> &'static str;

    /// The version of the package in a file.
    fn version_of_file(&self, host: &Host, file: &Path) -> Result<String>;

    /// A package has a version only where several are installed, and others are to stay.
    fn remove(&self, tool: &Changing<Tool>, items: &[Package], purge: bool) -> Result<()>;

    /// As `remove`, without a purge. It fails before any change if another package would go too.
    fn remove_alone(&self, tool: &Changing<Tool>, items: &[Package]) -> Result<()> {
        self.remove(tool, items, false)
    }

    fn upgrade_all(&self, tool: &Changing<Tool>) -> Result<()>;

    /// The packages that are held at their version; `None` if the tool has no holds.
    fn holds(&self, _tool: &Tool) -> Result<Option<BTreeSet<String>>> {
        Ok(None)
    }

    fn set_hold(&self, _tool: &Changing<Tool>, _name: &str, _held: bool) -> Result<()> {
        bail!("This package manager cannot hold packages")
    }

    /// The installed packages that provide a name besides their own.
    fn providers(&self, host: &Host, name: &str) -> Result<Vec<String>>;

    /// The packages of the repositories that provide a name, as far as the tool tells.
    fn offered_providers(&self, _tool: &Tool, _name: &str) -> Result<BTreeSet<String>> {
        Ok(BTreeSet::new())
    }

    /// The package that a file belongs to.
    fn owner(&self, host: &Host, path: &str) -> Result<Option<String>>;

    fn files(&self, host: &Host, name: &str) -> Result<Vec<String>>;
}

/// The host's package manager, with the options of one call.
pub struct Packages<'a> {
    pub manager: &'static dyn Manager,
    pub tool: Tool<'a>,
}

impl<'a> Packages<'a> {
    pub fn of(host: &'a Host, options: &'a Options) -> Result<Self> {
        let manager = managers::detect(host)?;
        options.check(manager.kind())?;
        Ok(Self {
            manager,
            tool: Tool { host, options },
        })
    }

    pub fn inventory(&self) -> Result<Arc<Inventory>> {
        self.tool.host.fact()
    }

    pub fn normalize(&self, name: &str) -> Result<String> {
        let inventory = self.inventory()?;
        Ok(self
            .manager
            .normalize(valid_name(name)?, &inventory)
            .to_owned())
    }

    /// Gives a virtual package, which no repository has by that name, the name of the installed
    /// package that provides it.
    pub fn resolve_virtual(&self, requests: &mut [PackageSpec]) -> Result<()> {
        let inventory = self.inventory()?;
        for request in requests {
            let name = request.name.as_str();
            let is_plain = request.source.is_none() && request.constraint().is_none();
            if !is_plain || !inventory.versions(name).is_empty() {
                continue;
            }
            let providers = self.manager.providers(self.tool.host, name)?;
            // Lists that cannot be read settle nothing; the install will say what is wrong.
            if let Some(provider) = providers.into_iter().min()
                && let Ok(real) = self.manager.candidates(&self.tool, &[name])
                && !real.contains_key(name)
            {
                request.name = provider;
            }
        }
        Ok(())
    }

    /// Whether any of `versions` meets the constraint.
    pub fn satisfies(&self, versions: &[String], constraint: &Constraint) -> bool {
        let (scheme, ignore_epoch) = (self.manager.scheme(), self.tool.options.ignore_epoch);
        versions
            .iter()
            .any(|version| constraint.admits(version, scheme, ignore_epoch))
    }

    /// The first of `versions` that meets the constraint.
    pub fn best_of<'v>(
        &self,
        versions: &'v [String],
        constraint: &Constraint,
    ) -> Option<&'v String> {
        versions
            .iter()
            .find(|version| self.satisfies(std::slice::from_ref(version), constraint))
    }

    pub fn refresh_lists(&self) -> Result<Value> {
        let outcome = self.manager.refresh_lists(&self.tool)?;
        if self.manager.kind() != Kind::Pacman || !self.tool.is_dry_run() {
            self.has_lists().store(true, Ordering::Relaxed);
        }
        Ok(outcome)
    }

    /// A state's `refresh` argument: by default, once in a run.
    pub fn refresh_lists_if(&self, wanted: Option<bool>) -> Result<()> {
        let done = self.has_lists().load(Ordering::Relaxed);
        if wanted.unwrap_or(!done) {
            self.refresh_lists()?;
        }
        Ok(())
    }

    /// The next state that needs the repositories' lists fetches them again.
    pub fn lists_are_stale(&self) {
        self.has_lists().store(false, Ordering::Relaxed);
    }

    fn has_lists(&self) -> &AtomicBool {
        &self.tool.host.job().has_package_lists
    }

    /// The repositories' versions of each package, newest first.
    pub fn offered(&self, names: &[&str]) -> Result<Versions> {
        let mut offered = self.manager.offered(&self.tool, names)?;
        for versions in offered.values_mut() {
            versions.sort_by(|a, b| self.manager.scheme().compare(b, a));
            versions.dedup();
        }
        Ok(offered)
    }

    /// The candidates that are not installed, or newer than what is.
    pub fn newer_candidates(&self, names: &[&str]) -> Result<BTreeMap<String, String>> {
        let inventory = self.inventory()?;
        let mut candidates = self.manager.candidates(&self.tool, names)?;
        self.prefer_reviewed(&mut candidates)?;
        candidates.retain(|name, candidate| {
            let older =
                |installed: &String| self.manager.scheme().compare(installed, candidate).is_lt();
            inventory.versions(name).iter().all(older)
        });
        Ok(candidates)
    }
}
