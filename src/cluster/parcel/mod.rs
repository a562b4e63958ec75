//! All that a run needs from its submitter, sealed, in blobs that are named by digest.
//!
//! A parcel is a run's job and settings, and the name of a site: the tree, the pillar's sources and
//! the roster. The runs that a worker starts for a job share that job's site.

mod blobs;
mod feed;
mod file_cache;
mod hosts;
mod mirror;
mod needs;
mod own_keys;
mod pillar;
mod received;
mod site;
mod tree;

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::SystemTime;

use parking_lot::Mutex;
use rsalt_value::Dict;
use rsalt_wire::{HostPlan, JobCaption, SecretValues};
use serde::{Deserialize, Serialize};

use self::blobs::{Blobs, Name, Packer};
use self::feed::SentInput;
use self::file_cache::FileCache;
pub use self::hosts::PackedHost;
pub use self::needs::check;
use self::received::Received;
use crate::fleet::Services;
use crate::jobs::StoreError;
use crate::jobs::cluster::ClusterStore;
use crate::model::{Config, Feed, Host, Job, JobSpec, Policy, Roots, Settings, Submitted, Work};
use crate::seal::{ClusterKey, SealError};
use crate::secrets::JobSecrets;
use crate::serve::Snapshot;

type Result<T, E = ParcelError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum ParcelError {
    /// The job is not one for the cluster.
    #[error("{0}")]
    Unfit(String),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(
        "blob {name} of the job's parcel is refused: {cause}. \
         It is now deleted, so a retry sends it again"
    )]
    Refused { name: String, cause: SealError },
    #[error("blob {0} of the job's parcel is missing from the store; a retry sends it again")]
    Missing(String),
    #[error("the job's parcel is malformed: {0}")]
    Malformed(String),
}

/// It vouches for all of the parcel, so it must itself come sealed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ParcelId(Name);

/// One process's means to send and receive parcels.
#[derive(Clone)]
pub struct Parcels {
    blobs: Blobs,
    own: Arc<Config>,
    files: Arc<FileCache>,
    sites: Arc<Mutex<HashMap<Name, Weak<Received>>>>,
}

#[derive(Serialize, Deserialize)]
struct Parcel {
    site: Name,
    /// Only a submitter's own run lists them.
    hosts: Vec<Name>,
    settings: Dict,
    file_roots: Roots,
    pillar_roots: Roots,
    spec: Arc<JobSpec>,
    started: SystemTime,
    work: Work,
    stdin: Option<SentInput>,
    script: Option<SentInput>,
    policy: Policy,
    reviewed: Arc<HashMap<String, HostPlan>>,
    caption: Option<JobCaption>,
    of_arguments: SecretValues,
}

/// A parcel on a worker. Its tree, pillar and roster are fetched when they are first used.
#[derive(Clone)]
pub struct Thawed {
    /// The submitter's settings, with the worker's own.
    pub config: Arc<Config>,
    pub job: Job,
    pub snapshot: Arc<Snapshot>,
    pub mine_hosts: Arc<dyn Fn() -> Result<Vec<Host>, String> + Send + Sync>,
    site: Arc<Received>,
    hosts: Arc<[Name]>,
    of_arguments: SecretValues,
}

impl Parcels {
    /// `own` is this machine's config.
    pub fn new(store: Arc<dyn ClusterStore>, key: ClusterKey, own: Arc<Config>) -> Self {
        mirror::sweep();
        Self {
            blobs: Blobs::new(store, key),
            files: Arc::new(FileCache::new(&own.cachedir)),
            own,
            sites: Arc::default(),
        }
    }

