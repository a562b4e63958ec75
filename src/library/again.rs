//! Going back to a stored job: collecting its results, and running it again where it failed.
//! All of this blocks.

use std::cmp::Reverse;

use indexmap::IndexMap;

use super::{Controller, Job, Refusal};
use crate::jobs::status::Overview;
use crate::jobs::{Store, StoreError, StoredHost};
use crate::model::{
    Argument, Cancellation, Cause, Caution, Host, JobSpec, Outcome, Retry, Work, operator,
};
use crate::roster::{Target, TargetKind};

/// Where the hosts of a stored job may be looked for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lookup {
    Listed,
    /// Also by the job's target as an address or a scan, as only an operator's command may.
    Anywhere,
}

impl Controller {
    /// The entries for some hosts of a stored job, in the order of `ids`.
    pub(crate) fn hosts_of(
        &self,
        job: &JobSpec,
        ids: &[String],
        lookup: Lookup,
    ) -> Result<Vec<Host>, Refusal> {
        if job.is_orchestration() {
            let own = self.store()?.to_act_on(job)?.hosts(&job.jid)?.into_iter();
            return Ok(own.map(|host| self.itself_as(&host.id)).collect());
        }
        let found = self.look_up(job, ids, lookup)?;
        for (id, _) in found.iter().filter(|(_, host)| host.is_none()) {
            log::warn!("{id} is not in the roster, so it is left out");
        }
        Ok(found.into_values().flatten().collect())
    }

    pub(crate) fn look_up<'a>(
        &self,
        job: &JobSpec,
        ids: &'a [String],
        lookup: Lookup,
    ) -> Result<IndexMap<&'a str, Option<Host>>, Refusal> {
        self.check_has_no_other_controller(job)?;
        if job.is_on_controller {
            return Ok(ids
                .iter()
                .map(|id| (id.as_str(), Some(self.itself_as(id))))
                .collect());
        }
        let mut found = IndexMap::<_, _>::from_iter(ids.iter().map(|id| (id.as_str(), None)));
        let target = target_of(job);
        let mut fill = |hosts: Vec<Host>| {
            for host in hosts {
                if let Some(place) = found.get_mut(host.id.as_str()) {
                    *place = Some(target.with_its_user(host));
                }
            }
            found.values().all(Option::is_some)
        };
        let inventory = job.known_inventory();
        let listed = self.hosts_in(inventory.as_ref());
        if lookup == Lookup::Listed || inventory.is_some() {
            fill(listed?);
        } else if !fill(listed.unwrap_or_default()) {
            let records = self.records();
            let selected = records.roster().select(&target, &records);
            fill(selected.map_err(Refusal::Config)?);
        }
        Ok(found)
    }

    /// The controller may have had another name when it ran a job.
    pub(super) fn itself_as(&self, id: &str) -> Host {
        Host {
            id: id.to_owned(),
            ..Host::controller(&self.config)
        }
    }

    /// The job that gathers the results that are not known. It has no hosts if there are none to
    /// gather, and then only marks the stored job as ended.
    pub(crate) fn collection(&self, stored: &JobSpec, lookup: Lookup) -> Result<Job, Refusal> {
        self.collection_from(stored, &uncollected(self.store()?, stored)?, lookup)
    }

    /// Asks whichever process runs the job to stop it, and does not wait. It gives what to say.
    pub(crate) fn cancel_stored(&self, job: JobSpec, terminates: bool) -> Result<String, Refusal> {
        let (store, jid, is_raw) = (self.store()?, job.jid.clone(), job.call.is_raw());
        Overview::of(store, job)?.check_can_cancel(terminates)?;
        let asked = Cancellation::now(operator(), terminates);
        self.block_on(store.request_cancel(jid.clone(), asked))??;
        let at_work = match terminates {
            true if is_raw => "are abandoned, since a raw command cannot be signalled",
            true => "get SIGTERM",
            false => "run to their end",
        };
        Ok(format!(
            "Job {jid} starts no more hosts. Those at work {at_work}."
        ))
    }

    pub(crate) fn collection_from(
        &self,
        stored: &JobSpec,
        ids: &[String],
        lookup: Lookup,
    ) -> Result<Job, Refusal> {
        let hosts = match ids.is_empty() {
            true => Vec::new(),
            false => self.hosts_of(stored, ids, lookup)?,
        };
        Ok(job_of(stored, Work::Collect).on(hosts))
    }
}

/// The hosts that may hold a result which the store lacks.
pub fn uncollected(store: &Store, job: &JobSpec) -> Result<Vec<String>, StoreError> {
    let store = &store.to_act_on(job)?;
    let mut has_open_step = false;
    if job.is_orchestration() {
        for child in store.children(&job.jid)? {
            has_open_step |= !uncollected(store, &child)?.is_empty();
        }
    }
    let hosts = store.hosts(&job.jid)?.into_iter();
    let open = hosts.filter(|host| has_open_step || (host.is_open && !job.call.is_raw()));
    Ok(open.map(|host| host.id).collect())
}

