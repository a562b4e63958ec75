//! Makes one attempt at a step, unless an earlier try has done it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::thread::{self, ThreadId};
use std::time::Duration;

use parking_lot::Mutex;
use rsalt_engine::{Attempt, Executor, Mode, Pass, Retry, Step};
use rsalt_result::StateResult;
use rsalt_sls::{Chunk, RequisiteKind};
use rsalt_value::{Dict, Value};
use rsalt_wire::Jid;

use super::call::{Call, Ended};
use super::conductor::Conductor;
use super::host_arguments;
use super::memory::Point;
use super::past::Past;
use super::request::Request;
use super::review::Review;
use super::slots::Unfilled;
use crate::config::{as_flag, as_seconds};
use crate::model::ListedStep;
use crate::serve::{ControllerContext, Snapshot};

const CANCELLED: &str = "The orchestration was cancelled before this step";

/// The steps of one run.
pub(super) struct Steps<'a> {
    pub conductor: &'a Conductor,
    pub request: &'a Request,
    /// An undo renders nothing, so it has none.
    pub own: Option<&'a ControllerContext>,
    pub chunks: &'a [Chunk],
    pub listed: &'a [ListedStep],
    pub past: Past,
    /// The plan that is being applied.
    pub review: Option<Review>,
    pub trail: Mutex<Trail>,
}

/// What this try has done so far.
#[derive(Default)]
pub(super) struct Trail {
    pub ended: HashMap<Step, Ended>,
    /// The keys of the steps that have done work of their own.
    pub ran_anew: HashSet<String>,
    /// By the key and the part of its step.
    pub last_child: HashMap<(String, Option<String>), Jid>,
    /// By the key of a step, the hosts that were as planned before the first step ran.
    pub checked: HashMap<String, HashSet<String>>,
    /// The hosts on which a job has been started.
    pub worked_on: HashSet<String>,
    pub has_undo_failed: bool,
    /// Each thread's last attempt, since the engine does not say whose a pause is.
    last_attempt: HashMap<ThreadId, Point>,
}

impl Executor for Steps<'_> {
    fn attempt(&self, attempt: Attempt) -> Option<StateResult> {
        let chunk = &self.chunks[attempt.step.state()];
        // A state on the controller reacts within its own job.
        let listens = matches!(attempt.step, Step::Listen(_)) && chunk.state != "salt";
        if attempt.pass == Pass::Watch && !listens {
            return None;
        }
        let call = self.call_for(&attempt);
        let (conductor, point) = (self.conductor, self.conductor.memory.next(&call, "attempt"));
        (self.trail.lock().last_attempt).insert(thread::current().id(), point.clone());
        let reused = self.past.succeeded(&self.conductor.store, &call);
        let ended = match reused.transpose() {
            Some(reused) => reused.unwrap_or_else(Ended::failure),
            None if !conductor.goes_on(&point, !conductor.is_cancelled()) => {
                Ended::from(StateResult {
                    was_held_back: true,
                    ..StateResult::failure(CANCELLED)
                })
            }
            None => self.perform(&call),
        };
        let result = ended.result.clone();
        self.trail.lock().ended.insert(attempt.step, ended);
        Some(result)
    }

    fn not_found(&self, state: usize, function: &str) -> String {
        let sls = &self.chunks[state].sls;
        format!(
            "State '{function}' was not found in SLS '{sls}'\nReason: '{function}' is not available.\n"
        )
    }

    fn retry(&self, state: usize) -> Result<Option<Retry>, String> {
        retry_of(&self.chunks[state].low)
    }

    fn runs_alone(&self, _state: usize) -> bool {
        false
    }

    fn pause(&self, time: Duration) -> bool {
        let last = self
            .trail
            .lock()
            .last_attempt
            .remove(&thread::current().id());
        last.is_some_and(|point| self.conductor.wait(&point.and("pause"), time))
    }
}

