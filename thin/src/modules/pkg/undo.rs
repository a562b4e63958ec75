//! Takes back a change to the installed packages. It never purges, and takes no other package along.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Action, Inventory, Kind, Options, Package, PackageSpec, Packages, Versions};
use crate::host::resource::Restorable;
use crate::prelude::*;

/// One transaction.
#[derive(Serialize, Deserialize)]
pub struct Installed {
    /// The packages that were asked for, without their dependencies.
    names: Vec<String>,
    purges: bool,
    /// It may name a proxy.
    environment: BTreeMap<String, String>,
}

impl Installed {
    pub(super) fn new<'a>(
        names: impl IntoIterator<Item = &'a String>,
        purges: bool,
        options: &Options,
    ) -> Self {
        let variables = options.env.iter();
        Self {
            names: names.into_iter().cloned().collect(),
            purges,
            environment: (variables.map(|(name, it)| (name.to_string(), it.to_string()))).collect(),
        }
    }

    fn options(&self) -> Result<Options> {
        Ok(Options {
            env: self.environment.iter().collect(),
            keeps_others: true,
            allow_downgrades: true,
            install_recommends: Some(false),
            no_recommends: true,
            ..Options::defaults()?
        })
    }

    /// Removes what has come since `before`. If another package needs some of it, only those that
    /// were asked for go, if they can.
    fn remove_new(
        &self,
        packages: &Changing<Packages>,
        before: &Versions,
        names: &BTreeSet<&String>,
    ) -> Result<Option<String>> {
        let now = self.read(packages.changer)?;
        let mut new = Vec::new();
        for name in names {
            match (before.get(*name), now.get(*name)) {
                (None, Some(_)) => new.push(Package::new(name, None)),
                // Kernels are installed side by side.
                (Some(old), Some(all)) if old.iter().all(|it| all.contains(it)) => {
                    let added = all.iter().filter(|it| !old.contains(it));
                    new.extend(added.map(|version| Package::new(name, Some(version))));
                }
                _ => {}
            }
        }
        let remove = |items: &[Package]| match items {
            [] => Ok(()),
            _ => packages.manager.remove_alone(&packages.tool(), items),
        };
        let Err(refusal) = remove(&new) else {
            return Ok(None);
        };
        let (asked, mut staying): (Vec<_>, Vec<_>) = new
            .into_iter()
            .partition(|it| self.names.contains(&it.name));
        if staying.is_empty() || remove(&asked).is_err() {
            staying.extend(asked);
        }
        let staying = Vec::from_iter(staying.into_iter().map(|it| it.name)).join(", ");
        Ok(Some(format!("These packages stay: {staying}. {refusal}")))
    }

    /// Installs the versions that have gone since `before`, as far as they can still be had.
    fn install_old(
        &self,
        packages: &Changing<Packages>,
        before: &Versions,
        names: &BTreeSet<&String>,
    ) -> Result<Vec<String>> {
        let now = self.read(packages.changer)?;
        let mut wanted = Vec::new();
        for name in names {
            let is_gone = |it: &&String| now.get(*name).is_none_or(|all| !all.contains(it));
            let versions = before.get(*name).into_iter().flatten().filter(is_gone);
            wanted.extend(versions.map(|version| (name.as_str(), version)));
        }
        if wanted.is_empty() {
            return Ok(Vec::new());
        }
        // The lists that are there may do.
        packages.refresh_lists_if(None).ok();
        let offered = packages.offered(&Vec::from_iter(wanted.iter().map(|it| it.0)))?;
        let (mut requests, mut left) = (Vec::new(), Vec::new());
        for (name, version) in wanted {
            let mut request = PackageSpec::named(name);
            if offered.get(name).is_some_and(|all| all.contains(version)) {
                request.version = Some(version.clone());
            } else if let Some(file) = cached_file(packages.manager.kind(), name, version) {
                request.source = Some(file);
            } else {
                left.push(format!(
                    "Version {version} of package {name} can no longer be had"
                ));
                continue;
            }
            requests.push(request);
        }
        let outcome = match packages.manager.kind() {
            _ if requests.is_empty() => Ok(()),
            // One transaction, since a package that was removed may need an earlier library.
            Kind::Apt => packages.with_holds_lifted(&requests, || {
                let items = Vec::from_iter(requests.iter().map(|it| {
                    Package::new(
                        it.source.as_ref().unwrap_or(&it.name),
                        it.version.as_deref(),
                    )
                }));
                (packages.manager).install(&packages.tool(), Action::Downgrade, &items)
            }),
            _ => packages.install(&requests, false).map(drop),
        };
        let names = PackageSpec::names(&requests).join(", ");
        left.extend(
            (outcome.err()).map(|it| format!("These packages are not back: {names}. {it}")),
        );
        Ok(left)
    }
}

