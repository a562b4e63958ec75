//! A rollout under way: the places of its batch, and the failures that stop it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::Control;
use crate::model::{HostResult, Outcome, Rollout};

pub(super) struct RolloutState {
    control: Control,
    batch: Arc<Semaphore>,
    batch_wait: Duration,
    /// How many places can still be filled. `None` if each host has its own.
    places_left: Option<AtomicUsize>,
    not_ok: AtomicUsize,
    stop_after: Option<usize>,
}

impl RolloutState {
    pub fn new(rollout: &Rollout, hosts: usize, control: Control) -> Self {
        let size = rollout.batch.map_or(hosts, |share| share.of(hosts));
        Self {
            control,
            batch: Arc::new(Semaphore::new(size.min(hosts))),
            batch_wait: rollout.batch_wait,
            places_left: (size < hosts).then_some(AtomicUsize::new(size)),
            not_ok: AtomicUsize::new(0),
            stop_after: rollout.stop_after.map(|share| share.of(hosts)),
        }
    }

    pub async fn take_place(&self) -> Option<OwnedSemaphorePermit> {
        Arc::clone(&self.batch).acquire_owned().await.ok()
    }

    pub fn free_place(&self, place: Option<OwnedSemaphorePermit>) {
        if !self.batch_wait.is_zero() {
            let wait = tokio::time::sleep(self.batch_wait);
            // On its own, so that the job does not wait after its last host.
            tokio::spawn(async move {
                wait.await;
                drop(place);
            });
        }
    }

    /// A host that may still be at work keeps its place for good.
    pub fn lose_place(&self, place: Option<OwnedSemaphorePermit>, host: &str) {
        place.into_iter().for_each(OwnedSemaphorePermit::forget);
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
        if result.ending.outcome() != Outcome::Ok {
            let not_ok = self.not_ok.fetch_add(1, Ordering::Relaxed) + 1;
            if self.stop_after.is_some_and(|limit| not_ok >= limit) {
                self.control.stop_starting();
            }
        }
    }
}
