//! What only a store that several sites write has to do: to tell its holders' rows from anybody
//! else's, to take in a site's own store, and to carry a pause between API servers.

use std::path::Path;
use std::sync::Arc;

use rsalt_wire::Jid;

use super::{JobStore, Result, Store, StoreError};
use crate::model::JobSpec;

/// All of this blocks.
pub trait SharedStore {
    /// With a cluster key, a strict view fails to read a job, its hosts, its results or its events
    /// unless they were written with that key. Lists and other views only mark them.
    fn view(&self, is_strict: bool) -> Store;
    /// Marks the job's clan with the cluster key, if `digest` is still that of its rows. It gives
    /// the jobs, each with its hosts, and their digest.
    fn vouch(&self, jid: &Jid, digest: Option<&str>) -> Result<Vouching>;
    /// Copies in what it lacks of the store in this `cachedir`. It may be repeated.
    fn import(&self, cachedir: &Path) -> Result<Imported>;
    /// If there is one, and it has changed since it was imported.
    fn warn_of_own_store(&self, cachedir: &Path);

    /// Says which stage the job waits before, or that it waits no more.
    fn set_pause(&self, jid: &Jid, stage: Option<&PausedStage>) -> Result<()>;
    /// With whether it may start.
    fn pause(&self, jid: &Jid) -> Result<Option<(PausedStage, bool)>>;
    /// Lets the stage start. It returns false unless the job waits before just that one.
    fn end_pause(&self, jid: &Jid, stage: usize) -> Result<bool>;
}

#[derive(Clone, PartialEq)]
pub struct PausedStage {
    pub number: usize,
    pub total: usize,
    pub hosts: Vec<String>,
}

pub struct Vouching {
    pub jobs: Vec<(JobSpec, Vec<String>)>,
    pub digest: String,
}

#[derive(Default)]
pub struct Imported {
    pub jobs: usize,
    pub jobs_already_there: usize,
    pub changes: usize,
    pub standings: usize,
    pub mine_answers: usize,
    /// Jobs that stay behind, each with the reason.
    pub left_out: Vec<(String, &'static str)>,
}

impl dyn JobStore {
    /// For what is read in order to act on it.
    pub fn strict(self: &Arc<Self>) -> Store {
        (self.shared()).map_or_else(|| Arc::clone(self), |shared| shared.view(true))
    }

    /// For what is read only to show it, or to keep out of its way.
    pub fn lenient(self: &Arc<Self>) -> Store {
        (self.shared()).map_or_else(|| Arc::clone(self), |shared| shared.view(false))
    }

    /// The strict view, unless the job itself fails.
    pub fn to_act_on(self: &Arc<Self>, job: &JobSpec) -> Result<Store> {
        check_vouched(job).map(|()| self.strict())
    }
}

pub fn check_vouched(job: &JobSpec) -> Result<()> {
    match job.is_unvouched {
        true => Err(StoreError::Unvouched(job.jid.clone())),
        false => Ok(()),
    }
}
