//! `pkg.removed` and `pkg.purged`.

use super::{Joinable, version_change};
use crate::modules::pkg::{Options, Package, PackageArgs, PackageSpec, Packages};
use crate::prelude::*;

#[derive(Arguments)]
struct Removal {
    name: String,
    #[arg(flatten)]
    which: PackageArgs,
    #[arg(flatten)]
    options: Options,
}

pub struct Plan {
    requests: Vec<PackageSpec>,
    /// What the host has of them.
    present: Vec<Package>,
}

fn names_of(packages: &[Package]) -> Vec<String> {
    let mut names: Vec<_> = packages.iter().map(|it| it.name.clone()).collect();
    names.sort();
    names.dedup();
    names
}

fn as_package(target: &PackageSpec) -> Package {
    let (name, version) = (target.name.clone(), target.version.clone());
    Package { name, version }
}

fn verb(purge: bool) -> &'static str {
    if purge { "purge" } else { "remove" }
}

impl Removal {
    fn check(&self, purge: bool, run: &Run) -> Result<Check<Plan>> {
        let packages = Packages::of(run, &self.options)?;
        let requests = self.which.resolve(Some(&self.name), &packages)?;
        let present = packages.removable(&requests, purge)?;
        let targets = names_of(&present);
        if targets.is_empty() {
            let inventory = packages.inventory()?;
            let other_version = requests
                .iter()
                .any(|request| !inventory.versions(&request.name).is_empty());
            return Ok(Check::satisfied(match (purge, other_version) {
                (true, _) => "None of the targeted packages are installed or partially installed",
                (false, true) => {
                    "All specified packages (matching specified versions) are already absent"
                }
                (false, false) => "All specified packages are already absent",
            }));
        }
        let done = format!("{}d", verb(purge));
        let changes = Dict::new();
        for name in &targets {
            changes.insert(name.as_str(), version_change("", &done));
        }
        let comment = format!(
            "The following packages will be {done}: {}.",
            targets.join(", ")
        );
        Ok(Check::needs(Plan { requests, present }, comment, changes))
    }
}

impl Plan {
    fn targets(&self) -> Vec<PackageSpec> {
        let target = |package: &Package| PackageSpec {
            version: package.version.clone(),
            ..PackageSpec::named(&package.name)
        };
        self.present.iter().map(target).collect()
    }

    fn conclude(self, purge: bool, changes: Dict, packages: &Packages) -> Result<Report> {
        let (requests, targets) = (self.requests, names_of(&self.present));
        let verb = verb(purge);
        let left = names_of(&packages.removable(&requests, purge)?);
        if !left.is_empty() {
            let comment = format!(
                "The following packages failed to {verb}: {}.",
                left.join(", ")
            );
            return Ok(Report::new(comment, changes).succeeded(false));
        }
        let absent = requests
            .iter()
            .filter(|request| !targets.iter().any(|name| request.matches(name)));
        let mut absent: Vec<&str> = absent.map(|request| request.name.as_str()).collect();
        absent.sort_unstable();
        let comment = if absent.is_empty() {
            format!("All targeted packages were {verb}d.")
        } else {
            let (absent, targets) = (absent.join(", "), targets.join(", "));
            format!(
                "The following packages were not installed: {absent} The following packages were {verb}d: {targets}."
            )
        };
        Ok(Report::new(comment, changes))
    }
}

/// Makes sure that packages are not installed, or not at a given version.
#[derive(Arguments)]
pub struct Removed {
    #[arg(flatten)]
    removal: Removal,
}

/// As `pkg.removed`, and removes the packages' configuration files too.
#[derive(Arguments)]
pub struct Purged {
    #[arg(flatten)]
    removal: Removal,
}

macro_rules! removal_state {
    ($state:ty, purges: $purges:literal) => {
        impl State for $state {
            type Plan = Plan;

            fn check(&self, run: &Run) -> Result<Check<Plan>> {
                self.removal.check($purges, run)
            }

            fn apply(&self, plan: Plan, run: &Changer) -> Result<Report> {
                let packages = run.using(Packages::of(run, self.options())?);
                let changes = packages.remove(&plan.present, $purges)?;
                self.conclude(plan, changes, &packages)
            }
        }

        impl Joinable for $state {
            const REMOVES: bool = true;

            fn options(&self) -> &Options {
                &self.removal.options
            }

            fn targets(plan: &Plan) -> Vec<PackageSpec> {
                plan.targets()
            }

            fn transact(targets: &[PackageSpec], packages: &Changing<Packages>) -> Result<Dict> {
                packages.remove(&Vec::from_iter(targets.iter().map(as_package)), $purges)
            }

            fn conclude(
                &self,
                plan: Plan,
                changes: Dict,
                packages: &Changing<Packages>,
            ) -> Result<Report> {
                plan.conclude($purges, changes, packages)
            }
        }
    };
}

removal_state!(Removed, purges: false);
removal_state!(Purged, purges: true);
