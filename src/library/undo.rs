//! Undoing a stored job, as a job of its own. All of this blocks.

use std::collections::HashSet;

use indexmap::IndexMap;
use rsalt_value::Args;
use rsalt_wire::Jid;

use super::again::{self, Lookup};
use super::{Controller, Hosts, Job, Refusal, inventory};
use crate::jobs::{Store, changes_nothing, is_state_run};
use crate::model::{
    self, Argument, Cause, Caution, Config, Fault, Host, Inventory, JobSpec, Provenance, Work,
};
use crate::roster::{Target, TargetKind};

pub const UNDO: &str = "state.undo";

/// What undoing a job comes to.
pub struct UndoPlan {
    /// The job and its retries, newest first.
    pub jobs: Vec<JobSpec>,
    /// The hosts that they may have changed, each with the address that it had.
    pub hosts: IndexMap<String, String>,
}

impl UndoPlan {
    pub fn of(store: &Store, config: &Config, job: &JobSpec) -> Result<Self, Refusal> {
        let store = &store.to_act_on(job)?;
        if let Some(why) = why_no_journal(job, config) {
            let jid = &job.jid;
            let real = store
                .application(jid)?
                .map(|it| format!(". Job {} applied that plan, and is the one to undo", it.jid));
            let real = real.unwrap_or_default();
            return Err(Refusal::job(format!(
                "job {jid} cannot be undone: {why}{real}"
            )));
        }
        let (mut jobs, mut hosts) = (Vec::<JobSpec>::new(), IndexMap::new());
        for member in again::idle_family(store, job)? {
            let of = member.provenance.retry.as_ref().map(|retry| &retry.of);
            if member.jid == job.jid || jobs.iter().any(|it| Some(&it.jid) == of) {
                let stored = store.hosts(&member.jid)?.into_iter();
                hosts.extend(stored.filter_map(|host| Some((host.id, host.journal_at?))));
                jobs.push(member);
            }
        }
        jobs.reverse();
        Ok(Self { jobs, hosts })
    }

    pub fn ids(&self) -> Vec<String> {
        self.hosts.keys().cloned().collect()
    }
}

pub fn why_no_journal(job: &JobSpec, today: &Config) -> Option<String> {
    let function = &job.call.function;
    let why = match &job.inputs {
        _ if job.call.is_raw() => "a raw command keeps no journal",
        _ if !is_state_run(function) && function != "state.test" => {
            return Some(format!(
                "it ran {function}, and only state runs keep a journal"
            ));
        }
        None => "0.1.0 ran it, and kept no journal",
        Some(inputs) if changes_nothing(&job.call.shown(), &inputs.over(today)) => {
            "it was a dry run, which changed nothing"
        }
        _ if Caution::of(&job.overrides).no_undo == Some(true) => {
            "it ran with --no-undo, so its hosts kept no journal"
        }
        _ => return None,
    };
    Some(why.to_owned())
}

/// A look at what an undo would do is not what `last` means to the next undo.
pub fn is_preview(job: &JobSpec, today: &Config) -> bool {
    model::is_undo(&job.call.function) && changes_nothing(&job.call.shown(), today)
}

impl Controller {
    /// `last` is this user's newest job, previews of an undo aside.
    pub(crate) fn job_to_undo(&self, jid: &Jid, user: &str) -> Result<JobSpec, Refusal> {
        let is_meant = |job: &JobSpec| job.is_by(user) && !is_preview(job, &self.config);
        Ok(self.store()?.named(jid, &is_meant)?)
    }

    /// Gives a job from [`Job::undo`] its work and its hosts.
    pub(super) fn resolve_undo(&mut self, mut job: Job, jid: &str) -> Result<Job, Refusal> {
        self.open_store()?;
        let jid: Jid = jid.parse().map_err(Refusal::job)?;
        let user = job.user.clone().unwrap_or_else(model::operator);
        let mut stored = self.job_to_undo(&jid, &user)?;
        if let Hosts::Given(hosts) = std::mem::replace(&mut job.hosts, Hosts::Roster) {
            let whole = Inventory::judged_by(&inventory(hosts)?, |_, _, it| Argument::Plain(it));
            stored.inventory = Some(whole);
        }
        let job = self.undoing(&stored, job, Lookup::Listed)?;
        match job.chosen().is_empty() {
            true => Err(Refusal::NoHosts),
            false => Ok(job),
        }
    }

