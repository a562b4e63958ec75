//! What the earlier tries of an orchestration did. All of this blocks.

use std::collections::{HashMap, HashSet};

use indexmap::IndexSet;
use rsalt_result::StateResult;
use rsalt_wire::Jid;

use super::call::{Call, Ended, HostEnd, HostEnds, Views};
use crate::jobs::steps::StoredSteps;
use crate::jobs::{Store, StoreError};
use crate::library::{Controller, Refusal};
use crate::model::{Cause, JobSpec, Outcome};

/// In a step's result, the job that did its work.
const DONE_BY: &str = "__done_by__";

#[derive(Default)]
pub(super) struct Past {
    /// Oldest first.
    children: Vec<JobSpec>,
    /// By the key and the part of its step, the place of the newest child.
    newest: HashMap<(String, Option<String>), usize>,
    /// By key, with the try that did it.
    successes: HashMap<String, (Jid, StateResult)>,
    /// By key, the hosts that were as planned before the first step ran.
    pub checked: HashMap<String, HashSet<String>>,
    worked_on: HashSet<String>,
}

impl Past {
    pub fn of(store: &Store, job: &JobSpec) -> Result<Self, StoreError> {
        let mut past = Self::default();
        for earlier in store
            .family(job.family())?
            .iter()
            .filter(|it| it.jid != job.jid)
        {
            past.children.extend(store.children(&earlier.jid)?);
            for step in StoredSteps::of(store, &earlier.jid)?.steps {
                let key = step.listed.key;
                if !step.checked.is_empty() {
                    past.checked
                        .insert(key.clone(), HashSet::from_iter(step.checked));
                }
                match step.result {
                    Some(result) if result.was_held_back => {}
                    Some(result) if !result.failed() => {
                        past.successes.insert(key, (earlier.jid.clone(), result));
                    }
                    _ if step.has_started => drop(past.successes.remove(&key)),
                    _ => {}
                }
            }
        }
        for (place, child) in past.children.iter().enumerate() {
            let step = child.provenance.parent.clone().map(|it| (it.step, it.part));
            past.newest.extend(step.map(|step| (step, place)));
            let mut hosts = store.hosts(&child.jid)?;
            hosts.retain(|it| it.outcome != Some(Outcome::NotConnected));
            past.worked_on.extend(hosts.into_iter().map(|it| it.id));
        }
        Ok(past)
    }

    pub fn has_begun(&self) -> bool {
        !self.children.is_empty()
    }

    pub fn has_worked_on(&self, host: &str) -> bool {
        self.worked_on.contains(host)
    }

    /// How the step ended, if it need not run again.
    pub fn succeeded(&self, store: &Store, call: &Call) -> Result<Option<Ended>, StoreError> {
        let Some((jid, result)) = self.successes.get(&call.key).filter(|_| !call.is_fresh) else {
            return Ok(None);
        };
        let mut result = result.clone();
        result.extra = result.extra.shallow_copy();
        if result.extra.insert(DONE_BY, jid.as_str()).is_none() {
            result.comment += "\nIt succeeded in an earlier try, and was not repeated.";
        }
        Ok(Some(Ended {
            hosts: self.hosts_of_step(store, &call.key)?,
            ..result.into()
        }))
    }

    /// With its place among all children.
    pub fn last_child(&self, call: &Call) -> Option<(usize, &JobSpec)> {
        let place = *self.newest.get(&(call.key.clone(), call.part.clone()))?;
        (!call.is_fresh).then(|| (place, &self.children[place]))
    }

    /// The hosts of the step's own target.
    pub fn hosts_of_step(&self, store: &Store, key: &str) -> Result<HostEnds, StoreError> {
        let mut places = Vec::new();
        for ((step, part), &place) in &self.newest {
            let child = &self.children[place];
            let is_main = part.as_ref().is_none_or(|host| *host == child.target);
            if step == key && is_main && !child.is_on_controller {
                places.push(place);
            }
        }
        places.sort_unstable();
        let mut hosts = HostEnds::new();
        for place in places {
            hosts.extend(last_ends(
                store,
                &store.family(self.children[place].family())?,
            )?);
        }
        Ok(hosts)
    }
}

/// How each host last fared in these jobs. A try that did not connect says nothing of those before.
pub(super) fn last_ends(store: &Store, jobs: &[JobSpec]) -> Result<HostEnds, StoreError> {
    let mut ends = HostEnds::new();
    for job in jobs {
        for host in store.hosts(&job.jid)? {
            let outcome = host.outcome.unwrap_or(Outcome::NoReturn);
            if outcome == Outcome::NotConnected && ends.contains_key(&host.id) {
                continue;
            }
            let end = HostEnd {
                outcome,
                cause: host.cause,
                value: Views::same(store.result(&host)?.map(|done| done.value)),
                is_reused: true,
            };
            ends.insert(host.id, end);
        }
    }
    Ok(ends)
}

impl Controller {
    /// The hosts that hold something to undo of a stored orchestration.
    pub(crate) fn hosts_with_journals(
        &self,
        stored: &JobSpec,
    ) -> Result<IndexSet<String>, Refusal> {
        let (store, mut ids) = (self.store()?.to_act_on(stored)?, IndexSet::new());
        let mut jobs = store.family(stored.family())?;
        while let Some(next) = jobs.pop() {
            if next.is_orchestration() {
                jobs.extend(store.children(&next.jid)?);
            } else {
                let hosts = store.hosts(&next.jid)?.into_iter();
                ids.extend(hosts.filter(|it| it.journal_at.is_some()).map(|it| it.id));
            }
        }
        Ok(ids)
    }
}

impl HostEnd {
    /// Whether the work may have succeeded there, or may still run.
    pub fn is_unknown(&self) -> bool {
        self.outcome == Outcome::NoReturn
            && !matches!(self.cause, Some(Cause::Killed | Cause::Rebooted))
    }
}
