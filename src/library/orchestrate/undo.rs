//! Undoes an orchestration, as another one: a step for each child job, from the last to the first.

use indexmap::IndexMap;
use rsalt_diagnostic::{Diagnostic, Diagnostics};
use rsalt_result::RunResult;
use rsalt_sls::{Chunk, Context, High};
use rsalt_value::{Args, Dict, Value, dict};
use rsalt_wire::Jid;

use super::call::{Call, Ended, HostEnd};
use super::children::text;
use super::conductor::Conductor;
use super::executor::Steps;
use super::host_arguments::HostStep;
use super::verdict;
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
    let store = controller.store()?;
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
    let mut families = IndexMap::new();
    for jid in tries.iter().rev() {
        gather(conductor, jid, &mut families).map_err(Diagnostic::error)?;
    }
    let data = Dict::new();
    for child in families.values().rev() {
        let Some(step) = &child.provenance.parent else {
            continue;
        };
        let part = step.part.as_ref().map(|part| format!(" ({part})"));
        let mut id = format!("undo {}{}", step.id, part.unwrap_or_default());
        if data.contains_key(&id) {
            id = format!("{id}, job {}", child.jid);
        }
        let body = vec![
            Value::from("undo"),
            dict! {"name" => child.jid.as_str()}.into(),
            dict! {"force" => is_forced}.into(),
            dict! {"order" => data.len() + 1}.into(),
        ];
        data.insert(id, dict! {"salt" => body});
    }
    if data.is_empty() {
        conductor.warn("No step left a change to undo on any host".to_owned());
    }
    let context = Context::default();
    High::from_value(&context, &data.into())?.lower(&context, &|_| false)
}

/// The first job of each family that may have changed a host, in the order in which they ended.
fn gather(
    conductor: &Conductor,
    parent: &Jid,
    families: &mut IndexMap<Jid, JobSpec>,
) -> Result<(), StoreError> {
    let (store, config) = (&conductor.store, &conductor.controller.config);
    for child in store.children(parent)? {
        if child.is_orchestration() {
            gather(conductor, &child.jid, families)?;
        } else if let Some(why) = why_no_journal(&child, config) {
            let step = child
                .provenance
                .parent
                .as_ref()
                .filter(|it| it.part.is_none());
            if let Some(step) = step.filter(|_| !changes_nothing(&child.call.shown(), config)) {
                conductor.warn(format!("The step '{}' is not undone: {why}", step.id));
            }
        } else if store
            .hosts(&child.jid)?
            .iter()
            .any(|host| host.journal_at.is_some())
        {
            let first = families.shift_remove(child.family()).unwrap_or(child);
            families.insert(first.family().clone(), first);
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
        let ran = self.run_child(call, &controller, job, &HostEnd::is_ok)?;
        let mut ended = verdict::of_hosts(&step, ran.hosts);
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
}

fn has_only_left_something(end: &HostEnd) -> bool {
    let mut states = RunResult::read(&end.value.real).states;
    states.retain(|_, state| state.failed());
    let is_partial = !states.is_empty() && states.keys().all(|key| key.function == NOT_UNDONE);
    end.is_ok() || (end.outcome == Outcome::Failed && is_partial)
}
