//! `aggregate`: one transaction does the work of a package state, and of later ones that are sure
//! to run. Each of them still takes its turn and checks the host, and then reports its own share.

use rsalt_engine::{Outlook, Upcoming};

use super::execute::Execution;
use super::slots;
use super::task::Task;
use super::undo::authors;
use crate::host::edit_lock;
use crate::prelude::*;
use crate::states::pkg::{Installed, Joinable, Latest, Purged, Removed, Share, Transaction};

/// Arguments in which the states of one transaction may differ.
const OWN_ARGUMENTS: [&str; 17] = [
    "aggregate",
    "check_cmd",
    "creates",
    "failhard",
    "fire_event",
    "force_reload_modules",
    "name",
    "name_order",
    "onlyif",
    "parallel",
    "pkgs",
    "reload_grains",
    "reload_modules",
    "reload_pillar",
    "retry",
    "unless",
    "version",
];
/// They can only be judged in the state's own turn.
const CONDITIONS: [&str; 3] = ["creates", "onlyif", "unless"];
/// With any of these, a state does more than one transaction, or something else.
const SOLITARY_ARGUMENTS: [&str; 6] = [
    "debconf",
    "download_only",
    "downloadonly",
    "hold",
    "reinstall",
    "sources",
];
/// No install is moved ahead of these, even where no requisite says so.
const PACKAGE_FAMILIES: [&str; 3] = ["debconf", "pkg", "pkgrepo"];
const PACKAGE_PATHS: [&str; 9] = [
    "/etc/apk",
    "/etc/apt",
    "/etc/dnf",
    "/etc/dpkg",
    "/etc/pacman",
    "/etc/pki/rpm-gpg",
    "/etc/yum",
    "/etc/zypp",
    "/usr/sbin/policy-rc.d",
];
/// Keeps the tool's command line short.
const MOST_STATES: usize = 500;

/// What aggregation has made of a state.
#[derive(Default)]
pub struct Part {
    /// It has had its chance at a transaction, and does by itself whatever is left.
    is_spent: bool,
    /// The state under which the journal keeps its changes.
    pub leader: Option<usize>,
    share: Option<Share>,
}

