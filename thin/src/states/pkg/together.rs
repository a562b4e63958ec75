//! Several states' plans as one transaction.

use std::collections::HashMap;
use std::sync::Arc;

use super::share::{Share, has_changes, take_changes};
use crate::modules::pkg::{Inventory, Options, PackageSpec, Packages};
use crate::prelude::*;

/// A state whose plan can be carried out along with those of others of its kind.
pub trait Joinable: State {
    const REMOVES: bool = false;

    fn options(&self) -> &Options;

    /// The packages that the plan is to change.
    fn targets(plan: &Self::Plan) -> Vec<PackageSpec>;

    #[must_use]
    fn without_refresh(self) -> Self {
        self
    }

    /// Fetches the lists, if the check has left that to the change.
    fn prepare(&self, _plan: &mut Self::Plan, _packages: &Packages) -> Result<()> {
        Ok(())
    }

    fn transact(targets: &[PackageSpec], packages: &Changing<Packages>) -> Result<Dict> {
        packages.install(targets, false)
    }

    /// What the state says, once a transaction has made these changes for it.
    fn conclude(
        &self,
        plan: Self::Plan,
        changes: Dict,
        packages: &Changing<Packages>,
    ) -> Result<Report>;
}

struct Member<S: State> {
    /// Its place in the run.
    index: usize,
    state: S,
    plan: S::Plan,
    targets: Vec<PackageSpec>,
}

/// Its first member leads it, and lends it its options.
pub struct Transaction<S: State> {
    members: Vec<Member<S>>,
    versions: HashMap<String, Option<String>>,
}

impl<S: Joinable> Transaction<S> {
    pub fn begin(index: usize, state: S, mut plan: S::Plan, host: &Host) -> Result<Self> {
        state.prepare(&mut plan, &Packages::of(host, state.options())?)?;
        let mut transaction = Self {
            members: Vec::new(),
            versions: HashMap::new(),
        };
        transaction.add(index, state, plan);
        Ok(transaction)
    }

    /// False if the state must wait for this transaction, as it has its own word on a package in it.
    pub fn join(&mut self, index: usize, state: S, plan: S::Plan) -> bool {
        let targets = S::targets(&plan);
        let is_new = |it: &PackageSpec| !self.versions.contains_key(&it.name);
        if !targets.iter().all(is_new) {
            let is_repeat = |it: &PackageSpec| self.versions.get(&it.name) == Some(&it.version);
            return targets.iter().all(is_repeat);
        }
        self.add(index, state, plan);
        true
    }

    fn add(&mut self, index: usize, state: S, plan: S::Plan) {
        let targets = S::targets(&plan);
        let versions = targets.iter().cloned().map(|it| (it.name, it.version));
        self.versions.extend(versions);
        self.members.push(Member {
            index,
            state,
            plan,
            targets,
        });
    }

    pub fn states(&self) -> Vec<usize> {
        self.members.iter().map(|member| member.index).collect()
    }

    /// For a leader that no other state has joined.
    pub fn apply_alone(mut self, changer: &Changer) -> Result<Report> {
        let leader = self.members.swap_remove(0);
        leader.state.apply(leader.plan, changer)
    }

    /// Gives each state that has had its chance, with its share if it has one. Whatever fails here
    /// is left to each state's own turn, which finds the cause.
    pub fn commit(mut self, changer: &Changer) -> Result<Vec<(usize, Option<Share>)>> {
        let options = Options {
            // A package that must make way goes in its rival's own turn: what comes before that
            // may stop its service, or save its data.
            keeps_others: true,
            ..self.members[0].state.options().clone()
        };
        let packages = changer.using(Packages::of(changer, &options)?);
        let (before, mut shares) = (packages.inventory()?, Vec::new());
        let mut outcome = S::transact(&self.targets(), &packages);
        let was_refused = |error: &Error| error.changes.as_ref().is_none_or(Dict::is_empty);
        if outcome.as_ref().is_err_and(was_refused)
            && let Some(place) = self.first_unknown(&packages)
        {
            // Those after it may have a transaction of their own.
            shares.push((self.members[place].index, None));
            self.members.truncate(place);
            if self.members.is_empty() {
                return Ok(shares);
            }
            outcome = S::transact(&self.targets(), &packages);
        }
        shares.extend(self.share_out(outcome, &before, &packages));
        Ok(shares)
    }

    fn targets(&self) -> Vec<PackageSpec> {
        (self.members.iter().flat_map(|it| it.targets.clone())).collect()
    }

    /// The place of the first member with a name that no repository has.
    fn first_unknown(&self, packages: &Packages) -> Option<usize> {
        if S::REMOVES {
            return None;
        }
        let targets = self.targets();
        let names = PackageSpec::names(&targets);
        let known = packages.manager.candidates(&packages.tool, &names).ok()?;
        let is_unknown = |target: &PackageSpec| !known.contains_key(&target.name);
        (self.members.iter()).position(|member| member.targets.iter().any(is_unknown))
    }

    /// The leader also gets the changes that no state has named, such as dependencies.
    fn share_out(
        self,
        outcome: Result<Dict>,
        before: &Arc<Inventory>,
        packages: &Changing<Packages>,
    ) -> Vec<(usize, Option<Share>)> {
        let (rest, failure) = match outcome {
            Ok(changes) => (changes, None),
            Err(mut error) => (error.changes.take().unwrap_or_default(), Some(error)),
        };
        let (mut shares, mut all_are_met) = (Vec::new(), true);
        for (place, mut member) in self.members.into_iter().enumerate().rev() {
            if !S::REMOVES {
                // If this fails, the leader reports the provider.
                let _ = packages.resolve_virtual(&mut member.targets);
            }
            let changes = match place {
                0 => rest.clone(),
                _ => take_changes(&rest, &member.targets),
            };
            let report = (member.state).conclude(member.plan, changes.clone(), packages);
            let report = report.ok().filter(|it| it.result == Some(true));
            all_are_met &= report.is_some();
            let share = match (report, &failure) {
                (None, _) => Some(Share::Begun {
                    changes,
                    awaited: if S::REMOVES {
                        Vec::new()
                    } else {
                        member.targets
                    },
                    before: Arc::clone(before),
                }),
                // No state's own turn would meet the tool's complaint again.
                (_, Some(error)) if place == 0 && all_are_met => {
                    let report = Report::new(&error.message, changes).succeeded(false);
                    Some(Share::Whole(report.into()))
                }
                (Some(report), _) => has_changes(&changes).then(|| Share::Whole(report.into())),
            };
            shares.push((member.index, share));
        }
        shares
    }
}
