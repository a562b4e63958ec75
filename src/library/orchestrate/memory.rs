//! What an orchestration on the cluster has decided and found. A lead that takes it over goes through
//! it again from the top, and is given the same answers, so it arrives where the last one was.
//! On one controller nothing is kept. All of this blocks.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rsalt_wire::Jid;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::runtime::Handle;

use super::call::Call;
use crate::library::cluster::Lead;

pub(super) struct Memory {
    lead: Option<Arc<Lead>>,
    runtime: Handle,
    jid: Jid,
    /// How often each name has been given out.
    counts: Mutex<HashMap<String, usize>>,
}

/// One place in an orchestration's course. It has no name if nothing is kept of it.
#[derive(Clone)]
pub(super) struct Point(Option<String>);

impl Point {
    pub fn and(&self, word: &str) -> Self {
        Self(self.0.as_ref().map(|name| format!("{name}, {word}")))
    }
}

impl Memory {
    pub fn new(lead: Option<Arc<Lead>>, runtime: Handle, jid: Jid) -> Self {
        let counts = Mutex::default();
        Self {
            lead,
            runtime,
            jid,
            counts,
        }
    }

    pub fn of_job(&self, what: &str) -> Point {
        Point(self.lead.as_ref().map(|_| format!("{}: {what}", self.jid)))
    }

    /// The next time that this call comes to `what`. Only one thread works for a call at a time, so
    /// each lead counts alike. The check of a plan is kept as a whole.
    pub fn next(&self, call: &Call, what: &str) -> Point {
        if self.lead.is_none() || call.checks_plan {
            return Point(None);
        }
        let name = format!("{} {:?} {what}", call.key, call.part);
        let mut counts = self.counts.lock();
        let count = counts.entry(name.clone()).or_default();
        *count += 1;
        self.of_job(&format!("{name} {count}"))
    }

    pub fn recall<T: DeserializeOwned>(&self, point: &Point) -> Option<T> {
        let (lead, name) = self.lead.as_ref().zip(point.0.as_ref())?;
        self.runtime.block_on(lead.recall(name))
    }

    /// The first value that any lead gave. `None` if it cannot be kept, as when the lead is lost:
    /// nothing may then be started on the strength of it.
    pub fn decide<T: Serialize + DeserializeOwned>(&self, point: &Point, value: T) -> Option<T> {
        match self.lead.as_ref().zip(point.0.as_ref()) {
            Some((lead, name)) => self.runtime.block_on(lead.keep(name, &value)),
            None => Some(value),
        }
    }

    /// What `work` gave any lead. A lead that dies meanwhile leaves it to be done again.
    pub fn once<T: Serialize + DeserializeOwned>(
        &self,
        point: &Point,
        work: impl FnOnce() -> T,
    ) -> T {
        self.recall(point).unwrap_or_else(|| {
            let value = work();
            let led = self.lead.as_ref().zip(point.0.as_ref());
            let kept = led.and_then(|(lead, name)| self.runtime.block_on(lead.keep(name, &value)));
            kept.unwrap_or(value)
        })
    }

    /// Whether no earlier lead has come here.
    pub fn is_first_at(&self, point: &Point) -> bool {
        let token: u64 = rand::random();
        self.decide(point, token) == Some(token)
    }

    /// What is left of `time` since any lead first came here.
    pub fn left_of(&self, point: &Point, time: Duration) -> Duration {
        let Some(lead) = self.lead.as_ref().filter(|_| !time.is_zero()) else {
            return time;
        };
        let now = lead.now();
        let passed = now - self.decide(&point.and("began"), now).unwrap_or(now);
        time.saturating_sub(Duration::from_micros(passed.try_into().unwrap_or(0)))
    }
}
