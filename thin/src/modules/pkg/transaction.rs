//! Changing packages, and telling what changed.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::undo::{Hold, Installed};
use super::{
    Action, Inventory, Kind, Package, PackageFile, PackageSpec, Packages, Tool, differences,
};
use crate::prelude::*;

/// What became of one package's hold.
pub struct HoldOutcome {
    pub name: String,
    pub comment: String,
    /// The old and the new state, in the package manager's words.
    pub change: Option<(&'static str, &'static str)>,
}

impl HoldOutcome {
    pub fn changes(&self) -> Dict {
        self.change
            .map_or_else(Dict::new, |(old, new)| dict! {"old" => old, "new" => new})
    }

    /// An item of what `pkg.hold` returns.
    pub fn to_dict(&self) -> Dict {
        dict! {"name" => &self.name, "changes" => self.changes(), "result" => true, "comment" => &self.comment}
    }
}

impl Changing<'_, Packages<'_>> {
    pub fn tool(&self) -> Changing<'_, Tool<'_>> {
        self.changer.using(self.tool)
    }

    /// Installs what is asked for, and returns the changes. With `reinstall`, a package that is
    /// at the right version already is installed again.
    pub fn install(&self, requests: &[PackageSpec], reinstall: bool) -> Result<Dict> {
        let old = self.inventory()?;
        let mut again = Vec::new();
        let install = || {
            let (files, named): (Vec<_>, Vec<_>) =
                requests.iter().partition(|it| it.source.is_some());
            again.extend(self.install_named(&named, reinstall)?);
            again.extend(self.install_files(&files, reinstall)?);
            Ok(())
        };
        let key = Installed::new(requests.iter().map(|it| &it.name), false, self.tool.options);
        let outcome = (self.changer).tracked(&key, || self.with_holds_lifted(requests, install));
        let new = self.reread()?;
        let changes = differences(&old.installed, &new.installed);
        for name in again {
            changes.insert(
                name.as_str(),
                dict! {"old" => old.version_text(&name), "new" => new.version_text(&name)},
            );
        }
        conclude("installing", outcome, changes)
    }

    /// Returns the names of those that were reinstalled.
    fn install_named(&self, requests: &[&PackageSpec], reinstall: bool) -> Result<Vec<String>> {
        let mut items = Vec::new();
        for item in self.choose_versions(requests)? {
            items.push((
                self.action_for(&item.name, item.version.as_deref(), reinstall)?,
                item,
            ));
        }
        let mut again = Vec::new();
        for action in [Action::Install, Action::Downgrade, Action::Reinstall] {
            let batch: Vec<Package> = items
                .extract_if(.., |(its, _)| *its == action)
                .map(|(_, item)| item)
                .collect();
            if !batch.is_empty() {
                self.manager.install(&self.tool(), action, &batch)?;
            }
            if action == Action::Reinstall {
                again.extend(batch.into_iter().map(|item| item.name));
            }
        }
        Ok(again)
    }

    fn install_files(&self, requests: &[&PackageSpec], reinstall: bool) -> Result<Vec<String>> {
        let mut files = Vec::new();
        for request in requests {
            let file = PackageFile::fetch(request.source.as_deref().unwrap_or_default(), self)?;
            files.push((
                self.action_for(&request.name, Some(&file.version), reinstall)?,
                file,
                &request.name,
            ));
        }
        for action in [Action::Install, Action::Downgrade, Action::Reinstall] {
            let batch: Vec<_> = files
                .iter()
                .filter(|it| it.0 == action)
                .map(|it| it.1.path())
                .collect();
            if !batch.is_empty() {
                self.manager.install_files(&self.tool(), action, &batch)?;
            }
        }
        Ok(files
            .iter()
            .filter(|it| it.0 == Action::Reinstall)
            .map(|it| it.2.clone())
            .collect())
    }

