//! `pkg.latest` and `pkg.uptodate`.

use std::collections::BTreeMap;

use super::{Joinable, NOTHING_NAMED, promising_all, version_change};
use crate::modules::pkg::{Inventory, Options, PackageArgs, PackageSpec, Packages};
use crate::prelude::*;

/// Beyond this many packages, a comment counts them instead of naming them.
const MOST_NAMED: usize = 10;

/// The new version of each package that has one.
type Upgrades = BTreeMap<String, String>;

fn expected_changes(upgrades: &Upgrades, inventory: &Inventory) -> Dict {
    let change = |name, version| version_change(inventory.version_text(name), version);
    (upgrades.iter())
        .map(|(name, version)| (name, change(name, version)))
        .collect()
}

/// A name that is neither installed nor offered becomes that of its one provider, if it has one.
fn find_upgrades(requests: &mut [PackageSpec], packages: &Packages) -> Result<Upgrades> {
    let mut upgrades = packages.newer_candidates(&PackageSpec::names(requests))?;
    let inventory = packages.inventory()?;
    for PackageSpec { name, .. } in requests {
        if upgrades.contains_key(name) || !inventory.versions(name).is_empty() {
            continue;
        }
        let mut providers = packages.manager.offered_providers(&packages.tool, name)?;
        if let Some(provider) = providers.pop_first().filter(|_| providers.is_empty()) {
            upgrades.extend(packages.newer_candidates(&[provider.as_str()])?);
            *name = provider;
        }
    }
    Ok(upgrades)
}

/// Makes sure that packages are installed at the newest version that the repositories have.
#[derive(Arguments)]
pub struct Latest {
    name: String,
    #[arg(flatten)]
    which: PackageArgs,
    /// Whether to fetch the repositories' lists first, even in a dry run. By default, once in a run.
    refresh: Option<bool>,
    #[arg(flatten)]
    options: Options,
}

pub struct Plan {
    upgrades: Upgrades,
    up_to_date: Vec<String>,
}

impl State for Latest {
    type Plan = Plan;

    fn check(&self, run: &Run) -> Result<Check<Plan>> {
        if !self.which.sources.is_empty() {
            bail!("The \"sources\" parameter is not supported.");
        }
        let packages = Packages::of(run, &self.options)?;
        let mut requests = self.which.resolve(Some(&self.name), &packages)?;
        if requests.is_empty() {
            return Ok(Check::satisfied(NOTHING_NAMED));
        }
        packages.resolve_virtual(&mut requests)?;
        let upgrades = packages
            .refresh_lists_if(self.refresh)
            .and_then(|()| find_upgrades(&mut requests, &packages));
        let mut names = PackageSpec::names(&requests);
        names.sort_unstable();
        names.dedup();
        let mut upgrades = upgrades.explain(
            || "An error was encountered while checking the newest available version of package(s)",
        )?;
        upgrades.retain(|name, _| names.contains(&name.as_str()));
        names.retain(|name| !upgrades.contains_key(*name));

        let inventory = packages.inventory()?;
        let unknown = names
            .iter()
            .filter(|name| inventory.versions(name).is_empty());
        let problems: Vec<_> = unknown
            .map(|name| format!("No information found for '{name}'."))
            .collect();
        if !problems.is_empty() {
            return Ok(unknown_packages(problems.join(" "), run));
        }
        if upgrades.is_empty() {
            return Ok(Check::satisfied(match names[..] {
                [name] => format!("Package {name} is already up-to-date"),
                _ if names.len() > MOST_NAMED => {
                    format!("All {} packages are up-to-date.", names.len())
                }
                _ => format!("All packages are up-to-date ({}).", names.join(", ")),
            }));
        }
        let targets: Vec<String> = upgrades.keys().cloned().collect();
        let mut comment = format!(
            "The following packages would be installed/upgraded: {}",
            targets.join(", ")
        );
        if names.len() > MOST_NAMED {
            comment += &format!("\n{} packages are already up-to-date", names.len());
        } else if !names.is_empty() {
            let shown: Vec<_> = names
                .iter()
                .map(|name| format!("{name} ({})", inventory.version_text(name)))
                .collect();
            comment += &format!(
                "\nThe following packages are already up-to-date: {}",
                shown.join(", ")
            );
        }
        let changes = expected_changes(&upgrades, &inventory);
        let plan = Plan {
            upgrades,
            up_to_date: names.into_iter().map(str::to_owned).collect(),
        };
        Ok(promising_all(Check::needs(plan, comment, changes), targets))
    }

