//! Runs a step's job on the hosts that still need it, and passes a cancellation on.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use rsalt_secrets::MASK;
use rsalt_value::Dict;
use rsalt_wire::{Jid, Printed, Progress};
use serde::{Deserialize, Serialize};

use super::call::{Call, HostEnd, HostEnds, Views};
use super::conductor::{Conductor, Remarks};
use super::executor::Steps;
use super::memory::Point;
use super::past::last_ends;
use crate::jobs::is_state_run;
use crate::library::again::{self, Lookup};
use crate::library::{Controller, Job, Run, settings};
use crate::model::{
    Ending, Event, HostResult, JobSpec, Milestone, Parent, PlanRole, Retry, fresh_jid,
};
use crate::output::answer_of;
use crate::secrets::inherited_by;

/// The settings that a step may give its own job.
const OF_A_STEP: [&str; 2] = ["roster", "return"];
const UNKNOWN: &str = "The step may have run or may still run here, so it was not repeated. \
    To run it all the same, retry with: --outcomes no-return";

pub(super) struct Child {
    /// `None` if no host needed it.
    pub jid: Option<Jid>,
    pub hosts: HostEnds,
}

/// What came of a child job. If it is too large to keep, a later lead reads the job's letters again.
#[derive(Clone, Serialize, Deserialize)]
struct Followed {
    hosts: HostEnds,
    remarks: Remarks,
    next_lines: HashMap<String, u64>,
}

pub(super) fn text(error: impl ToString) -> String {
    error.to_string()
}