    /// Turns each wanted version into the newest offered one that meets it.
    fn choose_versions(&self, requests: &[&PackageSpec]) -> Result<Vec<Package>> {
        let pinned = requests
            .iter()
            .filter(|request| request.constraint().is_some());
        let pinned: Vec<&str> = pinned.map(|request| request.name.as_str()).collect();
        let offered = if pinned.is_empty() {
            Default::default()
        } else {
            self.offered(&pinned)?
        };
        let choose = |request: &&PackageSpec| {
            let name = &request.name;
            let Some(constraint) = request.constraint() else {
                return Ok(Package::new(name, None));
            };
            let versions = offered.get(name).map_or(&[][..], Vec::as_slice);
            let best = self.best_of(versions, &constraint);
            // The tool has the last word on an exact version.
            match best.map(String::as_str).or(constraint.exact()) {
                Some(version) => Ok(Package::new(name, Some(version))),
                None => {
                    let available = if versions.is_empty() {
                        "None".to_owned()
                    } else {
                        versions.join(", ")
                    };
                    bail!(
                        "No version matching '{}' could be found (available: {available})",
                        request.label()
                    )
                }
            }
        };
        let mut items = requests.iter().map(choose).collect::<Result<Vec<_>>>()?;
        self.pin_reviewed(requests, &mut items)?;
        Ok(items)
    }

    fn action_for(&self, name: &str, version: Option<&str>, reinstall: bool) -> Result<Action> {
        let inventory = self.inventory()?;
        let (scheme, installed) = (self.manager.scheme(), inventory.versions(name));
        let order = |have: &String| {
            version.map_or(std::cmp::Ordering::Equal, |want| scheme.compare(want, have))
        };
        Ok(
            if reinstall && installed.iter().any(|have| order(have).is_eq()) {
                Action::Reinstall
            } else if !installed.is_empty() && installed.iter().all(|have| order(have).is_lt()) {
                Action::Downgrade
            } else {
                Action::Install
            },
        )
    }

    pub(super) fn with_holds_lifted(
        &self,
        requests: &[PackageSpec],
        work: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        if self.manager.kind() != Kind::Apt && !self.tool.options.update_holds {
            return work();
        }
        let held = self.holds()?.unwrap_or_default();
        let lifted: Vec<_> = requests
            .iter()
            .filter(|request| held.contains(&request.name))
            .collect();
        let set = |held| {
            lifted
                .iter()
                .try_for_each(|it| self.manager.set_hold(&self.tool(), &it.name, held))
        };
        let outcome = set(false).and_then(|()| work());
        outcome.and(set(true))
    }

    /// Removes those of the packages that are there, and returns the changes.
    pub fn remove(&self, present: &[Package], purge: bool) -> Result<Dict> {
        let old = self.inventory()?;
        if present.is_empty() {
            return Ok(Dict::new());
        }
        let key = Installed::new(present.iter().map(|it| &it.name), purge, self.tool.options);
        let remove = || self.manager.remove(&self.tool(), present, purge);
        let outcome = self.changer.tracked(&key, remove);
        let new = self.reread()?;
        let mut changes = differences(&old.installed, &new.installed);
        for (name, change) in differences(&old.unfinished, &new.unfinished).entries() {
            changes.insert(name, change);
        }
        if purge && self.manager.kind() == Kind::Apt {
            changes = dict! {"removed" => differences(&old.leftovers, &new.leftovers), "installed" => changes};
        }
        conclude("removing", outcome, changes)
    }

    /// Does any other work with the tool, and returns the changes.
    pub fn tracking(&self, verb: &str, work: impl FnOnce() -> Result<()>) -> Result<Dict> {
        let old = self.inventory()?;
        let key = Installed::new([], false, self.tool.options);
        let outcome = self.changer.tracked(&key, work);
        conclude(
            verb,
            outcome,
            differences(&old.installed, &self.reread()?.installed),
        )
    }

