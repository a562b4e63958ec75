//! A rollout under way: the places of its batch, its stages, and the failures that stop it.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::task::AbortOnDropHandle;

use super::{Control, Handover};
use crate::model::{Host, HostResult, Outcome, Rollout, Stage};

pub(super) struct RolloutState {
    plan: Rollout,
    control: Control,
    batch: Arc<Semaphore>,
    has_stages: bool,
    /// How many places can still be filled. `None` if each host has its own.
    places_left: Option<AtomicUsize>,
    ok: AtomicUsize,
    ok_before_stage: AtomicUsize,
    not_ok: AtomicUsize,
    stop_after: Option<usize>,
    /// A host that may still be at work.
    unfinished: Mutex<Option<String>>,
    /// The host whose failure stopped the rollout.
    stopped_at: OnceLock<String>,
}

impl RolloutState {
    pub fn new(plan: &Rollout, hosts: usize, control: Control) -> Self {
        let has_stages = plan.stages(hosts).is_some();
        let size = if has_stages { hosts } else { plan.width(hosts) };
        Self {
            plan: plan.clone(),
            control,
            batch: Arc::new(Semaphore::new(size)),
            has_stages,
            places_left: (size < hosts).then_some(AtomicUsize::new(size)),
            ok: AtomicUsize::new(0),
            ok_before_stage: AtomicUsize::new(0),
            not_ok: AtomicUsize::new(0),
            stop_after: plan.stop_after.map(|share| share.of(hosts)),
            unfinished: Mutex::default(),
            stopped_at: OnceLock::new(),
        }
    }

    /// Waits and asks as the plan says, or stops the rollout.
    pub async fn before_stage(
        &self,
        number: usize,
        total: usize,
        hosts: &[Host],
        handover: Option<&dyn Handover>,
    ) {
        let stage = Stage {
            number,
            total,
            hosts: hosts.iter().map(|host| host.id.clone()).collect(),
            ok: self.ok.load(Ordering::Relaxed),
            not_ok: self.not_ok.load(Ordering::Relaxed),
        };
        let stop = &self.control.stop_starting;
        if stop
            .run_until_cancelled(self.may_start(stage, handover))
            .await
            == Some(false)
        {
            self.control.stop_starting();
        }
    }

    async fn may_start(&self, stage: Stage, handover: Option<&dyn Handover>) -> bool {
        let earlier = stage.number - 1;
        let unfinished = self.unfinished.lock().take();
        if let Some(host) = unfinished {
            log::warn!("{host} may still be at work, so stage {earlier} is the last");
            return false;
        }
        let has_failed = self.ok_before_stage.swap(stage.ok, Ordering::Relaxed) == stage.ok;
        if has_failed && self.stop_after.is_none() && self.plan.pause.is_none() {
            log::warn!("No host of stage {earlier} ended ok, so it is the last");
            return false;
        }
        let wait = self.plan.batch_wait;
        match handover.filter(|_| !wait.is_zero()) {
            Some(handover) => handover.wait(format!("stage {}", stage.number), wait).await,
            None => tokio::time::sleep(wait).await,
        }
        match &self.plan.pause {
            // In a task, so that a program's callback that panics only stops the rollout.
            Some(pause) => {
                let pause = Arc::clone(pause);
                let answer = tokio::spawn(async move { pause(stage).await });
                AbortOnDropHandle::new(answer).await.unwrap_or(false)
            }
            None => true,
        }
    }

    /// Says that the rollout has stopped, if it has, even with no host left to spare.
    pub fn stop(&self) -> Option<String> {
        let words = || match self.stopped_at.get() {
            Some(host) => format!("the rollout stopped at {host}"),
            None => "the rollout stopped".to_owned(),
        };
        self.control.stop_starting.is_cancelled().then(words)
    }

    pub async fn take_place(&self) -> Option<OwnedSemaphorePermit> {
        Arc::clone(&self.batch).acquire_owned().await.ok()
    }

    /// For a host that an earlier lead gave a place.
    pub fn place_if_free(&self) -> Option<OwnedSemaphorePermit> {
        Arc::clone(&self.batch).try_acquire_owned().ok()
    }

    pub fn leave_place(
        &self,
        place: Option<OwnedSemaphorePermit>,
        host: &str,
        may_be_at_work: bool,
    ) {
        match may_be_at_work {
            true => self.lose_place(place, host),
            false => self.free_place(place),
        }
    }

    pub fn free_place(&self, place: Option<OwnedSemaphorePermit>) {
        self.free_place_since(place, Duration::ZERO);
    }

    /// `age` is how long ago its host ended.
    pub fn free_place_since(&self, place: Option<OwnedSemaphorePermit>, age: Duration) {
        let left = self.plan.batch_wait.saturating_sub(age);
        if !left.is_zero() && !self.has_stages && place.is_some() {
            let wait = tokio::time::sleep(left);
            // On its own, so that the job does not wait after its last host.
            tokio::spawn(async move {
                wait.await;
                drop(place);
            });
        }
    }

    /// A host that may still be at work keeps its place for good, and its stage never ends.
    pub fn lose_place(&self, place: Option<OwnedSemaphorePermit>, host: &str) {
        place.into_iter().for_each(OwnedSemaphorePermit::forget);
        *self.unfinished.lock() = Some(host.to_owned());
        if let Some(left) = &self.places_left
            && !self.control.stop_starting.is_cancelled()
        {
            log::warn!(
                "{host} may still be at work, so no other host takes its place in the batch"
            );
            if left.fetch_sub(1, Ordering::Relaxed) == 1 {
                self.control.stop_starting();
            }
        }
    }

    /// Runs before the host gives up its place, so that a stop comes before the next start.
    pub fn count(&self, result: &HostResult) {
        if result.ending.outcome() == Outcome::Ok {
            self.ok.fetch_add(1, Ordering::Relaxed);
            return;
        }
        let not_ok = self.not_ok.fetch_add(1, Ordering::Relaxed) + 1;
        if self.stop_after.is_some_and(|limit| not_ok >= limit)
            && !self.control.stop_starting.is_cancelled()
        {
            self.stopped_at.get_or_init(|| result.host.clone());
            self.control.stop_starting();
        }
    }
}
