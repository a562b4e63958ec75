//! A job's events under Salt's tags, with Salt's fields.

use rsalt_result::StateResult;
use rsalt_value::{Dict, dict};
use rsalt_wire::{Progress, StateLabel};

use super::answer::Answer;
use crate::model::{Ending, Event, HostResult, Job, Outcome};

/// `{"tag": …, "data": …}`, for the events that Salt has a tag for.
pub fn tagged(job: &Job, event: &Event) -> Option<Dict> {
    let (tag, data) = match event {
        Event::JobStarted { hosts } => ("new".to_owned(), new_job(job, hosts)),
        Event::Progress {
            host,
            progress: Progress::StateFinished { state, report },
            ..
        } => {
            let data = dict! {"ret" => report.clone(), "len" => state.total};
            (
                format!("prog/{host}/{}", state.number),
                dict! {"id" => host.as_str(), "outcome" => StateResult::read(report).outcome().as_str(), "state" => label(state), "data" => data},
            )
        }
        Event::HostDone(result) => (format!("ret/{}", result.host), host_return(job, result)),
        _ => return None,
    };
    Some(stamped("salt", job, &tag, data))
}

/// The same for the events that Salt has no tag for.
pub fn detail(job: &Job, event: &Event) -> Option<Dict> {
    let (tag, data) = match event {
        Event::HostStarted { host } => (format!("start/{host}"), dict! {"id" => host}),
        Event::Progress {
            host,
            progress: Progress::StateStarted(state),
        } => (
            format!("state/{host}/{}", state.number),
            dict! {"id" => host, "state" => label(state)},
        ),
        Event::JobDone => ("end".to_owned(), Dict::new()),
        _ => return None,
    };
    Some(stamped("rsalt", job, &tag, data))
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

fn stamped(prefix: &str, job: &Job, tag: &str, data: Dict) -> Dict {
    data.insert("jid", job.jid.as_str());
    data.insert(
        "_stamp",
        jiff::Timestamp::now()
            .strftime("%Y-%m-%dT%H:%M:%S.%6f")
            .to_string(),
    );
    dict! {"tag" => format!("{prefix}/job/{}/{tag}", job.jid), "data" => data}
}

fn new_job(job: &Job, hosts: &[String]) -> Dict {
    dict! {
        "tgt_type" => job.target_type.as_str(),
        "tgt" => job.target.as_str(),
        "user" => job.user.as_str(),
        "fun" => job.work.function(),
        "arg" => job.public_arguments(),
        "minions" => hosts,
    }
}

fn host_return(job: &Job, result: &HostResult) -> Dict {
    let outcome = result.ending.outcome();
    let data = dict! {
        "id" => result.host.as_str(),
        "fun" => job.work.function(),
        "fun_args" => job.public_arguments(),
        "return" => Answer::of(&job.work, &result.ending).value,
        "success" => outcome == Outcome::Ok,
        "outcome" => outcome.as_str(),
        "states" => result.ending.state_counts(),
        "attempts" => result.attempts,
        "started" => result.started.to_string(),
        "seconds" => result.duration.as_secs_f64(),
        "fetched" => result.fetched.clone(),
    };
    match &result.ending {
        Ending::Replied(reply) => {
            data.insert("retcode", reply.retcode);
            data.extend(reply.outputter.as_deref().map(|name| ("out", name)));
        }
        Ending::NoReturn(fault) | Ending::NotConnected(fault) => {
            // What ssh exits with when it has no answer.
            data.insert("retcode", 255);
            data.insert("cause", fault.cause.as_str());
        }
    }
    data
}
