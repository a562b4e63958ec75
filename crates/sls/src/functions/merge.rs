//! Salt's ways to merge two dicts.

use std::collections::{HashMap, HashSet};

use rsalt_value::{Dict, MAX_DEPTH, Value};

/// Merges `update` into `target`, in place and recursively. With `merge_lists`, a list gains the
/// items that it lacks instead of being replaced.
pub fn update(target: &Dict, update: &Dict, merge_lists: bool) {
    update_within(target, update, merge_lists, &mut Descent::default());
}

#[derive(Default)]
struct Descent {
    /// The dicts being merged from, so that one which contains itself ends the descent.
    path: Vec<usize>,
    /// What was last merged into each target. Shared dicts bring one pair up again and again.
    /// Holding them keeps their ids from being reused.
    merged: HashMap<usize, (Dict, Dict)>,
}

fn update_within(target: &Dict, update: &Dict, merge_lists: bool, descent: &mut Descent) {
    if descent.path.len() >= MAX_DEPTH || descent.path.contains(&update.id()) {
        return target.update(update);
    }
    let last = (descent.merged).insert(target.id(), (target.clone(), update.clone()));
    if last.is_some_and(|(_, last)| last.id() == update.id()) {
        return;
    }
    descent.path.push(update.id());
    for (key, value) in update {
        match (target.get_value(&key), value) {
            (Some(Value::Dict(mut old)), Value::Dict(new)) => {
                if old.is_frozen() {
                    old = old.shallow_copy();
                    target.insert(key, &old);
                }
                update_within(&old, &new, merge_lists, descent)
            }
            (Some(Value::List(old)), Value::List(new)) if merge_lists => {
                let merged = old.deep_copy();
                merged.extend(without(new.to_vec(), &old.to_vec()));
                target.insert(key, merged);
            }
            (_, value) => drop(target.insert(key, value)),
        }
    }
    descent.path.pop();
}

/// The items that are not among `unwanted`.
#[expect(
    clippy::mutable_key_type,
    reason = "nothing changes while the set lives"
)]
pub(crate) fn without(mut items: Vec<Value>, unwanted: &[Value]) -> Vec<Value> {
    let unwanted: HashSet<&Value> = unwanted.iter().collect();
    items.retain(|item| !unwanted.contains(item));
    items
}

/// A new dict: `first` with `second` merged in. The strategy is `overwrite`, `list`, `aggregate`
/// or `none`; as in Salt, any other name means `recurse`.
pub fn merge(first: &Dict, second: &Dict, strategy: &str, merge_lists: bool) -> Dict {
    let merged = first.deep_copy();
    match strategy {
        "list" => {
            for (key, old) in first {
                if let Some(new) = second.get_value(&key) {
                    merged.insert(key, [old, new]);
                }
            }
        }
        "overwrite" | "aggregate" => merged.update(&second.deep_copy()),
        "smart" | "recurse" => update(&merged, second, merge_lists),
        _ => update(&merged, second, false),
    }
    merged
}
