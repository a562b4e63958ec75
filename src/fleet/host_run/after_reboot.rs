//! `system.reboot wait=True --health`: the check is of the host that has come back.

use rsalt_value::Args;
use rsalt_wire::{Reply, ToHost};

use super::HostRun;
use super::retry::backoff;
use crate::model::{Cause, Ending, Fault};
use crate::session::{self, AttemptError, Stage, StageTracker};
use crate::ssh::Priority;

impl HostRun<'_> {
    pub(super) async fn checked_after_reboot(&self, back: Ending) -> Ending {
        let policy = &self.shared.job.policy;
        let mut reply = match back {
            Ending::Replied(reply) if policy.safeguards.health.is_some() => reply,
            other => return other,
        };
        let mut misses = 0;
        loop {
            match Box::pin(self.ask_health()).await {
                Ok(checked) => {
                    (reply.retcode, reply.setback) = (checked.retcode, checked.setback);
                    return Ending::Replied(reply);
                }
                Err(error) if error.transient && misses < policy.retries => {}
                Err(AttemptError { fault, .. }) => {
                    let message = format!("the host is back, but its health is not known: {fault}");
                    return Ending::NoReturn(Fault::new(fault.cause, message));
                }
            }
            tokio::time::sleep(backoff(misses)).await;
            misses += 1;
        }
    }

    /// A ping leaves no record, so it can carry the job's jid and its health check.
    async fn ask_health(&self) -> Result<Reply, AttemptError> {
        let (shared, args) = (self.shared, Args::new());
        let connection = (shared.connector.connect(self.host(), Priority::Main)).await?;
        let mut wire = self.boot(&connection).await?;
        let request = (self.server).request(&shared.job, "test.ping", &args, self.wipes());
        let opening = ToHost::Run(Box::new(request.await));
        let tracker = StageTracker::default();
        tracker.enter(Stage::Harmless);
        let answer =
            session::converse(&mut wire, opening, &tracker, &self.server, self.events).await?;
        drop(wire);
        connection.close().await;
        answer.map_err(|_| AttemptError::permanent(Cause::Protocol, "the host gave no answer"))
    }
}
