//! Compares, weighs and freezes the data of a shared render.

use std::collections::HashSet;

use rsalt_value::Value;

/// Aliases can make small data endless, so past these it is not shared.
const MAX_VALUES: usize = 1_000_000;
const MAX_DEPTH: usize = 100;
/// With its place in a container, and a key.
const BYTES_OF_A_VALUE: usize = 160;

/// Whether no template could tell them apart: `1` is not `True`, and the order of keys counts.
/// What is not plain data is not even the same as itself.
pub(super) fn is_same(left: &Value, right: &Value) -> bool {
    same_within(left, right, 0, &mut 0)
}

fn same_within(left: &Value, right: &Value, depth: usize, count: &mut usize) -> bool {
    *count += 1;
    if *count > MAX_VALUES || depth > MAX_DEPTH {
        return false;
    }
    let mut same = |a: &Value, b: &Value| same_within(a, b, depth + 1, count);
    match (left, right) {
        (Value::None, Value::None) => true,
        (Value::Bool(a), Value::Bool(b)) => a == b,
        (Value::Int(a), Value::Int(b)) => a == b,
        (Value::Float(a), Value::Float(b)) => a.to_bits() == b.to_bits(),
        (Value::Str(a), Value::Str(b)) => a == b,
        (Value::Bytes(a), Value::Bytes(b)) => a == b,
        (Value::List(a), Value::List(b)) => {
            a.len() == b.len() && a.iter().zip(b.iter()).all(|(a, b)| same(&a, &b))
        }
        (Value::Dict(a), Value::Dict(b)) => {
            let (ours, theirs) = (a.loaded_entries(), b.loaded_entries());
            (a.is_ordered(), ours.len()) == (b.is_ordered(), theirs.len())
                && (ours.iter().zip(&theirs)).all(|(a, b)| same(&a.0, &b.0) && same(&a.1, &b.1))
        }
        _ => false,
    }
}

fn items(value: &Value) -> Vec<Value> {
    match value {
        Value::List(list) => list.to_vec(),
        Value::Dict(dict) => Vec::from_iter(dict.loaded_entries().into_iter().map(|it| it.1)),
        _ => Vec::new(),
    }
}

/// Calls `on_value` for each value, and tells it whether that is a container that it had before.
fn visit(data: &Value, mut on_value: impl FnMut(&Value, bool)) {
    let (mut pending, mut seen) = (vec![data.clone()], HashSet::new());
    while let Some(value) = pending.pop() {
        let is_repeat = value.identity().is_some_and(|id| !seen.insert(id));
        on_value(&value, is_repeat);
        if !is_repeat {
            pending.extend(items(&value));
        }
    }
}

pub(super) fn weight(data: &Value) -> usize {
    let mut bytes = 0;
    visit(data, |value, _| {
        bytes += BYTES_OF_A_VALUE + value.as_bytes().map_or(0, <[u8]>::len);
    });
    bytes
}

/// Freezes each dict that no alias leads to or into: a merge may copy such a one alone, and nothing
/// shows that it did. False if the data cannot be shared.
pub(super) fn freeze(data: &Value) -> bool {
    if !is_same(data, data) {
        return false;
    }
    let mut aliased = HashSet::new();
    visit(data, |value, is_repeat| {
        aliased.extend(value.as_dict().filter(|_| is_repeat).map(|it| it.id()));
    });
    freeze_without(data, &aliased);
    true
}

/// Whether the value is free of aliased dicts.
fn freeze_without(value: &Value, aliased: &HashSet<usize>) -> bool {
    let dict = value.as_dict();
    if dict.is_some_and(|it| aliased.contains(&it.id())) {
        return false;
    }
    let mut is_free = true;
    for item in items(value) {
        is_free &= freeze_without(&item, aliased);
    }
    if let Some(dict) = dict.filter(|_| is_free) {
        dict.freeze();
    }
    is_free
}
