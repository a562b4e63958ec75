//! Writes one job to the store as it runs.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use rsalt_pattern::glob;
use rsalt_wire::Progress;

use super::history::{Chronicle, horizon};
use super::output::KeptOutput;
use super::progress::HeldProgress;
use super::store::{Claim, NewEvent, Owed, Result};
use super::{Returner, Store, changes_nothing};
use crate::config::as_seconds;
use crate::fleet::JobRecorder;
use crate::model::{Config, Ending, Event, Host, HostResult, Job, JobSpec, Record, Work};
use crate::output::{record_of, return_of};
use crate::serve::Snapshot;

const DEFAULT_KEEP: Duration = Duration::from_secs(24 * 3600);
const HOUR: f64 = 3600.0;

/// While it lives, the store shows the job as having a controller.
pub struct Recorder {
    store: Store,
    job: Arc<JobSpec>,
    /// With its secrets masked.
    work: Work,
    config: Arc<Config>,
    /// The tags from before a collection. A host repeats its progress to a new controller.
    known: HashSet<String>,
    /// The hosts on which an earlier controller saw the work begin.
    begun: HashSet<String>,
    output: KeptOutput,
    progress: HeldProgress,
    may_change_hosts: bool,
    /// `None` for an orchestration, whose children are its history.
    chronicle: Option<Chronicle>,
    _claim: Claim,
}

impl Recorder {
    /// Stores a new job and its hosts. No host may start before this returns.
    pub async fn begin(
        store: &Store,
        config: &Arc<Config>,
        job: &Arc<JobSpec>,
        hosts: Vec<String>,
    ) -> Result<Self> {
        let add = || async {
            let recorder = Self::claim(store, config, job)?;
            let event = Self::first_event(config, job, hosts.clone());
            store
                .add_job(job, hosts.clone(), event)
                .await
                .map(|()| Self {
                    chronicle: Chronicle::begin(store, config, job),
                    ..recorder
                })
        };
        match add().await {
            Err(error) if error.may_lack_room() => {
                let (full, keep, horizon) = (store.clone(), keep_for(config), horizon(config));
                let _ = tokio::task::spawn_blocking(move || full.make_room(keep, horizon)).await;
                add().await
            }
            added => added,
        }
    }

    /// The event that is stored with the job.
    pub fn first_event(config: &Config, job: &JobSpec, hosts: Vec<String>) -> NewEvent {
        new_event(config, job, Record::JobStarted { hosts }, true)
    }

    /// Stores what is known of these hosts before any of them starts.
    pub async fn expect(&self, job: &Job, hosts: Vec<&Host>) -> Result<()> {
        if job.policy.safeguards.keeps_journal {
            let places = hosts.iter().map(|it| (it.id.clone(), it.journal_place()));
            let jid = self.job.jid.clone();
            self.store.expect_journals(jid, places.collect()).await?;
        }
        // At once, or a job that stops early would leave these as hosts that a retry may run on.
        for host in hosts {
            if let Some(fault) = &host.ruled_out {
                let result = HostResult::undialled(&host.id, Ending::NotConnected(fault.clone()));
                self.keep(Arc::new(result), false).await;
            }
        }
        Ok(())
    }

    /// Takes over a stored job, to collect it.
    pub fn resume(store: &Store, config: &Arc<Config>, job: &Arc<JobSpec>) -> Result<Self> {
        let stored = Self::of_stored(store, config, job)?;
        let chronicle = Chronicle::resume(store, config, job)?;
        Ok(Self {
            chronicle,
            ..stored
        })
    }

    /// Takes over a stored job, to lead it.
    pub fn take_over(store: &Store, config: &Arc<Config>, job: &Arc<JobSpec>) -> Result<Self> {
        Ok(Self {
            chronicle: Chronicle::begin(store, config, job),
            ..Self::of_stored(store, config, job)?
        })
    }