    /// `asked` gives the named arguments, the rollout, and a target that narrows the hosts. The job
    /// has no hosts if there is nothing to undo.
    pub(crate) fn undoing(
        &self,
        stored: &JobSpec,
        asked: Job,
        lookup: Lookup,
    ) -> Result<Job, Refusal> {
        let plan = UndoPlan::of(self.store()?, &self.config, stored)?;
        if let Some((id, key)) = stored.inventory.as_ref().and_then(Inventory::first_secret) {
            return Err(Refusal::job(format!(
                "job {} was given its hosts by a program, and `{key}` of {id} was not stored. Undo it from there, with those hosts",
                stored.jid
            )));
        }
        let mut args = match &asked.work {
            Work::Call { args, .. } if args.positional.is_empty() => args.clone(),
            _ => return Err(Refusal::job("an undo takes no positional argument")),
        };
        // The undo has the job's settings, in which a later `test: True` would be lost.
        if self.config.settings.test {
            args.named.entry("test".into()).or_insert(true.into());
        }
        let mut jids = Vec::new();
        for job in &plan.jobs {
            match why_no_journal(job, &self.config) {
                Some(why) => log::warn!("The retry {} is not undone: {why}", job.jid),
                None => jids.push(job.jid.as_str().into()),
            }
        }
        args.positional = jids;
        if stored.is_orchestration() {
            let target = asked.target.clone();
            return self.undoing_steps(undo_of(stored, args, asked), target);
        }
        let is_forced = args.named.get("force").is_some_and(|it| it.is_truthy());
        let hosts = self.journal_keepers(stored, &plan, is_forced, lookup)?;
        let controller =
            self.on_cluster_if(stored.provenance.on_cluster || asked.provenance.on_cluster);
        let hosts = controller.narrowed(stored, &asked.target, hosts)?;
        Ok(undo_of(stored, args, asked).on(hosts))
    }

    fn journal_keepers(
        &self,
        stored: &JobSpec,
        plan: &UndoPlan,
        is_forced: bool,
        lookup: Lookup,
    ) -> Result<Vec<Host>, Refusal> {
        let ids = plan.ids();
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let keeper = |(id, found): (&str, Option<Host>)| {
            let then = &plan.hosts[id];
            let fault = match &found {
                None => Some(Fault::new(
                    Cause::NotInRoster,
                    format!("{id} is no longer in the roster, so the job is not undone there"),
                )),
                Some(host) if host.journal_place() != *then && !is_forced => Some(Fault::new(
                    Cause::Config,
                    format!(
                        "the job ran on {then}, and the roster now gives {}, so it is not undone. \
                         If its journal is there all the same, add --force-undo",
                        host.journal_place()
                    ),
                )),
                Some(_) => None,
            };
            Host {
                ruled_out: fault,
                ..found.unwrap_or_else(|| Host::new(id))
            }
        };
        let found = self.look_up(stored, &ids, lookup)?;
        Ok(found.into_iter().map(keeper).collect())
    }

    fn narrowed(
        &self,
        stored: &JobSpec,
        target: &Target,
        hosts: Vec<Host>,
    ) -> Result<Vec<Host>, Refusal> {
        if hosts.is_empty() || (target.kind == TargetKind::Glob && target.expression == "*") {
            return Ok(hosts);
        }
        // A group or a name in the target must exist, so the whole roster is looked at.
        let ids = HashSet::<_>::from_iter(hosts.iter().map(|host| host.id.clone()));
        let mut all = (self.hosts_in(stored.known_inventory().as_ref())).unwrap_or_default();
        all.retain(|host| !ids.contains(&host.id));
        all.extend(hosts);
        let may_ask = |host: &Host| ids.contains(&host.id) && host.ruled_out.is_none();
        let mut found = self.choose(target, all, &may_ask)?;
        found.retain(|host| ids.contains(&host.id) || host.ruled_out.is_some());
        match found.is_empty() {
            true => Err(Refusal::NoHosts),
            false => Ok(found),
        }
    }
}

/// It finds hosts as the stored job did, and takes all else from `asked`.
pub(super) fn undo_of(stored: &JobSpec, args: Args, asked: Job) -> Job {
    let function = UNDO.to_owned();
    let same = again::job_of(stored, Work::Call { function, args });
    Job {
        target: same.target,
        work: same.work,
        inventory: same.inventory,
        earlier: same.earlier,
        undoes: None,
        provenance: Provenance {
            undo_of: Some(stored.jid.clone()),
            ..asked.provenance.clone()
        },
        ..asked
    }
}