impl Steps<'_> {
    pub fn call_of(&self, state: usize, is_dry: bool) -> Call {
        let (chunk, listed) = (&self.chunks[state], &self.listed[state]);
        let watches = chunk
            .requisites
            .iter()
            .any(|it| matches!(it.kind, RequisiteKind::Watch | RequisiteKind::WatchAny));
        Call {
            key: listed.key.clone(),
            id: listed.label.id.clone(),
            part: None,
            title: format!("{}/{} {}", state + 1, self.chunks.len(), listed.label.id),
            function: chunk.function(),
            args: host_arguments::parsed(&chunk.function(), chunk.arguments()),
            sls: chunk.sls.clone(),
            env: chunk.env.clone(),
            snapshot: match self.request.is_dry || self.keeps_one_tree() {
                true => Arc::clone(&self.conductor.snapshot),
                false => Snapshot::new(&self.conductor.controller.config),
            },
            is_dry,
            is_fresh: self.has_new_cause(chunk),
            is_shielded: false,
            // What a watcher runs depends on changes that a dry run cannot always foresee.
            is_planned: self.review.is_none() || !watches,
            checks_plan: false,
            reacts: false,
        }
    }

    fn call_for(&self, attempt: &Attempt) -> Call {
        let call = Call {
            reacts: !attempt.triggers.is_empty(),
            ..self.call_of(attempt.step.state(), attempt.mode == Mode::Dry)
        };
        match attempt.step {
            Step::Run(_) => call,
            Step::Rehearse(_) => Call {
                key: format!("{} rehearsal", call.key),
                is_fresh: true,
                ..call.with_part("rehearsal")
            },
            Step::Listen(_) => Call {
                key: ListedStep::key_of_listener(&call.key),
                reacts: true,
                ..call.with_part("listener")
            },
        }
    }

    /// While a plan is applied, by this orchestration or by one around it.
    pub fn keeps_one_tree(&self) -> bool {
        self.review.is_some() || self.conductor.asked.snapshot.is_some()
    }

    /// A handler that has answered one failure or change must also answer the next.
    fn has_new_cause(&self, chunk: &Chunk) -> bool {
        use RequisiteKind::{Prereq, Prerequired, Require, RequireAny};
        let trail = self.trail.lock();
        chunk.requisites.iter().any(|it| {
            !matches!(it.kind, Require | RequireAny | Prereq | Prerequired)
                && trail.ran_anew.contains(&self.listed[it.target].key)
        })
    }

    pub fn perform(&self, call: &Call) -> Ended {
        let is_own = call.function.starts_with("salt.");
        if let Some(skipped) = is_own.then(|| self.objection(call)).flatten() {
            return skipped;
        }
        let call = match self.fill_slots(call) {
            Ok(args) => &Call {
                args,
                ..call.clone()
            },
            Err(Unfilled::NotYetKnown(why)) => return Ended::new(None, why),
            Err(Unfilled::Failed(why)) => return Ended::failure(why),
        };
        let ended = match call.function.as_str() {
            "salt.state" | "salt.function" => self.on_hosts(call),
            "salt.runner" => Ok(self.runner(call)),
            "salt.parallel_runners" => self.parallel_runners(call),
            "salt.wait_for_event" => self.wait_for_event(call),
            "salt.undo" if self.own.is_none() => self.undo(call),
            _ => self.on_controller(call),
        };
        let ended = ended.unwrap_or_else(Ended::failure);
        match is_own {
            true => self.judged_by_check_cmd(call, ended),
            false => ended,
        }
    }
}

pub(super) fn retry_of(low: &Dict) -> Result<Option<Retry>, String> {
    let settings = match low.get("retry") {
        None | Some(Value::Bool(false)) => return Ok(None),
        Some(given) => host_arguments::as_mapping(&given).unwrap_or_default(),
    };
    fn read<T>(all: &Dict, name: &str, usual: T, of: fn(&Value) -> Option<T>) -> Result<T, String> {
        let wrong = |it: &Value| format!("Invalid retry: `{name}` cannot be {}", it.repr());
        all.remove(name)
            .map_or(Ok(usual), |it| of(&it).ok_or_else(|| wrong(&it)))
    }
    let retry = Retry {
        until: read(&settings, "until", true, as_flag)?,
        attempts: read(&settings, "attempts", 2, |it| it.to_string().parse().ok())?,
        interval: read(&settings, "interval", Duration::from_secs(30), as_seconds)?,
        splay: read(&settings, "splay", 0, |it| it.to_string().parse().ok())?,
    };
    match settings.keys().first() {
        Some(stray) => Err(format!("Invalid retry: it takes no `{stray}`")),
        None => Ok(Some(retry)),
    }
}
