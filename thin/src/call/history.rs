//! Puts a job that has changed the host in its log of changes.

use std::path::Path;

use rsalt_result::RunResult;
use rsalt_value::Value;
use rsalt_wire::{JobCaption, JobRequest, Reply, SetbackKind, did_nothing, has_typed_states};

use crate::define::Arg;
use crate::host::change_log::{self, IDLE, LoggedJob, UNFINISHED};
use crate::host::job_record::JobInfo;

const STATES_NAMED: usize = 50;
const LONGEST_NAME: usize = 200;

/// Whether this is a state run that is dry.
pub fn is_test(request: &JobRequest) -> bool {
    let own = (request.named.iter()).find(|(name, _)| name.eq_ignore_ascii_case("test"));
    let test = own.map(|it| it.1.clone()).or(request.opts.get("test"));
    let is_on = |it: Value| bool::from_value(it).unwrap_or(false);
    request.function == "state.test"
        || (request.function.starts_with("state.") && test.is_some_and(is_on))
}

/// It stands if the job is killed. It has no caption, since the secrets to mask are not known yet.
pub fn note_start(state_dir: &Path, info: &JobInfo) {
    let _ = change_log::append(state_dir, &entry(info, &JobCaption::default(), UNFINISHED));
}

/// `reply` is masked. A log that cannot be written must not cost the job its reply.
pub fn note(state_dir: &Path, info: &JobInfo, caption: &JobCaption, reply: &Reply) {
    let run = RunResult::read_changing(&reply.value);
    let states = run.states.iter().filter(|(_, state)| state.changed());
    let mut changed = Vec::from_iter(states.map(|(key, _)| {
        let function = format!("{}.{}", key.module, key.function);
        // The caption has as much of a typed command as may be kept.
        match key.module == "cmd" && has_typed_states(&info.function) {
            true => function,
            false => format!("{function} {:.LONGEST_NAME$}", key.name),
        }
    }));
    let has_failed = reply.retcode != 0;
    let is_state_run = reply.outputter.as_deref() == Some("highstate")
        || (info.function.starts_with("state.") && has_failed);
    let is_idle = did_nothing(&info.function, &reply.value, has_failed)
        || (is_state_run && changed.is_empty() && reply.setback.is_none());
    let more = changed.len().saturating_sub(STATES_NAMED);
    changed.truncate(STATES_NAMED);
    changed.extend((more > 0).then(|| format!("and {more} more")));
    let result = match reply.setback.as_ref().map(|it| it.kind) {
        Some(SetbackKind::RolledBack) => "rolled-back",
        Some(SetbackKind::RolledBackPartly) => "rolled-back-partly",
        _ if reply.retcode == 0 => "ok",
        _ => "failed",
    };
    let job = LoggedJob {
        changed,
        ..entry(info, caption, if is_idle { IDLE } else { result })
    };
    let _ = change_log::append(state_dir, &job);
}

fn entry(info: &JobInfo, caption: &JobCaption, result: &str) -> LoggedJob {
    let call = format!("{} {}", info.function, caption.arguments);
    LoggedJob {
        time: (jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ")).to_string(),
        jid: info.jid.to_string(),
        user: info.started_by.clone(),
        call: call.trim_end().to_owned(),
        result: result.to_owned(),
        note: caption.note.clone(),
        changed: Vec::new(),
    }
}
