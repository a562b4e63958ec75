//! `pkg.held` and `pkg.unheld`.

use std::collections::BTreeSet;

use crate::modules::pkg::{Kind, Options, PackageArgs, Packages};
use crate::prelude::*;

pub struct Plan {
    hold: Vec<String>,
    release: Vec<String>,
}

/// The packages that a state names, and those that are held.
fn named_and_held(
    name: &str,
    which: &PackageArgs,
    run: &Run,
) -> Result<(BTreeSet<String>, BTreeSet<String>)> {
    let options = Options::defaults()?;
    let packages = Packages::of(run, &options)?;
    let Some(held) = packages.holds()? else {
        bail!("This package manager cannot hold packages");
    };
    let requests = which.resolve(Some(name), &packages)?;
    // Only zypper could lock a given version. Salt passes it over for the others.
    if packages.manager.kind() == Kind::Zypper
        && requests.iter().any(|request| request.version.is_some())
    {
        bail!(
            "Holding a given version is not supported: use pkg.installed with 'version' and 'hold'"
        );
    }
    Ok((
        requests.into_iter().map(|request| request.name).collect(),
        held,
    ))
}

impl Plan {
    fn into_check(self) -> Check<Self> {
        let holds = self
            .hold
            .iter()
            .map(|name| format!("The following package would be held: {name}"));
        let releases = self
            .release
            .iter()
            .map(|name| format!("The following package would be unheld: {name}"));
        match holds.chain(releases).collect::<Vec<_>>() {
            lines if lines.is_empty() => Check::satisfied("No changes made"),
            lines => Check::needs(self, lines.join("\n"), Dict::new()),
        }
    }

    fn apply(&self, run: &Changer) -> Result<Report> {
        let options = Options::defaults()?;
        let packages = run.using(Packages::of(run, &options)?);
        let (changes, mut lines) = (Dict::new(), Vec::new());
        for (names, hold) in [(&self.hold, true), (&self.release, false)] {
            for name in names {
                let outcomes = packages
                    .set_holds(&[name], hold)
                    .map_err(|error| error.with_changes(changes.clone()))?;
                for outcome in outcomes {
                    changes.insert(name.as_str(), outcome.to_dict());
                    lines.push(if hold {
                        format!("Package {name} is now being held")
                    } else {
                        outcome.comment
                    });
                }
            }
        }
        Ok(Report::new(lines.join("\n"), changes))
    }
}

/// Makes sure that packages are held at their version.
#[derive(Arguments)]
pub struct Held {
    name: String,
    #[arg(flatten)]
    which: PackageArgs,
    /// Release every other package.
    replace: bool,
}

impl State for Held {
    type Plan = Plan;

    fn check(&self, run: &Run) -> Result<Check<Plan>> {
        let (named, held) = named_and_held(&self.name, &self.which, run)?;
        if named.is_empty() && !self.replace {
            return Ok(Check::satisfied("No packages to be held provided"));
        }
        let hold = named.difference(&held).cloned().collect();
        let release = held
            .difference(&named)
            .filter(|_| self.replace)
            .cloned()
            .collect();
        Ok(Plan { hold, release }.into_check())
    }

    fn apply(&self, plan: Plan, run: &Changer) -> Result<Report> {
        plan.apply(run)
    }
}

/// Makes sure that packages are not held.
#[derive(Arguments)]
pub struct Unheld {
    name: String,
    #[arg(flatten)]
    which: PackageArgs,
    /// Release every package.
    all: bool,
}

impl State for Unheld {
    type Plan = Plan;

    fn check(&self, run: &Run) -> Result<Check<Plan>> {
        let (named, held) = named_and_held(&self.name, &self.which, run)?;
        if named.is_empty() && !self.all {
            return Ok(Check::satisfied("No packages to be unheld provided"));
        }
        let release = held
            .into_iter()
            .filter(|name| self.all || named.contains(name))
            .collect();
        Ok(Plan {
            hold: Vec::new(),
            release,
        }
        .into_check())
    }

    fn apply(&self, plan: Plan, run: &Changer) -> Result<Report> {
        plan.apply(run)
    }
}
