//! Puts a job that has changed the host in its log of changes.

use std::path::Path;

use rsalt_result::RunResult;
use rsalt_value::Value;
use rsalt_wire::{JobCaption, JobRequest, Reply, SetbackKind};

use crate::define::Arg;
use crate::host::change_log::{self, LoggedJob};
use crate::host::job_record::JobInfo;

const STATES_NAMED: usize = 50;
const LONGEST_NAME: usize = 200;

/// Whether a state run of this request is dry.
pub fn is_test(request: &JobRequest) -> bool {
    let own = (request.named.iter()).find(|(name, _)| name.eq_ignore_ascii_case("test"));
    let test = own.map(|it| it.1.clone()).or(request.opts.get("test"));
    let is_on = |it: Value| bool::from_value(it).unwrap_or(false);
    request.function == "state.test" || test.is_some_and(is_on)
}

/// `reply` is masked. A log that cannot be written must not cost the job its reply.
pub fn note(state_dir: &Path, info: &JobInfo, caption: &JobCaption, is_test: bool, reply: &Reply) {
    let run = RunResult::read(&reply.value);
    let states = run.states.iter().filter(|(_, state)| state.changed());
    let mut changed = Vec::from_iter(states.map(|(key, _)| {
        format!(
            "{}.{} {:.LONGEST_NAME$}",
            key.module, key.function, key.name
        )
    }));
    let is_state_run = reply.outputter.as_deref() == Some("highstate");
    let is_unknown = || {
        let said = reply.value.get("stderr").unwrap_or(reply.value.clone());
        let complaint = format!("'{}' is not available", info.function);
        said.as_str().is_some_and(|it| it.contains(&complaint))
    };
    let is_request = info.function == "state.request";
    let is_idle = match is_state_run || (info.function.starts_with("state.") && reply.retcode != 0)
    {
        true => is_test || is_request || (changed.is_empty() && reply.setback.is_none()),
        false => info.function == "mine.answer" || (reply.retcode != 0 && is_unknown()),
    };
    if is_idle {
        return;
    }
    let more = changed.len().saturating_sub(STATES_NAMED);
    changed.truncate(STATES_NAMED);
    changed.extend((more > 0).then(|| format!("and {more} more")));
    let result = match reply.setback.as_ref().map(|it| it.kind) {
        Some(SetbackKind::RolledBack) => "rolled-back",
        Some(SetbackKind::RolledBackPartly) => "rolled-back-partly",
        _ if reply.retcode == 0 => "ok",
        _ => "failed",
    };
    let call = format!("{} {}", info.function, caption.arguments);
    let job = LoggedJob {
        time: (jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ")).to_string(),
        jid: info.jid.to_string(),
        user: info.started_by.clone(),
        call: call.trim_end().to_owned(),
        result: result.to_owned(),
        note: caption.note.clone(),
        changed,
    };
    let _ = change_log::append(state_dir, &job);
}