impl Steps<'_> {
    /// `job` has its hosts. `is_good` says whether a host's earlier result stands.
    pub fn run_child(
        &self,
        call: &Call,
        controller: &Controller,
        job: Job,
        is_good: &dyn Fn(&HostEnd) -> bool,
    ) -> Result<Child, String> {
        if call.checks_plan {
            return self.check_hosts(call, controller, job);
        }
        let (mut known, mut due) = (self.earlier_ends(call)?, Vec::new());
        let mut hosts = HostEnds::new();
        for host in job.chosen() {
            let end = match known.swap_remove(&host.id) {
                Some(end) if is_good(&end) => end,
                Some(end) if end.is_unknown() && !self.conductor.asked.repeats_unknown => HostEnd {
                    value: Views::same(UNKNOWN),
                    ..end
                },
                _ => {
                    due.push(host.clone());
                    HostEnd::untouched("Its turn did not come")
                }
            };
            hosts.insert(host.id.clone(), end);
        }
        let (conductor, point) = (self.conductor, self.conductor.memory.next(call, "job"));
        let is_halted = conductor.reporter.control.is_abandoned()
            || conductor.terminate.is_cancelled()
            || (conductor.is_cancelled() && !call.is_shielded);
        if due.is_empty() || !conductor.goes_on(&point, !is_halted) {
            return Ok(Child { jid: None, hosts });
        }
        let mut job = self.adopt(call, job.on(due))?;
        let identity = (fresh_jid(), job.provenance.retry.take());
        let identity = conductor.memory.decide(&point.and("identity"), identity);
        let (jid, retry) = identity.ok_or("this worker no longer leads the orchestration")?;
        (job.jid, job.provenance.retry) = (Some(jid.clone()), retry);
        let ids = job.chosen().iter().map(|host| host.id.clone());
        self.trail.lock().worked_on.extend(ids);
        let follow = || self.start_and_follow(call, controller, job, &point);
        let followed = conductor.memory.once(&point.and("end"), follow)?;
        let mut trail = self.trail.lock();
        trail.ran_anew.insert(call.key.clone());
        (trail.last_child).insert((call.key.clone(), call.part.clone()), jid.clone());
        let mut remarks = conductor.remarks.lock();
        remarks.warnings.extend(followed.remarks.warnings);
        remarks.details.extend(followed.remarks.details);
        let mut next_lines = conductor.next_lines.lock();
        for (host, number) in followed.next_lines {
            let next = next_lines.entry(host).or_default();
            *next = number.max(*next);
        }
        hosts.extend(followed.hosts);
        let jid = Some(jid);
        Ok(Child { jid, hosts })
    }

    /// A job that an earlier lead has started goes on from where it is.
    fn start_and_follow(
        &self,
        call: &Call,
        controller: &Controller,
        mut job: Job,
        point: &Point,
    ) -> Result<Followed, String> {
        let (conductor, store) = (self.conductor, &self.conductor.store);
        let policy = settings::policy(&controller.config, &job).map_err(text)?;
        if let Some(time) = policy.rollout.deadline {
            let left = conductor.memory.left_of(point, time);
            job.pace.set_deadline(left.max(Duration::from_millis(1)));
        }
        let run = conductor.runtime.block_on(controller.start(job));
        let run = run.map_err(text)?;
        let jid = run.job().spec.jid.clone();
        let (child, step) = (jid.clone(), call.id.clone());
        conductor.tell(Event::Orchestrated(Milestone::ChildStarted { child, step }));

        let following = conductor.follow(run, &call.title, call.is_shielded);
        let mut hosts = conductor.runtime.block_on(following);
        for host in store.hosts(&jid).map_err(text)? {
            if let Some((end, done)) = hosts
                .get_mut(&host.id)
                .zip(store.result(&host).map_err(text)?)
            {
                end.value.stored = done.value;
            }
        }
        let remarks = conductor.remarks.lock().clone();
        let all = conductor.next_lines.lock();
        let next_lines = hosts
            .keys()
            .filter_map(|id| Some((id.clone(), *all.get(id)?)));
        Ok(Followed {
            next_lines: next_lines.collect(),
            remarks,
            hosts,
        })
    }

    /// What earlier tries got from each host, once all that hosts still hold is collected.
    pub fn earlier_ends(&self, call: &Call) -> Result<HostEnds, String> {
        let Some((_, last)) = self.past.last_child(call) else {
            return Ok(HostEnds::new());
        };
        let Conductor {
            store, job, memory, ..
        } = self.conductor;
        memory.once(&memory.next(call, "earlier ends"), || {
            let mut family = again::idle_family(store, last).map_err(text)?;
            let is_own = |it: &Parent| it.jid == job.spec.jid;
            family.retain(|it| !it.provenance.parent.as_ref().is_some_and(is_own));
            family.iter().try_for_each(|it| self.conductor.settle(it))?;
            last_ends(store, &family).map_err(text)
        })
    }

    /// A step's jobs are one family, so a host still reacts to what an earlier one changed.
    pub fn adopt(&self, call: &Call, mut job: Job) -> Result<Job, String> {
        let (conductor, parent) = (self.conductor, &self.conductor.job.spec);
        let undo_of = job.provenance.undo_of.take();
        job.provenance = parent.provenance.for_child(Parent {
            jid: parent.jid.clone(),
            step: call.key.clone(),
            id: call.id.clone(),
            part: call.part.clone(),
        });
        job.provenance.undo_of = undo_of;
        job.user = Some(parent.user.clone());
        job.inventory.clone_from(&conductor.asked.inventory);
        job.retries = job.retries.or(conductor.asked.retries);
        job.streams = conductor.asked.streams;
        job.repeats_unknown = conductor.asked.repeats_unknown;
        let is_nested = job.orchestrates && !self.keeps_one_tree();
        job.snapshot = (!is_nested).then(|| Arc::clone(&call.snapshot));
        job.secrets = inherited_by(
            &job.work,
            job.caution.health.as_deref(),
            &conductor.inheritance.lock(),
        );

        let step = (call.key.clone(), call.part.clone());
        let own = self.trail.lock().last_child.get(&step).cloned();
        if let Some(last) = own.or_else(|| Some(self.past.last_child(call)?.1.jid.clone())) {
            let family = conductor.store.job(&last).map_err(text)?.family().clone();
            let newest = conductor.store.family(&family).map_err(text)?.pop();
            job.provenance.retry = newest.map(|newest| Retry {
                turn: newest.turn() + 1,
                of: newest.jid,
                family,
            });
        }
        if call.is_planned && is_state_run(job.work.function()) && !job.orchestrates {
            if parent.provenance.plan == Some(PlanRole::Makes) {
                job = job.plan();
            } else if let Some(plan) = self.plan_of(call) {
                job.reviewed = Arc::new(self.plans_of_hosts(call, plan, &job)?);
                job.provenance.plan = Some(PlanRole::Applies(plan.clone()));
            }
        }
        Ok(job)
    }
}

impl Conductor {
    /// The controller for a job with these settings of its own.
    pub fn controller_with(&self, settings: &Dict) -> Controller {
        let own = OF_A_STEP.map(|name| Some((name, settings.get(name)?)));
        let own = Dict::from_iter(own.into_iter().flatten());
        let mut controller = self.controller.clone();
        if !own.is_empty() {
            controller.config = Arc::new(controller.config.replacing(&[], &own));
            controller.overrides = controller.overrides.shallow_copy();
            controller.overrides.update(&own);
        }
        controller
    }

