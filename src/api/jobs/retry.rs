//! Runs a stored job again on the hosts that need it.

use std::collections::HashSet;
use std::sync::Arc;

use rsalt_value::{Args, Dict, Value};

use super::Intent;
use crate::api::Server;
use crate::api::access::User;
use crate::api::exchange::{Problem, Result};
use crate::api::order::{self, only, typed};
use crate::config::{as_flag, as_texts};
use crate::jobs::{check_vouched, kept_overrides};
use crate::library::again::{self, RetryPlan};
use crate::library::elsewhere::overrides_here;
use crate::library::{Job, unrecorded_test};
use crate::model::{Caution, Inventory, JobSpec, Missing, Outcome, Pace};

#[rustfmt::skip]
const FIELDS: [&str; 9] = ["outcomes", "untouched", "arg", "kwarg", "words", "pillar", "hosts", "health", "note"];

impl Server {
    /// `fields` choose the outcomes, and give the job's secrets again.
    pub(in crate::api) async fn retry(
        self: &Arc<Self>,
        user: User,
        mut stored: JobSpec,
        fields: Dict,
    ) -> Result<Dict> {
        let intent = Intent::take(&fields)?;
        only(&fields, &FIELDS, "a field")?;
        let spares_untouched =
            typed(&fields, "untouched", "true or false", as_flag)? == Some(false);
        let wanted = typed(&fields, "outcomes", "a list of outcomes", |names| {
            let names = as_texts(names)?.into_iter();
            names.map(|name| Outcome::named(&name).ok()).collect()
        })?;
        supply_secrets(&mut stored.inventory, order::inventory(&fields)?)?;
        let (mut given, member) = (order::arguments(&fields)?, stored.clone());
        let (given, test) = self
            .blocking(move |server| {
                let config = &server.controller.config;
                let test = unrecorded_test::for_retry(&server.store, &member, config, &mut given)?;
                Ok((given, test))
            })
            .await?;
        let mut job = self.same_again(&stored, given, test, "rsalt-ssh --retry-failed")?;
        job.caution.health = order::health(&fields)?.or(job.caution.health);
        job.provenance.note = order::note(&fields)?;
        let (asker, member) = (user.clone(), stored.clone());
        let family = self.blocking(move |server| server.unsettled_family(&asker, &member));
        for mut unsettled in family.await?.into_iter().filter(|_| !intent.is_preview) {
            // With the passwords that the store lacks.
            unsettled.inventory.clone_from(&stored.inventory);
            let collection = self.collect(unsettled).await?;
            self.ended(&collection.jid).await;
        }

        let (job, plan) = self
            .blocking(move |server| {
                let mut wanted: Option<Vec<Outcome>> = wanted;
                // They are those of its steps' hosts.
                let of_steps = wanted.take_if(|_| stored.is_orchestration());
                job.repeats_unknown = of_steps.is_some_and(|it| it.contains(&Outcome::NoReturn));
                let mut plan = RetryPlan::of(&server.store, &stored, wanted.as_deref())?;
                if spares_untouched {
                    let spared = HashSet::<_>::from_iter(&plan.untouched);
                    plan.hosts.retain(|id| !spared.contains(id));
                }
                let ids = Some(&plan.hosts[..]);
                let hosts = server.permitted_hosts(&user, &job, ids, &mut None)?;
                let mut job = user.asking_for(job.on(hosts));
                job.provenance.retry = Some(plan.retry.clone());
                Ok((job, plan))
            })
            .await?;
        let taken = HashSet::<_>::from_iter(job.chosen().iter().map(|host| &host.id));
        let untouched = Value::from_iter(plan.untouched.iter().filter(|id| taken.contains(id)));
        let reply = self.preview_or_launch(&intent, job, &plan.hosts).await?;
        reply.extend(intent.is_preview.then_some(("untouched", untouched)));
        reply.extend(spares_untouched.then_some(("spared", plan.untouched)));
        reply.insert("left_out", plan.unknown);
        Ok(reply)
    }

    /// The job and its retries, as far as hosts may still hold results of them.
    fn unsettled_family(&self, user: &User, member: &JobSpec) -> Result<Vec<JobSpec>> {
        if !user.owns(member) {
            self.check_could_have_run(user, member)?;
        }
        let mut unsettled = Vec::new();
        for job in again::idle_family(&self.store, member)? {
            if self.store.hosts(&job.jid)?.iter().any(|it| it.is_open) {
                unsettled.push(job);
            }
        }
        Ok(unsettled)
    }

    /// The job with its secrets filled in, if this server reaches hosts as the job did.
    pub(super) fn same_again(
        &self,
        stored: &JobSpec,
        given: Args,
        test: Option<bool>,
        instead: &str,
    ) -> Result<Job> {
        let (work, spare) = stored.call.with_secrets(given, |secret| {
            Err(match secret {
                Missing::Place(place) => missing(&format!("argument {place}")),
                Missing::Name(name) => missing(&format!("`{name}`")),
            })
        })?;
        if !spare.is_empty() {
            return Err(Problem::invalid(
                "the same job runs again, so it takes no new argument",
            ));
        }
        self.check_reached_alike(stored, instead)?;
        let mut job = again::job_of(stored, unrecorded_test::add(work, test));
        job.pace = Pace::of(&stored.overrides);
        Ok(job)
    }

    /// `instead` is the command that the operator could use.
    pub(super) fn check_reached_alike(&self, stored: &JobSpec, instead: &str) -> Result<()> {
        let foreign = |name: &str| {
            Problem::conflict(format!(
                "this job was started with its own `{name}`; run: {instead} {}",
                stored.jid
            ))
        };
        let config = &self.controller.config;
        check_vouched(stored)?;
        let inputs = (stored.inputs.as_ref()).filter(|_| stored.elsewhere.is_none());
        if inputs.is_some_and(|inputs| inputs.config_dir != config.config_dir) {
            return Err(foreign("config_dir"));
        }
        let ours = kept_overrides(config, &self.controller.overrides);
        for (name, value) in &overrides_here(stored) {
            let name = name.to_string();
            let own = ours
                .get(&name)
                .or_else(|| config.export(&[&name]).get(&name));
            let is_rollout = Pace::NAMES
                .iter()
                .chain(&Caution::NAMES)
                .any(|it| *it == name);
            if !is_rollout && own.as_ref() != Some(&value) {
                return Err(foreign(&name));
            }
        }
        Ok(())
    }
}

fn missing(what: &str) -> Problem {
    Problem::invalid(format!(
        "{what} may be secret, so it was not stored; send it again"
    ))
}

/// `given` may only fill in what is secret, or repeat what is not.
pub(super) fn supply_secrets(inventory: &mut Option<Inventory>, given: Option<Dict>) -> Result<()> {
    for (id, keys) in given.iter().flatten() {
        for (key, value) in keys.as_dict().into_iter().flatten() {
            let (id, key) = (id.to_string(), key.to_string());
            if !(inventory.as_mut()).is_some_and(|hosts| hosts.supply(&id, &key, value)) {
                return Err(Problem::invalid(format!(
                    "`{key}` of host `{id}` must stay as the job had it"
                )));
            }
        }
    }
    match inventory.as_ref().and_then(Inventory::first_secret) {
        Some((id, key)) => Err(missing(&format!("in `hosts`, `{key}` of `{id}`"))),
        None => Ok(()),
    }
}
