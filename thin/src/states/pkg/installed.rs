//! `pkg.installed`.

use std::collections::BTreeMap;

use super::{Joinable, NOTHING_NAMED, promising_all, version_change};
use crate::modules::pkg::{
    Constraint, HoldOutcome, Options, PackageArgs, PackageFile, PackageSpec, Packages,
};
use crate::prelude::*;

/// Makes sure that packages are installed, at a given version if there is one.
#[derive(Arguments)]
pub struct Installed {
    name: String,
    #[arg(flatten)]
    which: PackageArgs,
    /// Whether to fetch the repositories' lists first. By default, before the run's first install.
    refresh: Option<bool>,
    /// A version newer than the one asked for will do.
    allow_updates: bool,
    /// Install the packages again, on every run.
    reinstall: bool,
    /// Hold the packages at their version, or release them.
    hold: Option<bool>,
    /// apt: the address of a file of debconf answers to set first.
    debconf: Option<String>,
    #[arg(flatten)]
    options: Options,
}

#[derive(Default)]
pub struct Plan {
    /// Those that are missing, or at a wrong version.
    targets: Vec<PackageSpec>,
    /// Those to install again.
    again: Vec<PackageSpec>,
    fine: Vec<PackageSpec>,
    refreshed: bool,
}

impl Plan {
    fn installs(&self) -> bool {
        !self.targets.is_empty() || !self.again.is_empty()
    }

    fn all_names(&self) -> Vec<&str> {
        [&self.targets, &self.again, &self.fine]
            .into_iter()
            .flat_map(|some| PackageSpec::names(some))
            .collect()
    }

    fn nothing_to_install(&self) -> String {
        let pinned = self.fine.iter().any(|request| request.version.is_some());
        let versions = if pinned {
            " and are at the desired version"
        } else {
            ""
        };
        format!("All specified packages are already installed{versions}")
    }
}

impl Installed {
    fn is_met(&self, request: &PackageSpec, packages: &Packages) -> Result<bool> {
        let inventory = packages.inventory()?;
        let installed = inventory.versions(&request.name);
        Ok(match (&request.source, request.constraint()) {
            _ if installed.is_empty() => false,
            (Some(source), _) => {
                let file = PackageFile::fetch(source, packages)?;
                packages.satisfies(installed, &Constraint::parse(&file.version))
            }
            (None, Some(wanted)) if self.allow_updates => {
                packages.satisfies(installed, &wanted.or_newer())
            }
            (None, Some(wanted)) => packages.satisfies(installed, &wanted),
            (None, None) => true,
        })
    }

    /// Replaces the version `latest` with what it stands for.
    fn resolve_latest(&self, requests: &mut [PackageSpec], packages: &Packages) -> Result<()> {
        packages.refresh_lists_if(self.refresh)?;
        let inventory = packages.inventory()?;
        let mut newer = packages.newer_candidates(&PackageSpec::names(requests))?;
        for request in requests.iter_mut().filter(|request| request.wants_latest()) {
            request.version = newer
                .remove(&request.name)
                .or_else(|| inventory.versions(&request.name).last().cloned());
        }
        Ok(())
    }

    /// What a run would do about `hold`; nothing if it is not given, or cannot be done.
    fn foresee_holds(&self, plan: &Plan, packages: &Packages) -> Result<Vec<HoldOutcome>> {
        let Some(hold) = self.hold else {
            return Ok(Vec::new());
        };
        let Some(held) = packages.holds()? else {
            if hold {
                packages
                    .tool
                    .host
                    .warn("'hold' was ignored: this package manager cannot hold packages");
            }
            return Ok(Vec::new());
        };
        let foresee = |name| packages.hold_outcome(name, hold, held.contains(name) != hold);
        Ok(plan.all_names().into_iter().map(foresee).collect())
    }

    fn set_holds(&self, names: &[&str], packages: &Changing<Packages>) -> Result<Vec<HoldOutcome>> {
        match self.hold {
            Some(hold) if packages.holds()?.is_some() => packages.set_holds(names, hold),
            _ => Ok(Vec::new()),
        }
    }

    fn install(&self, plan: &Plan, packages: &Changing<Packages>) -> Result<Dict> {
        let requests = [plan.targets.clone(), plan.again.clone()].concat();
        if let Some(answers) = &self.debconf {
            crate::modules::debconf::set_file(packages.changer, answers.clone(), None)?;
        }
        packages.install(&requests, self.reinstall)
    }