    /// Upgrades the named packages that have an upgrade, or all if none is named.
    pub fn upgrade(&self, only: &[String]) -> Result<Dict> {
        if only.is_empty() {
            return self.tracking("upgrading", || self.manager.upgrade_all(&self.tool()));
        }
        let upgrades = self.manager.upgrades(&self.tool)?.into_keys();
        let requests: Vec<_> = upgrades
            .filter(|name| only.contains(name))
            .map(PackageSpec::named)
            .collect();
        self.install(&requests, false)
    }

    pub fn set_holds(&self, names: &[&str], hold: bool) -> Result<Vec<HoldOutcome>> {
        let held = self.holds()?.unwrap_or_default();
        let mut outcomes = Vec::new();
        for name in names {
            let changes = held.contains(*name) != hold;
            if changes {
                let set = || self.manager.set_hold(&self.tool(), name, hold);
                let outcome = self.changer.tracked(&Hold((*name).to_owned()), set);
                outcome.explain(|| format!("Cannot change the hold on {name}"))?;
                self.tool.host.forget::<Inventory>();
            }
            outcomes.push(self.hold_outcome(name, hold, changes));
        }
        Ok(outcomes)
    }

    fn reread(&self) -> Result<Arc<Inventory>> {
        self.tool.host.forget::<Inventory>();
        self.inventory()
    }
}

impl Packages<'_> {
    /// What a removal, or a purge, would have to remove. A name may be a pattern.
    pub fn removable(&self, requests: &[PackageSpec], purge: bool) -> Result<Vec<Package>> {
        let inventory = self.inventory()?;
        let lists = [
            Some(&inventory.installed),
            Some(&inventory.unfinished),
            purge.then_some(&inventory.leftovers),
        ];
        let mut items = Vec::new();
        for (name, versions) in lists.into_iter().flatten().flatten() {
            let Some(request) = requests.iter().find(|request| request.matches(name)) else {
                continue;
            };
            let constraint = request.constraint();
            let meant = |version: &&String| {
                constraint
                    .as_ref()
                    .is_none_or(|it| self.satisfies(std::slice::from_ref(version), it))
            };
            let meant: Vec<&String> = versions.iter().filter(meant).collect();
            if meant.len() == versions.len() {
                items.push(Package::new(name, None));
            } else {
                items.extend(meant.into_iter().map(|it| Package::new(name, Some(it))));
            }
        }
        Ok(items)
    }

    /// `None` if the package manager has no holds.
    pub fn holds(&self) -> Result<Option<BTreeSet<String>>> {
        self.manager.holds(&self.tool)
    }

    /// Salt words this differently for each package manager.
    pub fn hold_outcome(&self, name: &str, hold: bool, changed: bool) -> HoldOutcome {
        let kind = self.manager.kind();
        let words = match (hold, changed, kind) {
            (true, true, _) => "is now being held",
            (true, false, _) => "is already set to be held",
            (false, true, Kind::Apt) => "is no longer being held",
            (false, true, _) => "is no longer held",
            (false, false, Kind::Apt) => "is already set not to be held",
            (false, false, Kind::Zypper) => "was already unheld",
            (false, false, _) => "is not being held",
        };
        let free = if kind == Kind::Apt { "install" } else { "" };
        HoldOutcome {
            name: name.to_owned(),
            comment: format!("Package {name} {words}."),
            change: changed.then_some(if hold { (free, "hold") } else { ("hold", free) }),
        }
    }
}

/// A failure has the layout of Salt's, which scripts match.
fn conclude(verb: &str, outcome: Result<()>, changes: Dict) -> Result<Dict> {
    let Err(error) = outcome else {
        return Ok(changes);
    };
    let errors = error.message.replace('\n', "\n      ");
    let message = format!(
        "Problem encountered {verb} package(s). Additional info follows:\n\nerrors:\n    - {errors}"
    );
    Err(Error::new(message).with_changes(changes))
}
