//! A step that wraps each host in other states: drain it, change it, put it back.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rsalt_value::{Dict, Value};

use super::call::{Call, Ended, HostEnd, HostEnds, Views};
use super::children::text;
use super::conductor::THREAD_STACK;
use super::executor::Steps;
use super::host_arguments::{AFTER, BEFORE, HostStep, Wrap};
use super::verdict;
use crate::library::{Controller, settings};
use crate::model::{Cause, Host, Outcome, Pace};
use crate::roster::Target;

/// In the states around a host, it stands for the host's id.
const HOST: &str = "__host__";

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
        let rolling = Rolling {
            steps: self,
            call,
            controller,
            step,
            ends_at: rollout.deadline.map(|time| Instant::now() + time),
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
            if is_over || !self.conductor.sleep(wait) || rolling.time_left() == Some(Duration::ZERO)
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
        if needs_wrap && let Err(why) = self.wrap(&call, id, BEFORE, &self.step.before, None) {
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
            let note =
                format!("`{AFTER}` did not run for {id}, which stays as `{BEFORE}` left it.");
            return Ok((end, is_told.then_some(note)));
        }
        let since = steps
            .past
            .last_child(&call)
            .filter(|_| is_settled)
            .map(|it| it.0);
        Ok(match self.wrap(&call, id, AFTER, &self.step.after, since) {
            Ok(()) => (end, None),
            Err(why) => {
                end.outcome = Outcome::Failed;
                (end, Some(format!("{id} was not put back, since {why}")))
            }
        })
    }

    /// Of the children of earlier tries, only those count that came after the one at `since`.
    fn wrap(
        &self,
        main: &Call,
        id: &str,
        list: &str,
        wraps: &[Wrap],
        since: Option<usize>,
    ) -> Result<(), String> {
        for (number, wrap) in (1..).zip(wraps) {
            let name = format!("{} {number}", list.trim_end_matches("_each"));
            let args = dict_for_host(&wrap.args, id);
            args.extend((!args.contains_key("name")).then_some(("name", &main.id)));
            // The hosts of one batch all ask the same balancer.
            let queues = wrap.function == "salt.state" && !args.contains_key("queue");
            args.extend(queues.then_some(("queue", true)));
            let mut call = Call {
                title: format!("{}, {name}", main.title),
                function: wrap.function.clone(),
                args,
                snapshot: Arc::clone(&main.snapshot),
                reacts: false,
                ..main.with_part(&name)
            };
            let earlier = self.steps.past.last_child(&call).map(|it| it.0);
            call.is_fresh = since.is_none() || earlier < since;
            let Ended {
                result, changes, ..
            } = self.steps.perform(&call);
            if result.failed() {
                let said = changes
                    .stored
                    .get("ret")
                    .filter(|_| wrap.function == "salt.function");
                let said = said
                    .or(changes.stored.get("stderr"))
                    .map(|it| format!(" {it}"));
                let (function, comment) = (&wrap.function, result.comment);
                return Err(format!(
                    "{function} in `{list}` failed: {comment}{}",
                    said.unwrap_or_default()
                ));
            }
        }
        Ok(())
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

fn dict_for_host(all: &Dict, id: &str) -> Dict {
    all.iter()
        .map(|(key, it)| (for_host(&key, id), for_host(&it, id)))
        .collect()
}

fn for_host(value: &Value, id: &str) -> Value {
    match value {
        Value::Str(text) => text.replace(HOST, id).into(),
        Value::List(items) => items.iter().map(|it| for_host(&it, id)).collect(),
        Value::Dict(all) => dict_for_host(all, id).into(),
        other => other.clone(),
    }
}
