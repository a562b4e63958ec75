//! The builder's methods that bound a job, check it, and take it back.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;

use super::undo::UNDO;
use super::{Hosts, Job, Refusal, Target};
use crate::model::{Share, Stage};

impl Job {
    /// Undoes a state run and its retries, on those hosts of the target that they may have changed.
    /// `"last"` is this user's newest job. A host where something has moved since is left as it
    /// is, and fails.
    ///
    /// It takes `.kwarg("test", true)` and the methods of a rollout. A job that was given its
    /// [hosts](Job::hosts) with passwords needs them again. If the job changed none of the target's
    /// hosts, `start` fails with [`ErrorKind::NoHosts`](crate::ErrorKind::NoHosts).
    pub fn undo(target: impl Into<Target>, jid: impl Into<String>) -> Self {
        Self {
            undoes: Some(jid.into()),
            ..Self::new(target, UNDO)
        }
    }

    /// Lets an [undo](Job::undo) overwrite what has moved since the job.
    pub fn force_undo(self) -> Self {
        self.kwarg("force", true)
    }

    /// Runs in stages of these sizes, such as `"1,10%,100%"`. Each ends before the next starts, and
    /// the last size repeats. Without [`Job::max_failures`] or [`Job::pause`], a stage in which no
    /// host ends ok is the last.
    pub fn stages(mut self, sizes: &str) -> Self {
        // One size alone would be a plain batch.
        let last = sizes.rsplit(',').next().unwrap_or_default();
        self.pace.set_batch(format!("{sizes},{last}").parse());
        self
    }

    /// Asks before each stage but the first. With `false`, the remaining hosts stay untouched.
    /// It needs stages or a batch. A dry run does not ask.
    ///
    /// ```
    /// let job = rsalt_ssh::Job::new("web*", "state.apply")
    ///     .stages("1,10%,100%")
    ///     .pause(|stage| async move { stage.not_ok == 0 });
    /// ```
    pub fn pause<Answer>(mut self, ask: impl Fn(Stage) -> Answer + Send + Sync + 'static) -> Self
    where
        Answer: Future<Output = bool> + Send + 'static,
    {
        self.pace.pause = Some(true);
        self.ask = Some(Arc::new(move |stage| ask(stage).boxed()));
        self
    }

    /// Runs on this many of the target's hosts, picked at random.
    pub fn subset(mut self, hosts: usize) -> Self {
        self.pace.set_subset(Share::count(hosts));
        self
    }

    /// After this long, does as [`Canceller::abandon`](crate::Canceller::abandon). Zero is none.
    pub fn deadline(mut self, time: Duration) -> Self {
        self.pace.set_deadline(time);
        self
    }

    /// Runs a shell command on each host after its work, until it passes. A host where it never
    /// does has failed.
    pub fn health(mut self, command: impl Into<String>) -> Self {
        self.caution.health = Some(command.into());
        self
    }

    /// How long the [health](Job::health) command is tried. The default is 60 seconds.
    pub fn health_timeout(mut self, time: Duration) -> Self {
        self.caution.set_health_timeout(time);
        self
    }

    /// Has a host undo a state run that fails, makes it sick, or locks the controller out.
    pub fn rollback(mut self) -> Self {
        self.caution.rollback = Some(true);
        self
    }

    /// As [`Job::rollback`], and once the rollout stops, the hosts that succeeded are undone too.
    /// Their [`Event::HostDone`](crate::Event::HostDone) waits until that is known. It stops at the
    /// first failure, unless [`Job::max_failures`] allows more.
    pub fn rollback_all(mut self) -> Self {
        self.caution.rollback_all = Some(true);
        self
    }

    /// How long a host waits for a new login before it [rolls back](Job::rollback) by itself. The
    /// default is 120 seconds.
    pub fn confirm_timeout(mut self, time: Duration) -> Self {
        self.caution.set_confirm_timeout(time);
        self
    }

    /// Has hosts keep no journal of a state run, so that it cannot be undone.
    pub fn no_undo(mut self) -> Self {
        self.caution.no_undo = Some(true);
        self
    }

    /// Picks the subset of the chosen hosts, once. Those that are ruled out stay, to be reported.
    pub(crate) fn pick_subset(&mut self) -> Result<(), Refusal> {
        let (Some(share), Hosts::Chosen(hosts)) = (self.pace.take_subset()?, &mut self.hosts)
        else {
            return Ok(());
        };
        let mut left = hosts.iter().filter(|it| it.ruled_out.is_none()).count();
        let mut wanted = share.of(left);
        hosts.retain(|host| {
            if host.ruled_out.is_some() {
                return true;
            }
            let is_picked = rand::random_range(0..left) < wanted;
            left -= 1;
            wanted -= usize::from(is_picked);
            is_picked
        });
        Ok(())
    }
}
