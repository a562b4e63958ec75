//! Going back to a stored job: collecting its results, and running it again where it failed.
//! All of this blocks.

use indexmap::IndexMap;
use rsalt_value::{Args, Value};

use super::{Controller, Entry, Job, Refusal};
use crate::jobs::{Store, StoreError, StoredHost, StoredJob};
use crate::model::{Host, MASK, Outcome, Work};
use crate::roster::{Target, TargetKind};

/// Where the hosts of a stored job may be looked for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lookup {
    Listed,
    /// Also by the job's target as an address or a scan, as only an operator's command may.
    Anywhere,
}

impl Controller {
    /// The entries for some hosts of a stored job.
    pub(crate) fn hosts_of(
        &self,
        job: &StoredJob,
        ids: &[String],
        lookup: Lookup,
    ) -> Result<Vec<Host>, Refusal> {
        let mut found = IndexMap::<_, _>::from_iter(ids.iter().map(|id| (id.as_str(), None)));
        let mut fill = |hosts: Vec<Host>| {
            for host in hosts {
                if let Some(place) = found.get_mut(host.id.as_str()) {
                    *place = Some(host);
                }
            }
            found.values().all(Option::is_some)
        };
        let inventory = job.usable_inventory();
        let listed = self.hosts_in(inventory.as_ref());
        if lookup == Lookup::Listed || inventory.is_some() {
            fill(listed?);
        } else if !fill(listed.unwrap_or_default()) {
            let records = self.records();
            let selected = records.roster().select(&target_of(job), &records);
            fill(selected.map_err(Refusal::Config)?);
        }
        for (id, _) in found.iter().filter(|(_, host)| host.is_none()) {
            log::warn!("{id} is no longer in the roster, so it is left out");
        }
        Ok(found.into_values().flatten().collect())
    }

    /// The job that gathers the results that are not known. It has no hosts if there are none to
    /// gather, and then only marks the stored job as ended.
    pub(crate) fn collection(&self, stored: &StoredJob, lookup: Lookup) -> Result<Job, Refusal> {
        let hosts = self.store()?.hosts(&stored.jid)?;
        let open = hosts.into_iter().filter(StoredHost::is_open);
        let ids = Vec::from_iter(open.map(|host| host.id));
        let hosts = match ids.is_empty() || matches!(stored.job().work, Work::Raw { .. }) {
            true => Vec::new(),
            false => self.hosts_of(stored, &ids, lookup)?,
        };
        Ok(Job {
            jid: Some(stored.jid.clone()),
            user: Some(stored.user.clone()),
            entry: Entry::Collect(Box::new(stored.clone())),
            ..Job::of(target_of(stored), Work::Collect).on(hosts)
        })
    }
}

pub fn target_of(job: &StoredJob) -> Target {
    let kind = TargetKind::named(&job.target_type).unwrap_or(TargetKind::Glob);
    Target::new(kind, &job.target)
}

/// The first job that this one goes back to, and all retries of it and of them, oldest first.
pub fn family(store: &Store, member: StoredJob) -> Result<Vec<StoredJob>, StoreError> {
    let (mut family, mut parents) = (Vec::new(), Vec::new());
    let mut first = member;
    loop {
        match first.provenance.retry_of.as_ref().map(|jid| store.job(jid)) {
            Some(Ok(earlier)) if earlier.started < first.started => first = earlier,
            // It has been pruned, and its other retries may not have been.
            Some(Err(StoreError::Unknown(jid))) => break parents.push(jid),
            Some(Err(error)) => return Err(error),
            _ => {
                parents.push(first.jid.clone());
                break family.push(first);
            }
        }
    }
    while let Some(parent) = parents.pop() {
        for retry in store.retries_of(&parent)? {
            if family.iter().all(|known| known.jid != retry) {
                family.push(store.job(&retry)?);
                parents.push(retry);
            }
        }
    }
    family.sort_by_key(|job| job.started);
    Ok(family)
}

/// The hosts of a job, by how each last ended in its family.
pub struct Remainder {
    pub to_retry: Vec<String>,
    /// Left out, since the job may have run or may still run there.
    pub unknown: Vec<String>,
}

impl Remainder {
    /// With no `wanted` outcomes, all that are known not to be ok.
    pub fn of(
        store: &Store,
        job: &StoredJob,
        family: &[StoredJob],
        wanted: Option<&[Outcome]>,
    ) -> Result<Self, StoreError> {
        let own = store.hosts(&job.jid)?.into_iter();
        let mut latest = IndexMap::<_, _>::from_iter(own.map(|host| (host.id.clone(), host)));
        for job in family {
            for host in store.hosts(&job.jid)? {
                if let Some(known) = latest.get_mut(&host.id) {
                    *known = host;
                }
            }
        }
        let (mut to_retry, mut unknown) = (Vec::new(), Vec::new());
        for (id, host) in latest {
            let outcome = host.outcome.unwrap_or(Outcome::NoReturn);
            let usually = outcome != Outcome::Ok && !host.is_open();
            if wanted.map_or(usually, |wanted| wanted.contains(&outcome)) {
                to_retry.push(id);
            } else if host.is_open() {
                unknown.push(id);
            }
        }
        Ok(Self { to_retry, unknown })
    }
}

/// An argument that was not stored, since it may be secret.
pub enum Masked<'a> {
    /// From 1.
    Place(usize),
    Name(&'a str),
}

/// Fills each masked argument from `given`, or else by `ask`. Returns what was given in vain.
pub fn unmask<E>(
    work: &mut Work,
    mut given: Args,
    ask: impl Fn(Masked) -> Result<Value, E>,
) -> Result<Args, E> {
    let is_masked = |value: &Value| value.as_str() == Some(MASK);
    let mut spare = std::mem::take(&mut given.positional).into_iter();
    if let Work::Call { args, .. } = work {
        let numbered = (1..).zip(&mut args.positional);
        for (place, value) in numbered.filter(|(_, value)| is_masked(value)) {
            *value = spare.next().map_or_else(|| ask(Masked::Place(place)), Ok)?;
        }
        for (name, value) in args.named.iter_mut().filter(|(_, value)| is_masked(value)) {
            let again = given.named.shift_remove(name);
            *value = again.map_or_else(|| ask(Masked::Name(name)), Ok)?;
        }
    }
    given.positional = spare.collect();
    Ok(given)
}
