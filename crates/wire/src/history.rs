//! What a host knows of why its states differ, and what it notes of a job that changes it.

use rsalt_value::Value;
use serde::{Deserialize, Serialize};

/// Their answers are empty or false if they changed nothing.
const TELL_OF_CHANGE: [&str; 5] = [
    "file.blockreplace",
    "file.line",
    "file.remove",
    "file.replace",
    "pkg.",
];
/// They change only what is to be run later, or a cache.
const CHANGE_NO_HOST: [&str; 3] = ["pkg.refresh_db", "state.clear_request", "state.request"];

/// Whether a function's answer shows that it left the host as it was.
pub fn did_nothing(function: &str, answer: &Value, has_failed: bool) -> bool {
    let was_refused = || {
        let said = answer.get("stderr").unwrap_or(answer.clone());
        let unknown = format!("'{function}' is not available");
        (said.as_str())
            .is_some_and(|it| it.contains(&unknown) || it.starts_with("Passed invalid arguments"))
    };
    match has_failed {
        _ if CHANGE_NO_HOST.contains(&function) => true,
        true => was_refused(),
        false => !answer.is_truthy() && TELL_OF_CHANGE.iter().any(|it| function.starts_with(it)),
    }
}

/// Whether its states are in its arguments, so that no pillar tells which of their words are secret.
pub fn has_typed_states(function: &str) -> bool {
    [
        "state.high",
        "state.low",
        "state.single",
        "state.template_str",
    ]
    .contains(&function)
}

/// Of a state that changed, or would. A host's stored reply holds these names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Divergence {
    pub run_number: i64,
    pub reason: Reason,
    pub changes_on_every_run: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reason {
    /// The state asks for what it asked when the host last satisfied it.
    HostMoved,
    /// It asks for something else now, or is new to the host.
    TreeMoved,
    /// It only answers another state's change.
    Reaction,
    /// It is a command with no condition.
    Unconditional,
}

/// For the host's own history. Secrets are masked.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct JobCaption {
    pub arguments: String,
    pub note: Option<String>,
}