    /// Uploads what the store lacks. On a worker it waits out an outage.
    pub async fn freeze(
        &self,
        run: &str,
        config: &Arc<Config>,
        job: &Job,
        hosts: &[Host],
        services: &Services,
    ) -> Result<ParcelId> {
        let submitted = config.submitted.as_ref().map(|it| it.name());
        let mut packer = Packer::new(&self.blobs, run, submitted.is_some());
        let (config, job, services) = (Arc::clone(config), job.clone(), services.clone());
        let hosts = submitted.map_or_else(|| hosts.to_vec(), |_| Vec::new());
        off_thread(move || {
            let site = match submitted {
                Some(site) => site,
                None => site::freeze(&mut packer, &config, &job, &hosts, &services)?,
            };
            let mut input = |it: &Option<_>| {
                it.as_ref()
                    .map(|it| feed::freeze(&mut packer, it))
                    .transpose()
            };
            let (stdin, script) = (input(&job.feed.stdin)?, input(&job.feed.script)?);
            let parcel = Parcel {
                site,
                hosts: hosts::freeze(&mut packer, &config, &hosts)?,
                settings: Settings::by_owner(&config.opts()).0,
                file_roots: config.file_roots.clone(),
                pillar_roots: config.pillar_roots.clone(),
                started: job.spec.started.into(),
                spec: job.spec,
                work: job.work,
                stdin,
                script,
                policy: job.policy,
                reviewed: job.reviewed,
                caption: job.caption,
                of_arguments: services.secrets.of_arguments().clone(),
            };
            let name = packer.add(&parcel)?;
            packer.flush().map(|()| ParcelId(name))
        })
        .await
    }

    /// It waits out an outage.
    pub async fn thaw(&self, id: ParcelId) -> Result<Thawed> {
        let parcel: Parcel = self.blobs.value(id.0).await?;
        let site = self.site(parcel.site).await?;
        let mut config = self.own.for_submitter(&parcel.settings);
        (config.file_roots, config.pillar_roots) = (parcel.file_roots, parcel.pillar_roots);
        config.submitted = Some(site.clone());
        let config = Arc::new(config);
        let mut spec = Arc::unwrap_or_clone(parcel.spec);
        spec.started = parcel.started.try_into().map_err(malformed)?;
        let input = |sent| feed::thaw(&self.blobs, sent, &self.own.cachedir);
        let roster = Arc::clone(&site);
        Ok(Thawed {
            job: Job {
                spec: Arc::new(spec),
                work: parcel.work,
                feed: Feed {
                    stdin: parcel.stdin.map(input),
                    script: parcel.script.map(input),
                },
                policy: parcel.policy,
                reviewed: parcel.reviewed,
                caption: parcel.caption,
            },
            snapshot: Snapshot::new(&config),
            config,
            mine_hosts: Arc::new(move || roster.roster()),
            site,
            hosts: parcel.hosts.into(),
            of_arguments: parcel.of_arguments,
        })
    }

    async fn site(&self, name: Name) -> Result<Arc<Received>> {
        let known = self.sites.lock().get(&name).and_then(Weak::upgrade);
        if let Some(site) = known {
            return Ok(site);
        }
        let site = Arc::new(Received::new(self, name, self.blobs.value(name).await?));
        let mut sites = self.sites.lock();
        sites.retain(|_, site| site.strong_count() > 0);
        sites.insert(name, Arc::downgrade(&site));
        Ok(site)
    }
}

impl Thawed {
    /// The job's own, and those of these hosts.
    pub fn secrets(&self, hosts: &[Host]) -> JobSecrets {
        JobSecrets::new(&self.config, &self.job.work, hosts)
            .with_submitted(self.of_arguments.clone())
    }

    /// The hosts of a submitted run in their order, as its submitter saw them.
    pub async fn hosts(&self) -> Result<Vec<Host>> {
        let (site, names) = (Arc::clone(&self.site), Arc::clone(&self.hosts));
        off_thread(move || site.hosts(&names)).await
    }

    /// The host as this machine logs in to it.
    pub fn host(&self, packed: PackedHost) -> Host {
        self.site.for_login(packed)
    }
}

fn malformed(cause: impl ToString) -> ParcelError {
    ParcelError::Malformed(cause.to_string())
}

async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let work = crate::remarks::inherited_off_thread(work);
    tokio::task::spawn_blocking(work).await.map_err(malformed)?
}
