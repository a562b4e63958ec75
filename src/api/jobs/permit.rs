//! Whether a user may run a job on its hosts. All of this blocks.

use std::collections::{HashMap, HashSet};
use std::slice;

use rsalt_value::{Args, Dict};

use crate::api::Server;
use crate::api::access::{Reach, User};
use crate::api::exchange::{Problem, Result};
use crate::library::again::Lookup;
use crate::library::{Job, Refusal};
use crate::model::{Host, JobSpec, ORCHESTRATE, Work};
use crate::roster::{Target, TargetKind};

impl Server {
    /// The hosts of the job's target, or else those with `ids`, if the user may run it on all.
    pub(super) fn permitted_hosts(
        &self,
        user: &User,
        job: &Job,
        ids: Option<&[String]>,
        roster: &mut Option<Vec<Host>>,
    ) -> Result<Vec<Host>> {
        // Before the target is looked at, so that a refusal tells nothing of the roster.
        self.check_job_reach(user, job, &[])?;
        if job.is_orchestration() {
            return Ok(match &job.earlier {
                Some(stored) if ids.is_some_and(|ids| !ids.is_empty()) => {
                    self.controller.hosts_of(stored, &[], Lookup::Listed)?
                }
                Some(_) => Vec::new(),
                None => vec![Host::controller(&self.controller.config)],
            });
        }
        let all = match (&job.inventory, roster) {
            (Some(inventory), _) => {
                self.check_inventory(user, job, inventory)?;
                self.controller.hosts_in(Some(inventory))?
            }
            (None, Some(read)) => read.clone(),
            (None, unread) => unread.insert(self.controller.hosts_in(None)?).clone(),
        };
        let hosts: Vec<Host> = match ids {
            Some(ids) => {
                let all = all.into_iter();
                let mut all = HashMap::<_, _>::from_iter(all.map(|host| (host.id.clone(), host)));
                let hosts = ids.iter().filter_map(|id| all.remove(id));
                hosts.map(|host| job.target.with_its_user(host)).collect()
            }
            None => {
                let is_in_reach = |host: &Host| {
                    self.check_job_reach(user, job, slice::from_ref(host))
                        .is_ok()
                };
                self.targeted(user, job, all, &is_in_reach)?
            }
        };
        self.check_job_reach(user, job, &hosts)?;
        Ok(hosts)
    }

    pub(in crate::api) fn targeted(
        &self,
        user: &User,
        job: &Job,
        hosts: Vec<Host>,
        may_ask: &dyn Fn(&Host) -> bool,
    ) -> Result<Vec<Host>> {
        self.check_target(user, &job.target)?;
        Ok(self
            .controller
            .for_job(job)
            .choose(&job.target, hosts, may_ask)?)
    }

    pub(in crate::api) fn check_target(&self, user: &User, target: &Target) -> Result<()> {
        if looks_at_pillar(target) && !user.rules.may_see_pillar() {
            return Err(Problem::forbidden(
                "a pillar target needs the right to run pillar.items on every host",
            ));
        }
        Ok(())
    }

    pub(super) fn check_could_have_run(&self, user: &User, stored: &JobSpec) -> Result<()> {
        let work = stored.call.shown();
        if let Some(inventory) = stored.known_inventory() {
            return self.check_inline(user, &[work], &inventory);
        }
        let hosts = self.store.hosts(&stored.jid)?;
        let ids = Vec::from_iter(hosts.into_iter().map(|host| host.id));
        let hosts = self.controller.hosts_of(stored, &ids, Lookup::Listed)?;
        self.check_reach(user, &work, &hosts)
    }

    /// The job's work, and its health command as the `cmd.run` that it amounts to. The master
    /// config's own command needs no right.
    fn all_work_of(&self, user: &User, job: &Job) -> Vec<Work> {
        let usual = &self.controller.config.settings.caution.health;
        let own = (job.caution.health.as_ref()).filter(|it| Some(*it) != usual.as_ref());
        let health = own.map(|command| Work::Call {
            function: "cmd.run".to_owned(),
            args: Args::new().arg(command.as_str()),
        });
        [self.as_rules_see_it(user, job)]
            .into_iter()
            .chain(health)
            .collect()
    }

