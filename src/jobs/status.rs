//! How a stored job stands now. All of this blocks.

use rsalt_wire::Jid;

use super::store::{HostLine, Result};
use super::{Store, StoreError};
use crate::model::{Cancellation, HostCounts, HostStatus, JobSpec, JobState};

pub struct Overview {
    pub job: JobSpec,
    pub state: JobState,
    pub counts: HostCounts,
    pub cancellation: Option<Cancellation>,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum NotRunning {
    #[error("job {0} has ended, so there is nothing to cancel")]
    Ended(Jid),
    #[error(
        "the controller of job {0} has died, so no more hosts will start. Work that had begun may go on; to learn how it ends, run: rsalt-run jobs.collect {0}"
    )]
    Interrupted(Jid),
}

impl Overview {
    pub fn of(store: &Store, mut job: JobSpec) -> Result<Self> {
        // Asked first: a controller stores the job's end before it gives up its claim.
        let has_controller = store.is_claimed(&job.jid);
        if !has_controller && job.ended.is_none() {
            job = store.job(&job.jid)?;
        }
        let cancellation = store.cancellation(&job.jid)?;
        let mut counts = HostCounts::new();
        for (status, count) in store.host_counts(&job.jid)? {
            *counts.entry(as_known(status, has_controller)).or_default() += count;
        }
        let state = match (has_controller, &cancellation) {
            (true, None) => JobState::Running,
            (true, Some(_)) => JobState::Cancelling,
            _ if job.ended.is_none() => JobState::Interrupted,
            (_, Some(_)) => JobState::Cancelled,
            _ if counts.keys().all(|status| status.is_ok()) => JobState::Ok,
            _ => JobState::Failed,
        };
        Ok(Self {
            job,
            state,
            counts,
            cancellation,
        })
    }

    /// A collection starts no host, so only `terminates` does anything to it.
    pub fn check_can_cancel(&self, terminates: bool) -> Result<(), StoreError> {
        let jid = self.job.jid.clone();
        match self.state {
            JobState::Interrupted => Err(NotRunning::Interrupted(jid).into()),
            state if state.has_controller() && (terminates || self.job.ended.is_none()) => Ok(()),
            _ => Err(NotRunning::Ended(jid).into()),
        }
    }
}

/// In the roster's order.
pub fn host_lines(store: &Store, job: &JobSpec) -> Result<Vec<HostLine>> {
    let has_controller = store.is_claimed(&job.jid);
    let lines = store.host_lines(&job.jid)?.into_iter();
    Ok(Vec::from_iter(
        lines.map(|it| as_shown(it, job, has_controller)),
    ))
}

pub fn host_line(store: &Store, job: &JobSpec, host: &str) -> Result<Option<HostLine>> {
    let has_controller = store.is_claimed(&job.jid);
    let line = store.host_line(&job.jid, host)?;
    Ok(line.map(|it| as_shown(it, job, has_controller)))
}

fn as_shown(mut line: HostLine, job: &JobSpec, has_controller: bool) -> HostLine {
    if !line.status.has_ended() {
        line.status = as_known(line.status, has_controller);
        // They are from before the collection that is under way.
        (line.cause, line.seconds) = (None, None);
        line.headline = (!has_controller).then(|| left_by_its_controller(job));
    }
    line
}

/// Why a host has no outcome, in a job that has no controller.
pub fn left_by_its_controller(job: &JobSpec) -> String {
    match job.call.is_raw() {
        true => "its controller ended first, so the command may have run".to_owned(),
        false => format!(
            "its controller ended first; run: rsalt-run jobs.collect {}",
            job.jid
        ),
    }
}

/// A controller that died may have started a host without having stored that.
fn as_known(status: HostStatus, has_controller: bool) -> HostStatus {
    match has_controller || status.has_ended() {
        true => status,
        false => HostStatus::NoReturn,
    }
}
