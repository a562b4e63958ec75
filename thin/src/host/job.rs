//! What all the calls and states of one job share.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use indexmap::IndexMap;
use parking_lot::Mutex;
use rsalt_result::StateKey;
use rsalt_sls::TemplateCache;
use rsalt_tree::Digest;
use rsalt_wire::Divergence;
use tempfile::TempDir;

use super::accumulators::Accumulators;
use super::journal::Journal;
use super::process::Environment;
use super::review::Review;
use super::service_starts::Starts;
use super::tree_files::TreeFiles;

#[derive(Default)]
pub struct Job {
    pub(super) environment: Environment,
    /// Those that were said.
    pub(super) warnings: Mutex<HashSet<String>>,
    /// Those of stray arguments, by SLS. A loop repeats a slip, and finding its line is slow.
    pub stray_warnings: Mutex<HashSet<(String, String)>>,
    pub templates: TemplateCache,
    pub(super) tree_files: TreeFiles,
    pub review: Review,
    /// What the templates of each state came to, by its identity.
    pub renderings: Mutex<HashMap<String, BTreeSet<Digest>>>,
    /// What stands in a report for the key of a `no_log` state.
    pub hidden_keys: Mutex<HashMap<StateKey, StateKey>>,
    /// For the reply.
    pub divergences: Mutex<Vec<Divergence>>,
    pub journal: Journal,
    /// The state runs that are going on. The outermost holds the lock for all of them.
    pub state_runs: AtomicUsize,
    pub promises: Mutex<HashSet<Promise>>,
    pub accumulators: Accumulators,
    pub starts: Starts,
    pub is_undoing: AtomicBool,
    /// In an undo: whether each service had been running, and its `sig`.
    pub restored_services: Mutex<IndexMap<String, (bool, Option<String>)>>,
    /// Where a dry run has fetched pacman's lists.
    pub trial_package_lists: Mutex<Option<TempDir>>,
    /// Whether the repositories' lists were fetched since they were last reconfigured.
    pub has_package_lists: AtomicBool,
    /// Why Python did not start. It is not tried again until something has been installed.
    pub bridge_failure: Mutex<Option<String>>,
    pub bridge_reloads: AtomicU64,
}

/// Something that a state of a dry run would have created.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Promise {
    File(PathBuf),
    Directory(PathBuf),
    User(String),
    Group(String),
    Package(String),
}
