//! Starts jobs for users, and keeps track of those that run.

mod control;
mod orphans;
mod pause;
mod permit;
mod plan;
mod preview;
mod retry;
mod undo;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rsalt_value::{Dict, dict};
use rsalt_wire::Jid;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use self::pause::Gate;
pub use self::preview::Intent;
use super::access::User;
use super::exchange::{Problem, Result};

use super::{MAX_RUNNING_JOBS, Server};
use crate::jobs::StoreError;
use crate::library::again::Lookup;
use crate::library::{Canceller, Job, off_thread};
use crate::model::{Config, Host, JobSpec, Receipt, Work};

/// For what another server has done.
const LOOK_EVERY: Duration = Duration::from_millis(250);

pub struct Running {
    places: Arc<Semaphore>,
    /// With a token that is cancelled at the job's end. A collection has no hosts to hold back.
    jobs: Mutex<HashMap<Jid, (Option<Canceller>, CancellationToken)>>,
    gates: Mutex<HashMap<Jid, Gate>>,
}

pub struct Started {
    pub jid: Jid,
    pub hosts: Vec<String>,
}

impl Default for Running {
    fn default() -> Self {
        Self {
            places: Arc::new(Semaphore::new(MAX_RUNNING_JOBS)),
            jobs: Mutex::default(),
            gates: Mutex::default(),
        }
    }
}

impl Started {
    pub fn to_dict(&self) -> Dict {
        dict! {"jid" => self.jid.as_str(), "minions" => self.hosts.clone()}
    }
}

impl User {
    pub(super) fn asking_for(&self, mut job: Job) -> Job {
        job.user = Some(self.name.clone());
        job.provenance.owner = Some(self.owner());
        job
    }
}

