//! `state_compress_ids`: the states that one ID made with `names` share an entry.

use indexmap::IndexMap;
use rsalt_value::{Dict, Value, dict};

use super::state::State;

pub(super) const CHANGES_KEY: &str = "compressed changes";

pub(super) fn by_id(states: Vec<State>) -> Vec<State> {
    let mut groups: IndexMap<_, Vec<State>> = IndexMap::new();
    for state in states {
        let sls = state
            .entry
            .get("__sls__")
            .unwrap_or(Value::None)
            .to_string();
        let key = (sls, state.id.clone(), state.module.clone(), state.result);
        groups.entry(key).or_default().push(state);
    }
    groups
        .into_iter()
        .filter_map(|((sls, ..), group)| merge(&sls, group))
        .collect()
}

fn merge(sls: &str, group: Vec<State>) -> Option<State> {
    let count = group.len();
    let changed = group.iter().filter(|state| state.changes.is_truthy());
    let changes: Dict = changed
        .map(|state| (state.name.as_str(), state.changes.clone()))
        .collect();
    let number = group.iter().map(|state| state.number).min()?;
    let start_time = group
        .iter()
        .filter_map(|state| state.start_time.clone())
        .min();
    let duration = (group.iter().map(State::milliseconds).sum::<f64>() * 1000.0).round() / 1000.0;
    let first = group.into_iter().next()?;
    if count == 1 {
        return Some(first);
    }
    let only_first_changed = changes.len() == usize::from(first.changes.is_truthy());
    Some(State {
        name: format!(
            "state_compressed_{sls}_{}_{}",
            first.id,
            Value::from(first.result)
        ),
        id: format!("{} ({count})", first.id),
        changes: if only_first_changed {
            first.changes
        } else {
            dict! {CHANGES_KEY => changes}.into()
        },
        duration: Some(duration.into()),
        number,
        start_time,
        count,
        ..first
    })
}
