//! One state's entry in the report.

use std::time::{Duration, Instant};

use rsalt_value::{Dict, dict};

use super::secrecy;
use super::task::Task;
use crate::registry::{Promise, Report};

#[derive(Clone)]
pub struct Entry {
    pub result: Option<bool>,
    pub comment: String,
    pub changes: Dict,
    /// Further keys, such as `warnings`. They win over those that the engine gives.
    pub extra: Dict,
    pub skip_watch: bool,
    /// False if the requisites kept the state from running.
    pub ran: bool,
    pub promises: Vec<Promise>,
    /// Salt numbers each attempt and each reaction to `watch`, and reports the last number.
    pub calls: usize,
    pub started: jiff::Timestamp,
    pub duration: Duration,
}

impl From<Report> for Entry {
    fn from(report: Report) -> Self {
        let extra = report.extra;
        if let Some(name) = report.name {
            extra.insert("name", name);
        }
        if !report.warnings.is_empty() {
            extra.insert("warnings", report.warnings);
        }
        Self {
            result: report.result,
            comment: report.comment,
            changes: report.changes,
            extra,
            skip_watch: report.skip_watch,
            ran: true,
            promises: report.promises,
            calls: 1,
            started: jiff::Timestamp::now(),
            duration: Duration::ZERO,
        }
    }
}

impl Entry {
    pub fn not_run(succeeded: bool, comment: impl Into<String>) -> Self {
        Self {
            ran: false,
            ..Report::new(comment, Dict::new())
                .succeeded(succeeded)
                .into()
        }
    }

    pub fn timed(work: impl FnOnce() -> Self) -> Self {
        let (started, clock) = (jiff::Timestamp::now(), Instant::now());
        let entry = work();
        Self {
            started,
            duration: clock.elapsed(),
            ..entry
        }
    }

    pub fn failed(&self) -> bool {
        self.result == Some(false)
    }

    pub fn changed(&self) -> bool {
        !self.changes.is_empty()
    }

    pub fn to_dict(&self, task: &Task, id: &str, number: usize) -> Dict {
        let started = self.started.to_zoned(jiff::tz::TimeZone::system());
        let sls = Some(&task.chunk.sls).filter(|sls| !sls.is_empty());
        let entry = dict! {
            "name" => &task.chunk.name,
            "changes" => &self.changes,
            "result" => self.result,
            "comment" => &self.comment,
            "__sls__" => sls,
            "__run_num__" => number,
            "start_time" => started.strftime("%H:%M:%S.%6f").to_string(),
            "duration" => self.duration.as_micros() as f64 / 1000.0,
            "__id__" => id,
        };
        entry.update(&self.extra);
        if !self.ran {
            entry.insert("__state_ran__", false);
        }
        secrecy::hide_in_entry(task, &entry);
        entry
    }
}
