//! The part of a store that carries a cluster's work. What it carries is sealed, and opaque to it.
//!
//! Each call is a few statements however long its lists are, and what it changed survives a power
//! cut once it returns. After an outage it may have happened or not, and it is safe to repeat.

mod rows;

use std::time::Duration;

use futures_util::future::BoxFuture;
use jiff::Timestamp;
use rsalt_wire::Jid;
use tokio::sync::watch;

pub use rows::{
    Blob, Delivery, Digest, Fence, Fit, LastWord, Letter, Mailbox, NewJob, NewRun, NewTurn,
    OfferedTurn, OpenLead, Post, QueueDepth, Reach, Run, RunSignal, SeenWorker, Topic, TurnState,
    Which, Worker,
};

use super::{Result, Store};

pub(super) type Reply<'a, T> = BoxFuture<'a, Result<T>>;

/// A call that is given the fence of a `lead` fails with [`super::StoreError::Fenced`], and changes
/// nothing, if that lead has gone to another worker or has ended. `None` is for a run that its
/// submitter conducts itself.
pub trait ClusterStore: Send + Sync {
    /// The job's store for its lead, whose writes check the fence.
    fn fenced(&self, lead: Fence, job: Jid) -> Store;
    fn now(&self) -> Reply<'_, Timestamp>;
    /// Changes soon after there is news, as a rule. It only hastens a poll.
    fn watch(&self, topic: Topic) -> watch::Receiver<()>;

    /// The run holds all of them from now on, also if it has yet to begin.
    fn missing_blobs<'a>(&'a self, run: &'a str, digests: &'a [Digest]) -> Reply<'a, Vec<Digest>>;
    fn put_blobs<'a>(&'a self, blobs: &'a [Blob]) -> Reply<'a, ()>;
    /// Those that are there, in any order.
    fn blobs<'a>(&'a self, digests: &'a [Digest]) -> Reply<'a, Vec<Blob>>;
    /// Unless other bytes have taken its place.
    fn drop_blob<'a>(&'a self, blob: &'a Blob) -> Reply<'a, ()>;

    /// Stores the job, begins the run and offers its lead: all or none. The job is refused as by
    /// `add_job`. It gives the run's start.
    fn submit<'a>(&'a self, run: &'a NewRun, job: Option<&'a NewJob>) -> Reply<'a, Timestamp>;
    /// It ends with its lead at the latest. If there is one with this id, that stands, and is given,
    /// open again if it had ended.
    fn begin_run<'a>(&'a self, lead: Option<&'a Fence>, run: &'a NewRun) -> Reply<'a, Run>;
    fn run<'a>(&'a self, id: &'a str) -> Reply<'a, Option<Run>>;
    /// Replaces what the run's turns are told. A run with no lead must do this now and then, or it
    /// is pruned.
    fn set_signal<'a>(
        &'a self,
        lead: Option<&'a Fence>,
        run: &'a str,
        sealed: &'a [u8],
    ) -> Reply<'a, ()>;
    /// Of those of these runs that have not ended.
    fn signals<'a>(&'a self, runs: &'a [String]) -> Reply<'a, Vec<RunSignal>>;
    /// Withdraws its open turns. Turns and letters stay until the lead ends, for a successor.
    fn end_run<'a>(&'a self, lead: Option<&'a Fence>, run: &'a str) -> Reply<'a, ()>;
    /// Ends a submitted run unless a worker holds its lead just now. It says whether it has ended.
    fn withdraw_lead<'a>(&'a self, run: &'a str) -> Reply<'a, bool>;
    /// With its lead, turns and letters, and the runs under it.
    fn drop_run<'a>(&'a self, run: &'a str) -> Reply<'a, ()>;

    /// It passes over a host that the run has ever offered. A run that has ended counts as fenced.
    fn offer_turns<'a>(
        &'a self,
        lead: Option<&'a Fence>,
        run: &'a str,
        turns: &'a [NewTurn],
    ) -> Reply<'a, ()>;
    fn turns<'a>(&'a self, run: &'a str, which: Which) -> Reply<'a, Vec<OfferedTurn>>;
    /// Ends those of these turns that are within reach, each with a last letter in its worker's
    /// stead. It gives the hosts whose turns were ended so, by this call or an earlier one.
    fn end_turns<'a>(
        &'a self,
        lead: Option<&'a Fence>,
        run: &'a str,
        words: &'a [LastWord],
        reach: Reach,
    ) -> Reply<'a, Vec<String>>;

    /// Only those of runs with the worker's [`Fit`], oldest first.
    fn take_leads<'a>(&'a self, worker: &'a Worker, most: usize) -> Reply<'a, Vec<Delivery>>;
    /// As [`Self::take_leads`], from each of the worker's zones in rotation, and from no zone.
    fn take_turns<'a>(
        &'a self,
        worker: &'a Worker,
        most: usize,
        most_urgent: usize,
    ) -> Reply<'a, Vec<Delivery>>;
    /// It gives those that are lost, or finished. A lease that lapsed is renewed if nobody took it.
    fn renew<'a>(&'a self, held: &'a [Fence], lease: Duration) -> Reply<'a, Vec<Fence>>;
    /// Their fences are void, and another worker may take them at once.
    fn give_back<'a>(&'a self, held: &'a [Fence]) -> Reply<'a, ()>;
    /// For each, whether it is still held, so that its command may be sent. It is then never
    /// delivered again, and its fence holds until the turn ends.
    fn mark_started<'a>(&'a self, held: &'a [Fence]) -> Reply<'a, Vec<bool>>;
    /// Leaves each later delivery a note, in place of any earlier one. For each, whether it is held.
    fn note_turns<'a>(&'a self, notes: &'a [(Fence, Vec<u8>)]) -> Reply<'a, Vec<bool>>;

    /// For each, whether it is stored, now or before. If not, its delivery is lost.
    fn post<'a>(&'a self, posts: &'a [Post]) -> Reply<'a, Vec<bool>>;
    /// The next letters: at most `most`, and fewer if they are large. Numbers count from 1.
    fn letters<'a>(
        &'a self,
        run: &'a str,
        mailbox: Mailbox,
        after: i64,
        most: usize,
    ) -> Reply<'a, Vec<Letter>>;
    /// Those up to and including this number, except last letters.
    fn delete_letters<'a>(&'a self, run: &'a str, mailbox: Mailbox, last: i64) -> Reply<'a, ()>;
    /// From a follower to the lead. The first answer to a question stands.
    fn answer<'a>(&'a self, run: &'a str, question: i64, sealed: &'a [u8]) -> Reply<'a, ()>;
    fn answer_to<'a>(&'a self, run: &'a str, question: i64) -> Reply<'a, Option<Vec<u8>>>;

    /// It gives the time.
    fn heartbeat<'a>(&'a self, worker: &'a Worker) -> Reply<'a, Timestamp>;
    /// For a worker that stops in good order.
    fn sign_off<'a>(&'a self, worker: &'a str) -> Reply<'a, ()>;
    /// By name. One that fell silent is listed for a day, or until another takes its name
    /// and zones.
    fn workers(&self) -> Reply<'_, Vec<SeenWorker>>;
    /// One for each zone and [`Fit`] that has turns.
    fn depths(&self) -> Reply<'_, Vec<QueueDepth>>;
    /// Oldest first.
    fn open_leads(&self) -> Reply<'_, Vec<OpenLead>>;
    /// Drops the runs that ended longer ago than `keep`, or that have no lead and gave no signal for
    /// so long. Blobs that nothing holds, and silent workers, go after a day.
    fn prune(&self, keep: Duration) -> Reply<'_, ()>;
}
