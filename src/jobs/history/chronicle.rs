//! One running job's share of history: an entry for each result, and some pruning at the end.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use jiff::Timestamp;

use super::tree_version::TreeWatch;
use super::{Historian, NewHistory, horizon};
use crate::jobs::spec::stored_effect;
use crate::jobs::store::{Result, Store};
use crate::model::{Config, Ending, HostReturn, JobSpec};
use crate::serve::Snapshot;

/// A job that changed something drops as many old changes as it added, and up to this many more.
const PRUNED_BESIDES: usize = 5000;

pub struct Chronicle {
    historian: Historian,
    tree: TreeWatch,
    horizon: Option<Timestamp>,
    added: AtomicUsize,
}

impl Chronicle {
    /// For a job that has just been stored. An orchestration has none.
    pub fn begin(store: &Store, config: &Arc<Config>, job: &JobSpec) -> Option<Self> {
        let mut chronicle = Self::of(config, job, false)?;
        if chronicle.historian.applies_tree() {
            chronicle.tree = TreeWatch::start(store, config, job);
        }
        Some(chronicle)
    }

    /// For a collection.
    pub fn resume(store: &Store, config: &Config, job: &JobSpec) -> Result<Option<Self>> {
        let tree = TreeWatch::known(store.tree(&job.jid)?);
        Ok(Self::of(config, job, true).map(|chronicle| Self { tree, ..chronicle }))
    }

    fn of(config: &Config, job: &JobSpec, is_late: bool) -> Option<Self> {
        (!job.is_orchestration()).then(|| Self {
            historian: Historian::new(job, stored_effect(job), is_late),
            tree: TreeWatch::known(None),
            horizon: horizon(config),
            added: AtomicUsize::new(0),
        })
    }

    pub fn follow(&self, snapshot: &Arc<Snapshot>) {
        if self.historian.applies_tree() {
            self.tree.follow(snapshot);
        }
    }

    pub async fn entry(&self, done: &HostReturn, ending: &Ending) -> NewHistory {
        let why = match ending {
            Ending::Replied(reply) => reply.divergences.as_slice(),
            Ending::NoReturn(_) | Ending::NotConnected(_) => &[],
        };
        let mut entry = self.historian.read(done, why);
        if !entry.changes.is_empty() {
            self.added.fetch_add(entry.changes.len(), Ordering::Relaxed);
            entry.tree = self.tree.version().await;
        }
        entry
    }

    pub async fn close(&self, store: &Store) {
        let added = self.added.load(Ordering::Relaxed);
        if let Some(before) = self.horizon.filter(|_| added > 0)
            && let Err(error) = store.prune_history(before, added + PRUNED_BESIDES).await
        {
            log::warn!("old changes were not dropped: {error}");
        }
    }
}
