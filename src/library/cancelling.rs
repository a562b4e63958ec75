//! Joins a job's [`Canceller`] to the store, both ways: any process can stop the job, and all can
//! see who did.

use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::{Canceller, off_thread};
use crate::jobs::Store;
use crate::model::{self, Cancellation, JobSpec, Work};
use crate::remarks;

/// A job that is over sooner never reads the store.
const LOOK_EVERY: Duration = Duration::from_millis(200);

pub(super) struct CancelWatch {
    has_ended: CancellationToken,
    task: tokio::task::JoinHandle<()>,
}

struct Watched {
    store: Store,
    job: Arc<JobSpec>,
    canceller: Canceller,
    has_ended: CancellationToken,
}

impl CancelWatch {
    pub fn start(store: Store, job: &model::Job, canceller: Canceller) -> Self {
        let has_ended = CancellationToken::new();
        let watched = Watched {
            store,
            job: Arc::clone(&job.spec),
            canceller,
            has_ended: has_ended.clone(),
        };
        let task = match job.work {
            Work::Collect => tokio::spawn(watched.during_a_collection()),
            _ => tokio::spawn(remarks::inherited(watched.during_the_job())),
        };
        Self { has_ended, task }
    }

    /// Returns once a cancellation by this process is in the store.
    pub async fn finish(self) {
        self.has_ended.cancel();
        let _ = self.task.await;
    }
}

impl Watched {
    async fn during_the_job(self) {
        let Canceller {
            asked, terminate, ..
        } = &self.canceller;
        for (here, terminates) in [(asked, false), (terminate, true)] {
            tokio::select! {
                biased;
                () = here.cancelled() => self.record(terminates).await,
                () = self.has_ended.cancelled() => return,
                Cancellation { by, terminates, .. } = self.requested(terminates) => {
                    let jid = &self.job.jid;
                    if terminates {
                        log::warn!("{by} has cancelled job {jid}: no more hosts start, and those at work are stopped");
                        return self.canceller.terminate();
                    }
                    log::warn!("{by} has cancelled job {jid}: no more hosts start");
                    self.canceller.cancel();
                }
            }
        }
    }

    /// To stop collecting does not cancel the job, and a cancelled job is still collected in full.
    async fn during_a_collection(self) {
        let requested = self.has_ended.run_until_cancelled(self.requested(true));
        if requested.await.is_some() {
            self.canceller.terminate.cancel();
        }
    }

    /// A store that cannot be read now is asked again.
    async fn requested(&self, must_terminate: bool) -> Cancellation {
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            let found = self.stored_for(self.job.jid.clone()).await;
            if let Some(asked) = found.filter(|it| it.terminates || !must_terminate) {
                return asked;
            }
        }
    }

    async fn stored_for(&self, jid: rsalt_wire::Jid) -> Option<Cancellation> {
        let store = self.store.clone();
        off_thread(move || store.cancellation(&jid)).await.ok()?
    }

    /// An orchestration passes its own cancellation on, which is then in the name of who asked.
    async fn record(&self, terminates: bool) {
        let of_parent = match &self.job.provenance.parent {
            Some(parent) => self.stored_for(parent.jid.clone()).await,
            None => None,
        };
        let by = of_parent.map_or_else(|| self.job.user.clone(), |it| it.by);
        let asked = Cancellation::now(by, terminates);
        if let Err(error) = self.store.request_cancel(self.job.jid.clone(), asked).await {
            log::warn!("it is not recorded that the job was cancelled: {error}");
        }
    }
}
