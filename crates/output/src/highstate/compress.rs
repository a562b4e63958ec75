//! `state_compress_ids`: the states that one ID made with `names` share an entry.

use indexmap::IndexMap;
use rsalt_value::{Dict, Value, dict};

use super::state::State;

pub(super) const CHANGES_KEY: &str = "compressed changes";

pub(super) fn by_id(states: Vec<State>) -> Vec<State> {
    let mut groups: IndexMap<_, Vec<State>> = IndexMap::new();
    for state in states {
        let State { key, ended, .. } = &state;
        let sls = Value::from(ended.sls.as_ref()).to_string();
        let group = (sls, key.id.clone(), key.module.clone(), ended.result);
        groups.entry(group).or_default().push(state);
    }
    groups
        .into_iter()
        .filter_map(|((sls, ..), group)| merge(&sls, group))
        .collect()
}

fn merge(sls: &str, group: Vec<State>) -> Option<State> {
    let count = group.len();
    let changed = group.iter().filter(|it| it.ended.changed());
    let changes = Dict::from_iter(changed.map(|it| (&it.key.name, &it.ended.changes)));
    let results = || group.iter().map(|state| &state.ended);
    let run_number = results().map(|it| it.run_number).min()?;
    let start_time = results().filter_map(|it| it.start_time.clone()).min();
    let duration: f64 = results().map(|it| it.milliseconds()).sum();
    let State {
        mut key, mut ended, ..
    } = group.into_iter().next()?;
    if count > 1 {
        let result = Value::from(ended.result);
        key.name = format!("state_compressed_{sls}_{}_{result}", key.id);
        key.id = format!("{} ({count})", key.id);
        if changes.len() != usize::from(ended.changed()) {
            ended.changes = dict! {CHANGES_KEY => changes}.into();
        }
        ended.duration = Some(((duration * 1000.0).round() / 1000.0).into());
        (ended.run_number, ended.start_time) = (run_number, start_time);
    }
    Some(State { key, ended, count })
}
