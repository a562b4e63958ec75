//! Checks each step's hosts against the plan before the first step runs. Later there is no telling
//! an edit by hand from what the earlier steps have done.

use std::collections::{HashMap, HashSet};

use rsalt_diagnostic::{Diagnostic, Diagnostics};
use rsalt_value::Value;
use rsalt_wire::{HostPlan, Jid};

use super::call::{Call, Ended, HostEnd};
use super::children::{Child, text};
use super::executor::Steps;
use crate::jobs::plan;
use crate::library::{Controller, Job};
use crate::model::{Caution, Event, Milestone, Outcome, Pace};

impl Steps<'_> {
    pub fn check_plan(&self) -> Result<(), Diagnostics> {
        if self.past.has_begun() {
            self.trail.lock().checked.clone_from(&self.past.checked);
            return Ok(());
        }
        let (memory, point) = (
            &self.conductor.memory,
            self.conductor.memory.of_job("checked"),
        );
        if let Some(checked) = memory.recall(&point) {
            self.trail.lock().checked = checked;
            return Ok(());
        }
        let mut errors = Diagnostics::default();
        for state in 0..self.chunks.len() {
            let Some(ended) = self.check_step(state) else {
                continue;
            };
            let listed = &self.listed[state];
            // The step's own terms say whether it can do without these hosts.
            if ended.result.failed() {
                for (host, end) in ended.hosts.iter().filter(|(_, end)| has_moved(end)) {
                    let lines = end.value.stored.to_vec().unwrap_or_default();
                    let lines = String::from_iter(lines.iter().map(|it| format!("\n  {it}")));
                    errors.push(Diagnostic::error(format!(
                        "The step '{}' cannot go as planned on {host}, so no step ran.{lines}",
                        listed.label.id
                    )));
                }
            }
            let checked = self.trail.lock().checked.get(&listed.key).cloned();
            let (step, hosts) = (listed.key.clone(), checked.into_iter().flatten().collect());
            (self.conductor).tell(Event::Orchestrated(Milestone::Checked { step, hosts }));
        }
        errors.or_ok(())?;
        let checked = self.trail.lock().checked.clone();
        memory.decide(&point, checked);
        Ok(())
    }

    /// `None` if it has no plan, or cannot be checked yet. It then meets the whole check in its turn.
    fn check_step(&self, state: usize) -> Option<Ended> {
        let mut call = self.call_of(state, true);
        if self.conductor.is_cancelled() || self.plan_of(&call).is_none() {
            return None;
        }
        call.title += ", checking the plan";
        call.checks_plan = true;
        call.args = self.fill_slots(&call).ok()?;
        match call.function.as_str() {
            "salt.state" => self.on_hosts(&call).ok(),
            _ => self.on_controller(&call).ok(),
        }
    }

    /// A dry run that is held to the plan. It leaves no record, which a retry would take for the step.
    pub fn check_hosts(
        &self,
        call: &Call,
        controller: &Controller,
        mut job: Job,
    ) -> Result<Child, String> {
        if self.plan_of(call).is_none() {
            return Err("it is not held to a plan".to_owned());
        }
        (job.pace, job.caution) = (Pace::default(), Caution::default());
        let (conductor, job) = (self.conductor, self.adopt(call, job)?);
        let mut hosts = conductor.runtime.block_on(async {
            let run = controller.for_itself().unrecorded().start(job).await;
            Ok::<_, String>(
                conductor
                    .follow(run.map_err(text)?, &call.title, false)
                    .await,
            )
        })?;
        let mut checked = HashSet::new();
        for (id, end) in &mut hosts {
            if end.value.real.as_dict().is_some() {
                checked.insert(id.clone());
            }
            // A state may fail in a dry run, and a host may be up by its turn.
            if !has_moved(end) {
                end.outcome = Outcome::Ok;
            }
            let lines = end.value.shown.to_vec().into_iter().flatten();
            let lines = lines.map(|it| conductor.secrets.for_log(&it.to_string()));
            end.value.stored = Value::from_iter(lines);
        }
        self.trail.lock().checked.insert(call.key.clone(), checked);
        Ok(Child { jid: None, hosts })
    }

    pub fn plan_of(&self, call: &Call) -> Option<&Jid> {
        self.review
            .as_ref()?
            .plans
            .get(&call.key)
            .filter(|_| call.is_planned)
    }

    pub fn plans_of_hosts(
        &self,
        call: &Call,
        plan: &Jid,
        job: &Job,
    ) -> Result<HashMap<String, HostPlan>, String> {
        let ids = HashSet::<&str>::from_iter(job.chosen().iter().map(|it| &*it.id));
        let mut plans =
            plan::of_hosts(&self.conductor.store, plan, &|id| ids.contains(id)).map_err(text)?;
        let trail = self.trail.lock();
        for id in trail.checked.get(&call.key).into_iter().flatten() {
            if let Some(plan) = plans.get_mut(id) {
                plan.follows_steps = trail.worked_on.contains(id) || self.past.has_worked_on(id);
            }
        }
        Ok(plans)
    }
}

/// A host refuses a plan with a list of lines, as it does a tree that no longer compiles.
fn has_moved(end: &HostEnd) -> bool {
    end.outcome == Outcome::Failed && end.value.real.as_list().is_some()
}
