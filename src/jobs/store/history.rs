//! What a job store keeps for longer than its jobs. [`JobStore::add_result`](super::JobStore::add_result)
//! fills it.

use std::collections::HashMap;

use futures_util::future::BoxFuture;
use jiff::Timestamp;
use rsalt_wire::Jid;

use super::Result;
use crate::jobs::history::{
    ChangeFilter, Finding, NewHistory, Standing, StoredChange, TreeVersion,
};

pub trait HistoryStore: Send + Sync {
    /// Kept with the job, for results that are collected later. It may return once it is queued.
    fn note_tree(&self, jid: Jid, version: TreeVersion) -> BoxFuture<'_, ()>;
    fn tree(&self, jid: &Jid) -> Result<Option<TreeVersion>>;
    /// Adds this for each host of its job that has begun, and has neither a result nor a change.
    fn note_unanswered(&self, entry: NewHistory) -> BoxFuture<'_, Result<()>>;
    /// Drops up to `most` of the oldest changes from before a time, and all that only they used.
    fn prune_history(&self, before: Timestamp, most: usize) -> BoxFuture<'_, Result<()>>;

    /// Each host that has a change, whether or not the roster still has it.
    fn changed_hosts(&self) -> Result<Vec<String>>;
    /// Newest first.
    fn changes(&self, filter: &ChangeFilter, limit: usize) -> Result<Vec<StoredChange>>;
    fn diff(&self, change: i64) -> Result<Option<String>>;
    /// Of each host of which something is known.
    fn standings(&self) -> Result<HashMap<String, Standing>>;
    fn findings(&self, host: &str) -> Result<Vec<Finding>>;
    /// Those of a job on which a state changed or would, in the roster's order.
    fn hosts_with_changes(&self, jid: &Jid) -> Result<Vec<String>>;
}
