//! What can go wrong with the store, and how to go on.

use std::sync::atomic::{AtomicBool, Ordering};

use rsalt_wire::Jid;

use crate::jobs::plan::PlanError;
use crate::jobs::status::NotRunning;

/// Whether this process has said that the store is away, since the store last answered.
static IS_ABSENCE_TOLD: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Debug, thiserror::Error)]
pub enum StoreError {
    #[error("the job store {place}: {cause}. {advice}")]
    Failed {
        /// Its path or address, with no password.
        place: String,
        cause: String,
        advice: &'static str,
        may_lack_room: bool,
        /// Whether waiting may mend it, as when a server restarts.
        is_away: bool,
    },
    #[error("the setting job_store cannot be used: {0}")]
    Setting(String),
    #[error("the job store {place} has format {found}, from a newer rsalt-ssh; upgrade this one")]
    Newer { place: String, found: i64 },
    #[error(
        "{0}\nNothing has run: a job that may change a host must be recorded first. To run it with no record, add --unrecorded"
    )]
    NotRecorded(Box<StoreError>),
    #[error("there is already a job {0}; leave out --jid, or see `rsalt-run jobs.report {0}`")]
    Taken(Jid),
    #[error("job {0} is still being run or collected by another process")]
    Claimed(Jid),
    #[error(
        "another retry of job {0} came first, so this one ran nothing; see `rsalt-run jobs.report {0}`"
    )]
    Overtaken(Jid),
    #[error(
        "there is no job {0} in the job store; `rsalt-run jobs.list_jobs` lists those there are"
    )]
    Unknown(Jid),
    #[error(
        "this process seemed dead, and another has collected or retried job {0}; see `rsalt-run jobs.report {0}`"
    )]
    TakenOver(Jid),
    #[error("this worker no longer leads the job")]
    Fenced,
    #[error(
        "the record of job {0} was not written with this cluster key, or has been altered, so nothing is run from it. If the job is older than the key, review it with: rsalt-run jobs.vouch {0}"
    )]
    Unvouched(Jid),
    #[cfg(feature = "postgres")]
    #[error("nothing was imported from {}: {}", .0.display(), .1)]
    NotImported(std::path::PathBuf, &'static str),
    #[error(transparent)]
    Plan(#[from] PlanError),
    #[error(transparent)]
    NotRunning(#[from] NotRunning),
}

impl StoreError {
    /// Whether the store itself is at fault, and not what was asked of it.
    pub fn is_outage(&self) -> bool {
        matches!(
            self,
            Self::Failed { .. } | Self::Newer { .. } | Self::Setting(_)
        )
    }

    pub fn is_away(&self) -> bool {
        matches!(self, Self::Failed { is_away, .. } if *is_away)
    }

    /// For whoever is about to warn of it. Of all that wait for a store that is away, one speaks.
    pub fn is_news(&self) -> bool {
        !self.is_away() || !IS_ABSENCE_TOLD.swap(true, Ordering::Relaxed)
    }

    #[cfg(feature = "postgres")]
    pub(super) fn note_answer() {
        IS_ABSENCE_TOLD.store(false, Ordering::Relaxed);
    }

    pub fn may_lack_room(&self) -> bool {
        matches!(self, Self::Failed { may_lack_room, .. } if *may_lack_room)
    }
}
