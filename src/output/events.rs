//! A job's events under Salt's tags, with Salt's fields.

use jiff::Timestamp;
use rsalt_result::{RunResult, StateResult};
use rsalt_value::{Dict, dict};
use rsalt_wire::{Line, Printed, Progress, StateLabel};

use super::answer_of;
use crate::model::{
    Ending, Event, HostResult, HostReturn, JobSpec, Milestone, Outcome, Record, Work,
};

/// What ssh exits with when it has no answer.
const NO_ANSWER: i32 = 255;

/// `None` for an event that only matters while it happens.
pub fn record_of(work: &Work, event: &Event) -> Option<Record> {
    Some(match event.clone() {
        Event::JobStarted { hosts } => Record::JobStarted { hosts },
        Event::HostStarted { host } => Record::HostStarted { host },
        Event::Progress { host, progress } => match progress {
            Progress::StateStarted(state) => Record::StateStarted { host, state },
            Progress::StateFinished { state, report } => Record::StateFinished {
                host,
                state,
                report,
            },
            Progress::Output(printed) => Record::Output { host, printed },
            Progress::Waiting(_) | Progress::Secrets(_) => return None,
        },
        Event::Orchestrated(milestone) => Record::Orchestrated(milestone),
        Event::HostDone(result) => Record::HostDone(return_of(work, &result)),
        Event::JobDone => Record::JobDone,
        Event::HostRunning { .. } | Event::HostHeld { .. } | Event::HostRetrying { .. } => {
            return None;
        }
    })
}

pub fn return_of(work: &Work, result: &HostResult) -> HostReturn {
    let (retcode, outputter) = match &result.ending {
        Ending::Replied(reply) => (reply.retcode, reply.outputter.clone()),
        Ending::NoReturn(_) | Ending::NotConnected(_) => (NO_ANSWER, None),
    };
    HostReturn {
        host: result.host.clone(),
        outcome: result.ending.outcome(),
        cause: result.ending.cause(),
        account: result.ending.account().map(str::to_owned),
        value: answer_of(work, &result.ending),
        retcode,
        plan: match &result.ending {
            Ending::Replied(reply) => reply.plan.clone(),
            Ending::NoReturn(_) | Ending::NotConnected(_) => None,
        },
        details: result.ending.details().to_vec(),
        outputter,
        attempts: result.attempts,
        started: result.started,
        seconds: result.duration.as_secs_f64(),
        fetched: result.fetched.clone(),
    }
}

/// What goes with an event's tag.
pub fn event_data(job: &JobSpec, record: &Record, time: Timestamp) -> Dict {
    let data = match record {
        Record::JobStarted { hosts } => dict! {
            "tgt_type" => &job.target_type,
            "tgt" => &job.target,
            "user" => &job.user,
            "fun" => &job.call.function,
            "arg" => job.call.public_arguments(),
            "minions" => hosts.as_slice(),
        },
        Record::HostStarted { host } => dict! {"id" => host},
        Record::StateStarted { host, state } => dict! {"id" => host, "state" => label(state)},
        Record::StateFinished {
            host,
            state,
            report,
        } => dict! {
            "id" => host,
            "outcome" => StateResult::read(report).outcome().as_str(),
            "state" => label(state),
            "data" => dict! {"ret" => report.clone(), "len" => state.total},
        },
        Record::Orchestrated(Milestone::Compiled(steps)) => {
            dict! {"steps" => Vec::from_iter(steps.iter().map(|it| label(&it.label)))}
        }
        Record::Orchestrated(
            Milestone::Targeted { hosts, .. }
            | Milestone::Checked { hosts, .. }
            | Milestone::Rolling { hosts, .. },
        ) => {
            dict! {"minions" => hosts.as_slice()}
        }
        Record::Orchestrated(Milestone::ChildStarted { child, step }) => {
            dict! {"child" => child.as_str(), "step" => step}
        }
        Record::Output { host, printed } => {
            let data = lines_data(printed);
            data.insert("id", host);
            data.insert("first", printed.first);
            data
        }
        Record::HostDone(done) => host_return(job, done),
        Record::JobDone => Dict::new(),
    };
    data.insert("jid", job.jid.as_str());
    data.insert("_stamp", time.strftime("%Y-%m-%dT%H:%M:%S.%6f").to_string());
    data
}

pub fn lines_data(printed: &Printed) -> Dict {
    let line = |line: &Line| dict! {"stream" => line.stream(), "text" => line.shown()};
    dict! {"skipped" => printed.skipped, "lines" => Vec::from_iter(printed.lines.iter().map(line))}
}

fn label(state: &StateLabel) -> Dict {
    dict! {
        "id" => &state.id,
        "name" => &state.name,
        "function" => &state.function,
        "sls" => &state.sls,
        "number" => state.number,
        "total" => state.total,
    }
}

fn host_return(job: &JobSpec, done: &HostReturn) -> Dict {
    let data = dict! {
        "id" => &done.host,
        "fun" => &job.call.function,
        "fun_args" => job.call.public_arguments(),
        "return" => done.value.clone(),
        "success" => done.outcome == Outcome::Ok,
        "outcome" => done.outcome.as_str(),
        "states" => RunResult::counts_in(&done.value),
        "attempts" => done.attempts,
        "started" => done.started.to_string(),
        "seconds" => done.seconds,
        "fetched" => done.fetched.clone(),
        "retcode" => done.retcode,
    };
    data.extend(done.outputter.as_deref().map(|name| ("out", name)));
    data.extend((!done.details.is_empty()).then(|| ("details", done.details.clone())));
    data.extend(done.cause.map(|cause| ("cause", cause.as_str())));
    data.extend(done.account.as_deref().map(|account| ("why", account)));
    data
}
