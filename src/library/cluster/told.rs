//! What a follower has passed on. A new lead tells the job again from its start.

use std::collections::{HashMap, HashSet};

use rsalt_wire::Progress;

use crate::model::Event;

/// Each piece of news has the delivery of the lead that first told it.
#[derive(Default)]
pub(super) struct Told {
    done: HashSet<String>,
    at_work: HashMap<String, OfHost>,
    of_job: HashMap<String, i32>,
}

#[derive(Default)]
struct OfHost {
    steps: HashMap<Step, i32>,
    /// The number of the next line of output.
    next_line: u64,
}

#[derive(PartialEq, Eq, Hash)]
enum Step {
    Started,
    Running,
    Held,
    Said(String),
    StateStarted(usize),
    StateFinished(usize),
}

impl Told {
    pub fn is_done(&self, host: &str) -> bool {
        self.done.contains(host)
    }

    /// One lead may well say a thing twice.
    pub fn is_new_remark(&mut self, text: &str, lead: i32) -> bool {
        *self.of_job.entry(text.to_owned()).or_insert(lead) == lead
    }

    /// As much of the event as no earlier lead has told.
    pub fn news_in(&mut self, mut event: Event, lead: i32) -> Option<Event> {
        let (host, step) = match &mut event {
            Event::JobStarted { .. } | Event::JobDone => return None,
            Event::Orchestrated(milestone) => {
                let text = format!("{milestone:?}");
                return self.is_new_remark(&text, lead).then_some(event);
            }
            Event::HostDone(result) => {
                self.at_work.remove(&result.host);
                return self.done.insert(result.host.clone()).then_some(event);
            }
            Event::HostStarted { host } => (host, Step::Started),
            Event::HostRunning { host } => (host, Step::Running),
            Event::HostHeld { host } => (host, Step::Held),
            Event::HostRetrying { host, cause } => (host, Step::Said(cause.clone())),
            Event::Progress { host, progress } => match progress {
                Progress::StateStarted(state) => (host, Step::StateStarted(state.number)),
                Progress::StateFinished { state, .. } => (host, Step::StateFinished(state.number)),
                Progress::Waiting(why) => (host, Step::Said(why.clone())),
                Progress::Secrets(_) => return None,
                Progress::Output(printed) => {
                    let next = &mut self.of_host(host)?.next_line;
                    *printed = std::mem::take(printed).after(next)?;
                    return Some(event);
                }
            },
        };
        let first = *self.of_host(host)?.steps.entry(step).or_insert(lead);
        (first == lead).then_some(event)
    }

    fn of_host(&mut self, host: &str) -> Option<&mut OfHost> {
        (!self.done.contains(host)).then(|| self.at_work.entry(host.to_owned()).or_default())
    }
}
