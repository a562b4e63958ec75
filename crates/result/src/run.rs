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

    /// Only the states that changed something, or would. Most answers have few.
    pub fn read_changing(answer: &Value) -> Self {
        let is_changing = |state: &Value| {
            state.get("result").is_some_and(|it| it.is_none())
                || state.get("changes").is_some_and(|it| it.is_truthy())
        };
        let all = answer.as_dict().into_iter().flatten();
        Self::read(&Dict::from_iter(all.filter(|(_, it)| is_changing(it))).into())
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
        StateCounts::of(self.states.values().map(StateResult::outcome))
    }

    /// The [`RunResult::counts`] of an answer, at a fraction of the cost of reading it.
    pub fn counts_in(answer: &Value) -> StateCounts {
        let all = answer.as_dict().into_iter().flatten();
        StateCounts::of(all.filter_map(|(key, state)| {
            let state = state.as_dict().filter(|it| it.contains_key("result"))?;
            StateKey::is_one(key.as_str()?).then(|| StateOutcome::read(state))
        }))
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

impl StateCounts {
    fn of(outcomes: impl Iterator<Item = StateOutcome>) -> Self {
        let mut counts = Self::default();
        for outcome in outcomes {
            *match outcome {
                StateOutcome::Ok => &mut counts.ok,
                StateOutcome::Changed => &mut counts.changed,
                StateOutcome::Failed => &mut counts.failed,
                StateOutcome::Skipped => &mut counts.skipped,
            } += 1;
        }
        counts
    }
}

impl From<StateCounts> for Value {
    fn from(it: StateCounts) -> Self {
        dict! {"ok" => it.ok, "changed" => it.changed, "failed" => it.failed, "skipped" => it.skipped}.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counting_an_answer_agrees_with_reading_it() {
        let answer = Value::from(dict! {
            "a_|-ok_|-n_|-f" => dict! {"result" => true, "changes" => Dict::new()},
            "a_|-changed_|-n_|-f" => dict! {"result" => true, "changes" => dict! {"x" => 1}},
            "a_|-dry_|-n_|-f" => dict! {"result" => Value::None},
            "a_|-vague_|-n_|-f" => dict! {"result" => 0},
            "a_|-failed_|-n_|-f" => dict! {"result" => false, "__state_ran__" => false},
            "a_|-held_|-n_|-f" => dict! {"result" => true, "__state_ran__" => false},
            "a_|-unless_|-n_|-f" => dict! {"result" => true, "skip_watch" => true},
            "a_|-no result_|-n_|-f" => Dict::new(),
            "a_|-no name_|-f" => dict! {"result" => true},
        });
        let counts = RunResult::counts_in(&answer);
        assert_eq!(counts, RunResult::read(&answer).counts());
        let found = [counts.ok, counts.changed, counts.failed, counts.skipped];
        assert_eq!(found, [1, 3, 1, 2]);
    }
}
