//! Decides when each host gets its turn.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinSet;

use super::Shared;
use super::host_run::{Afterwards, HostRun};
use crate::model::{Event, Host, HostResult, Outcome};
use crate::session::Emit;

pub(super) async fn run_all(shared: Arc<Shared>, hosts: Vec<Host>) {
    let ids = hosts.iter().map(|host| host.id.clone()).collect();
    shared.emit(Event::JobStarted { hosts: ids }).await;

    let rollout = &shared.job.rollout;
    let batch_size = rollout
        .batch
        .map_or(hosts.len(), |share| share.of(hosts.len()));
    let batch = Arc::new(Semaphore::new(batch_size.min(hosts.len())));
    let stop_after = rollout.stop_after.map(|share| share.of(hosts.len()));
    let tally = Arc::new(Tally {
        shared: Arc::clone(&shared),
        not_ok: AtomicUsize::new(0),
        stop_after,
        places: (batch_size < hosts.len()).then_some(AtomicUsize::new(batch_size)),
    });

    let mut tasks = JoinSet::new();
    for host in hosts {
        let turn = async {
            let place = Arc::clone(&batch).acquire_owned().await.ok()?;
            Some((place, Arc::clone(&shared.slots).acquire_owned().await.ok()?))
        };
        let turn = shared
            .control
            .stop_starting
            .run_until_cancelled(turn)
            .await
            .flatten();
        let (place, slot) = turn.unzip();
        let (shared, tally) = (Arc::clone(&shared), Arc::clone(&tally));
        tasks.spawn(async move {
            let id = host.id.clone();
            let turn = HostRun::new(&shared, host).run(slot, |result| tally.count(result));
            if turn.await == Afterwards::MayBeAtWork {
                place.into_iter().for_each(OwnedSemaphorePermit::forget);
                return tally.lose_place(&id);
            }
            let wait = shared.job.rollout.batch_wait;
            if !wait.is_zero() {
                // On its own, so that the job does not wait after its last host.
                tokio::spawn(async move {
                    tokio::time::sleep(wait).await;
                    drop(place);
                });
            }
        });
        while tasks.try_join_next().is_some() {}
    }
    while tasks.join_next().await.is_some() {}
    shared.emit(Event::JobDone).await;
}

struct Tally {
    shared: Arc<Shared>,
    not_ok: AtomicUsize,
    stop_after: Option<usize>,
    /// How many places of a batch can still be filled.
    places: Option<AtomicUsize>,
}

impl Tally {
    /// A host that may still be at work keeps its place for good.
    fn lose_place(&self, host: &str) {
        let control = &self.shared.control;
        if let Some(places) = &self.places
            && !control.stop_starting.is_cancelled()
        {
            log::warn!(
                "{host} may still be at work, so no other host takes its place in the batch"
            );
            if places.fetch_sub(1, Ordering::Relaxed) == 1 {
                control.stop_starting();
            }
        }
    }

    /// Runs before the host gives up its place, so that a stop comes before the next start.
    fn count(&self, result: &HostResult) {
        if result.ending.outcome() == Outcome::Ok {
            return;
        }
        let not_ok = self.not_ok.fetch_add(1, Ordering::Relaxed) + 1;
        if self.stop_after.is_some_and(|limit| not_ok >= limit) {
            self.shared.control.stop_starting();
        }
    }
}
