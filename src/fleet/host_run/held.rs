//! A turn under a lease: what it asks before it acts, and how it goes on from another worker.

use std::sync::atomic::Ordering;

use super::{HostRun, Shared};
use crate::fleet::station::{PreFlight, Step, TurnHolder, TurnNote, TurnPast};
use crate::model::{Cause, Fault, Host, Work};
use crate::serve::HostServer;
use crate::session::{AttemptError, PreFlightScripts, Stage};

impl<'a> HostRun<'a> {
    pub(in crate::fleet) fn held(
        shared: &'a Shared,
        host: Host,
        past: TurnPast,
        holder: &'a dyn TurnHolder,
        scripts: &'a PreFlightScripts,
    ) -> Self {
        let mut server = HostServer::new(shared.server.clone(), host);
        if past.taken_over.is_some() {
            server = server.taking_over(&shared.job);
        }
        let mut turn = Self {
            events: holder,
            holder: Some(holder),
            has_begun: past.has_begun,
            pre_flight_scripts: scripts,
            ..Self::served_by(shared, server)
        };
        if let Some(note) = past.taken_over {
            turn.go_on_from(note);
        }
        turn
    }

    /// The other worker may have sent the job, or may yet wake and send it. Only a step that it had
    /// to store first, and did not, shows that it never will.
    fn go_on_from(&mut self, note: TurnNote) {
        if let (Some(reboot), Some(id)) = (&self.reboot, &note.boot_id) {
            reboot.set_old_boot_id(id.clone());
        }
        let is_unsent = self.is_unguarded()
            || note.pre_flight == PreFlight::Begun
            || (self.reboot.is_some() && note.boot_id.is_none());
        if !is_unsent {
            self.tracker.enter(Stage::Sent);
            self.is_taken_over = true;
        }
        *self.note.get_mut() = note;
    }

    /// The controller's own record of a jid is not on the next worker's machine.
    fn is_unguarded(&self) -> bool {
        matches!(self.shared.job.work, Work::Raw { .. }) || self.host().is_controller
    }

    /// Whether this process has yet to send the host a job.
    pub(super) fn is_first(&self) -> bool {
        let is_call = matches!(self.shared.job.work, Work::Call { .. });
        self.tracker.stage() == Stage::Unsent
            || (self.is_taken_over && is_call && !self.has_conversed.load(Ordering::Relaxed))
    }

    /// A host that is at work is followed whatever becomes of the lease: that starts nothing.
    pub(super) async fn clear_login(&self) -> Result<(), AttemptError> {
        match self.tracker.stage() {
            Stage::Running => Ok(()),
            _ => self.clear(Step::Login).await,
        }
    }

    pub(super) async fn clear_sending(&self) -> Result<(), AttemptError> {
        match self.tracker.stage() {
            Stage::Running => Ok(()),
            _ if self.is_unguarded() => self.clear(Step::Unguarded).await,
            _ => self.clear(Step::Request).await,
        }
    }

    /// In a run that has stopped, it is left to the host to say whether the job reached it.
    pub(super) fn only_attaches(&self) -> bool {
        self.is_taken_over && self.shared.control.has_stopped()
    }

    pub(super) async fn note(&self, add: impl FnOnce(&mut TurnNote)) -> Result<(), AttemptError> {
        let note = {
            let mut note = self.note.lock();
            add(&mut note);
            note.clone()
        };
        self.clear(Step::Note(note)).await
    }

    /// Whether the pre-flight script is yet to run.
    pub(super) fn owes_pre_flight(&self) -> Result<bool, AttemptError> {
        match self.note.lock().pre_flight {
            PreFlight::NotRun => Ok(self.is_first() && !self.only_attaches()),
            PreFlight::Done => Ok(false),
            PreFlight::Begun => Err(AttemptError::permanent(
                Cause::PreFlight,
                "the pre-flight script was cut off with its worker, and may have done half its work",
            )),
        }
    }

    async fn clear(&self, step: Step) -> Result<(), AttemptError> {
        let Some(holder) = self.holder else {
            return self.clear_with_recorder().await;
        };
        holder.clear(step).await.map_err(|fault| AttemptError {
            fault,
            transient: false,
        })
    }

    /// A controller that seemed dead must not start a host that its successor may have run.
    async fn clear_with_recorder(&self) -> Result<(), AttemptError> {
        let (Some(recorder), Stage::Unsent) = (&self.shared.recorder, self.tracker.stage()) else {
            return Ok(());
        };
        recorder.may_start().await.map_err(|why| {
            let control = &self.shared.control;
            if !control.stop_starting.is_cancelled() {
                control.stop_starting();
                log::warn!("No more hosts start: {why}");
            }
            AttemptError {
                fault: Fault::untouched(),
                transient: false,
            }
        })
    }
}
