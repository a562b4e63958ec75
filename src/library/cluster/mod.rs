//! A job on the cluster: submitting it, following it, and leading it on a worker.

mod follow;
mod handover;
mod journal;
mod lead;
mod listen;
mod memory;
mod messages;
mod steer;
mod submit;
mod told;

use std::sync::Arc;

use rsalt_diagnostic::Diagnostic;

pub(crate) use self::lead::{Lead, leads};
use super::{Controller, Job, Refusal};
use crate::cluster::parcel::{ParcelError, Parcels};
use crate::cluster::{Dispatcher, Link, fit};
use crate::config::as_flag;
use crate::fleet::Turns;
use crate::jobs::cluster::SeenWorker;
use crate::jobs::{self, Store};
use crate::model::Host;
use crate::seal::ClusterKey;

pub(crate) const SETTING: &str = "ssh_cluster";

/// A submitter's way to a cluster that has a worker.
struct Access {
    store: Store,
    link: Link,
    parcels: Parcels,
}

impl From<ParcelError> for Refusal {
    fn from(error: ParcelError) -> Self {
        match error {
            ParcelError::Store(error) => error.into(),
            other => Self::job(other),
        }
    }
}

impl Job {
    /// Has the workers of the cluster run it, as `--cluster` does. It goes on if this process ends.
    ///
    /// The settings need `job_store` and `cluster_key_file`. With no worker, `start` fails with
    /// [`ErrorKind::NoWorker`](crate::ErrorKind::NoWorker).
    pub fn cluster(mut self) -> Self {
        self.provenance.on_cluster = true;
        self
    }
}

impl Controller {
    /// With the setting on, if the job asks for the cluster or goes back to a job that ran there.
    pub(crate) fn for_job(&self, job: &Job) -> Self {
        let earlier = job.earlier.as_ref();
        self.on_cluster_if(
            job.provenance.on_cluster || earlier.is_some_and(|it| it.provenance.on_cluster),
        )
    }

    /// `--no-cluster` wins.
    pub(crate) fn on_cluster_if(&self, is_wanted: bool) -> Self {
        let is_declined = self.overrides.get(SETTING).and_then(|it| as_flag(&it)) == Some(false);
        let mut controller = self.clone();
        if is_wanted && !is_declined && !self.config.settings.ssh_cluster {
            controller.config = Arc::new(self.config.with(SETTING, true));
        }
        controller
    }

    /// What has no host runs here, and so does a question that the controller asks for itself.
    pub(crate) fn is_for_cluster(&self, job: &Job, hosts: &[Host]) -> bool {
        let has_own_end = job.is_orchestration() || job.earlier.is_some();
        self.lead.is_some()
            || self.config.settings.ssh_cluster
                && hosts.iter().any(|host| has_own_end || !host.is_controller)
    }

    /// For a run that is not recorded. `None` if this process is to log in itself.
    pub(super) async fn turns(&self) -> Result<Option<Arc<dyn Turns>>, Refusal> {
        if let Some(lead) = &self.lead {
            return Ok(Some(Arc::clone(&lead.turns)));
        }
        if !self.config.settings.ssh_cluster {
            return Ok(None);
        }
        let Access { link, parcels, .. } = self.reach_cluster().await?;
        let turns = Dispatcher::shared(link.store, link.key, parcels, link.lease, None);
        Ok(Some(turns))
    }

    async fn reach_cluster(&self) -> Result<Access, Refusal> {
        let controller = self.clone();
        let access = super::off_thread(move || controller.open_cluster()).await?;
        let workers = access.link.store.workers().await?;
        match why_no_worker(&workers, &access.link.key) {
            Some(why) => Err(Refusal::NoWorker(why)),
            None => Ok(access),
        }
    }

    /// It blocks.
    fn open_cluster(&self) -> Result<Access, Refusal> {
        let config = &self.config;
        let unshared = || {
            let fault = Diagnostic::error("the cluster needs a job store on PostgreSQL");
            Refusal::Config(fault.hint("set `job_store: postgres://…` in the master config"))
        };
        if !self.keeps_jobs() {
            return Err(Refusal::NoStore);
        }
        let store = match &self.store {
            Some(store) => store.clone(),
            None => jobs::open_store(config)?,
        };
        let cluster = store.cluster().ok_or_else(unshared)?;
        let key = ClusterKey::required(config);
        let key = key.map_err(|error| Refusal::Config(Diagnostic::error(error)))?;
        Ok(Access {
            parcels: Parcels::new(Arc::clone(&cluster), key.clone(), Arc::clone(config)),
            link: Link {
                store: cluster,
                key,
                lease: config.settings.cluster_lease,
            },
            store,
        })
    }
}

/// `None` if one of these would lead a job that is sealed with the key.
fn why_no_worker(workers: &[SeenWorker], key: &ClusterKey) -> Option<String> {
    let ours = fit(key);
    if workers.iter().any(|it| it.serves(None, &ours)) {
        return None;
    }
    let Some(SeenWorker { worker, .. }) = workers.iter().find(|it| it.is_alive) else {
        let start = "with: rsalt-run cluster.worker";
        return Some(match workers.iter().max_by_key(|it| it.last_seen) {
            None => format!("the cluster has no worker. Start one {start}"),
            Some(last) => format!(
                "the cluster has no worker: the last, {}, fell silent. See its log, or start another {start}",
                last.worker.name
            ),
        });
    };
    let (name, theirs) = (&worker.name, &worker.fit);
    Some(match theirs.key == ours.key {
        true => format!(
            "the cluster has no worker of this version, {}: {name} runs {}",
            ours.version, theirs.version
        ),
        false => format!(
            "the cluster has no worker with this cluster key, {}: {name} has {}",
            ours.key, theirs.key
        ),
    })
}
