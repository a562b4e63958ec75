//! Which hosts an orchestration's steps would reach if it ran now. All of this blocks.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use indexmap::IndexSet;
use rsalt_sls::slots::is_slot;
use rsalt_sls::{Chunk, RequisiteKind};
use rsalt_value::Dict;

use super::compile;
use super::host_arguments::{AFTER, BEFORE, target, wraps};
use super::past::last_ends;
use super::request::Request;
use crate::jobs::steps::StoredSteps;
use crate::library::{Controller, Job, Refusal};
use crate::model::{Host, JobSpec};
use crate::secrets::JobSecrets;
use crate::serve::Snapshot;

#[derive(Default)]
pub(crate) struct Forecast {
    pub hosts: IndexSet<String>,
    /// The IDs of the steps whose hosts are known only when they run.
    pub open_steps: IndexSet<String>,
}

/// What earlier tries have done of a step.
#[derive(Default)]
struct Done {
    is_whole: bool,
    hosts: HashSet<String>,
}

/// By a step's function, ID and name.
type Progress = HashMap<[String; 3], Done>;

impl Controller {
    /// It renders the files, and runs no step. `retried` is the job that this one takes up again.
    pub(crate) fn forecast(
        &self,
        job: &Job,
        retried: Option<&JobSpec>,
    ) -> Result<Forecast, Refusal> {
        let request = Request::read(&job.work, &self.config).map_err(Refusal::job)?;
        let secrets = Arc::new(JobSecrets::new(&self.config, &job.work, &[]));
        let own = compile::context(self, &request, &Snapshot::new(&self.config), &secrets);
        let chunks = own.and_then(|own| {
            let chunks = compile::high(&own, &request).and_then(|it| compile::lower(&own, &it));
            secrets.add(&own.take_secrets());
            chunks
        });
        let masked = |text: &str| secrets.for_log(text);
        let chunks = chunks.map_err(|it| Refusal::job(masked(&it.messages().join("\n"))))?;
        let progress = retried.map(|it| self.progress_of(it)).transpose()?;
        let (progress, nothing) = (progress.unwrap_or_default(), Done::default());
        let (roster, mut forecast) = (self.hosts_in(None)?, Forecast::default());
        for chunk in &chunks {
            let step = [chunk.function(), chunk.id.clone(), chunk.name.to_string()];
            let done = progress.get(&step).filter(|_| !is_handler(chunk));
            let done = done.unwrap_or(&nothing);
            if done.is_whole {
                continue;
            }
            let args = chunk.arguments();
            let around = [BEFORE, AFTER].map(|list| wraps(&args, list).unwrap_or_default());
            let around = around.iter().flatten();
            let around = around.map(|it| (&it.function, &it.args, &nothing));
            for (function, args, done) in [(&step[0], &args, done)].into_iter().chain(around) {
                if let Some(mut ids) = self.reach_of(function, args, &roster) {
                    ids.retain(|id| !done.hosts.contains(id));
                    forecast.hosts.extend(ids);
                } else {
                    forecast.open_steps.insert(masked(&chunk.id));
                }
            }
        }
        Ok(forecast)
    }

    /// What a rolling step runs around each host runs again, and may reach any other.
    pub(crate) fn forecast_of_undo(&self, undone: &JobSpec) -> Result<Forecast, Refusal> {
        let (store, mut open_steps) = (self.store()?, IndexSet::new());
        let mut jobs = store.family(undone.family())?;
        while let Some(job) = jobs.pop() {
            let steps = StoredSteps::of(store, &job.jid)?.steps.into_iter();
            open_steps.extend(
                steps
                    .filter(|it| it.wraps.is_some())
                    .map(|it| it.listed.label.id),
            );
            jobs.extend(
                store
                    .children(&job.jid)?
                    .into_iter()
                    .filter(|it| it.is_orchestration()),
            );
        }
        let hosts = self.hosts_with_journals(undone)?;
        Ok(Forecast { hosts, open_steps })
    }

    fn reach_of(&self, function: &str, args: &Dict, roster: &[Host]) -> Option<Vec<String>> {
        match function {
            "salt.state" | "salt.function" => {}
            "salt.wait_for_event" => return Some(Vec::new()),
            _ if function.starts_with("salt.") => return None,
            _ => return Some(vec![Host::controller(&self.config).id]),
        }
        let given = args.get("tgt")?;
        if is_slot(&given) || args.contains_key("roster") {
            return None;
        }
        // That is the host which the wrapped step has reached.
        if given.as_str() == Some("__host__") {
            return Some(Vec::new());
        }
        let text = given.to_string();
        if text.contains("__host__") || text.contains("__slot__") {
            return None;
        }
        let hosts = self.choose(&target(args).ok()?, roster.to_vec(), &|_| true);
        let hosts = hosts.ok()?.into_iter().filter(|it| it.ruled_out.is_none());
        Some(hosts.map(|host| host.id).collect())
    }

    fn progress_of(&self, job: &JobSpec) -> Result<Progress, Refusal> {
        let (store, mut progress) = (self.store()?, Progress::new());
        for earlier in store.family(job.family())? {
            let children = store.children(&earlier.jid)?;
            for step in StoredSteps::of(store, &earlier.jid)?.steps {
                let (key, label) = (step.listed.key, step.listed.label);
                let done = progress.entry([label.function, label.id, label.name]);
                let done = done.or_default();
                if step.has_started && !step.result.as_ref().is_some_and(|it| it.was_held_back) {
                    done.is_whole = step.result.is_some_and(|it| !it.failed());
                }
                let is_main = |child: &&JobSpec| {
                    let mut parent = child.provenance.parent.iter();
                    parent.any(|it| it.step == key && it.part.iter().all(|it| *it == child.target))
                };
                let main = Vec::from_iter(children.iter().filter(is_main).cloned());
                let ends = last_ends(store, &main)?.into_iter();
                (done.hosts).extend(ends.filter(|(_, end)| end.is_ok()).map(|it| it.0));
            }
        }
        Ok(progress)
    }
}

/// It runs again whenever its cause does.
fn is_handler(chunk: &Chunk) -> bool {
    use RequisiteKind::{Prereq, Prerequired, Require, RequireAny};
    let mut kinds = chunk.requisites.iter().map(|it| it.kind);
    kinds.any(|kind| !matches!(kind, Require | RequireAny | Prereq | Prerequired))
}