impl Server {
    /// Runs work that reads the store or the roster.
    pub(super) async fn blocking<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let server = Arc::clone(self);
        off_thread(move || work(&server)).await
    }

    /// `None` if the target matches no host.
    pub(super) async fn submit(self: &Arc<Self>, user: &User, job: Job) -> Result<Option<Started>> {
        self.submit_to(user, job, &Intent::default()).await
    }

    pub(super) async fn submit_to(
        self: &Arc<Self>,
        user: &User,
        job: Job,
        intent: &Intent,
    ) -> Result<Option<Started>> {
        let receipt = job.provenance.receipt.clone();
        if let Some(earlier) = self.repeated(user, receipt.clone()).await? {
            return Ok(Some(earlier));
        }
        let (asker, intent) = (user.clone(), intent.clone());
        let job = self.blocking(move |server| {
            let job = server.prepare(&asker, job, &mut None)?;
            server.check_expected(&intent, &job, &[])?;
            Ok(job)
        });
        let job = job.await?;
        if job.chosen().is_empty() {
            return Ok(None);
        }
        match self.launch(job).await {
            Ok(started) => Ok(Some(started)),
            // The store refuses the later of two requests that come at once with one key.
            Err(problem) => self.repeated(user, receipt).await?.map(Some).ok_or(problem),
        }
    }

    /// Returns once neither this server nor another runs the job.
    pub(super) async fn ended(self: &Arc<Self>, jid: &Jid) {
        let end = self
            .running
            .jobs
            .lock()
            .get(jid)
            .map(|(_, end)| end.clone());
        if let Some(end) = end {
            return end.cancelled().await;
        }
        let is_claimed = || {
            let (store, jid) = (self.store.clone(), jid.clone());
            off_thread(move || store.is_claimed(&jid))
        };
        while is_claimed().await {
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }

    /// To a user who may not see it, a job does not exist.
    pub(super) async fn visible_job(self: &Arc<Self>, user: &User, jid: &str) -> Result<JobSpec> {
        self.visible_job_but(user, jid, |_, _| false).await
    }

    /// As [`Self::visible_job`], where `last` means no job that `is_passed_over`.
    pub(super) async fn visible_job_but(
        self: &Arc<Self>,
        user: &User,
        jid: &str,
        is_passed_over: fn(&JobSpec, &Config) -> bool,
    ) -> Result<JobSpec> {
        let jid: Jid = jid.parse().map_err(|_| Problem::not_found("such job"))?;
        let user = user.clone();
        self.blocking(move |server| {
            let config = &server.controller.config;
            let is_meant = |job: &JobSpec| user.owns(job) && !is_passed_over(job, config);
            match server.store.named(&jid, &is_meant) {
                Ok(job) if user.may_see(&job) => Ok(job),
                Ok(_) | Err(StoreError::Unknown(_)) if !user.sees_all_jobs() => {
                    let name = &user.name;
                    Err(Problem::not_found(format!(
                        "job {jid} that {name} may see: {name} sees only their own jobs"
                    )))
                }
                found => Err(found.err().unwrap_or(StoreError::Unknown(jid)).into()),
            }
        })
        .await
    }

    async fn collect(self: &Arc<Self>, job: JobSpec) -> Result<Started> {
        let collection =
            self.blocking(move |server| Ok(server.controller.collection(&job, Lookup::Listed)?));
        self.launch(collection.await?).await
    }

    /// `roster` is filled when it is first read, so that several jobs can share the reading.
    pub(super) fn prepare(
        &self,
        user: &User,
        job: Job,
        roster: &mut Option<Vec<Host>>,
    ) -> Result<Job> {
        let hosts = self.permitted_hosts(user, &job, None, roster)?;
        Ok(user.asking_for(job.on(hosts)))
    }

    async fn repeated(
        self: &Arc<Self>,
        user: &User,
        receipt: Option<Receipt>,
    ) -> Result<Option<Started>> {
        let (Some(receipt), owner) = (receipt, user.owner()) else {
            return Ok(None);
        };
        self.blocking(move |Self { store, .. }| {
            let Some(job) = store.job_by_request(&owner, &receipt.key)? else {
                return Ok(None);
            };
            if job.provenance.receipt != Some(receipt) {
                return Err(Problem::conflict(format!(
                    "this idempotency key was used for another request, job {}",
                    job.jid
                )));
            }
            let hosts = store.hosts(&job.jid)?.into_iter().map(|host| host.id);
            Ok(Some(Started {
                hosts: hosts.collect(),
                jid: job.jid,
            }))
        })
        .await
    }

    /// In a task, so that a client that hangs up cannot leave a job stored but not started.
    pub(super) async fn launch(self: &Arc<Self>, mut job: Job) -> Result<Started> {
        job.pick_subset()?;
        let gate = Gate::default();
        job.ask = Some(gate.pause());
        let place = Arc::clone(&self.running.places).try_acquire_owned();
        let place = place.map_err(|_| {
            Problem::too_many(format!(
                "{MAX_RUNNING_JOBS} jobs are running; try again later"
            ))
        })?;
        let server = Arc::clone(self);
        let starting = tokio::spawn(async move {
            let hosts = job.chosen().iter().map(|host| host.id.clone()).collect();
            let run = server.controller.start(job).await?;
            let (jid, end) = (run.job().spec.jid.clone(), CancellationToken::new());
            let is_collection = matches!(run.job().work, Work::Collect);
            let entry = ((!is_collection).then(|| run.canceller()), end.clone());
            server.running.jobs.lock().insert(jid.clone(), entry);
            server
                .running
                .gates
                .lock()
                .insert(jid.clone(), gate.clone());
            let key = jid.clone();
            tokio::spawn(async move {
                tokio::select! {
                    _ = run.finish() => {}
                    () = gate.share(&server.store, &key) => {}
                }
                server.running.jobs.lock().remove(&key);
                server.running.gates.lock().remove(&key);
                end.cancel();
                drop(place);
            });
            Ok(Started { jid, hosts })
        });
        starting.await.map_err(Problem::ours)?
    }
}