    /// Gathers the results that hosts may still hold of a child job.
    pub fn settle(&self, child: &JobSpec) -> Result<(), String> {
        let is_whole = again::uncollected(&self.store, child)
            .map_err(text)?
            .is_empty();
        if is_whole && child.ended.is_some() {
            return Ok(());
        }
        let controller = self.controller_with(&child.overrides);
        let collection = controller.collection(&self.with_known_hosts(child), Lookup::Listed);
        let title = format!("collecting job {}", child.jid);
        self.runtime.block_on(async {
            let run = controller.start(collection.map_err(text)?).await;
            self.follow(run.map_err(text)?, &title, true).await;
            Ok(())
        })
    }

    /// With the passwords of hosts that a program gave, which the store lacks.
    pub fn with_known_hosts(&self, child: &JobSpec) -> JobSpec {
        use crate::model::{Argument, Inventory};
        let given = self.asked.inventory.as_ref();
        let whole = given.map(|hosts| Inventory::judged_by(hosts, |_, _, it| Argument::Plain(it)));
        JobSpec {
            inventory: whole.or_else(|| child.inventory.clone()),
            ..child.clone()
        }
    }

    pub async fn follow(&self, mut run: Run, title: &str, is_shielded: bool) -> HostEnds {
        let (canceller, control) = (run.canceller(), &self.reporter.control);
        let all_stops = async {
            tokio::join!(
                async {
                    control.stopped().await;
                    if !is_shielded {
                        canceller.cancel();
                    }
                },
                async {
                    self.terminate.cancelled().await;
                    canceller.terminate();
                },
                async {
                    control.abandoned().await;
                    canceller.abandon();
                },
            );
        };
        let passing_on = async {
            // A lead that is lost lets go, but must not cancel what the next will adopt.
            let lead = self.controller.lead.as_ref();
            let lost = lead.map(|it| it.lost()).unwrap_or_default();
            tokio::select! {
                biased;
                () = lost.cancelled() => canceller.control.abandon(),
                () = all_stops => {}
            }
            std::future::pending::<()>().await;
        };
        let mut ends = HostEnds::new();
        let reading = async {
            let mut total = 0;
            while let Some((real, shown)) = run.next_with_real().await {
                let doing = match (real, shown) {
                    (Event::JobStarted { hosts }, _) => {
                        total = hosts.len();
                        String::new()
                    }
                    (Event::HostDone(real), Event::HostDone(shown)) => {
                        ends.insert(real.host.clone(), self.end_of(&run, &real, &shown));
                        String::new()
                    }
                    (
                        real,
                        Event::Progress {
                            host,
                            progress: Progress::Output(printed),
                        },
                    ) => {
                        if let Some(Event::Progress {
                            progress: Progress::Output(stored),
                            ..
                        }) = run.for_store(real)
                        {
                            self.pass_on(host, printed, stored).await;
                        }
                        continue;
                    }
                    (_, Event::Progress { host, progress }) => match progress {
                        Progress::StateStarted(state) => format!(", {host} is at {}", state.id),
                        Progress::Waiting(why) => format!(", {host}: {why}"),
                        _ => continue,
                    },
                    _ => continue,
                };
                let line = format!("{title}: {}/{total} hosts done{doing}", ends.len());
                self.reporter
                    .tell(self.progress(Progress::Waiting(line)))
                    .await;
            }
        };
        tokio::select! {
            biased;
            () = passing_on => {}
            () = reading => {}
        }
        ends
    }

    /// Each job numbers a host's lines from 0, and the store would take the second's for repeats.
    async fn pass_on(&self, host: String, shown: Printed, stored: Printed) {
        let (shown, stored) = {
            let mut all = self.next_lines.lock();
            let next = all.entry(host.clone()).or_default();
            let mut same = *next;
            (shown.renumbered(&mut same), stored.renumbered(next))
        };
        let event = |printed| Event::Progress {
            host: host.clone(),
            progress: Progress::Output(printed),
        };
        self.reporter.tell_apart(event(shown), event(stored)).await;
    }

    fn end_of(&self, run: &Run, real: &HostResult, shown: &HostResult) -> HostEnd {
        if let Ending::Replied(reply) = &shown.ending {
            let (who, mut remarks) = (format!("{}: ", shown.host), self.remarks.lock());
            let is_nested = run.job().spec.is_orchestration();
            for warning in reply.warnings.iter().filter(|_| !is_nested) {
                remarks
                    .warnings
                    .entry(warning.clone())
                    .or_insert(who.clone());
            }
            for detail in &reply.details {
                remarks.details.entry(detail.clone()).or_insert(who.clone());
            }
        }
        let work = &run.job().work;
        HostEnd {
            outcome: real.ending.outcome(),
            cause: real.ending.cause(),
            value: Views {
                real: answer_of(work, &real.ending),
                shown: answer_of(work, &shown.ending),
                // Until the store has been read.
                stored: MASK.into(),
            },
            is_reused: false,
        }
    }
}
