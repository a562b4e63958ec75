//! One host's turn in a job, which ends in exactly one result.

mod after_reboot;
mod attempt;
mod confirm;
mod ending;
mod retry;

use std::future::pending;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use futures_util::FutureExt;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::Instant;

use super::Shared;
use super::reboot::Reboot;
use crate::model::{Cause, Event, Fault, Host, HostResult, Work};
use crate::serve::HostServer;
use crate::session::{Emit, Stage, StageTracker};

pub(super) struct HostRun<'a> {
    shared: &'a Shared,
    server: Arc<HostServer>,
    tracker: StageTracker,
    attempts: AtomicU32,
    pre_flight_done: AtomicBool,
    /// The job was killed, and one of its commands was not.
    has_orphan: AtomicBool,
    reboot: Option<Reboot>,
}

/// How a host stands once its turn is over.
pub(super) enum Afterwards {
    Idle,
    MayBeAtWork,
}

impl<'a> HostRun<'a> {
    pub(super) fn new(shared: &'a Shared, host: Host) -> Self {
        let tracker = StageTracker::default();
        let mut server = HostServer::new(Arc::clone(&shared.server), host);
        if let Work::Collect = shared.job.work {
            tracker.enter(Stage::Sent);
            server = server.collecting(shared.job.spec.call.known().as_ref());
        }
        Self {
            server: Arc::new(server),
            reboot: Reboot::awaited_by(&shared.job.work),
            attempts: AtomicU32::new(0),
            pre_flight_done: AtomicBool::new(false),
            has_orphan: AtomicBool::new(false),
            tracker,
            shared,
        }
    }

    /// With no `slot`, the host's turn never came.
    pub(super) async fn run(
        self,
        mut slot: Option<OwnedSemaphorePermit>,
        count: impl FnOnce(&HostResult),
    ) -> Afterwards {
        let (started, clock) = (jiff::Timestamp::now(), Instant::now());
        let control = &self.shared.control;
        let stopped_in_time = async {
            control.stop_starting.cancelled().await;
            if self.tracker.stage() != Stage::Unsent {
                control.abandon.cancelled().await;
            }
        };
        let work = async {
            if slot.is_none() {
                pending::<()>().await;
            }
            self.shared
                .emit(Event::HostStarted {
                    host: self.host().id.clone(),
                })
                .await;
            self.try_and_confirm(&mut slot).await
        };
        let (mut ending, mut link) = tokio::select! {
            biased;
            () = stopped_in_time => (self.stopped(), None),
            ended = AssertUnwindSafe(work).catch_unwind() => ended.unwrap_or_else(|_| {
                (self.unanswered(Fault::new(Cause::Protocol, "an internal error ended this host's turn")), None)
            }),
        };
        if let Some(reboot) = self
            .reboot
            .as_ref()
            .filter(|_| Reboot::may_be_under_way(&ending))
        {
            if let Some(link) = link.take() {
                link.finish(true, self.shared, self.host()).await;
            }
            let back = reboot.wait(&self.shared.connector, self.host());
            let back = async { self.checked_after_reboot(back.await).await };
            ending = control
                .abandon
                .run_until_cancelled(back)
                .await
                .unwrap_or_else(|| self.stopped());
        }

        let afterwards = self.afterwards(&ending);
        let result = Arc::new(HostResult {
            host: self.host().id.clone(),
            ending,
            attempts: self.attempts.load(Ordering::Relaxed),
            started,
            duration: clock.elapsed(),
            fetched: self.server.fetched(),
        });
        count(&result);
        if let Some(store) = &self.shared.mine_store {
            super::mine::forget_if_key_changed(store.as_ref(), &result).await;
        }
        let kept = match &self.shared.recorder {
            Some(recorder) => {
                let will_forget = link.as_ref().is_some_and(|link| link.wire.is_some());
                recorder.keep(Arc::clone(&result), will_forget).await
            }
            None => true,
        };
        self.shared.emit(Event::HostDone(result)).await;
        if let Some(link) = link {
            link.finish(kept, self.shared, self.host()).await;
        }
        afterwards
    }

    fn host(&self) -> &Host {
        self.server.host()
    }
}
