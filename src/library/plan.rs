//! Making a plan, reading it, and applying it.

use std::collections::HashSet;
use std::sync::Arc;

use rsalt_wire::Jid;

use super::again::{self, Lookup};
use super::{Controller, Error, Hosts, Job, Refusal, inventory, off_thread};
use crate::config::as_flag;
use crate::jobs::{self, is_state_run};
use crate::model::{JobSpec, Missing, Pace, Plan, PlanRole, Work, operator};

const TEST: &str = "test";

impl Job {
    /// Makes a state run a dry run that is kept as a plan. Once it has ended, read it with
    /// [`Controller::plan`], and apply it with [`Job::apply_plan`].
    ///
    /// The dry run goes to all hosts at once. Its pace and safeguards are kept for the job that applies it.
    pub fn plan(mut self) -> Self {
        self.provenance.plan = Some(PlanRole::Makes);
        if let Work::Call { args, .. } = &mut self.work
            && !args.named.keys().any(|name| is_test(name))
        {
            args.named.insert(TEST.to_owned(), true.into());
        }
        self
    }

    /// Applies the plan of this jid, on the hosts where it has changes. A host where anything has
    /// moved since is left untouched, and fails. A plan is used once, within 7 days.
    ///
    /// The store holds no secrets. Give those arguments again with [`Job::arg`], [`Job::kwarg`] and
    /// [`Job::pillar`], and hosts that have passwords with [`Job::hosts`].
    pub fn apply_plan(jid: impl Into<String>) -> Self {
        Self {
            plan_to_apply: Some(jid.into()),
            ..Self::new("*", "state.apply")
        }
    }

    /// This job's own settings, with the target and inputs of a plan. `work` is the plan's, with its
    /// secrets.
    pub(crate) fn applying(mut self, plan: &JobSpec, mut work: Work) -> Self {
        if let Work::Call { args, .. } = &mut work {
            args.named.retain(|name, _| !is_test(name));
            args.named.insert(TEST.to_owned(), false.into());
        }
        let same = again::job_of(plan, work);
        (self.target, self.work) = (same.target, same.work);
        (self.inventory, self.earlier) = (same.inventory, same.earlier);
        self.caution = self.caution.over(&same.caution);
        self.pace = self.pace.over(&Pace::of(&plan.overrides));
        self.provenance.plan = Some(PlanRole::Applies(plan.jid.clone()));
        self
    }

    pub(crate) fn makes_plan(&self) -> bool {
        self.provenance.plan == Some(PlanRole::Makes)
    }

    /// The plan that it makes or applies. A retry is held to the plan of the job that it repeats.
    pub(crate) fn plan_role(&self) -> Option<PlanRole> {
        let repeated = self.provenance.retry.as_ref().and(self.earlier.as_ref());
        let inherited = repeated.and_then(|job| job.provenance.plan.clone());
        let inherited = inherited.filter(|role| *role != PlanRole::Makes);
        inherited.or_else(|| self.provenance.plan.clone())
    }
}

impl Controller {
    /// The plan that a [`Job::plan`] made, as far as its hosts have answered.
    pub async fn plan(&self, jid: &str) -> Result<Plan, Error> {
        let (controller, jid) = (self.clone(), jid.to_owned());
        let read = off_thread(move || {
            let job = controller.job_named(&jid)?;
            Ok::<_, Refusal>(jobs::plan::read(controller.store()?, &job)?)
        });
        read.await.map_err(Error)
    }

    /// Checks a job that has to do with a plan, and gives it what it needs from the store. It blocks.
    pub(super) fn with_its_plan(&self, mut job: Job) -> Result<Job, Refusal> {
        if let Some(jid) = job.plan_to_apply.take() {
            job = self.application(job, &jid)?;
        }
        job.provenance.plan = job.plan_role();
        match &job.provenance.plan {
            Some(PlanRole::Makes) if !self.keeps_jobs() => return Err(Refusal::NoStore),
            Some(PlanRole::Makes) => check_can_be_planned(&job.work)?,
            Some(PlanRole::Applies(plan)) if job.reviewed.is_empty() => {
                let ids = HashSet::<&str>::from_iter(job.chosen().iter().map(|it| &*it.id));
                let plans = jobs::plan::of_hosts(self.store()?, plan, &|id| ids.contains(id))?;
                job.reviewed = Arc::new(plans);
            }
            // An orchestration gives its steps their plans.
            Some(PlanRole::Applies(_)) | None => {}
        }
        Ok(job)
    }

    fn job_named(&self, jid: &str) -> Result<JobSpec, Refusal> {
        let (jid, user) = (jid.parse::<Jid>().map_err(Refusal::job)?, operator());
        Ok(self.store()?.named(&jid, &|job| job.is_by(&user))?)
    }

    /// What a program asked for with [`Job::apply_plan`], on its hosts.
    fn application(&self, mut asked: Job, jid: &str) -> Result<Job, Refusal> {
        let stored = self.job_named(jid)?;
        let ids = jobs::plan::read_unused(self.store()?, &stored)?.changed;
        let given = match (&asked.work, &asked.provenance.plan) {
            (Work::Call { args, .. }, None) => args.clone(),
            _ => return Err(Refusal::job("a job cannot both apply a plan and make one")),
        };
        let missing = |what: String| {
            Refusal::job(format!(
                "{what} may be secret, so it was not stored; give it again"
            ))
        };
        let (work, spare) = stored.call.with_secrets(given, |secret| {
            Err(missing(match secret {
                Missing::Place(place) => format!("argument {place}"),
                Missing::Name(name) => format!("`{name}`"),
            }))
        })?;
        if !spare.is_empty() {
            return Err(Refusal::job("a plan is applied with no new argument"));
        }
        let own_hosts = std::mem::replace(&mut asked.hosts, Hosts::Roster);
        let mut job = asked.applying(&stored, work);
        let hosts = if let Hosts::Given(hosts) = own_hosts {
            let given = job.inventory.insert(inventory(hosts)?);
            let (mut hosts, ids) = (self.hosts_in(Some(given))?, HashSet::<_>::from_iter(ids));
            hosts.retain(|host| ids.contains(&host.id));
            match stored.is_orchestration() {
                true => self.hosts_of(&stored, &[], Lookup::Listed)?,
                false => hosts,
            }
        } else if let Some((id, key)) = (stored.inventory.as_ref()).and_then(|it| it.first_secret())
        {
            return Err(missing(format!("`{key}` of the host `{id}`")));
        } else {
            self.hosts_of(&stored, &ids, Lookup::Listed)?
        };
        match hosts.is_empty() {
            true => Err(Refusal::NoHosts),
            false => Ok(job.on(hosts)),
        }
    }
}

pub(crate) fn check_can_be_planned(work: &Work) -> Result<(), Refusal> {
    match work {
        Work::Call { function, args } if is_state_run(function) => {
            let mut tests = args.named.iter().filter(|(name, _)| is_test(name));
            match tests.all(|(_, value)| as_flag(value) == Some(true)) {
                true => Ok(()),
                false => Err(Refusal::job(
                    "a plan is a dry run, so it cannot go with test=False",
                )),
            }
        }
        _ => Err(Refusal::job(
            "only a state run, such as state.apply or state.single, can be planned: nothing else has a dry run",
        )),
    }
}

fn is_test(name: &str) -> bool {
    name.eq_ignore_ascii_case(TEST)
}
