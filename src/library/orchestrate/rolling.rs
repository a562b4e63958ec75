//! A step that wraps each host in other states: drain it, change it, put it back.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use rsalt_value::Dict;

use super::call::{Call, Ended, HostEnd, HostEnds, Views};
use super::children::text;
use super::conductor::THREAD_STACK;
use super::executor::Steps;
use super::host_arguments::{AFTER, BEFORE, HostStep};
use super::verdict;
use super::wraps::{HOST, left_out_of_service};
use crate::jobs::steps::StoredSteps;
use crate::library::{Controller, settings};
use crate::model::{Cause, Event, Host, Milestone, Outcome, Pace};
use crate::roster::Target;

struct Rolling<'a> {
    steps: &'a Steps<'a>,
    call: &'a Call,
    controller: &'a Controller,
    step: &'a HostStep,
    ends_at: Option<Instant>,
}

/// How a host ended, and what the step's comment is to say of it.
type Turn = (HostEnd, Option<String>);

/// Does the work for all at once. An error stands for a thread that gave no result.
pub(super) fn at_once<T: Sync, R: Send>(
    all: &[T],
    work: impl Fn(&T) -> R + Sync,
) -> Vec<Result<R, String>> {
    std::thread::scope(|scope| {
        let start = |item| {
            let (thread, work) = (std::thread::Builder::new().stack_size(THREAD_STACK), &work);
            thread.spawn_scoped(scope, move || work(item))
        };
        let threads = Vec::from_iter(all.iter().map(start));
        let ended = threads.into_iter().map(|thread| {
            let bug = |_| "a bug ended its thread".to_owned();
            thread.map_err(text)?.join().map_err(bug)
        });
        ended.collect()
    })
}

impl Steps<'_> {
    /// One host at a time unless the step says more, and no further than its first failure.
    pub fn roll(
        &self,
        call: &Call,
        controller: &Controller,
        step: &HostStep,
        hosts: Vec<Host>,
    ) -> Result<Ended, String> {
        // The id goes into commands as it is.
        let is_plain = |it: char| it.is_alphanumeric() || "._-@:".contains(it);
        if let Some(Host { id, .. }) = hosts.iter().find(|it| !it.id.chars().all(is_plain)) {
            return Err(format!(
                "`{id}` cannot stand for {HOST}: an id may have only letters, digits and ._-@:"
            ));
        }
        self.conductor.tell(Event::Orchestrated(Milestone::Rolling {
            step: call.key.clone(),
            hosts: hosts.iter().map(|host| host.id.clone()).collect(),
            wraps: self.wraps_to_store(call, step),
        }));
        self.check_none_else_rolls(call, &hosts)?;
        let rollout = settings::policy(&controller.config, &step.job)
            .map_err(text)?
            .rollout;
        let width = rollout
            .batch
            .as_ref()
            .map_or(1, |_| rollout.width(hosts.len()));
        let sizes = rollout.stages(hosts.len()).unwrap_or_default();
        let stop_after = rollout.stop_after.map(|share| share.of(hosts.len()));
        let stop_after = stop_after.unwrap_or(step.allow_fail.saturating_add(1));
        let memory = &self.conductor.memory;
        let rolling = Rolling {
            steps: self,
            call,
            controller,
            step,
            ends_at: (rollout.deadline)
                .map(|time| Instant::now() + memory.left_of(&memory.next(call, "deadline"), time)),
        };
        let untouched =
            |host: &Host| (host.id.clone(), HostEnd::untouched("Its turn did not come"));
        let mut ends = HostEnds::from_iter(hosts.iter().map(untouched));
        let (mut left, mut failures, mut notes) = (&hosts[..], 0, Vec::new());
        for size in sizes.into_iter().chain(std::iter::repeat(width)) {
            let wait = if left.len() == hosts.len() {
                Duration::ZERO
            } else {
                rollout.batch_wait
            };
            let is_over = left.is_empty() || failures >= stop_after;
            let point = memory.next(call, "group");
            let is_in_time = || rolling.time_left() != Some(Duration::ZERO);
            if is_over
                || !self.conductor.wait(&point, wait)
                || !self.conductor.goes_on(&point.and("in time"), is_in_time())
            {
                break;
            }
            let (group, rest) = left.split_at(size.min(left.len()));
            let place = format!("{}/{}", hosts.len() - rest.len(), hosts.len());
            let turns = at_once(group, |host| rolling.take_turn(host, &place));
            for (host, turn) in group.iter().zip(turns) {
                let (end, note) = turn
                    .flatten()
                    .unwrap_or_else(|why| failed(format!("{}: {why}", host.id)));
                failures += usize::from(step.is_failure(&host.id, &end));
                notes.extend(note);
                ends.insert(host.id.clone(), end);
            }
            left = rest;
        }
        let mut ended = verdict::of_hosts(step, ends);
        ended
            .result
            .comment
            .extend(notes.iter().map(|note| format!("\n{note}")));
        Ok(ended)
    }

    /// One would put a host back in service while the other is changing it.
    pub fn check_none_else_rolls(&self, call: &Call, hosts: &[Host]) -> Result<(), String> {
        let memory = &self.conductor.memory;
        memory.once(&memory.next(call, "alone"), || self.none_else_rolls(hosts))
    }

    fn none_else_rolls(&self, hosts: &[Host]) -> Result<(), String> {
        let (store, own) = (
            &self.conductor.store.lenient(),
            &self.conductor.job.spec.jid,
        );
        let ids = HashSet::<&String>::from_iter(hosts.iter().map(|it| &it.id));
        for job in store.unended_jobs().map_err(text)? {
            if !job.is_orchestration() || job.jid == *own || !store.is_claimed(&job.jid) {
                continue;
            }
            let steps = StoredSteps::of(store, &job.jid).map_err(text)?.steps;
            let at_work = steps.iter().filter(|it| it.result.is_none());
            if let Some(id) = at_work
                .flat_map(|it| &it.rolled)
                .find(|it| ids.contains(it))
            {
                return Err(format!(
                    "Job {} of {} is in a rolling step that has {id} too, so this one did not begin. Retry once that has ended",
                    job.jid, job.user
                ));
            }
        }
        Ok(())
    }
}

