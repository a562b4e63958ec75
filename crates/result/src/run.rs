//! How all the states of a run ended.

use rsalt_value::{Dict, IndexMap, Value, dict};

use crate::{StateKey, StateOutcome, StateResult};

#[derive(Clone, Debug, Default)]
pub struct RunResult {
    pub states: IndexMap<StateKey, StateResult>,
}

impl RunResult {
    /// The states in a host's answer. The answer of any other function has none.
    pub fn read(answer: &Value) -> Self {
        let states = entries(answer).map(|(key, state)| (key, StateResult::read(&state.into())));
        Self {
            states: states.collect(),
        }
    }

    /// `None` unless the answer holds nothing but states, each with its changes.
    pub fn read_whole(answer: &Dict) -> Option<Self> {
        let run = Self::read(&answer.into());
        let have_changes = answer.iter().all(|(_, it)| it.get("changes").is_some());
        (have_changes && run.states.len() == answer.len()).then_some(run)
    }

    pub fn to_dict(&self) -> Dict {
        let states = self.states.iter();
        Dict::from_iter(states.map(|(key, state)| (key.to_string(), state.to_dict())))
    }

    pub fn counts(&self) -> StateCounts {
        let mut counts = StateCounts::default();
        for state in self.states.values() {
            *match state.outcome() {
                StateOutcome::Ok => &mut counts.ok,
                StateOutcome::Changed => &mut counts.changed,
                StateOutcome::Failed => &mut counts.failed,
                StateOutcome::Skipped => &mut counts.skipped,
            } += 1;
        }
        counts
    }
}

/// A copy of an answer, less what no two hosts agree on even when their states did the same.
pub fn without_times(answer: &Value) -> Value {
    let answer = answer.deep_copy();
    for (_, state) in entries(&answer) {
        state.remove("start_time");
        state.remove("duration");
        state.get_dict("changes").unwrap_or_default().remove("pid");
    }
    answer
}

fn entries(answer: &Value) -> impl Iterator<Item = (StateKey, Dict)> {
    let all = answer.as_dict().into_iter().flatten();
    all.filter_map(|(key, state)| {
        let state = state.as_dict().filter(|it| it.contains_key("result"))?;
        Some((StateKey::parse(key.as_str()?)?, state.clone()))
    })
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

impl From<StateCounts> for Value {
    fn from(it: StateCounts) -> Self {
        dict! {"ok" => it.ok, "changed" => it.changed, "failed" => it.failed, "skipped" => it.skipped}.into()
    }
}
