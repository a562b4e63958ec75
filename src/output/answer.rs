//! What stands under a host's name, in the shapes that salt-ssh gives.

use rsalt_output::{Format, as_json_data};
use rsalt_result::RunResult;
use rsalt_value::{Dict, Value, dict, json, lines};

use crate::model::{Ending, Fault, Work};

pub(super) struct Answer {
    pub value: Value,
    /// The outputter that the function asked for.
    pub format: Option<Format>,
    pub is_error: bool,
}

impl Answer {
    pub fn of(work: &Work, ending: &Ending) -> Self {
        match ending {
            Ending::Replied(reply) => Self {
                value: match (work, &reply.value) {
                    (Work::Raw { .. }, Value::Dict(output)) => raw_output(output, reply.retcode),
                    _ => reply.value.clone(),
                },
                // salt-ssh shows the errors that stop a state run as a plain list.
                format: (reply.outputter.as_deref())
                    .filter(|_| reply.value.as_dict().is_some() || reply.retcode == 0)
                    .and_then(|name| name.parse().ok()),
                is_error: reply.retcode != 0,
            },
            Ending::NoReturn(fault) | Ending::NotConnected(fault) => Self {
                value: match &fault.output {
                    Some(output) => {
                        let code = output.get("retcode").and_then(|code| code.as_i64());
                        raw_output(output, code.and_then(|it| it.try_into().ok()).unwrap_or(1))
                    }
                    None => split_hint(fault).0.into(),
                },
                format: None,
                is_error: true,
            },
        }
    }
}

/// Scripts compare OpenSSH's `ssh: …` lines whole, so a hint after one is for stderr.
pub fn split_hint(
    Fault {
        message, output, ..
    }: &Fault,
) -> (&str, Option<&str>) {
    if output.is_some() {
        // The answer has the script's output, and does not say whose it is.
        return (message, Some(message.as_str()));
    }
    let parts = message
        .split_once("\nhint: ")
        .filter(|_| message.starts_with("ssh: "));
    parts.map_or((message, None), |(line, hint)| (line, Some(hint)))
}

fn raw_output(output: &Dict, retcode: i32) -> Value {
    let stream = |name| output.get(name).map(|text| as_json_data(&text).to_string());
    let stdout = stream("stdout").unwrap_or_default();
    let stderr = stream("stderr").unwrap_or_default();
    let is_document = stdout.trim_start().starts_with(['{', '[']);
    let parsed = is_document.then(|| json::parse(&stdout).ok()).flatten();
    let answer = dict! {
        "stdout" => stdout,
        "stderr" => lines(&stderr).collect::<Vec<_>>().join("\n"),
        "retcode" => retcode,
        "parsed" => parsed,
    };
    if retcode != 0 {
        answer.insert("_error", "The command resulted in a non-zero exit code");
    }
    answer.into()
}

/// The value alone, for programs.
pub fn answer_of(work: &Work, ending: &Ending) -> Value {
    Answer::of(work, ending).value
}

/// Whether a state run changed something, or found something to change.
pub(super) fn would_change(answer: &Value) -> bool {
    !RunResult::read_changing(answer).states.is_empty()
}

/// What Salt's runner of this name returns, given the controller's id and the run.
pub fn orchestration_answer(function: &str, id: &str, run: Value, is_ok: bool) -> Dict {
    let by_id = dict! {id => run};
    match function {
        crate::model::ORCHESTRATE => {
            dict! {"data" => by_id, "outputter" => "highstate", "retcode" => i32::from(!is_ok)}
        }
        _ => by_id,
    }
}