/// The file that the tool has kept from an earlier install.
fn cached_file(kind: Kind, name: &str, version: &str) -> Option<String> {
    let pattern = match (kind, name.split_once(':')) {
        (Kind::Apt, None) => {
            let version = version.replace(':', "%3a");
            format!("/var/cache/apt/archives/{name}_{version}_*.deb")
        }
        (Kind::Pacman, _) => format!("/var/cache/pacman/pkg/{name}-{version}-*.pkg.tar*"),
        _ => return None,
    };
    let mut files = rsalt_pattern::existing(&pattern).into_iter();
    files.find(|file| !file.ends_with(".sig") && !file.ends_with(".part"))
}

fn changed<'a>(before: &'a Versions, after: &'a Versions) -> BTreeSet<&'a String> {
    let names = before.keys().chain(after.keys());
    (names.filter(|name| before.get(*name) != after.get(*name))).collect()
}

impl fmt::Display for Installed {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.names[..] {
            [] => write!(formatter, "the packages"),
            [name] => write!(formatter, "package {name}"),
            names => write!(formatter, "packages {}", names.join(", ")),
        }
    }
}

impl Restorable for Installed {
    const KIND: &'static str = "packages";
    const IS_TRIED_AGAIN: bool = true;
    type State = Versions;

    fn read(&self, host: &Host) -> Result<Versions> {
        host.forget::<Inventory>();
        let inventory = host.fact::<Inventory>()?;
        let mut all = inventory.installed.clone();
        all.extend(inventory.unfinished.clone());
        // So that a purge of what was removed before is a change.
        let leftovers = inventory.leftovers.keys().filter(|_| self.purges);
        all.extend(leftovers.map(|name| (format!("{name} (configuration)"), Vec::new())));
        Ok(all)
    }

    fn restore(
        &self,
        changer: &Changer,
        before: &Versions,
        after: Option<&Versions>,
    ) -> Result<Vec<String>> {
        let (options, now) = (self.options()?, self.read(changer)?);
        let packages = changer.using(Packages::of(changer, &options)?);
        let (mut names, mut left) = (changed(before, after.unwrap_or(&now)), Vec::new());
        if after.is_none() {
            let others = names.iter().filter(|name| !self.names.contains(name));
            let others = Vec::from_iter(others.map(|name| name.as_str())).join(", ");
            if !others.is_empty() {
                left.push(format!(
                    "The run was killed, so it is not known whether it changed these: {others}"
                ));
            }
            names.retain(|name| self.names.contains(name));
        }
        // A new package may be in the way of an earlier one, or be needed until that is back.
        let refusal = self.remove_new(&packages, before, &names)?;
        left.extend(self.install_old(&packages, before, &names)?);
        if refusal.is_some() {
            left.extend(self.remove_new(&packages, before, &names)?);
        }
        if self.purges && !names.is_empty() {
            left.push(format!("What the purge of {self} deleted is not back"));
        }
        Ok(left)
    }

    fn fate(&self, before: &Versions, after: Option<&Versions>) -> String {
        let names = after.map_or_else(|| self.names.iter().collect(), |it| changed(before, it));
        let fates = names.into_iter().map(|name| match before.get(name) {
            Some(versions) => format!("{name} back to {}", versions.join(" and ")),
            None => format!("{name} removed"),
        });
        Vec::from_iter(fates).join(", ")
    }

    fn moved(
        &self,
        host: &Host,
        before: &Versions,
        after: &Versions,
        left: &Versions,
    ) -> Result<Vec<String>> {
        let (now, names) = (self.read(host)?, changed(before, after).into_iter());
        let moved = names.filter(|name| now.get(*name) != left.get(*name));
        Ok(moved.map(|name| format!("package {name}")).collect())
    }
}

#[derive(Serialize, Deserialize)]
pub struct Hold(pub(super) String);

impl fmt::Display for Hold {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "the hold on package {}", self.0)
    }
}

impl Restorable for Hold {
    const KIND: &'static str = "package-hold";
    type State = bool;

    fn read(&self, host: &Host) -> Result<bool> {
        host.forget::<Inventory>();
        let held = Packages::of(host, &Options::defaults()?)?.holds()?;
        Ok(held.is_some_and(|held| held.contains(&self.0)))
    }

    fn restore(&self, changer: &Changer, before: &bool, _: Option<&bool>) -> Result<Vec<String>> {
        changer.forget::<Inventory>();
        let options = Options::defaults()?;
        let packages = changer.using(Packages::of(changer, &options)?);
        packages.set_holds(&[&self.0], *before)?;
        Ok(Vec::new())
    }
}
