//! How a run on the cluster gives its hosts' turns to workers, and goes on from an earlier lead.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;

use super::{Control, Services};
use crate::model::{Config, Fault, Host, HostResult, Job};
use crate::session::Emit;

/// Has others log in to the hosts.
pub trait Turns: Send + Sync {
    /// Opens the run, or finds the one that an earlier lead opened. A fault is that of every host.
    fn open<'a>(
        &'a self,
        run: TurnRun,
        hosts: &'a [Host],
    ) -> BoxFuture<'a, Result<Arc<dyn RunTurns>, Fault>>;
}

pub struct TurnRun {
    pub config: Arc<Config>,
    pub job: Job,
    pub services: Services,
    pub control: Control,
}

pub trait RunTurns: Send + Sync {
    /// Each host whose turn an earlier lead offered, and whether that turn has ended.
    fn adopted(&self) -> HashMap<String, bool>;

    /// Offers or adopts the turn, and emits its events from the first, all but `HostDone`. It heeds
    /// the run's [`Control`], except that a turn which has ended always gives its own result.
    fn take<'a>(&'a self, host: &'a Host, emit: &'a dyn Emit) -> BoxFuture<'a, TurnEnd>;

    /// How many turns may be out at once, where `ssh_max_procs` does not say.
    fn window(&self) -> usize;

    /// After the last host. What a later lead would adopt stays.
    fn close(&self) -> BoxFuture<'_, ()>;
}

pub struct TurnEnd {
    pub result: Arc<HostResult>,
    pub may_be_at_work: bool,
}

/// What a job's earlier leads left to this one, and what it leaves to the next.
pub trait Handover: Send + Sync {
    /// How the job was stopped before this lead took it.
    fn stop(&self) -> Option<Stop>;

    /// The result of a host that was reported as not connected, and so must not start.
    fn unreached(&self, host: &str) -> Option<Arc<HostResult>>;

    /// Waits for what is left of `time` since any lead began the wait of this name.
    fn wait(&self, name: String, time: Duration) -> BoxFuture<'_, ()>;

    /// The first choice that any lead made under this name, once it is safe in the store.
    fn decide(&self, name: &'static str, choice: Option<String>) -> BoxFuture<'_, Option<String>>;
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stop {
    Starting,
    Waiting,
}
