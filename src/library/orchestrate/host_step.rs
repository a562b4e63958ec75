//! `salt.state` and `salt.function`: chooses the hosts, and runs the job there.

use std::collections::{HashMap, HashSet};

use rand::seq::SliceRandom;
use rsalt_value::Args;

use super::call::{Call, Ended, HostEnd};
use super::children::text;
use super::executor::Steps;
use super::host_arguments::HostStep;
use super::{mine, verdict};
use crate::library::Controller;
use crate::model::{Event, Host, Milestone, Outcome, PlanRole};

impl Steps<'_> {
    pub fn on_hosts(&self, call: &Call) -> Result<Ended, String> {
        let (conductor, config) = (self.conductor, &self.conductor.controller.config);
        let mut step = HostStep::read(
            &call.function,
            &call.args,
            call.is_dry,
            &conductor.asked,
            config,
        )?;
        let controller = conductor.controller_with(&step.settings);
        let is_planning = conductor.job.spec.provenance.plan == Some(PlanRole::Makes);
        if step.is_dry && !step.is_state && !is_planning {
            return Ok(verdict::of_dry_function(&step));
        }
        let hosts = self.hosts_for(call, &controller, &mut step)?;
        if is_planning && call.is_planned {
            let hosts = hosts.iter().map(|host| host.id.clone()).collect();
            let step = call.key.clone();
            conductor.tell(Event::Orchestrated(Milestone::Targeted { step, hosts }));
        }
        if hosts.is_empty() {
            let (ended, target) = (verdict::of_no_hosts(&step), &step.job.target);
            if ended.result.failed() {
                conductor.warn(conductor.secrets.for_log(&format!(
                    "Step '{}': no host matches `{}`, read as tgt_type {}",
                    call.id,
                    target.expression,
                    target.kind.as_str()
                )));
            }
            return Ok(ended);
        }
        if step.is_dry && !step.is_state {
            return Ok(verdict::of_dry_function(&step));
        }
        if step.job.work.function() == mine::UPDATE {
            let update = || mine::update(&controller, &step, hosts);
            let ends = conductor
                .memory
                .once(&conductor.memory.next(call, "mine"), update)?;
            return Ok(verdict::of_hosts(&step, ends));
        }
        let call = &Call {
            // A step that is a dry run by itself is one when the plan is applied too.
            is_planned: call.is_planned
                && !(call.args.get("test")).is_some_and(|it| it.is_truthy()),
            ..call.clone()
        };
        if !(step.is_dry || step.before.is_empty() && step.after.is_empty()) {
            return self.roll(call, &controller, &step, hosts);
        }
        let job = step.job.clone().on(hosts);
        let mut child = self.run_child(call, &controller, job, &|end| self.passes(&step, end))?;
        child
            .hosts
            .values_mut()
            .for_each(|end| self.judge(&step, end));
        let ended = verdict::of_hosts(&step, child.hosts);
        ended
            .result
            .extra
            .extend(child.jid.map(|jid| ("__jid__", jid.to_string())));
        Ok(ended)
    }

    /// Each lead has the same, whatever its cache says of their grains, and whatever it draws.
    fn hosts_for(
        &self,
        call: &Call,
        controller: &Controller,
        step: &mut HostStep,
    ) -> Result<Vec<Host>, String> {
        if controller.lead.is_none() {
            return self.choose(call, controller, step);
        }
        let memory = &self.conductor.memory;
        let chosen = memory.once(&memory.next(call, "hosts"), || {
            let hosts = self.choose(call, controller, step)?.into_iter();
            Ok::<_, String>(Vec::from_iter(
                hosts.map(|it| (it.id, it.user, it.ruled_out)),
            ))
        })?;
        step.job.pace.take_subset().map_err(text)?;
        let all = controller.hosts_in(self.conductor.asked.inventory.as_ref());
        let all = all.map_err(text)?.into_iter();
        let mut all = HashMap::<_, _>::from_iter(all.map(|host| (host.id.clone(), host)));
        let host = |(id, user, ruled_out): (String, _, _)| Host {
            user,
            ruled_out,
            ..all.remove(&id).unwrap_or_else(|| Host::new(id))
        };
        Ok(chosen.into_iter().map(host).collect())
    }

    fn choose(
        &self,
        call: &Call,
        controller: &Controller,
        step: &mut HostStep,
    ) -> Result<Vec<Host>, String> {
        if step.has_empty_list {
            return Ok(Vec::new());
        }
        let all = controller.hosts_in(self.conductor.asked.inventory.as_ref());
        let chosen = all.and_then(|all| controller.choose(&step.job.target, all, &|_| true));
        let mut hosts = chosen.map_err(text)?;
        let review = self.review.as_ref().filter(|_| call.is_planned);
        let planned = review.and_then(|review| review.hosts.get(&call.key));
        if let Some(share) = step.job.pace.take_subset().map_err(text)? {
            // A retry and a plan keep to the hosts that were picked for them.
            let earlier = self
                .past
                .hosts_of_step(&self.conductor.store, &call.key)
                .map_err(text)?;
            let is_picked =
                |id: &String| earlier.contains_key(id) || planned.is_some_and(|it| it.contains(id));
            let candidates = hosts.iter().filter(|host| host.ruled_out.is_none());
            let mut ids = Vec::from_iter(candidates.map(|host| host.id.clone()));
            ids.shuffle(&mut rand::rng());
            ids.sort_by_key(|id| !is_picked(id));
            ids.truncate(share.of(ids.len()));
            let ids = HashSet::<String>::from_iter(ids);
            hosts.retain(|host| host.ruled_out.is_some() || ids.contains(&host.id));
        }
        match hosts
            .iter()
            .find(|host| planned.is_some_and(|it| !it.contains(&host.id)))
        {
            Some(Host { id, .. }) => Err(format!(
                "The target now means {id}, which the plan does not have, so the step did not run. Make a new plan"
            )),
            None => Ok(hosts),
        }
    }

    pub fn passes(&self, step: &HostStep, end: &HostEnd) -> bool {
        let mut end = end.clone();
        self.judge(step, &mut end);
        end.is_ok()
    }

    /// `fail_function` runs on the controller, with the host's answer.
    pub fn judge(&self, step: &HostStep, end: &mut HostEnd) {
        let (Some(function), Some(own), true) = (&step.fail_function, self.own, end.is_ok()) else {
            return;
        };
        let verdict = own.call(function, Args::new().arg(end.value.real.clone()));
        if let Err(error) = &verdict {
            self.conductor
                .warn(format!("The fail_function {function} failed: {error}"));
        }
        if !verdict.is_ok_and(|it| it.is_truthy()) {
            end.outcome = Outcome::Failed;
        }
    }
}
