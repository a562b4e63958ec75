//! How the states of a state run went.

use rsalt_value::{Dict, Value, dict};

/// How one state went.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum StateOutcome {
    /// The host was already as the state wants it.
    Ok,
    /// It changed something, or under `test=True` it would.
    Changed,
    /// It failed, or a state that it requires did.
    Failed,
    /// A condition such as `unless` or `onchanges` kept it from running.
    Skipped,
}

/// How many of a host's states went each way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct StateCounts {
    /// See [`StateOutcome::Ok`].
    pub ok: usize,
    /// See [`StateOutcome::Changed`].
    pub changed: usize,
    /// See [`StateOutcome::Failed`].
    pub failed: usize,
    /// See [`StateOutcome::Skipped`].
    pub skipped: usize,
}

impl StateOutcome {
    /// `ok`, `changed`, `failed` or `skipped`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Changed => "changed",
            Self::Failed => "failed",
            Self::Skipped => "skipped",
        }
    }

    /// From the state's entry in the report.
    pub(crate) fn of(entry: &Value) -> Self {
        let is = |name, flag: bool| entry.get(name).and_then(|it| it.as_bool()) == Some(flag);
        if is("result", false) {
            Self::Failed
        } else if !is("result", true) || entry.get("changes").is_some_and(|it| it.is_truthy()) {
            Self::Changed
        } else if is("__state_ran__", false) || is("skip_watch", true) {
            Self::Skipped
        } else {
            Self::Ok
        }
    }
}

impl StateCounts {
    pub(crate) fn of(answer: &Value) -> Self {
        let mut counts = Self::default();
        for (_, entry) in states(answer) {
            *match StateOutcome::of(&entry.into()) {
                StateOutcome::Ok => &mut counts.ok,
                StateOutcome::Changed => &mut counts.changed,
                StateOutcome::Failed => &mut counts.failed,
                StateOutcome::Skipped => &mut counts.skipped,
            } += 1;
        }
        counts
    }

    pub(crate) fn to_value(self) -> Value {
        let Self {
            ok,
            changed,
            failed,
            skipped,
        } = self;
        dict! {"ok" => ok, "changed" => changed, "failed" => failed, "skipped" => skipped}.into()
    }
}

/// The entries of a state run. Any other answer has none.
pub fn states(answer: &Value) -> Vec<(String, Dict)> {
    let state = |(tag, entry): (Value, Value)| {
        let entry = entry
            .as_dict()
            .filter(|entry| entry.contains_key("result"))?;
        Some((
            tag.as_str().filter(|tag| tag.contains("_|-"))?.to_owned(),
            entry.clone(),
        ))
    };
    answer
        .as_dict()
        .into_iter()
        .flatten()
        .filter_map(state)
        .collect()
}
