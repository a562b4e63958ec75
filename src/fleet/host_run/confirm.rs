//! Shows a guarded host that we can still log in. The host alone decides whether that came in
//! time, and its reply says so, on whichever link brings it first.

use std::future::pending;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use rsalt_wire::ToHost;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, sleep};

use super::HostRun;
use super::attempt::{Answered, Miss};
use super::retry::backoff;
use crate::fleet::open_link::{Line, OpenLink};
use crate::model::{Ending, Event, Fault};
use crate::ssh::Priority;

/// How often a login that was refused is tried within one confirm timeout. More could lock the
/// account, or get us banned.
const REFUSED_TRIES: u32 = 3;

impl HostRun<'_> {
    pub(super) async fn try_and_confirm(
        &self,
        slot: &mut Option<OwnedSemaphorePermit>,
    ) -> (Ending, Option<OpenLink>) {
        let (is_listening, obstacle) = (AtomicBool::new(true), Mutex::new(None));
        // The first link often outlives what keeps new ones out.
        let listen = async {
            let (ending, link) = self.try_until_ended(slot).await;
            if link.is_none() && self.tracker.confirm_by().is_some() {
                is_listening.store(false, Ordering::Relaxed);
                pending::<()>().await;
            }
            (ending, link)
        };
        let confirm = async {
            self.tracker.asked_to_confirm().await;
            Box::pin(self.confirm(&is_listening, &obstacle)).await
        };
        let (mut ending, link) = tokio::select! {
            biased;
            ended = confirm => ended,
            ended = listen => ended,
        };
        if let (Ending::Replied(reply), Some(fault)) = (&mut ending, obstacle.into_inner())
            && let Some(setback) = &mut reply.setback
        {
            // A hint would blame the roster for what the job did.
            let fault = fault.to_string();
            let cause = fault.split("\nhint: ").next().unwrap_or_default();
            let remark = format!("The new login failed: {cause}");
            setback.account += &format!("\n{remark}");
            reply.warnings.push(remark);
        }
        (ending, link)
    }

    /// Goes on past the deadline, to hear that the host has healed.
    async fn confirm(
        &self,
        is_listening: &AtomicBool,
        obstacle: &Mutex<Option<Fault>>,
    ) -> (Ending, Option<OpenLink>) {
        let mut misses = 0;
        loop {
            self.attempts.fetch_add(1, Ordering::Relaxed);
            let miss = match self.confirm_once().await {
                Ok((answer, link)) => return (self.ending(answer), Some(link)),
                Err(miss) => miss,
            };
            *obstacle.lock() = Some(miss.error.fault.clone());
            // A host that has rebooted names a new deadline.
            let deadline = self.tracker.confirm_by().unwrap_or_else(Instant::now);
            if deadline.elapsed() > self.time_to_heal() && !is_listening.load(Ordering::Relaxed) {
                return (self.unanswered(miss.error.fault), None);
            }
            let pause = self.pause_after(&miss, misses);
            let (host, cause) = (self.host().id.clone(), miss.error.fault.message);
            self.events.emit(Event::HostRetrying { host, cause }).await;
            sleep(pause).await;
            misses += 1;
        }
    }

    async fn confirm_once(&self) -> Result<Answered, Miss> {
        let mut host = self.host().clone();
        // The system's `ssh` would borrow the user's master, and the first link holds the ports.
        host.ssh_options.insert(0, "ControlPath=none".to_owned());
        host.remote_port_forwards.clear();
        // Hosts that hold the first link wait on this one, so it must not queue behind them.
        let connecting = self.shared.connector.connect(&host, Priority::Reserve);
        let connection = connecting.await.map_err(Miss::early)?;
        let wire = self.boot(&connection).await.map_err(Miss::early)?;
        let opening = ToHost::Confirm {
            jid: self.shared.job.spec.jid.clone(),
            place: self.server.place(),
            wipe: self.wipes(),
        };
        self.converse(wire, opening, Line::Own(connection, None))
            .await
    }

    /// For a host that was at work when it was lost: how long it may take to let us in again.
    /// `None` unless it undoes the job by itself.
    pub(super) fn time_to_revert(&self) -> Option<Duration> {
        let safeguards = &self.shared.job.policy.safeguards;
        let waits = self
            .health_timeout()
            .saturating_add(safeguards.confirm_timeout);
        (safeguards.rollback.is_on()).then(|| waits.saturating_add(self.time_to_heal()))
    }

    pub(super) fn pause_after(&self, miss: &Miss, misses: u32) -> Duration {
        let confirm_timeout = self.shared.job.policy.safeguards.confirm_timeout;
        match miss.error.transient {
            true => backoff(misses),
            false => backoff(misses).max(confirm_timeout / REFUSED_TRIES),
        }
    }

    /// From the deadline to the end of the rollback.
    fn time_to_heal(&self) -> Duration {
        self.shared.job.policy.reattach_timeout
    }

    fn health_timeout(&self) -> Duration {
        let health = self.shared.job.policy.safeguards.health.as_ref();
        health.map_or(Duration::ZERO, |health| health.timeout)
    }
}
