//! When a host is tried again, or attached to again, and how long that waits.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::sync::OwnedSemaphorePermit;
use tokio::time::Instant;

use super::HostRun;
use crate::fleet::open_link::OpenLink;
use crate::model::{Ending, Event, Work};
use crate::session::Stage;

const FIRST_BACKOFF: Duration = Duration::from_millis(250);
const LONGEST_BACKOFF: Duration = Duration::from_secs(8);

impl HostRun<'_> {
    pub(super) async fn try_until_ended(
        &self,
        slot: &mut Option<OwnedSemaphorePermit>,
    ) -> (Ending, Option<OpenLink>) {
        if let Some(fault) = &self.host().ruled_out {
            return (Ending::NotConnected(fault.clone()), None);
        }
        let job = &self.shared.job;
        let mut misses = 0;
        let mut last_in_touch = self.is_taken_over.then(Instant::now);
        loop {
            self.attempts.fetch_add(1, Ordering::Relaxed);
            let began = Instant::now();
            let miss = match self.try_once().await {
                Ok((answer, link)) => return (self.ending(answer), Some(link)),
                Err(miss) => miss,
            };
            let stage = self.tracker.stage();
            // A link that held for a while starts the count anew; one that drops at once does not.
            let held = stage == Stage::Running && began.elapsed() > LONGEST_BACKOFF;
            if miss.in_touch && (held || last_in_touch.is_none()) {
                last_in_touch = Some(Instant::now());
                misses = 0;
            }
            // The job itself may have locked us out, and then the host lets us in again.
            let time_to_revert = self.time_to_revert().filter(|_| last_in_touch.is_some());
            let may_pass = miss.error.transient || (time_to_revert.is_some() && !miss.in_touch);
            let may_try_again = match (stage, last_in_touch) {
                // From here on only a confirmation is of use.
                _ if self.tracker.confirm_by().is_some() => false,
                (Stage::Sent | Stage::Running, _) if matches!(job.work, Work::Raw { .. }) => false,
                (Stage::Sent | Stage::Running, Some(then)) => {
                    then.elapsed() < time_to_revert.unwrap_or(job.policy.reattach_timeout)
                }
                _ => misses < job.policy.retries,
            };
            if !(may_pass && may_try_again) {
                return (self.unanswered(miss.error.fault), None);
            }
            let pause = self.pause_after(&miss, misses);
            let (host, cause) = (self.host().id.clone(), miss.error.fault.message);
            self.events.emit(Event::HostRetrying { host, cause }).await;
            // A host that may be at work keeps its slot. Others make way while they wait.
            if stage == Stage::Unsent {
                *slot = None;
            }
            tokio::time::sleep(pause).await;
            misses += 1;
            if slot.is_none() {
                *slot = Arc::clone(&self.shared.slots).acquire_owned().await.ok();
            }
        }
    }
}

/// Doubles each time. The jitter keeps hosts that failed together from returning together.
pub(super) fn backoff(misses: u32) -> Duration {
    let full = FIRST_BACKOFF
        .saturating_mul(1 << misses.min(16))
        .min(LONGEST_BACKOFF);
    full.mul_f64(rand::random_range(0.5..1.0))
}