    pub(super) fn check_job_reach(&self, user: &User, job: &Job, hosts: &[Host]) -> Result<()> {
        let all = self.all_work_of(user, job);
        if job.is_orchestration() {
            self.check_may_orchestrate(user, &job.work)?;
            crate::api::orchestrate::check_request(job)?;
            // Its steps' hosts are not known yet, and a health command would run on them.
            let is_bounded = |work: &Work| !matches!(user.rules.reach(work), Reach::Everywhere);
            return match all.iter().skip(1).any(is_bounded) {
                true => Err(Problem::forbidden(
                    "a health command for an orchestration needs the right to run it on every host",
                )),
                false => Ok(()),
            };
        }
        (all.iter()).try_for_each(|work| self.check_reach(user, work, hosts))
    }

    pub(super) fn check_inventory(&self, user: &User, job: &Job, inventory: &Dict) -> Result<()> {
        self.check_inline(user, &self.all_work_of(user, job), inventory)
    }

    fn check_reach(&self, user: &User, work: &Work, hosts: &[Host]) -> Result<()> {
        if work.function().starts_with(ORCHESTRATE) {
            return self.check_may_orchestrate(user, work);
        }
        if hosts.iter().any(|host| host.is_controller) {
            return Err(Problem::forbidden(
                "this step ran on the controller; act on its orchestration instead",
            ));
        }
        let Reach::Within(targets) = user.rules.reach(work) else {
            return Ok(());
        };
        let refusal = |place| {
            let (name, function) = (&user.name, work.function());
            Problem::forbidden(format!("{name} may not run {function} {place}"))
        };
        if targets.is_empty() {
            return Err(refusal("with these arguments"));
        }
        let mut left = hosts.to_vec();
        for expression in targets {
            if left.is_empty() {
                break;
            }
            let rule = Target::new(TargetKind::Compound, expression);
            let covered = self.among(&rule, left.clone()).unwrap_or_else(|error| {
                log::warn!("`external_auth`: the rule `{expression}`: {error}");
                Vec::new()
            });
            let covered = HashSet::<_>::from_iter(covered.into_iter().map(|host| host.id));
            left.retain(|host| !covered.contains(&host.id));
        }
        match left.is_empty() {
            true => Ok(()),
            false => Err(refusal("on every host of this target")),
        }
    }

    /// An inline host may have any address and any groups, so no target rule could hold it.
    fn check_inline(&self, user: &User, all: &[Work], inventory: &Dict) -> Result<()> {
        let is_unbounded = |work: &Work| matches!(user.rules.reach(work), Reach::Everywhere);
        if !user.rules.gives_hosts || !all.iter().all(is_unbounded) {
            return Err(Problem::forbidden(
                "inline hosts need the rule '@hosts', and the right to run this on any host",
            ));
        }
        // Its grains and its pushed files would be kept as those of the roster's host.
        let roster = match self.controller.hosts_in(None) {
            Err(_) if !self.controller.records().roster().file().exists() => Vec::new(),
            roster => roster?,
        };
        match roster.iter().find(|host| inventory.contains_key(&host.id)) {
            Some(Host { id, .. }) => Err(Problem::invalid(format!(
                "`{id}` is in the roster, so an inline host cannot have that id"
            ))),
            None => Ok(()),
        }
    }

    fn among(&self, target: &Target, hosts: Vec<Host>) -> Result<Vec<Host>, Refusal> {
        let controller = &self.controller;
        let found = target.among(&controller.config, hosts, &controller.records());
        found.map_err(Refusal::Job)
    }
}

/// Whether a target matches tells a secret, one letter at a time.
fn looks_at_pillar(target: &Target) -> bool {
    let is_pillar = |word: &str| {
        let prefix = word.split_once('@').map(|(prefix, _)| prefix);
        prefix.is_some_and(|prefix| prefix.contains(['I', 'J']))
    };
    match target.kind {
        TargetKind::Pillar | TargetKind::PillarPcre => true,
        TargetKind::Compound => target.expression.split_whitespace().any(is_pillar),
        _ => false,
    }
}