    fn of_stored(store: &Store, config: &Arc<Config>, job: &Arc<JobSpec>) -> Result<Self> {
        let claimed = Self::claim(store, config, job)?;
        // It may have been pruned before the claim.
        store.job(&job.jid)?;
        let known = store.tags(&job.jid)?.into_iter().collect();
        let hosts = store.hosts(&job.jid)?.into_iter();
        let begun = hosts.filter(|host| host.has_begun).map(|host| host.id);
        Ok(Self {
            known,
            output: KeptOutput::of(store, &job.jid)?,
            begun: begun.collect(),
            ..claimed
        })
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// History learns from it which commit was served.
    pub fn follow(&self, snapshot: &Arc<Snapshot>) {
        self.chronicle.iter().for_each(|it| it.follow(snapshot));
    }

    fn claim(store: &Store, config: &Arc<Config>, job: &Arc<JobSpec>) -> Result<Self> {
        let work = job.call.shown();
        Ok(Self {
            known: HashSet::new(),
            output: KeptOutput::default(),
            progress: HeldProgress::new(store),
            begun: HashSet::new(),
            chronicle: None,
            may_change_hosts: !changes_nothing(&work, config),
            _claim: store.claim(&job.jid)?,
            store: store.clone(),
            job: Arc::clone(job),
            work,
            config: Arc::clone(config),
        })
    }

    /// Only the HTTP API's readers want the events that Salt does not have.
    fn wanted(&self, event: &Event) -> Option<Record> {
        let record = record_of(&self.work, event)?;
        let keeps_all = self.job.provenance.owner.is_some() || self.job.is_orchestration();
        (record.is_salts() || keeps_all).then_some(record)
    }

    /// An orchestration's steps are few, and its retry reads them. MySQL is owed row by row.
    async fn add(&self, source: &Event, event: NewEvent) {
        if let Event::Progress { host, .. } = source {
            if !self.job.is_orchestration() && !event.owed.to_events {
                return self.progress.add(host, event).await;
            }
            self.progress.release(host).await;
        }
        self.store.add_event(event).await;
    }

    fn event(&self, record: Record, is_return: bool) -> NewEvent {
        new_event(&self.config, &self.job, record, is_return)
    }
}

fn new_event(config: &Config, job: &JobSpec, record: Record, is_return: bool) -> NewEvent {
    let jid = job.jid.clone();
    let owed = Owed {
        to_jobs: is_return && Returner::takes_returns(config),
        to_events: Returner::takes_events(config)
            && record.is_salts()
            && passes_event_filters(config, &record.tag(&jid)),
    };
    let time = jiff::Timestamp::now();
    NewEvent {
        jid,
        time,
        record,
        owed,
    }
}

fn passes_event_filters(Config { settings, .. }: &Config, tag: &str) -> bool {
    let fits = |globs: &[String]| globs.iter().any(|pattern| glob(pattern, tag));
    (settings.event_return_whitelist.is_empty() || fits(&settings.event_return_whitelist))
        && !fits(&settings.event_return_blacklist)
}

/// `None` keeps jobs for ever.
pub(super) fn keep_for(config: &Config) -> Option<Duration> {
    let in_hours = config.settings.keep_jobs.map(|hours| hours * HOUR);
    let seconds = config.settings.keep_jobs_seconds.or(in_hours);
    let keep = seconds.map_or(Some(DEFAULT_KEEP), |seconds| as_seconds(&seconds.into()));
    keep.filter(|keep| !keep.is_zero())
}

impl JobRecorder for Recorder {
    fn keep(&self, result: Arc<HostResult>, is_only_copy: bool) -> BoxFuture<'_, bool> {
        async move {
            self.progress.release(&result.host).await;
            let record = return_of(&self.work, &result);
            let history = match &self.chronicle {
                Some(chronicle) => Some(chronicle.entry(&record, &result.ending).await),
                None => None,
            };
            // MySQL gets one row for a host, so not one that a collection may yet replace.
            let NewEvent {
                jid, time, owed, ..
            } = self.event(Record::HostDone(record.clone()), !record.is_open());
            let event = NewEvent {
                jid,
                time,
                record,
                owed,
            };
            let stored = self.store.add_result(event, history, is_only_copy).await;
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

    fn may_start(&self) -> BoxFuture<'_, Result<(), String>> {
        // To repeat these does no harm, and a rollback must not wait for the store.
        if !self.may_change_hosts || self.job.provenance.is_automatic {
            return std::future::ready(Ok(())).boxed();
        }
        // A host that was collected refuses a late call, but it keeps no record of raw commands.
        let confirmed = self
            .store
            .confirm_claim(&self.job.jid, self.job.call.is_raw());
        (confirmed.map(|it| it.map_err(|error| error.to_string()))).boxed()
    }

    fn note<'a>(&'a self, event: &'a Event) -> BoxFuture<'a, ()> {
        async move {
            if let Event::HostStarted { host } = event {
                let jid = self.job.jid.clone();
                self.store.mark_running(jid, host.clone()).await;
            }
            match event {
                Event::JobStarted { .. } | Event::HostDone(_) => {}
                Event::HostRunning { host } if self.may_change_hosts => {
                    let jid = self.job.jid.clone();
                    self.store.mark_begun(jid, host.clone()).await;
                }
                Event::Progress {
                    host,
                    progress: Progress::Output(printed),
                } => {
                    self.progress.release(host).await;
                    let event = |record| self.event(record, false);
                    self.output.add(&self.store, host, printed, event).await;
                }
                Event::JobDone => {
                    self.progress.release_all().await;
                    if let Some(chronicle) = &self.chronicle {
                        chronicle.close(&self.store).await;
                    }
                    let end = self.wanted(event).map(|it| self.event(it, false));
                    let jid = self.job.jid.clone();
                    if let Err(error) = self.store.end_job(jid, end, keep_for(&self.config)).await {
                        log::error!("{error}");
                    }
                }
                _ => {
                    let is_new = |it: &Record| {
                        self.known.is_empty() || !self.known.contains(&it.tag(&self.job.jid))
                    };
                    if let Some(record) = self.wanted(event).filter(is_new) {
                        self.add(event, self.event(record, false)).await;
                    }
                }
            }
        }
        .boxed()
    }
}
