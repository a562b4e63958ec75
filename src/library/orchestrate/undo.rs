//! Undoes an orchestration, as another one: a step for each child job, from the last to the first.

use std::collections::HashMap;

use indexmap::IndexMap;
use rsalt_diagnostic::{Diagnostic, Diagnostics};
use rsalt_result::RunResult;
use rsalt_sls::{Chunk, Context, High};
use rsalt_value::{Args, Dict, Value, dict};
use rsalt_wire::Jid;

use super::call::{Call, Ended, HostEnd};
use super::children::{Child, text};
use super::conductor::Conductor;
use super::executor::Steps;
use super::host_arguments::{AFTER, BEFORE, HostStep, wraps};
use super::verdict;
use super::wraps::{is_wrap, left_out_of_service};
use crate::jobs::steps::StoredSteps;
use crate::jobs::{Filter, StoreError, changes_nothing};
use crate::library::again::Lookup;
use crate::library::undo::{UNDO, why_no_journal};
use crate::library::{Controller, Job, Refusal};
use crate::model::{JobSpec, ORCHESTRATE_UNDO, Outcome, Work};

/// The function of the entry that an undo gives to what it had to leave.
const NOT_UNDONE: &str = "not_undone";

impl Controller {
    /// `undo` is the job that would undo a state run, with the tries as its arguments.
    pub(in crate::library) fn undoing_steps(
        &self,
        mut undo: Job,
        target: crate::roster::Target,
    ) -> Result<Job, Refusal> {
        if let Work::Call { function, .. } = &mut undo.work {
            ORCHESTRATE_UNDO.clone_into(function);
        }
        undo.target = target;
        self.on_itself(undo)
    }
}

/// A retry skips what has succeeded, and that may since have been taken back.
pub(super) fn check_not_undone(controller: &Controller, family: &Jid) -> Result<(), Refusal> {
    let store = controller.store()?.strict();
    let tries = store.family(family)?;
    let filter = Filter {
        since: tries.first().map(|first| first.started),
        newest: Some(1),
        ..Filter::default()
    };
    let undoes_it = |job: &JobSpec| {
        tries
            .iter()
            .any(|it| job.provenance.undo_of.as_ref() == Some(&it.jid))
            && !changes_nothing(&job.call.shown(), &controller.config)
    };
    match store.jobs(&filter, &undoes_it)?.pop() {
        Some(JobSpec { jid, .. }) => Err(Refusal::job(format!(
            "job {jid} has undone this orchestration, so it cannot go on. Run it anew"
        ))),
        None => Ok(()),
    }
}

pub(super) fn chunks(
    conductor: &Conductor,
    tries: &[Jid],
    is_forced: bool,
) -> Result<Vec<Chunk>, Diagnostics> {
    let mut found = Found::default();
    for jid in tries.iter().rev() {
        gather(conductor, jid, &mut found).map_err(Diagnostic::error)?;
    }
    let data = Dict::new();
    for (child, step_id) in found.families.values().rev() {
        let Some(step) = &child.provenance.parent else {
            continue;
        };
        let part = step.part.as_ref().map(|part| format!(" ({part})"));
        let mut id = format!("undo {}{}", step.id, part.unwrap_or_default());
        if data.contains_key(&id) {
            id = format!("{id}, job {}", child.jid);
        }
        let is_main = !child.is_on_controller && !step.part.as_deref().is_some_and(is_wrap);
        let wraps = found.rolling.get(step_id).filter(|_| is_main);
        if let Some(None) = wraps {
            let why = format!(
                "The `{BEFORE}` and `{AFTER}` of the step '{}' cannot be run again, since they may hold a secret or need the orchestration's own data",
                step.id
            );
            if !is_forced {
                return Err(Diagnostic::error(format!(
                    "{why}. Its hosts would be undone while in service, so nothing was. Release the old version, or give --force-undo"
                ))
                .into());
            }
            conductor.warn(why);
        }
        let mut body = vec![
            Value::from("undo"),
            dict! {"name" => child.jid.as_str()}.into(),
            dict! {"force" => is_forced}.into(),
            dict! {"order" => data.len() + 1}.into(),
        ];
        let lists = wraps.into_iter().flatten().flat_map(Dict::entries);
        body.extend(lists.map(|(name, list)| Value::from(dict! {name => list})));
        data.insert(id, dict! {"salt" => body});
    }
    if data.is_empty() {
        conductor.warn("No step left a change to undo on any host".to_owned());
    }
    // What is collected on the way may add to it.
    let data = conductor
        .memory
        .once(&conductor.memory.of_job("steps"), || data);
    let context = Context::default();
    High::from_value(&context, &data.into())?.lower(&context, &|_| false)
}

/// The first try of an orchestration, and the key of one of its steps.
type StepId = (Jid, String);

#[derive(Default)]
struct Found {
    /// The first job of each family that may have changed a host, in the order in which they ended.
    families: IndexMap<Jid, (JobSpec, StepId)>,
    /// The rolling steps, with their wraps as the newest try had them, if they were stored.
    rolling: HashMap<StepId, Option<Dict>>,
}