    fn apply(&self, plan: Plan, run: &Changer) -> Result<Report> {
        let packages = run.using(Packages::of(run, &self.options)?);
        let changes = Self::transact(&Self::targets(&plan), &packages);
        let changes = changes.explain(|| "An error was encountered while installing package(s)")?;
        self.conclude(plan, changes, &packages)
    }
}

impl Joinable for Latest {
    fn options(&self) -> &Options {
        &self.options
    }

    fn targets(plan: &Plan) -> Vec<PackageSpec> {
        plan.upgrades.keys().map(PackageSpec::named).collect()
    }

    fn without_refresh(self) -> Self {
        let refresh = Some(false);
        Self { refresh, ..self }
    }

    fn conclude(&self, plan: Plan, changes: Dict, packages: &Changing<Packages>) -> Result<Report> {
        let (upgrades, up_to_date) = (plan.upgrades, plan.up_to_date);
        let inventory = packages.inventory()?;
        let (done, failed): (Vec<&str>, Vec<&str>) = upgrades
            .keys()
            .map(String::as_str)
            .partition(|name| inventory.versions(name).contains(&upgrades[*name]));

        let mut sentences = Vec::new();
        if !failed.is_empty() {
            sentences.push(format!(
                "The following packages failed to update: {}",
                failed.join(", ")
            ));
        }
        if !done.is_empty() {
            sentences.push(format!(
                "The following packages were successfully installed/upgraded: {}",
                done.join(", ")
            ));
        }
        if up_to_date.len() > MOST_NAMED {
            sentences.push(format!(
                "{} packages were already up-to-date ",
                up_to_date.len()
            ));
        } else if !up_to_date.is_empty() {
            sentences.push(format!(
                "The following packages were already up-to-date: {}",
                up_to_date.join(", ")
            ));
        }
        Ok(Report::new(sentences.join(" "), changes).succeeded(failed.is_empty()))
    }
}

/// In a dry run, the repository that has them may be one that a required state would have added.
fn unknown_packages(problem: String, run: &Run) -> Check<Plan> {
    if run.requires.iter().any(|state| state.family == "pkgrepo") {
        let comment = format!("{problem} A repository that this run adds may have it.");
        Check::blocked(Error::new(problem), comment, Dict::new())
    } else {
        Check::Done(Error::new(problem).into())
    }
}

/// Makes sure that no package, or none of `pkgs`, has an upgrade waiting.
#[derive(Arguments)]
#[args(ignores(name))]
pub struct UpToDate {
    /// Fetch the repositories' lists first, even in a dry run.
    refresh: bool,
    pkgs: Words,
    #[arg(flatten)]
    options: Options,
}

impl State for UpToDate {
    type Plan = Upgrades;

    fn check(&self, run: &Run) -> Result<Check<Upgrades>> {
        let packages = Packages::of(run, &self.options)?;
        packages.refresh_lists_if(Some(self.refresh))?;
        let mut upgrades = packages.manager.upgrades(&packages.tool)?;
        upgrades.retain(|name, _| self.pkgs.is_empty() || self.pkgs.contains(name));
        if upgrades.is_empty() {
            return Ok(Check::satisfied("System is already up-to-date"));
        }
        let changes = expected_changes(&upgrades, &*packages.inventory()?);
        Ok(Check::needs(
            upgrades,
            "System update will be performed",
            changes,
        ))
    }

    fn apply(&self, upgrades: Upgrades, run: &Changer) -> Result<Report> {
        let packages = run.using(Packages::of(run, &self.options)?);
        let changes = packages.upgrade(&self.pkgs)?;
        let missed = upgrades
            .keys()
            .filter(|name| !self.pkgs.is_empty() && changes.get(name).is_none());
        let missed: Vec<&str> = missed.map(String::as_str).collect();
        if missed.is_empty() {
            return Ok(Report::new("Upgrade ran successfully", changes));
        }
        let comment = format!(
            "The following package(s) failed to update: {}",
            missed.join(", ")
        );
        Ok(Report::new(comment, changes).succeeded(false))
    }
}
