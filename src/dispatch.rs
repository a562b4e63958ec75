//! Runs a job with all that goes around it: its connections, its record and its returners.

use std::sync::Arc;

use rsalt_sls::Diagnostic;
use rsalt_value::Dict;
use rsalt_wire::Jid;
use tokio_util::task::AbortOnDropHandle;

use crate::fleet::{self, Control, Ledger, Running, Services};
use crate::jobs::{Recorder, Returner, ReturnerError, Store, StoreError, StoredJob};
use crate::model::{Config, Event, Host, Job, Work};
use crate::roster::{Target, TargetKind};
use crate::serve::Records;
use crate::ssh::{Connector, Prompter};

#[derive(Debug, thiserror::Error)]
pub enum DispatchError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Returner(#[from] ReturnerError),
    #[error("this needs the job store, and job_cache is False in the master config")]
    NoStore,
}

/// One site's means to run jobs. Any number may run at once.
#[derive(Clone)]
pub struct Dispatcher {
    pub config: Arc<Config>,
    pub records: Arc<Records>,
    pub store: Option<Store>,
    pub prompter: Option<Arc<dyn Prompter>>,
}

/// A job, its hosts, and how it enters the store.
pub struct Order {
    pub job: Job,
    pub hosts: Vec<Host>,
    pub entry: Entry,
}

pub enum Entry {
    New {
        origin: Dict,
        retry_of: Option<Jid>,
    },
    /// Gather what a stored job's hosts hold. The order's job only says how to reach them.
    Collect(StoredJob),
}

/// A job under way. Read it to its end: that is when returners get the last results.
pub struct Dispatched {
    running: Running,
    connector: Arc<Connector>,
    returning: Option<Returning>,
}

struct Returning {
    returner: Arc<Returner>,
    store: Store,
    following: AbortOnDropHandle<std::convert::Infallible>,
}

impl Dispatcher {
    /// With no store and nobody to ask.
    pub fn new(config: Arc<Config>) -> Self {
        Self {
            records: Arc::new(Records::new(Arc::clone(&config))),
            config,
            store: None,
            prompter: None,
        }
    }

    /// Opens the job store, unless `job_cache` is off. It blocks.
    pub fn open_store(&mut self) -> Result<(), StoreError> {
        if self.store.is_none() && self.config.get("job_cache").is_none_or(|on| on.is_truthy()) {
            self.store = Some(Store::open(&self.config)?);
        }
        Ok(())
    }

    pub fn store(&self) -> Result<&Store, DispatchError> {
        self.store.as_ref().ok_or(DispatchError::NoStore)
    }

    /// The roster's entries for some hosts of a stored job. It blocks.
    pub fn hosts_of(&self, job: &StoredJob, ids: &[String]) -> Result<Vec<Host>, Diagnostic> {
        let roster = self.records.roster();
        let mut found =
            indexmap::IndexMap::<_, _>::from_iter(ids.iter().map(|id| (id.as_str(), None)));
        let mut fill = |hosts: Vec<Host>| {
            for host in hosts {
                if let Some(place) = found.get_mut(host.id.as_str()) {
                    *place = Some(host);
                }
            }
            found.values().all(Option::is_some)
        };
        // A host that was given by its address, or found by a scan, is in no roster.
        if !fill(roster.all().unwrap_or_default()) {
            let kind = TargetKind::named(&job.target_type).unwrap_or(TargetKind::Glob);
            fill(roster.select(&Target::new(kind, &job.target), &*self.records)?);
        }
        for (id, _) in found.iter().filter(|(_, host)| host.is_none()) {
            log::warn!("{id} is no longer in the roster, so it is left out");
        }
        Ok(found.into_values().flatten().collect())
    }

    /// Returns once the job is in the store. No host is touched before that.
    pub async fn start(
        &self,
        Order {
            mut job,
            hosts,
            entry,
        }: Order,
    ) -> Result<Dispatched, DispatchError> {
        let returner = Returner::wanted_by(&self.config)?;
        let returning = match returner {
            Some(returner) => Some(Returning::start(returner, self.store()?.clone())),
            None => None,
        };
        let recorder = match (entry, &self.store) {
            (Entry::New { .. }, None) => None,
            (Entry::New { origin, retry_of }, Some(store)) => {
                let ids = hosts.iter().map(|host| host.id.clone()).collect();
                Some(
                    Recorder::begin(
                        store,
                        &self.config,
                        StoredJob::new(&job, origin, retry_of),
                        ids,
                    )
                    .await?,
                )
            }
            (Entry::Collect(stored), _) => {
                job.work = Work::Collect;
                Some(Recorder::resume(self.store()?, &self.config, &stored)?)
            }
        };
        let targets = hosts.iter().cloned().map(Arc::new).collect();
        let connector = Arc::new(
            Connector::new(Arc::clone(&self.config), self.prompter.clone()).with_targets(targets),
        );
        let records = Arc::clone(&self.records);
        let services = Services {
            connector: Arc::clone(&connector),
            ledger: recorder.map(|recorder| Arc::new(recorder) as Arc<dyn Ledger>),
            mine_hosts: Arc::new(move || records.roster().all().map_err(|fault| fault.summary())),
        };
        let running = fleet::run(Arc::clone(&self.config), job, hosts, services);
        Ok(Dispatched {
            running,
            connector,
            returning,
        })
    }
}

impl Dispatched {
    /// It is safe to cancel. After `None`, call [`Dispatched::finish`].
    pub async fn next(&mut self) -> Option<Event> {
        self.running.next().await
    }

    pub fn control(&self) -> Control {
        self.running.control()
    }

    pub async fn finish(self) {
        self.connector.close().await;
        if let Some(Returning {
            returner,
            store,
            following,
        }) = self.returning
        {
            drop(following);
            if let Err(error) = returner.flush(&store).await {
                log::warn!(
                    "{error}. The results wait in the job store for the next job, or for: rsalt-run jobs.flush"
                );
            }
        }
    }
}

impl Returning {
    fn start(returner: Returner, store: Store) -> Self {
        let returner = Arc::new(returner);
        let (follower, source) = (Arc::clone(&returner), store.clone());
        let following =
            AbortOnDropHandle::new(tokio::spawn(async move { follower.follow(&source).await }));
        Self {
            returner,
            store,
            following,
        }
    }
}