/// Those that `jobs.collect` asks: also the hosts that knew nothing of the job, since the login may
/// have been another user's than the job's.
pub fn worth_asking(store: &Store, job: &JobSpec) -> Result<Vec<String>, StoreError> {
    let mut ids = uncollected(store, job)?;
    let hosts = store.strict().hosts(&job.jid)?.into_iter();
    let lost = hosts.filter(|host| host.cause == Some(Cause::RecordLost));
    ids.extend(lost.map(|host| host.id));
    Ok(ids)
}

/// A job for `work`, with the target, inventory, safeguards and inputs of a stored one.
pub fn job_of(stored: &JobSpec, work: Work) -> Job {
    let mut caution = Caution::of(&stored.overrides);
    let health = stored.health.as_ref().and_then(Argument::plain);
    caution.health = health.map(|command| command.to_string());
    Job {
        caution,
        inventory: stored.known_inventory(),
        earlier: Some(stored.clone().into()),
        ..Job::of(target_of(stored), work)
    }
}

fn target_of(spec: &JobSpec) -> Target {
    let kind = TargetKind::named(&spec.target_type).unwrap_or(TargetKind::Glob);
    Target::new(kind, &spec.target)
}

/// The job's family in the order in which it ran, unless a controller is at work on it.
pub fn idle_family(store: &Store, member: &JobSpec) -> Result<Vec<JobSpec>, StoreError> {
    let family = store.to_act_on(member)?.family(member.family())?;
    match family.iter().find(|job| store.is_claimed(&job.jid)) {
        Some(job) => Err(StoreError::Claimed(job.jid.clone())),
        None => Ok(family),
    }
}

/// Which hosts of a job need it again, by how each has fared in the whole family.
pub struct RetryPlan {
    /// Those where it went wrong come first, so that a rollout meets the fault before it spreads.
    pub hosts: Vec<String>,
    /// Left out, since the job may have run or may still run there.
    pub unknown: Vec<String>,
    /// Those of `hosts` whose turn never came, in any try.
    pub untouched: Vec<String>,
    pub retry: Retry,
}

#[derive(Default)]
struct HostHistory {
    last_outcome: Option<Outcome>,
    /// The last try that may have run. One that did not connect says nothing of those before it.
    last_run: Option<StoredHost>,
    /// That try's turn in the family.
    turn: i64,
    had_a_turn: bool,
}

impl RetryPlan {
    /// With no `wanted` outcomes, all that are known not to be ok.
    pub fn of(
        store: &Store,
        job: &JobSpec,
        wanted: Option<&[Outcome]>,
    ) -> Result<Self, StoreError> {
        let store = &store.to_act_on(job)?;
        let family = idle_family(store, job)?;
        let pruned = || StoreError::Unknown(job.jid.clone());
        let retry = Retry {
            of: job.jid.clone(),
            family: job.family().clone(),
            turn: family.last().ok_or_else(pruned)?.turn() + 1,
        };
        let own = store.hosts(&job.jid)?.into_iter();
        let mut histories =
            IndexMap::<_, _>::from_iter(own.map(|host| (host.id, HostHistory::default())));
        for member in &family {
            for host in store.hosts(&member.jid)? {
                if let Some(history) = histories.get_mut(&host.id) {
                    history.add(host, member.turn());
                }
            }
        }
        // The hosts that were rolled back for another's sake got their results after it.
        if Caution::of(&job.overrides).rollback_all == Some(true) {
            histories.sort_by_cached_key(|_, history| {
                let result = history.last_run.as_ref().and_then(|host| host.result);
                (Reverse(history.turn), result)
            });
        }
        let (mut hosts, mut untried, mut unknown) = (Vec::new(), Vec::new(), Vec::new());
        let mut untouched = Vec::new();
        for (id, history) in histories {
            let is_wanted = |wanted: &[Outcome]| {
                (history.last_outcome).is_some_and(|outcome| wanted.contains(&outcome))
            };
            if wanted.map_or(history.is_known_undone(), is_wanted) {
                untouched.extend((!history.had_a_turn).then(|| id.clone()));
                match history.last_run {
                    Some(_) => hosts.push(id),
                    None => untried.push(id),
                }
            } else if history.is_unknown() {
                unknown.push(id);
            }
        }
        hosts.append(&mut untried);
        Ok(Self {
            hosts,
            unknown,
            untouched,
            retry,
        })
    }
}

impl HostHistory {
    fn add(&mut self, host: StoredHost, turn: i64) {
        self.had_a_turn |= host.cause != Some(Cause::Untouched);
        self.last_outcome = Some(host.outcome.unwrap_or(Outcome::NoReturn));
        if host.outcome != Some(Outcome::NotConnected) {
            (self.last_run, self.turn) = (Some(host), turn);
        }
    }

    fn is_unknown(&self) -> bool {
        (self.last_run.as_ref()).is_some_and(|host| {
            host.is_open || matches!(host.cause, Some(Cause::RecordLost | Cause::AlreadyRan))
        })
    }

    fn is_known_undone(&self) -> bool {
        let outcome = self.last_run.as_ref().and_then(|host| host.outcome);
        outcome != Some(Outcome::Ok) && !self.is_unknown()
    }
}
