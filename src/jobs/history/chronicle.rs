//! One running job's share of history: an entry for each result, and some pruning at the end.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use jiff::Timestamp;

use super::tree_version::TreeWatch;
use super::{Historian, NewHistory, horizon};
use crate::jobs::store::{Result, Store};
use crate::model::{Config, Ending, HostReturn, JobSpec};
use crate::serve::Snapshot;

/// A job drops as many old changes as it added, and up to this many more.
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
        let mut chronicle = Self::of(store, config, job, false)?;
        if chronicle.historian.applies_tree() {
            chronicle.tree = TreeWatch::start(store, config, job);
        }
        Some(chronicle)
    }

    /// For a collection.
    pub fn resume(store: &Store, config: &Config, job: &JobSpec) -> Result<Option<Self>> {
        let tree = TreeWatch::known(store.tree(&job.jid)?);
        Ok(Self::of(store, config, job, true).map(|chronicle| Self { tree, ..chronicle }))
    }

    fn of(store: &Store, config: &Config, job: &JobSpec, is_late: bool) -> Option<Self> {
        (!job.is_orchestration()).then(|| Self {
            historian: historian_of(store, job, is_late),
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
        note_interrupted(store).await;
        let added = self.added.load(Ordering::Relaxed);
        if let Some(before) = self.horizon
            && let Err(error) = store.prune_history(before, added + PRUNED_BESIDES).await
        {
            log::warn!("old changes were not dropped: {error}");
        }
    }
}

fn historian_of(store: &Store, job: &JobSpec, is_late: bool) -> Historian {
    let parent_of = |job: &JobSpec| job.provenance.parent.as_ref().map(|it| it.jid.clone());
    let ancestors = std::iter::successors(parent_of(job), |jid| parent_of(&store.job(jid).ok()?));
    Historian::new(job, is_late).within(ancestors.last().map(|jid| jid.to_string()))
}

/// Enters the jobs whose controllers died. Nobody may ever collect them, and a raw command cannot be.
pub async fn note_interrupted(store: &Store) {
    let noted = async {
        for job in store.interrupted_jobs()? {
            if !job.is_orchestration()
                && let Some(entry) = historian_of(store, &job, true).presume()
            {
                let tree = store.tree(&job.jid)?;
                (store.note_unanswered(NewHistory { tree, ..entry })).await?;
            }
        }
        Result::<()>::Ok(())
    };
    if let Err(error) = noted.await {
        log::warn!("history may lack a job whose controller died: {error}");
    }
}
