//! What goes into a store and comes out of it, beside a job's description.

use std::sync::Arc;

use jiff::Timestamp;
use rsalt_output::as_json_data;
use rsalt_pattern::glob;
use rsalt_value::{Dict, Value, json};
use rsalt_wire::Jid;

use crate::model::{Cause, HostReturn, JobSpec, Outcome, Record};
use crate::output::event_data;

pub struct StoredHost {
    pub jid: Jid,
    pub id: String,
    /// `None` while it works, or if its controller died.
    pub outcome: Option<Outcome>,
    pub cause: Option<Cause>,
    pub attempts: u32,
    pub started: Option<Timestamp>,
    pub seconds: Option<f64>,
    pub fetched: Value,
    /// Whether the host said that work which may change it had begun.
    pub has_begun: bool,
    /// Whether the host may hold a result that the store lacks.
    pub is_open: bool,
    /// Its address at the time, if it may keep a journal of the job.
    pub journal_at: Option<String>,
    /// The number of the event that holds the result.
    pub result: Option<i64>,
}

pub struct NewEvent<R = Record> {
    pub jid: Jid,
    pub time: Timestamp,
    pub record: R,
    pub owed: Owed,
}

/// Which of MySQL's tables have yet to be given an event.
#[derive(Clone, Copy, Default)]
pub struct Owed {
    pub to_jobs: bool,
    pub to_events: bool,
}

pub struct StoredEvent {
    pub number: i64,
    pub job: Arc<JobSpec>,
    pub time: Timestamp,
    pub record: Record,
    pub owed: Owed,
    /// Whether a strict view found that it was not written with the cluster key.
    pub is_unvouched: bool,
}

pub struct EventPage {
    pub events: Vec<StoredEvent>,
    /// If not, there were no more.
    pub is_full: bool,
}

/// Which jobs to list. An empty list of globs picks all.
#[derive(Default)]
pub struct Filter {
    pub functions: Vec<String>,
    pub targets: Vec<String>,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    /// Only this many of the newest.
    pub newest: Option<usize>,
}

impl StoredHost {
    pub fn has_answered(&self) -> bool {
        matches!(self.outcome, Some(Outcome::Ok | Outcome::Failed))
    }

    /// Whether this result replaces the one that is stored.
    pub(super) fn gives_way_to(&self, done: &HostReturn) -> bool {
        let is_found_again = self.cause == Some(Cause::RecordLost) && done.has_answered();
        self.is_open || is_found_again || self.is_overturned_by(done)
    }

    pub(super) fn is_overturned_by(&self, done: &HostReturn) -> bool {
        self.outcome == Some(Outcome::Ok) && done.account.is_some()
    }
}

impl Owed {
    pub(super) fn bits(self) -> u8 {
        u8::from(self.to_jobs) + 2 * u8::from(self.to_events)
    }

    pub(super) fn of_bits(bits: u8) -> Self {
        Self {
            to_jobs: bits & 1 != 0,
            to_events: bits & 2 != 0,
        }
    }
}

impl StoredEvent {
    pub fn tag(&self) -> String {
        self.record.tag(&self.job.jid)
    }

    /// In Salt's shape.
    pub fn data(&self) -> Dict {
        event_data(&self.job, &self.record, self.time)
    }

    pub fn json(&self) -> String {
        json::dump_whole(&as_json_data(&self.data().into()), &Default::default())
            .unwrap_or_default()
    }
}

impl Filter {
    /// By its function and its target.
    pub(super) fn fits(&self, job: &JobSpec) -> bool {
        let fits = |globs: &[String], text: &str| {
            globs.is_empty() || globs.iter().any(|pattern| glob(pattern, text))
        };
        let is_listed =
            job.target_type == "list" && job.target.split(',').any(|id| fits(&self.targets, id));
        fits(&self.functions, &job.call.function) && (is_listed || fits(&self.targets, &job.target))
    }
}
