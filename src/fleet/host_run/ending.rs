//! What a host's answer, or the lack of one, means, and what the operator is told of it.

use std::sync::atomic::Ordering;

use rsalt_wire::{Gone, Reply};

use super::{Afterwards, HostRun};
use crate::model::{Cause, Ending, Fault, Job, Work};
use crate::session::Stage;

impl HostRun<'_> {
    pub(super) fn afterwards(&self, ending: &Ending) -> Afterwards {
        let starts_nothing = self.tracker.stage() == Stage::Harmless
            || matches!(self.shared.job.work, Work::Collect);
        let is_unfinished = ending.is_open() || self.has_orphan.load(Ordering::Relaxed);
        match is_unfinished && !starts_nothing {
            true => Afterwards::MayBeAtWork,
            false => Afterwards::Idle,
        }
    }

    pub(super) fn ending(&self, answer: Result<Reply, Gone>) -> Ending {
        let (cause, message) = match answer {
            Ok(mut reply) => {
                self.server.receive(self.shared.job.work.function(), &mut reply);
                return Ending::Replied(reply);
            }
            Err(Gone::NeverStarted) if self.tracker.stage() != Stage::Running && !self.has_begun => {
                return Ending::NotConnected(Fault::new(Cause::Untouched, "the job never started on this host, and now cannot"));
            }
            Err(Gone::NeverStarted) => (Cause::RecordLost, "the job started, but the host has lost its record of it. If the job ran as another user or with another state_dir, put the roster right and run jobs.collect again".to_owned()),
            Err(Gone::Collected) => (Cause::AlreadyRan, "this jid has run on the host before, and its result was collected".to_owned()),
            Err(Gone::Rebooted) => (Cause::Rebooted, "the host rebooted while the job ran; its work may be half done".to_owned()),
            Err(Gone::Signalled(signal)) => (Cause::Killed, format!("the job was stopped with signal {signal}; its work may be half done")),
            Err(Gone::Killed) => (Cause::Killed, "the job's process was killed, or ran out of memory; its work may be half done".to_owned()),
            Err(Gone::KilledMidCommand(pid)) => {
                self.has_orphan.store(true, Ordering::Relaxed);
                (Cause::Killed, format!("the job's process was killed, or ran out of memory, and its command still runs as PID {pid}; its work may be half done"))
            }
            Err(Gone::KilledAtLogout) => (
                Cause::Killed,
                "logind killed the job when its login ended (KillUserProcesses=yes); its work may be half done. \
                 Add the login user to KillExcludeUsers in logind.conf"
                    .to_owned(),
            ),
        };
        Ending::NoReturn(Fault::new(cause, message))
    }

    pub(super) fn stopped(&self) -> Ending {
        self.unanswered(match self.tracker.stage() {
            Stage::Unsent => Fault::untouched(),
            _ => Fault::new(Cause::Abandoned, "the controller stopped waiting"),
        })
    }

    pub(super) fn unanswered(&self, fault: Fault) -> Ending {
        unanswered(&self.shared.job, self.tracker.stage(), fault)
    }
}

/// The ending of a host that the job had come this far on.
pub fn unanswered(job: &Job, stage: Stage, mut fault: Fault) -> Ending {
    fault.message += &match (stage, &job.work) {
        (Stage::Unsent, _) => return Ending::NotConnected(fault),
        (Stage::Harmless, _) => "\nThe job changes nothing, so it is safe to run again.".to_owned(),
        (_, Work::Raw { .. }) => {
            "\nThe command may have run. Raw mode keeps no result on the host.".to_owned()
        }
        _ if job.policy.safeguards.rollback.is_on() => format!(
            "\nUnless the job is confirmed, the host undoes it by itself. \
                 To learn which, and to confirm it if there is still time: rsalt-run jobs.collect {}",
            job.spec.jid
        ),
        _ => format!(
            "\nThe job may still be running. Get its result with: rsalt-run jobs.collect {}",
            job.spec.jid
        ),
    };
    Ending::NoReturn(fault)
}
