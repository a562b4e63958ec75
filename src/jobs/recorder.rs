//! Writes one job to the store as it runs.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use rsalt_pattern::glob;

use super::store::{Claim, NewEvent, OWED_EVENT, OWED_RETURN, Result};
use super::{Returner, Store, StoredJob, changes_nothing};
use crate::config::as_seconds;
use crate::fleet::JobRecord;
use crate::model::{Config, Event, HostResult, Job};
use crate::output::{detail, tagged};

const DEFAULT_KEEP: Duration = Duration::from_secs(24 * 3600);
const HOUR: f64 = 3600.0;

/// While it lives, the store shows the job as having a controller.
pub struct Recorder {
    store: Store,
    /// With its secrets masked.
    job: Job,
    config: Arc<Config>,
    /// Whether to store the events that Salt has no tag for, which the HTTP API's readers want.
    is_detailed: bool,
    /// The tags from before a collection. A host repeats its progress to a new controller.
    known: HashSet<String>,
    /// The hosts on which an earlier controller saw the work begin.
    begun: HashSet<String>,
    may_change_hosts: bool,
    _claim: Claim,
}

impl Recorder {
    /// Stores a new job and its hosts. No host may start before this returns.
    pub async fn begin(
        store: &Store,
        config: &Arc<Config>,
        job: StoredJob,
        hosts: Vec<String>,
    ) -> Result<Self> {
        let added = Self::add(store, config, job.clone(), hosts.clone()).await;
        match (added, keep_for(config)) {
            (Err(error), Some(keep)) if error.may_lack_room() => {
                let full = store.clone();
                let _ = tokio::task::spawn_blocking(move || full.make_room(keep)).await;
                Self::add(store, config, job, hosts).await
            }
            (added, _) => added,
        }
    }

    async fn add(
        store: &Store,
        config: &Arc<Config>,
        job: StoredJob,
        hosts: Vec<String>,
    ) -> Result<Self> {
        let recorder = Self::claim(store, config, &job)?;
        if let Some(event) = recorder.stored(
            &Event::JobStarted {
                hosts: hosts.clone(),
            },
            true,
        ) {
            store.add_job(job, hosts, event).await?;
        }
        Ok(recorder)
    }

    /// Takes over a stored job, to collect it.
    pub fn resume(store: &Store, config: &Arc<Config>, job: &StoredJob) -> Result<Self> {
        let claimed = Self::claim(store, config, job)?;
        // It may have been pruned before the claim.
        store.job(&job.jid)?;
        let known = store.tags(&job.jid)?.into_iter().collect();
        let hosts = store.hosts(&job.jid)?.into_iter();
        let begun = hosts.filter(|host| host.has_begun).map(|host| host.id);
        Ok(Self {
            known,
            begun: begun.collect(),
            ..claimed
        })
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    fn claim(store: &Store, config: &Arc<Config>, job: &StoredJob) -> Result<Self> {
        Ok(Self {
            is_detailed: job.provenance.owner.is_some(),
            known: HashSet::new(),
            begun: HashSet::new(),
            may_change_hosts: !changes_nothing(&job.spec.call.shown(), config),
            _claim: store.claim(&job.jid)?,
            store: store.clone(),
            job: job.job(),
            config: Arc::clone(config),
        })
    }

    fn stored(&self, event: &Event, is_return: bool) -> Option<NewEvent> {
        let in_detail = || self.is_detailed.then(|| detail(&self.job, event))?;
        let tagged = tagged(&self.job, event).or_else(in_detail)?;
        let tag = tagged.get_str("tag")?;
        let mut owed = 0;
        if is_return && Returner::takes_returns(&self.config) {
            owed |= OWED_RETURN;
        }
        if Returner::takes_events(&self.config)
            && tag.starts_with("salt/")
            && self.passes_event_filters(&tag)
        {
            owed |= OWED_EVENT;
        }
        Some(NewEvent {
            jid: self.job.jid.clone(),
            data: tagged.get("data")?,
            tag,
            owed,
        })
    }

    fn passes_event_filters(&self, tag: &str) -> bool {
        let settings = &self.config.settings;
        let fits = |globs: &[String]| globs.iter().any(|pattern| glob(pattern, tag));
        (settings.event_return_whitelist.is_empty() || fits(&settings.event_return_whitelist))
            && !fits(&settings.event_return_blacklist)
    }
}

/// `None` keeps jobs for ever.
fn keep_for(config: &Config) -> Option<Duration> {
    let in_hours = config.settings.keep_jobs.map(|hours| hours * HOUR);
    let seconds = config.settings.keep_jobs_seconds.or(in_hours);
    let keep = seconds.map_or(Some(DEFAULT_KEEP), |seconds| as_seconds(&seconds.into()));
    keep.filter(|keep| !keep.is_zero())
}

impl JobRecord for Recorder {
    fn keep(&self, result: Arc<HostResult>, is_only_copy: bool) -> BoxFuture<'_, bool> {
        async move {
            // MySQL gets one row for a host, so not one that a collection may yet replace.
            let is_final = !result.ending.is_open();
            let Some(event) = self.stored(&Event::HostDone(Arc::clone(&result)), is_final) else {
                return false;
            };
            let stored = self
                .store
                .add_result(Arc::clone(&result), event, is_only_copy)
                .await;
            if let Err(error) = &stored {
                log::error!("{}: its result was not stored: {error}", result.host);
            }
            stored.is_ok()
        }
        .boxed()
    }

    fn has_begun(&self, host: &str) -> bool {
        self.begun.contains(host)
    }

    fn note<'a>(&'a self, event: &'a Event) -> BoxFuture<'a, ()> {
        async move {
            match event {
                Event::JobStarted { .. } | Event::HostDone(_) => {}
                Event::HostRunning { host } if self.may_change_hosts => {
                    let jid = self.job.jid.clone();
                    self.store.mark_begun(jid, host.clone()).await;
                }
                Event::JobDone => {
                    let (jid, end) = (self.job.jid.clone(), self.stored(event, false));
                    if let Err(error) = self.store.end_job(jid, end, keep_for(&self.config)).await {
                        log::error!("{error}");
                    }
                }
                _ => {
                    let stored = self.stored(event, false);
                    if let Some(event) = stored.filter(|event| !self.known.contains(&event.tag)) {
                        self.store.add_event(event).await;
                    }
                }
            }
        }
        .boxed()
    }
}
