//! A job's record as a lead finds it, and keeps it for the next.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use rsalt_wire::Jid;

use super::Lead;
use crate::cluster::persist;
use crate::fleet::{Handover, JobRecorder, Stop};
use crate::jobs::{Recorder, Store, StoreError, StoredHost};
use crate::library::off_thread;
use crate::model::{self, Cause, Config, Ending, Event, Fault, Host, HostResult, Outcome, Work};

/// What earlier leads have stored of one job.
pub(in crate::library) struct Found {
    lead: Arc<Lead>,
    jid: Jid,
    stop: Option<Stop>,
    endings: HashMap<String, (Outcome, Option<Cause>)>,
    unreached: HashMap<String, Arc<HostResult>>,
}

struct LedRecorder {
    recorder: Arc<dyn JobRecorder>,
    found: Found,
}

impl Lead {
    /// Stores a job that the lead starts, unless an earlier lead has, and takes up its record.
    pub(in crate::library) async fn record(
        self: &Arc<Self>,
        config: &Arc<Config>,
        job: &model::Job,
        hosts: &[Host],
    ) -> Result<(Recorder, Found), StoreError> {
        let (store, spec) = (&self.store, &job.spec);
        let (jid, collects) = (&spec.jid, matches!(job.work, Work::Collect));
        if *jid != self.jid {
            let ids = Vec::from_iter(hosts.iter().map(|host| host.id.clone()));
            let event = Recorder::first_event(config, spec, ids.clone());
            match store.add_job(spec, ids, event).await {
                Ok(()) | Err(StoreError::Taken(_)) => {}
                Err(error) => return Err(error),
            }
        }
        let read = || {
            let (lead, config, spec) = (Arc::clone(self), Arc::clone(config), Arc::clone(spec));
            off_thread(move || {
                let (store, found) = (&lead.store, lead.find(&spec.jid, collects)?);
                Ok(match collects {
                    true => (Recorder::resume(store, &config, &spec)?, found),
                    false => (Recorder::take_over(store, &config, &spec)?, found),
                })
            })
            .boxed()
        };
        let read = self.journal.lost.run_until_cancelled(persist(read)).await;
        let (recorder, found) = read.ok_or(StoreError::Fenced)??;
        if !collects {
            let fresh = hosts
                .iter()
                .filter(|it| !found.endings.contains_key(&it.id));
            recorder.expect(job, Vec::from_iter(fresh)).await?;
        }
        Ok((recorder, found))
    }

    fn find(self: &Arc<Self>, jid: &Jid, collects: bool) -> Result<Found, StoreError> {
        let store = &self.store.strict();
        // The take-back of a cancelled job must run.
        let stop = self
            .stop
            .filter(|it| *jid == self.jid || *it == Stop::Waiting);
        let (hosts, is_cancelled) = match collects {
            true => (Vec::new(), false),
            false => (store.hosts(jid)?, store.cancellation(jid)?.is_some()),
        };
        let is_unreached = |host: &StoredHost| host.outcome == Some(Outcome::NotConnected);
        let unreached = stored_results(store, &hosts, is_unreached)?.into_iter();
        let ending = |host: StoredHost| Some((host.id, (host.outcome?, host.cause)));
        Ok(Found {
            lead: Arc::clone(self),
            jid: jid.clone(),
            stop: stop.max(is_cancelled.then_some(Stop::Starting)),
            unreached: unreached.map(|it| (it.host.clone(), it)).collect(),
            endings: hosts.into_iter().filter_map(ending).collect(),
        })
    }
}

impl Found {
    pub fn around(self, recorder: Arc<dyn JobRecorder>) -> Arc<dyn JobRecorder> {
        let found = self;
        Arc::new(LedRecorder { recorder, found })
    }
}

impl Handover for Found {
    fn stop(&self) -> Option<Stop> {
        self.stop
    }

    fn unreached(&self, host: &str) -> Option<Arc<HostResult>> {
        self.unreached.get(host).cloned()
    }

    fn wait(&self, name: String, time: Duration) -> BoxFuture<'_, ()> {
        (self
            .lead
            .journal
            .wait(format!("{}: {name}", self.jid), time))
        .boxed()
    }

    fn decide(&self, name: &'static str, choice: Option<String>) -> BoxFuture<'_, Option<String>> {
        let name = format!("{}: {name}", self.jid);
        (self.lead.journal.recall(name, choice).map(Option::flatten)).boxed()
    }
}

/// A lead that is lost makes up endings for its hosts, and none of those may be stored.
impl JobRecorder for LedRecorder {
    fn keep(&self, result: Arc<HostResult>, is_only_copy: bool) -> BoxFuture<'_, bool> {
        let ending = (result.ending.outcome(), result.ending.cause());
        let is_stored = self.found.endings.get(&result.host) == Some(&ending);
        let lost = &self.found.lead.journal.lost;
        async move {
            let keep = || lost.run_until_cancelled(self.recorder.keep(result, is_only_copy));
            is_stored || !lost.is_cancelled() && keep().await == Some(true)
        }
        .boxed()
    }

    fn has_begun(&self, host: &str) -> bool {
        self.recorder.has_begun(host)
    }

    fn note<'a>(&'a self, event: &'a Event) -> BoxFuture<'a, ()> {
        let lead = &self.found.lead;
        let noting = async move {
            // No lead runs a job again that has ended, so its follower must have all by then.
            if matches!(event, Event::JobDone) && self.found.jid == lead.jid {
                lead.all_told.cancelled().await;
            }
            self.recorder.note(event).await;
        };
        (lead.journal.lost.run_until_cancelled(noting).map(drop)).boxed()
    }

    fn handover(&self) -> Option<&dyn Handover> {
        Some(&self.found)
    }
}

/// Ends a stored job for which no turn was ever offered.
pub(super) async fn end_unstarted(
    store: &Store,
    config: &Arc<Config>,
    jid: &Jid,
    fault: Fault,
) -> Result<(), StoreError> {
    let (store, config, jid) = (store.clone(), Arc::clone(config), jid.clone());
    let (recorder, hosts) = off_thread(move || {
        let recorder = Recorder::take_over(&store, &config, &Arc::new(store.job(&jid)?))?;
        Ok::<_, StoreError>((recorder, store.hosts(&jid)?))
    })
    .await?;
    let keep = |host: &StoredHost| {
        let result = HostResult::undialled(&host.id, Ending::NotConnected(fault.clone()));
        recorder.keep(Arc::new(result), false)
    };
    futures_util::future::join_all(hosts.iter().filter(|it| it.outcome.is_none()).map(keep)).await;
    recorder.note(&Event::JobDone).await;
    Ok(())
}

/// As far as the store keeps them: masked, and with no warnings. It blocks.
pub(super) fn stored_results(
    store: &Store,
    hosts: &[StoredHost],
    is_wanted: impl Fn(&StoredHost) -> bool,
) -> Result<Vec<Arc<HostResult>>, StoreError> {
    let mut results = Vec::new();
    for host in hosts.iter().filter(|host| is_wanted(host)) {
        results.push(Arc::new(match host.cause {
            // There may be very many, and they are all alike.
            Some(Cause::Untouched) => {
                HostResult::undialled(&host.id, Ending::NotConnected(Fault::untouched()))
            }
            _ => match store.result(host)? {
                Some(done) => done.into(),
                None => continue,
            },
        }));
    }
    Ok(results)
}