impl Rolling<'_> {
    fn time_left(&self) -> Option<Duration> {
        Some(self.ends_at?.saturating_duration_since(Instant::now()))
    }

    fn take_turn(&self, host: &Host, place: &str) -> Result<Turn, String> {
        let (steps, id) = (self.steps, &host.id);
        let call = Call {
            title: format!("{}, {id} ({place})", self.call.title),
            is_shielded: true,
            is_planned: self.call.is_planned,
            ..self.call.with_part(id)
        };
        let is_good = |end: &HostEnd| steps.passes(self.step, end);
        let repeats_unknown = steps.conductor.asked.repeats_unknown;
        let earlier = steps.earlier_ends(&call)?.swap_remove(id);
        let is_settled =
            earlier.is_some_and(|it| is_good(&it) || (it.is_unknown() && !repeats_unknown));
        let needs_wrap = !is_settled && host.ruled_out.is_none();
        if needs_wrap && let Err(why) = steps.wrap(&call, id, BEFORE, &self.step.before, None) {
            return Ok(failed(format!("{id} was not changed, since {why}")));
        }

        let mut job = self.step.job.clone().on(vec![host.clone()]);
        (job.target, job.pace) = (Target::list(std::slice::from_ref(id)), Pace::unstoppable(1));
        if let Some(time) = self.time_left() {
            job.pace.set_deadline(time.max(Duration::from_millis(1)));
        }
        let mut child = steps.run_child(&call, self.controller, job, &is_good)?;
        let mut end = child.hosts.swap_remove(id).ok_or("it gave no result")?;
        steps.judge(self.step, &mut end);
        if !end.is_ok() && end.cause != Some(Cause::RolledBack) {
            let is_told = !self.step.after.is_empty() && host.ruled_out.is_none();
            return Ok((end, is_told.then(|| left_out_of_service(id))));
        }
        let since = steps
            .past
            .last_child(&call)
            .filter(|_| is_settled)
            .map(|it| it.0);
        Ok(
            match steps.wrap(&call, id, AFTER, &self.step.after, since) {
                Ok(()) => (end, None),
                Err(why) => {
                    end.outcome = Outcome::Failed;
                    (end, Some(format!("{id} was not put back, since {why}")))
                }
            },
        )
    }
}

fn failed(note: String) -> Turn {
    let end = HostEnd {
        outcome: Outcome::Failed,
        cause: None,
        value: Views::same(Dict::new()),
        is_reused: false,
    };
    (end, Some(note))
}