fn gather(conductor: &Conductor, parent: &Jid, found: &mut Found) -> Result<(), StoreError> {
    let (store, config) = (&conductor.store, &conductor.controller.config);
    let first_try = store.job(parent)?.family().clone();
    for step in StoredSteps::of(store, parent)?.steps {
        if !step.rolled.is_empty() {
            found
                .rolling
                .insert((first_try.clone(), step.listed.key), step.wraps);
        }
    }
    for child in store.children(parent)? {
        let Some(step) = child.provenance.parent.clone() else {
            continue;
        };
        let (id, is_wrap) = (
            (first_try.clone(), step.step),
            step.part.as_deref().is_some_and(is_wrap),
        );
        if is_wrap && matches!(found.rolling.get(&id), Some(Some(_))) {
            continue;
        }
        if child.is_orchestration() {
            gather(conductor, &child.jid, found)?;
        } else if let Some(why) = why_no_journal(&child, config) {
            if !is_wrap && !changes_nothing(&child.call.shown(), config) {
                conductor.warn(format!("The step '{}' is not undone: {why}", step.id));
            }
        } else if (store.hosts(&child.jid)?.iter()).any(|host| host.journal_at.is_some()) {
            let earlier = found.families.shift_remove(child.family());
            let first = earlier.map_or(child, |it| it.0);
            found.families.insert(first.family().clone(), (first, id));
        }
    }
    Ok(())
}

impl Steps<'_> {
    /// What came before a step must outlast it, so the first undo that fails is the last.
    pub fn undo(&self, call: &Call) -> Result<Ended, String> {
        if self.trail.lock().has_undo_failed && !call.is_dry {
            let mut ended = Ended::failure("It is not undone, since a later step could not be");
            ended.result.was_held_back = true;
            return Ok(ended);
        }
        let ended = self.undo_child(call);
        let stops = |ended: &Ended| !ended.hosts.values().all(has_only_left_something);
        self.trail.lock().has_undo_failed = ended.as_ref().map_or(true, stops);
        ended
    }

    fn undo_child(&self, call: &Call) -> Result<Ended, String> {
        let (conductor, store) = (self.conductor, &self.conductor.store);
        let child = store
            .job(&call.name().parse().map_err(text)?)
            .map_err(text)?;
        (store.family(child.family()).map_err(text)?.iter())
            .try_for_each(|it| conductor.settle(it))?;
        let mut args = Args::new().kwarg("test", call.is_dry);
        // In a dry run the later steps' changes still stand, and would count as having moved.
        let hosts = store.hosts(&child.jid).map_err(text)?;
        let is_shared = |later: &Ended| hosts.iter().any(|it| later.hosts.contains_key(&it.id));
        let is_unsure = call.is_dry && self.trail.lock().ended.values().any(is_shared);
        if is_unsure || call.args.get("force").is_some_and(|it| it.is_truthy()) {
            args = args.kwarg("force", true);
        }
        let function = UNDO.to_owned();
        let mut asked = Job::of(
            conductor.asked.target.clone(),
            Work::Call { function, args },
        );
        let controller = match child.is_on_controller {
            true => conductor.controller.for_itself(),
            false => {
                (asked.pace, asked.caution) = (
                    conductor.asked.pace.clone(),
                    conductor.asked.caution.clone(),
                );
                conductor.controller_with(&child.overrides)
            }
        };
        let job =
            match controller.undoing(&conductor.with_known_hosts(&child), asked, Lookup::Listed) {
                Ok(job) if !job.chosen().is_empty() => job,
                Ok(_) | Err(Refusal::NoHosts) => {
                    return Ok(Ended::new(Some(true), "It changed none of these hosts."));
                }
                Err(refusal) => return Err(text(refusal)),
            };
        let step = HostStep::plain(job.clone(), call.is_dry);
        let (ran, note) = self.undo_wrapped(call, &controller, job)?;
        let mut ended = verdict::of_hosts(&step, ran.hosts);
        ended.result.comment.extend(note);
        if is_unsure {
            ended.result.comment +=
                "\nWhether anything has moved shows only once the later steps are undone.";
        }
        ended
            .result
            .extra
            .extend(ran.jid.map(|jid| ("__jid__", jid.to_string())));
        Ok(ended)
    }

    /// The host of a rolling step is out of service for its undo too. With what to say of that.
    fn undo_wrapped(
        &self,
        call: &Call,
        controller: &Controller,
        job: Job,
    ) -> Result<(Child, Option<String>), String> {
        let (before, after) = (wraps(&call.args, BEFORE)?, wraps(&call.args, AFTER)?);
        let is_wrapped = !(call.is_dry || before.is_empty() && after.is_empty());
        let Some(id) = job
            .chosen()
            .first()
            .filter(|_| is_wrapped)
            .map(|it| it.id.clone())
        else {
            return Ok((
                self.run_child(call, controller, job, &HostEnd::is_ok)?,
                None,
            ));
        };
        self.check_none_else_rolls(call, job.chosen())?;
        let call = &Call {
            is_shielded: true,
            ..call.with_part(&id)
        };
        (self.wrap(call, &id, BEFORE, &before, None))
            .map_err(|why| format!("{id} was not undone, since {why}"))?;
        let ran = self.run_child(call, controller, job, &HostEnd::is_ok)?;
        if !ran.hosts.values().all(has_only_left_something) {
            return Ok((ran, Some(format!("\n{}", left_out_of_service(&id)))));
        }
        (self.wrap(call, &id, AFTER, &after, None))
            .map_err(|why| format!("{id} was undone but not put back, since {why}"))?;
        Ok((ran, None))
    }
}

fn has_only_left_something(end: &HostEnd) -> bool {
    let mut states = RunResult::read(&end.value.real).states;
    states.retain(|_, state| state.failed());
    let is_partial = !states.is_empty() && states.keys().all(|key| key.function == NOT_UNDONE);
    end.is_ok() || (end.outcome == Outcome::Failed && is_partial)
}