impl Execution<'_> {
    /// Runs the transaction that this state leads, if it leads one. With a report, nothing is left
    /// for the state to do.
    pub(super) fn aggregate(&self) -> Result<Option<Report>> {
        if !may_aggregate(&self.host, self.task) {
            return Ok(None);
        }
        match self.task.chunk.fun.as_str() {
            "installed" => self.lead::<Installed>(),
            "latest" => self.lead::<Latest>(),
            "removed" => self.lead::<Removed>(),
            "purged" => self.lead::<Purged>(),
            _ => Ok(None),
        }
    }

    /// Adds the state's share of a transaction to what it has found in its own turn.
    pub(super) fn with_share(&self, own: Report) -> Report {
        let share = self.task.part.lock().share.take();
        match share {
            Some(share) => share.add_to(own, &self.host),
            None => own,
        }
    }

    #[expect(clippy::disallowed_methods, reason = "a real run applies")]
    fn lead<S: Joinable>(&self) -> Result<Option<Report>> {
        if self.followers::<S>().next().is_none() {
            return Ok(None);
        }
        edit_lock::scope(&self.host, true, || {
            let state = S::bind(self.task.arguments(S::SIGNATURE))?;
            let plan = match state.check(&self.tasks.view(&self.host, self.task, &[]))? {
                Check::Done(report) => return Ok(Some(report)),
                Check::Blocked { error, .. } => return Err(error),
                Check::Needs { plan, .. } => plan,
            };
            self.host.link().hurry_progress();
            Changer::grant(&self.host.clone().journaled(), |changer| {
                let mut transaction = Transaction::begin(self.index, state, plan, changer)?;
                self.gather(&mut transaction);
                match transaction.states()[..] {
                    [_] => transaction.apply_alone(changer).map(Some),
                    _ => self.commit(transaction, changer).map(|()| None),
                }
            })
        })
    }

    /// The later states that may join this one, in order.
    fn followers<S: Joinable>(&self) -> impl Iterator<Item = usize> {
        let shared = shared_arguments(self.task);
        let joins = move |task: &Task| {
            task.chunk.fun == self.task.chunk.fun
                && may_aggregate(&self.host, task)
                && !CONDITIONS.iter().any(|it| task.chunk.low.contains_key(it))
                && shared_arguments(task) == shared
        };
        let verdicts = (0..).map_while(self.upcoming).map_while(move |next| {
            let Upcoming { state, outlook } = next;
            let task = &self.tasks[state];
            match outlook {
                Outlook::HeldBack => Some(None),
                Outlook::Due if joins(task) => Some(Some(state)),
                // What comes before a removal may stop a service, or save its data.
                _ if S::REMOVES || bears_on_packages(task) => None,
                _ => Some(None),
            }
        });
        verdicts.flatten().take(MOST_STATES)
    }

    /// It stops at the first state that cannot join, so that packages come in their order.
    fn gather<S: Joinable>(&self, transaction: &mut Transaction<S>) {
        for index in self.followers::<S>() {
            let task = &self.tasks[index];
            let host = task.scope(&self.host);
            // The lists are as fresh as the leader has asked for.
            let Ok(state) = S::bind(task.arguments(S::SIGNATURE)).map(S::without_refresh) else {
                return;
            };
            let goes_on = match state.check(&self.tasks.view(&host, task, &[])) {
                Ok(Check::Done(report)) => report.result == Some(true),
                Ok(Check::Needs { plan, .. }) => transaction.join(index, state, plan),
                Ok(Check::Blocked { .. }) | Err(_) => false,
            };
            if !goes_on {
                return;
            }
        }
    }

    fn commit<S: Joinable>(&self, transaction: Transaction<S>, changer: &Changer) -> Result<()> {
        // Noted first, since the tool runs on after a kill.
        let states = transaction.states();
        for state in &states[1..] {
            self.tasks[*state].part.lock().leader = Some(self.index);
            (self.note_start)(*state);
        }
        authors::expect_services_of(&self.host, self.tasks, &states[1..]);
        for (state, share) in transaction.commit(changer)? {
            let mut part = self.tasks[state].part.lock();
            (part.is_spent, part.share) = (true, share);
        }
        for state in states {
            let mut part = self.tasks[state].part.lock();
            part.leader = part.leader.filter(|_| part.has_share());
        }
        Ok(())
    }
}

impl Part {
    pub fn has_share(&self) -> bool {
        self.share.is_some()
    }
}

fn may_aggregate(host: &Host, task: &Task) -> bool {
    let (low, family) = (&task.chunk.low, Value::from("pkg"));
    let is_given = |name: &&str| low.get(name).is_some_and(|it| !it.is_none());
    let has_slot = || Value::from(low.clone()).to_string().contains(slots::PREFIX);
    let is_asked = || match low.get("aggregate").or(host.option("state_aggregate")) {
        Some(Value::List(families)) => families.iter().any(|it| it == family),
        setting => setting.and_then(|it| it.as_bool()) == Some(true),
    };
    task.chunk.state == "pkg"
        && is_asked()
        && task.need.is_none()
        && !task.part.lock().is_spent
        && !SOLITARY_ARGUMENTS.iter().any(is_given)
        && !has_slot()
}

fn shared_arguments(task: &Task) -> Value {
    let arguments = task.chunk.arguments();
    for name in OWN_ARGUMENTS {
        arguments.remove(name);
    }
    arguments.into()
}

fn bears_on_packages(task: &Task) -> bool {
    let name = &task.declared.name;
    PACKAGE_FAMILIES.contains(&task.chunk.state.as_str())
        || PACKAGE_PATHS.iter().any(|path| name.starts_with(path))
}
