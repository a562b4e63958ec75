//! What a program sees of a job as it runs.

use std::collections::BTreeMap;

use rsalt_wire::{Jid, Progress, StateLabel, Streaming};
use serde_json::Value;

use super::to_json;
use crate::model::{self, Ending, HostResult, Outcome, StateCounts, StateOutcome};
use crate::output::answer_of;

/// One step of a job. A host's events come in order, and different hosts' are interleaved.
///
/// All text from a host is untrusted: escape it before it reaches a page or a terminal.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Event {
    /// Always the first.
    #[non_exhaustive]
    JobStarted {
        /// The ids that the target chose.
        hosts: Vec<String>,
    },
    /// It is this host's turn, and the controller dials it.
    #[non_exhaustive]
    HostStarted {
        /// The host's id.
        host: String,
    },
    /// A state begins.
    #[non_exhaustive]
    StateStarted {
        /// The host's id.
        host: String,
        /// Which state.
        state: State,
    },
    /// A state was ok, changed something, failed or was skipped. It comes once more for a state
    /// whose service dies later in the run.
    #[non_exhaustive]
    StateDone {
        /// The host's id.
        host: String,
        /// Which state.
        state: State,
        /// How it went.
        outcome: StateOutcome,
        /// Its entry in Salt's report, with `result`, `comment`, `changes` and `duration`.
        report: Value,
    },
    /// A command printed these lines. Only a job with [`Job::stream`](crate::Job::stream) has it.
    #[non_exhaustive]
    Output {
        /// The host's id.
        host: String,
        /// In order, with secrets masked.
        lines: Vec<OutputLine>,
        /// How many lines were left out before these, since they came faster than they were read.
        skipped: u64,
    },
    /// Nothing ran on this host. Its [`Event::HostDone`] follows.
    #[non_exhaustive]
    HostNotConnected {
        /// The host's id.
        host: String,
        /// One word for programs, such as `refused`, `host-key`, `auth` or `untouched`.
        cause: String,
        /// What happened and what to do, for people.
        message: String,
    },
    /// Exactly one for each host.
    #[non_exhaustive]
    HostDone {
        /// The host's id.
        host: String,
        /// How it ended.
        summary: HostSummary,
        /// What the function returned, or else the text that says why there is nothing.
        value: Value,
        /// Each error of the value for people: with its source line, snippet and hint.
        details: Vec<String>,
    },
    /// Always the last.
    #[non_exhaustive]
    JobDone {
        /// How each host ended.
        summary: Summary,
    },
}

/// A line that a command printed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct OutputLine {
    /// Without its line end. One over 4 KiB is cut, and ends in `[...]`.
    pub text: String,
    /// False also where the command's stderr goes to its stdout, as with `cmd.run`.
    pub is_stderr: bool,
}

/// A state of a state run.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct State {
    /// Its ID in the SLS file.
    pub id: String,
    /// Its `name` argument.
    pub name: String,
    /// Such as `file.managed`.
    pub function: String,
    /// The SLS file that declares it, such as `web.config`.
    pub sls: String,
    /// Its place in the run, from 0.
    pub number: usize,
    /// How many states the run has.
    pub total: usize,
}

/// How a job ended.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Summary {
    /// The job's id.
    pub jid: String,
    /// Each host, by id.
    pub hosts: BTreeMap<String, HostSummary>,
}

/// How one host ended.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct HostSummary {
    /// Which of the four ways.
    pub outcome: Outcome,
    /// For a host that gave no answer, one word that says why, such as `timeout` or `killed`.
    /// One that failed may have `unhealthy`, `rolled-back`, `rolled-back-partly` or
    /// `rollback-failed`.
    pub cause: Option<String>,
    /// All 0 unless the job was a state run.
    pub states: StateCounts,
}

impl Summary {
    /// Whether every host ended ok.
    pub fn is_ok(&self) -> bool {
        self.hosts.values().all(|host| host.outcome == Outcome::Ok)
    }

    pub(super) fn new(jid: &Jid) -> Self {
        Self {
            jid: jid.to_string(),
            hosts: BTreeMap::new(),
        }
    }

    pub(super) fn count(&mut self, event: &model::Event) {
        if let model::Event::HostDone(result) = event {
            self.hosts
                .insert(result.host.clone(), HostSummary::of(result));
        }
    }
}

impl HostSummary {
    /// Whether the job stopped before this host's turn. Its outcome is then
    /// [`Outcome::NotConnected`], though nothing is known to be wrong with it.
    pub fn is_untouched(&self) -> bool {
        self.cause.as_deref() == Some(model::Cause::Untouched.as_str())
    }

    fn of(HostResult { ending, .. }: &HostResult) -> Self {
        Self {
            outcome: ending.outcome(),
            cause: ending.cause().map(|cause| cause.as_str().to_owned()),
            states: ending.state_counts(),
        }
    }
}

impl State {
    fn of(label: StateLabel) -> Self {
        Self {
            id: label.id,
            name: label.name,
            function: label.function,
            sls: label.sls,
            number: label.number,
            total: label.total,
        }
    }
}

impl Event {
    pub(super) fn of(job: &model::Job, event: model::Event, summary: &Summary) -> Vec<Self> {
        vec![match event {
            model::Event::JobStarted { hosts } => Self::JobStarted { hosts },
            model::Event::HostStarted { host } => Self::HostStarted { host },
            model::Event::Progress { host, progress } => match progress {
                Progress::StateStarted(label) => Self::StateStarted {
                    host,
                    state: State::of(label),
                },
                Progress::StateFinished { state, report } => Self::StateDone {
                    host,
                    state: State::of(state),
                    outcome: rsalt_result::StateResult::read(&report).outcome(),
                    report: to_json(&report),
                },
                Progress::Output(printed) if job.policy.streaming == Streaming::Live => {
                    Self::of_output(host, &printed)
                }
                _ => return Vec::new(),
            },
            model::Event::HostDone(result) => return Self::of_result(job, &result),
            model::Event::JobDone => Self::JobDone {
                summary: summary.clone(),
            },
            _ => return Vec::new(),
        }]
    }

    fn of_output(host: String, printed: &rsalt_wire::Printed) -> Self {
        let lines = printed.lines.iter().map(|line| OutputLine {
            text: line.shown(),
            is_stderr: line.is_stderr,
        });
        Self::Output {
            host,
            lines: lines.collect(),
            skipped: printed.skipped,
        }
    }

    fn of_result(job: &model::Job, result: &HostResult) -> Vec<Self> {
        let mut events = Vec::new();
        if let Ending::NotConnected(fault) = &result.ending {
            events.push(Self::HostNotConnected {
                host: result.host.clone(),
                cause: fault.cause.as_str().to_owned(),
                message: fault.message.clone(),
            });
        }
        events.push(Self::HostDone {
            host: result.host.clone(),
            summary: HostSummary::of(result),
            value: to_json(&answer_of(&job.work, &result.ending)),
            details: result.ending.details().to_vec(),
        });
        events
    }
}
