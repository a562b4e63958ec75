//! A job's events under Salt's tags, with Salt's fields.

use rsalt_value::{Dict, dict};
use rsalt_wire::Progress;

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
                dict! {"id" => host.as_str(), "data" => data},
            )
        }
        Event::HostDone(result) => (format!("ret/{}", result.host), host_return(job, result)),
        _ => return None,
    };
    data.insert("jid", job.jid.as_str());
    data.insert(
        "_stamp",
        jiff::Timestamp::now()
            .strftime("%Y-%m-%dT%H:%M:%S.%6f")
            .to_string(),
    );
    Some(dict! {"tag" => format!("salt/job/{}/{tag}", job.jid), "data" => data})
}

fn new_job(job: &Job, hosts: &[String]) -> Dict {
    dict! {
        "tgt_type" => job.target_type.as_str(),
        "tgt" => job.target.as_str(),
        "user" => job.user.as_str(),
        "fun" => job.work.function(),
        "arg" => job.work.public_arguments(),
        "minions" => hosts,
    }
}

fn host_return(job: &Job, result: &HostResult) -> Dict {
    let outcome = result.ending.outcome();
    let data = dict! {
        "id" => result.host.as_str(),
        "fun" => job.work.function(),
        "fun_args" => job.work.public_arguments(),
        "return" => Answer::of(&job.work, &result.ending).value,
        "success" => outcome == Outcome::Ok,
        "outcome" => outcome.as_str(),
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
