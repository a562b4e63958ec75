use rsalt_diagnostic::Diagnostic;

use crate::jobs::{ReturnerError, StoreError};
use crate::model::BadSetting;

/// Why a controller could not be opened, or a job could not start. No host was touched.
///
/// Trouble on a host is never an `Error`: it is that host's [`Outcome`](crate::Outcome).
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(pub(crate) Refusal);

/// The sort of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The master config, a setting or the roster is wrong.
    Config,
    /// The job, its target or one of its hosts is wrong.
    InvalidJob,
    /// The target matches no host.
    NoHosts,
    /// The job store cannot be opened or written.
    Store,
    /// The job is for the cluster, and no worker is there to take it.
    NoWorker,
}

impl Error {
    /// The sort of error. The text of `Display` is for people, and may change.
    pub fn kind(&self) -> ErrorKind {
        match self.0 {
            Refusal::Config(_) | Refusal::Returner(_) => ErrorKind::Config,
            Refusal::Job(_) | Refusal::Setting(_) => ErrorKind::InvalidJob,
            Refusal::NoHosts => ErrorKind::NoHosts,
            Refusal::NoWorker(_) => ErrorKind::NoWorker,
            Refusal::Store(StoreError::Plan(_)) => ErrorKind::InvalidJob,
            Refusal::Store(_) | Refusal::NoStore => ErrorKind::Store,
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Refusal {
    #[error("{}", .0.detail())]
    Config(Diagnostic),
    #[error("{}", .0.detail())]
    Job(Diagnostic),
    #[error(transparent)]
    Setting(#[from] BadSetting),
    #[error("the target matches no host")]
    NoHosts,
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Returner(#[from] ReturnerError),
    #[error("this needs the job store, and job_cache is False in the master config")]
    NoStore,
    #[error("{0}")]
    NoWorker(String),
}

impl Refusal {
    pub fn job(message: impl ToString) -> Self {
        Self::Job(Diagnostic::error(message))
    }
}