    /// The tool's success is not enough: it may install nothing, or another package.
    fn arrived(&self, request: &PackageSpec, changes: &Dict, packages: &Packages) -> Result<bool> {
        match request.source {
            Some(_) => Ok(changes.get(&request.name).is_some()),
            None => self.is_met(request, packages),
        }
    }
}

impl State for Installed {
    type Plan = Plan;

    fn check(&self, run: &Run) -> Result<Check<Plan>> {
        let packages = Packages::of(run, &self.options)?;
        let mut requests = self.which.resolve(Some(&self.name), &packages)?;
        if requests.is_empty() {
            return Ok(Check::satisfied(NOTHING_NAMED));
        }
        packages.resolve_virtual(&mut requests)?;
        let mut plan = Plan {
            refreshed: requests.iter().any(PackageSpec::wants_latest),
            ..Plan::default()
        };
        if plan.refreshed {
            self.resolve_latest(&mut requests, &packages)?;
        }
        for request in requests {
            match self.is_met(&request, &packages)? {
                false => plan.targets.push(request),
                true if self.reinstall => plan.again.push(request),
                true => plan.fine.push(request),
            }
        }
        if plan.installs() {
            return Ok(preview_install(plan));
        }
        let holds = self.foresee_holds(&plan, &packages)?;
        let set_to = if self.hold == Some(true) {
            "is set to be held"
        } else {
            "is set not to be held"
        };
        let comment = comment_with_holds(&plan, &holds, |changed| {
            format!("Package {} {set_to}.", changed.name)
        });
        Ok(match holds.iter().any(|hold| hold.change.is_some()) {
            true => Check::needs(plan, comment, Dict::new()),
            false => Check::satisfied(comment),
        })
    }

    /// Asking the tool for versions takes time, so only a dry run does.
    fn rehearse(&self, plan: Plan, preview: Report, run: &Run) -> Result<Report> {
        let packages = Packages::of(run, &self.options)?;
        let named: Vec<PackageSpec> = plan
            .targets
            .into_iter()
            .filter(|it| it.source.is_none())
            .collect();
        if named.is_empty() {
            return Ok(preview);
        }
        if run.is_under_review() {
            // A plan fixes the versions, and those of stale lists may be gone. A fault shows
            // when the real run refreshes.
            let _ = packages.refresh_lists_if(self.refresh);
        }
        // A repository that an earlier state adds is not there yet, so not knowing is no error.
        let names = PackageSpec::names(&named);
        let candidates = packages
            .manager
            .candidates(&packages.tool, &names)
            .unwrap_or_default();
        let offered = match named.iter().any(|request| request.version.is_some()) {
            true => packages.offered(&names).unwrap_or_default(),
            false => Default::default(),
        };
        let mut chosen = BTreeMap::new();
        for request in &named {
            let version = match request.constraint() {
                None => candidates.get(&request.name),
                Some(wanted) => offered
                    .get(&request.name)
                    .and_then(|all| packages.best_of(all, &wanted)),
            };
            chosen.extend(version.map(|version| (request.name.clone(), version.clone())));
        }
        packages.prefer_reviewed(&mut chosen)?;
        for (name, version) in &chosen {
            (preview.changes).insert(name.as_str(), version_change("", version));
        }
        Ok(preview)
    }

    fn apply(&self, mut plan: Plan, run: &Changer) -> Result<Report> {
        let packages = run.using(Packages::of(run, &self.options)?);
        if !plan.installs() {
            let holds = self.set_holds(&plan.all_names(), &packages)?;
            let comment = comment_with_holds(&plan, &holds, |changed| changed.comment.clone());
            return Ok(Report::new(comment, with_hold_changes(Dict::new(), &holds)));
        }
        self.prepare(&mut plan, &packages)?;
        let changes = self.install(&plan, &packages)?;
        self.conclude(plan, changes, &packages)
    }
}

impl Joinable for Installed {
    fn options(&self) -> &Options {
        &self.options
    }

    fn targets(plan: &Plan) -> Vec<PackageSpec> {
        plan.targets.clone()
    }

    fn without_refresh(self) -> Self {
        let refresh = Some(false);
        Self { refresh, ..self }
    }

    fn prepare(&self, plan: &mut Plan, packages: &Packages) -> Result<()> {
        let from_repository =
            (plan.targets.iter().chain(&plan.again)).any(|it| it.source.is_none());
        if !plan.refreshed && (from_repository || self.refresh == Some(true)) {
            let refreshed = packages.refresh_lists_if(self.refresh);
            refreshed.explain(|| "An error was encountered while installing package(s)")?;
            plan.refreshed = true;
        }
        Ok(())
    }

