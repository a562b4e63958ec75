//! Undoes a guarded job, checks the host again, and says how it stands.

use std::sync::atomic::Ordering;

use rsalt_wire::{Reply, Setback, SetbackKind};

use super::{GuardedJob, with_setback};
use crate::call::with_deep_stack;
use crate::engine::undo::{self, Undone};
use crate::error::Result;
use crate::host::journal::History;
use crate::host::leftovers;
use crate::host::link::LockRequest;

const NAMES_SHOWN: usize = 30;

impl GuardedJob {
    pub(super) fn roll_back(&self, mut reply: Reply, why: String) -> Reply {
        // From here on a confirmation is too late, also for a timer that takes over.
        let (kind, account) = (SetbackKind::RollbackFailed, why.clone());
        reply.setback = Some(Box::new(Setback { kind, account }));
        // The controller's cache still has those that are about to be restored.
        reply.grains = None;
        self.keep(&reply);
        self.tell("rolling back");

        let undone = with_deep_stack(|| self.undo());
        let mut remains =
            (undone.unwrap_or_else(|error| Err(error.into()))).unwrap_or_else(|error| Undone {
                failed: vec![error.message],
                ..Undone::default()
            });
        remains.not_undone.extend(
            (self.orphans().iter()).map(|pid| format!("a command that still runs, as PID {pid}")),
        );
        let health = self.check_health();
        crate::bridge::stop();
        leftovers::end();

        let (kind, verdict) = match (&remains.failed[..], &remains.not_undone[..], &health) {
            ([], [], Ok(())) => (SetbackKind::RolledBack, "The job was rolled back."),
            ([], _, Ok(())) => (
                SetbackKind::RolledBackPartly,
                "The job was rolled back only in part.",
            ),
            ([], _, Err(_)) => (
                SetbackKind::RollbackFailed,
                "The job was rolled back, but that did not heal the host.",
            ),
            _ => (SetbackKind::RollbackFailed, "The rollback failed."),
        };
        let mut lines = vec![why, verdict.to_owned()];
        lines.extend(listed("Could not be restored:", &remains.failed));
        lines.extend(listed("Not undone:", &remains.not_undone));
        match health {
            Ok(()) if self.terms.guard.health.is_none() => {}
            Ok(()) => lines.push("The health check passes now.".to_owned()),
            Err(sickness) => lines.push(sickness),
        }
        with_setback(reply, kind, lines.join("\n"))
    }

    /// The PIDs of the commands that outlived the job's worker.
    pub(super) fn orphans(&self) -> Vec<u32> {
        let all = leftovers::sweep(&self.state_dir).into_iter();
        let own = all.filter(|orphan| orphan.jid == self.terms.jid);
        own.map(|orphan| orphan.process.pid).collect()
    }

    pub(super) fn has_journal(&self) -> bool {
        History::exists(&self.state_dir, &self.terms.jid, &self.terms.id)
    }

    fn undo(&self) -> Result<Undone> {
        let host = self.host();
        let request = LockRequest {
            queue: true,
            is_dry: false,
        };
        // The terms keep other runs out, so a lock that cannot be had is no reason to stop.
        let _lock = host.link().lock_states(request);
        // A reaction that runs states must not ask for the lock again.
        host.job().state_runs.fetch_add(1, Ordering::Relaxed);
        undo::roll_back(&host, &self.terms.jid)
    }
}

fn listed(title: &str, names: &[String]) -> Vec<String> {
    let mut lines = Vec::from_iter(names.first().map(|_| title.to_owned()));
    let shown = names.iter().take(NAMES_SHOWN);
    lines.extend(shown.map(|name| format!("  {}", name.replace('\n', "\n    "))));
    let more = names.len().saturating_sub(NAMES_SHOWN);
    lines.extend((more > 0).then(|| format!("  and {more} more")));
    lines
}
