//! One host's turn in a job, which ends in exactly one result.

mod after_reboot;
mod attempt;
mod confirm;
mod ending;
mod held;
mod retry;

use std::future::pending;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::Instant;

pub use self::ending::unanswered;
use super::Shared;
use super::open_link::OpenLink;
use super::reboot::Reboot;
use super::station::{TurnHolder, TurnNote};
use crate::model::{Cause, Event, Fault, Host, HostResult, Work};
use crate::serve::HostServer;
use crate::session::{Emit, PreFlightScripts, Stage, StageTracker};

pub(super) struct HostRun<'a> {
    shared: &'a Shared,
    server: Arc<HostServer>,
    events: &'a dyn Emit,
    /// `None` outside a cluster.
    holder: Option<&'a dyn TurnHolder>,
    pre_flight_scripts: &'a PreFlightScripts,
    tracker: StageTracker,
    attempts: AtomicU32,
    note: Mutex<TurnNote>,
    /// Whether an earlier controller saw the work begin.
    has_begun: bool,
    /// Whether another worker may have sent the job.
    is_taken_over: bool,
    has_conversed: AtomicBool,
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
        Self::served_by(shared, HostServer::new(Arc::clone(&shared.server), host))
    }

    fn served_by(shared: &'a Shared, mut server: HostServer) -> Self {
        let tracker = StageTracker::default();
        let has_begun =
            (shared.recorder.as_ref()).is_some_and(|it| it.has_begun(&server.host().id));
        if let Work::Collect = shared.job.work {
            tracker.enter(Stage::Sent);
            server = server.collecting(shared.job.spec.call.known().as_ref());
        }
        Self {
            server: Arc::new(server),
            reboot: Reboot::awaited_by(&shared.job.work),
            attempts: AtomicU32::new(0),
            events: shared,
            holder: None,
            pre_flight_scripts: &shared.pre_flight_scripts,
            note: Mutex::default(),
            has_begun,
            is_taken_over: false,
            has_conversed: AtomicBool::new(false),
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
        let (result, afterwards, link) = self.until_ended(&mut slot).await;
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

    pub(super) async fn until_ended(
        &self,
        slot: &mut Option<OwnedSemaphorePermit>,
    ) -> (Arc<HostResult>, Afterwards, Option<OpenLink>) {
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
            self.events
                .emit(Event::HostStarted {
                    host: self.host().id.clone(),
                })
                .await;
            self.try_and_confirm(slot).await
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
        (result, afterwards, link)
    }

    pub(super) fn host(&self) -> &Host {
        self.server.host()
    }
}