    fn conclude(
        &self,
        mut plan: Plan,
        changes: Dict,
        packages: &Changing<Packages>,
    ) -> Result<Report> {
        packages.resolve_virtual(&mut plan.targets)?;
        let (mut arrived, mut failed) = (Vec::new(), Vec::new());
        for request in &plan.targets {
            let list = if self.arrived(request, &changes, packages)? {
                &mut arrived
            } else {
                &mut failed
            };
            list.push(request.clone());
        }
        let mut present = plan.all_names();
        present.retain(|name| failed.iter().all(|request| request.name != *name));
        let holds = self
            .set_holds(&present, packages)
            .map_err(|error| error.with_changes(changes.clone()))?;
        let comment = describe(&plan, &arrived, &failed, &holds);
        Ok(Report::new(comment, with_hold_changes(changes, &holds)).succeeded(failed.is_empty()))
    }
}

fn labels(requests: &[PackageSpec]) -> String {
    requests
        .iter()
        .map(PackageSpec::label)
        .collect::<Vec<_>>()
        .join(", ")
}

fn preview_install(plan: Plan) -> Check<Plan> {
    let mut lines = Vec::new();
    if !plan.targets.is_empty() {
        let names = PackageSpec::names(&plan.targets).join(", ");
        lines.push(format!(
            "The following packages would be installed/updated: {names}"
        ));
    }
    if !plan.again.is_empty() {
        lines.push(format!(
            "The following packages would be reinstalled: {}",
            labels(&plan.again)
        ));
    }
    let names: Vec<String> = plan
        .targets
        .iter()
        .chain(&plan.again)
        .map(|it| it.name.clone())
        .collect();
    let changes = Dict::new();
    for name in &names {
        changes.insert(name.as_str(), version_change("", "installed"));
    }
    promising_all(Check::needs(plan, lines.join("\n"), changes), names)
}

fn comment_with_holds(
    plan: &Plan,
    holds: &[HoldOutcome],
    of_change: impl Fn(&HoldOutcome) -> String,
) -> String {
    let (changed, kept): (Vec<_>, Vec<_>) = holds.iter().partition(|hold| hold.change.is_some());
    let lines = changed
        .into_iter()
        .map(of_change)
        .chain(kept.into_iter().map(|hold| hold.comment.clone()));
    lines.fold(plan.nothing_to_install(), |comment, line| {
        format!("{comment}.\n{line}")
    })
}

/// A package that was both installed and held shows both, on two lines.
fn with_hold_changes(changes: Dict, holds: &[HoldOutcome]) -> Dict {
    for (name, (old, new)) in holds
        .iter()
        .filter_map(|hold| Some((&hold.name, hold.change?)))
    {
        let versions = changes.get_dict(name).unwrap_or_default();
        for (key, state) in [("old", old), ("new", new)] {
            let version = versions.get_str(key).filter(|version| !version.is_empty());
            versions.insert(
                key,
                version.map_or(state.to_owned(), |version| format!("{version}\n{state}")),
            );
        }
        changes.insert(name.as_str(), versions);
    }
    changes
}

fn describe(
    plan: &Plan,
    arrived: &[PackageSpec],
    failed: &[PackageSpec],
    holds: &[HoldOutcome],
) -> String {
    let counted = |count| match count {
        1 => "1 targeted package was".to_owned(),
        count => format!("{count} targeted packages were"),
    };
    let hold_lines = |changed| {
        holds
            .iter()
            .filter(move |it| it.change.is_some() == changed)
            .map(|it| it.comment.clone())
    };
    let mut lines = Vec::new();
    if !failed.is_empty() {
        lines.push(format!(
            "The following packages failed to install/update: {}",
            labels(failed)
        ));
    }
    match labels(arrived) {
        names if names.is_empty() => {}
        names if names.len() < 20 => lines.push(format!(
            "The following packages were installed/updated: {names}"
        )),
        _ => lines.push(format!("{} installed/updated.", counted(arrived.len()))),
    }
    lines.extend(hold_lines(true));
    match plan.fine.len() {
        0 => {}
        1..=20 => lines.push(format!(
            "The following packages were already installed: {}",
            labels(&plan.fine)
        )),
        count => lines.push(format!("{} already installed", counted(count))),
    }
    lines.extend(hold_lines(false));
    lines.extend(
        plan.again
            .iter()
            .map(|request| format!("Package {} was reinstalled.", request.label())),
    );
    lines.join("\n")
}
