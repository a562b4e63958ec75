//! A job as the store holds it.

use jiff::Timestamp;
use rsalt_wire::Jid;

use crate::jobs::JobSpec;
use crate::model::Job;

#[derive(Clone)]
pub struct StoredJob {
    pub jid: Jid,
    pub spec: JobSpec,
    pub user: String,
    pub started: Timestamp,
    pub ended: Option<Timestamp>,
    pub provenance: Provenance,
}

/// Where a job comes from.
#[derive(Clone, Default)]
pub struct Provenance {
    pub retry: Option<Retry>,
    /// `eauth:name`, for a job that came through the HTTP API.
    pub owner: Option<String>,
    pub receipt: Option<Receipt>,
}

/// A retry's place in its family: a job, with all retries of it and of them.
#[derive(Clone)]
pub struct Retry {
    /// The member that was named.
    pub of: Jid,
    /// The first member.
    pub family: Jid,
    /// From 1. The store takes a retry only if it follows the family's last turn, so of two that
    /// were planned from the same results, one runs.
    pub turn: i64,
}

/// What tells a repeated request from a new one.
#[derive(Clone, PartialEq, Eq)]
pub struct Receipt {
    /// No two jobs of one owner have the same.
    pub key: String,
    pub mac: String,
}

impl StoredJob {
    pub fn new(job: &Job, spec: JobSpec, provenance: Provenance) -> Self {
        Self {
            jid: job.jid.clone(),
            spec,
            user: job.user.clone(),
            started: Timestamp::now(),
            ended: None,
            provenance,
        }
    }

    /// The job as reports show it: its secrets are stand-ins.
    pub fn job(&self) -> Job {
        Job {
            jid: self.jid.clone(),
            target: self.spec.target.clone(),
            target_type: self.spec.target_type.clone(),
            user: self.user.clone(),
            ..Job::new(self.spec.call.shown())
        }
    }

    pub fn family(&self) -> &Jid {
        let retry = self.provenance.retry.as_ref();
        retry.map_or(&self.jid, |retry| &retry.family)
    }

    pub fn turn(&self) -> i64 {
        self.provenance.retry.as_ref().map_or(0, |retry| retry.turn)
    }
}
