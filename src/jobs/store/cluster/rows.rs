//! What goes into a cluster's store and comes out of it. All times are the database's.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use rsalt_wire::Jid;

use crate::jobs::store::NewEvent;
use crate::model::JobSpec;

pub type Digest = [u8; 32];

/// One delivery of a lead or a turn. The next delivery makes it worthless.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Fence {
    pub queue: Arc<str>,
    pub message: i64,
    /// 1 for the first. It grows, but not always by one.
    pub delivery: i32,
}

/// What a worker must share with a submitter to be given its work.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Fit {
    /// The cluster key's fingerprint.
    pub key: String,
    pub version: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Topic {
    /// A lead or a turn is on offer, or a run's signal has changed.
    Work,
    /// A letter for this run. An answer counts as one to its lead.
    Mail(String, Mailbox),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Blob {
    pub digest: Digest,
    pub sealed: Vec<u8>,
}

#[derive(Clone)]
pub struct NewRun {
    /// The same each time that this run is meant, and never else.
    pub id: String,
    /// A job counts as running until the run that was submitted for it ends.
    pub jid: Option<Jid>,
    pub fit: Fit,
    pub sealed: Vec<u8>,
}

/// As for `JobStore::insert_job`.
pub struct NewJob {
    pub job: Arc<JobSpec>,
    pub hosts: Vec<String>,
    pub event: NewEvent,
}

#[derive(Clone, Debug)]
pub struct Run {
    pub signal: Vec<u8>,
    pub ended: Option<Timestamp>,
}

#[derive(Clone)]
pub struct NewTurn {
    pub host: String,
    pub zone: Option<String>,
    /// Running turns may be waiting for it, so it must not wait for them.
    pub is_urgent: bool,
    pub sealed: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct OfferedTurn {
    pub host: String,
    pub zone: Option<String>,
    pub state: TurnState,
    /// Whether its raw command was marked as started.
    pub was_started: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TurnState {
    /// Nobody has ever taken it.
    Waiting,
    Running,
    /// Its worker fell silent or gave it back, and it is on offer again unless it was started.
    Lapsed,
    /// Its last letter is in the mailbox.
    Finished,
    /// Its run ended first.
    Withdrawn,
}

#[derive(Clone, Copy, Debug)]
pub enum Which {
    /// All that were ever offered.
    All,
    /// Those that wait, run or have lapsed.
    Open,
    /// Those that were marked as started, and whose lease lapsed at least so long ago.
    Stranded(Duration),
}

#[derive(Clone)]
pub struct LastWord {
    pub host: String,
    pub sealed: Vec<u8>,
}

/// Which turns to end. Each takes in those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    Waiting,
    Lapsed,
    Running,
}

#[derive(Clone, Debug)]
pub struct Delivery {
    pub fence: Fence,
    pub run: String,
    /// `None` for a lead.
    pub host: Option<String>,
    pub zone: Option<String>,
    /// The turn's, or for a lead the run's.
    pub sealed: Vec<u8>,
    pub is_urgent: bool,
    /// From an earlier delivery.
    pub note: Option<Vec<u8>>,
    pub taken: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mailbox {
    /// Where a turn's letters go.
    ToLead,
    /// Where a lead's letters go.
    ToFollowers,
}

/// One letter from the holder of a delivery, for its run.
#[derive(Clone)]
pub struct Post {
    pub fence: Fence,
    /// It grows with each post of a delivery, from 1. One that has not grown is a repeat.
    pub serial: i64,
    pub sealed: Vec<u8>,
    /// Finishes the delivery. A lead's last letter also ends all its runs.
    pub is_last: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Letter {
    pub number: i64,
    /// `None` from a lead.
    pub host: Option<String>,
    /// These three are as in its [`Post`]. The first two are 0 for a [`LastWord`].
    pub delivery: i32,
    pub serial: i64,
    pub is_last: bool,
    pub sealed: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Worker {
    /// Of this process alone.
    pub id: String,
    /// For people. It may outlast a restart.
    pub name: String,
    pub zones: Vec<String>,
    pub fit: Fit,
    /// How long what it takes is its own, and how long it counts as alive after a heartbeat.
    pub lease: Duration,
    /// How many turns it runs, and how many it would at most.
    pub turns: u32,
    pub capacity: u32,
    pub leads: u32,
}

#[derive(Clone, Debug)]
pub struct SeenWorker {
    pub worker: Worker,
    pub started: Timestamp,
    pub last_seen: Timestamp,
    pub is_alive: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct QueueDepth {
    pub zone: Option<String>,
    pub fit: Fit,
    /// With those that have lapsed.
    pub waiting: u64,
    pub running: u64,
    pub longest_wait: Option<Duration>,
}

#[derive(Clone, Debug)]
pub struct OpenLead {
    pub run: String,
    pub jid: Option<Jid>,
    pub fit: Fit,
    pub started: Timestamp,
    /// The name of the worker that holds it just now.
    pub worker: Option<String>,
    pub deliveries: i32,
}

impl SeenWorker {
    /// Whether it would take such a turn, or with no zone a lead.
    pub fn serves(&self, zone: Option<&str>, fit: &Fit) -> bool {
        let Worker { zones, .. } = &self.worker;
        self.is_alive
            && self.worker.fit == *fit
            && zone.is_none_or(|zone| zones.iter().any(|own| own == zone))
    }
}

/// What a run's turns are told.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RunSignal {
    pub run: String,
    /// It is empty until it is first set.
    pub sealed: Vec<u8>,
    /// Whether its job was cancelled so long ago that a living lead would have said so.
    pub is_cancelled: bool,
}
