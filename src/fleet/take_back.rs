//! `--rollback-all`: a host's success is told only once it is known to stand.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use rsalt_result::RunResult;
use rsalt_wire::{Reply, Setback, SetbackKind};
use tokio_util::sync::CancellationToken;

use super::Shared;
use crate::model::{Ending, Event, HostResult, Outcome};
use crate::session::Emit;

/// What a state run exits with when a state has failed.
const STATE_FAILURE: i32 = 2;
/// The function of the entry that an undo gives to what it had to leave.
const NOT_UNDONE: &str = "not_undone";

/// Undoes the job on these hosts, as a job of its own that is abandoned with the token.
pub type TakeBack = Arc<
    dyn Fn(Vec<String>, CancellationToken) -> BoxFuture<'static, Result<TakenBack, String>>
        + Send
        + Sync,
>;

pub struct TakenBack {
    pub jid: String,
    pub hosts: HashMap<String, Arc<HostResult>>,
}

/// The results that a stop of the rollout would overturn.
pub(super) struct HeldResults {
    take_back: TakeBack,
    /// `None` once they are released.
    results: Mutex<Option<Vec<Arc<HostResult>>>>,
}

impl HeldResults {
    pub fn new(take_back: TakeBack) -> Self {
        let results = Mutex::new(Some(Vec::new()));
        Self { take_back, results }
    }

    /// What to tell in place of the event. A host that did not change has nothing to take back.
    pub fn filter(&self, event: Event) -> Event {
        if let Event::HostDone(result) = &event
            && let Ending::Replied(reply) = &result.ending
            && reply.retcode == 0
            && (result.ending.state_counts().changed > 0 || reply.value.as_dict().is_none())
            && let Some(held) = &mut *self.results.lock()
        {
            held.push(Arc::clone(result));
            let host = result.host.clone();
            return Event::HostHeld { host };
        }
        event
    }

    pub async fn release(&self, shared: &Shared, stop: Option<String>) {
        let mut results = self.results.lock().take().unwrap_or_default();
        let ids = Vec::from_iter(results.iter().rev().map(|result| result.host.clone()));
        let (jid, abandon) = (&shared.job.spec.jid, &shared.control.abandon);
        let due = stop.filter(|_| !ids.is_empty());
        let mut stop = due.clone().filter(|_| !abandon.is_cancelled());
        if let Some(handover) = shared.handover() {
            stop = handover.decide("take back", stop).await;
        }
        if stop.is_none() && due.is_some() && abandon.is_cancelled() {
            log::error!(
                "The hosts that succeeded are NOT rolled back. To undo them: rsalt-ssh --undo {jid}"
            );
        } else if let Some(stop) = stop {
            log::warn!("The hosts that succeeded are rolled back, since {stop}");
            let taken_back = (self.take_back)(ids, abandon.clone()).await;
            for result in &mut results {
                let setback = setback_of(&result.host, &stop, &taken_back);
                if let Ending::Replied(reply) = &mut Arc::make_mut(result).ending {
                    overturn(reply, setback);
                }
                if let Some(recorder) = &shared.recorder {
                    recorder.keep(Arc::clone(result), false).await;
                }
            }
        }
        for result in results {
            shared.emit(Event::HostDone(result)).await;
        }
    }
}

fn setback_of(host: &str, stop: &str, taken_back: &Result<TakenBack, String>) -> Setback {
    let (kind, what) = match taken_back {
        Ok(TakenBack { jid, hosts }) => match hosts.get(host).map(|undo| &undo.ending) {
            Some(undo) if undo.outcome() == Outcome::Ok => {
                (SetbackKind::RolledBack, format!("job {jid} has undone it"))
            }
            Some(undo) => match troubles(undo) {
                (true, left) => (
                    SetbackKind::RolledBackPartly,
                    format!("job {jid} has undone only a part of it:\n{left}"),
                ),
                (false, why) => (
                    SetbackKind::RollbackFailed,
                    format!("job {jid} failed to undo it:\n{why}"),
                ),
            },
            None => (
                SetbackKind::RollbackFailed,
                format!("job {jid} gave no result"),
            ),
        },
        Err(why) => (
            SetbackKind::RollbackFailed,
            format!("its undo could not start: {why}"),
        ),
    };
    let account = format!("The job succeeded here, but {stop}, and {what}");
    Setback { kind, account }
}

/// What went wrong in an undo, and whether that is only that something had to be left.
fn troubles(undo: &Ending) -> (bool, String) {
    let reply = match undo {
        Ending::Replied(reply) => reply,
        Ending::NoReturn(fault) | Ending::NotConnected(fault) => return (false, fault.to_string()),
    };
    let mut failed = RunResult::read(&reply.value).states;
    failed.retain(|_, state| state.failed());
    if failed.is_empty() {
        return (false, reply.value.to_string());
    }
    let lines = failed
        .iter()
        .map(|(key, it)| format!("{}: {}", key.id, it.comment));
    let is_only_left = failed.keys().all(|key| key.function == NOT_UNDONE);
    (is_only_left, Vec::from_iter(lines).join("\n"))
}

/// The run gets one more failed entry, as when a host rolls itself back.
fn overturn(reply: &mut Reply, setback: Setback) {
    setback.add_to(&mut reply.value);
    reply.retcode = STATE_FAILURE;
    reply.setback = Some(Box::new(setback));
}
