//! Salt's renderer makes ordered dicts, which the `yaml` filter writes unsorted. salt-ssh renders
//! SLS files with such a pillar, and file templates with a plain copy of it.

use std::collections::HashSet;

use rsalt_value::{Dict, Value};

use crate::Context;

/// The pillar's dicts count as ordered while this lives.
pub(crate) struct OrderedPillar(Dict);

impl OrderedPillar {
    pub fn new(context: &Context) -> Self {
        mark(&context.pillar.values().into(), true);
        Self(context.pillar.clone())
    }
}

impl Drop for OrderedPillar {
    fn drop(&mut self) {
        mark(&self.0.values().into(), false);
    }
}

pub(super) fn mark(value: &Value, ordered: bool) {
    let mut pending = vec![value.clone()];
    let mut seen = HashSet::new();
    while let Some(value) = pending.pop() {
        match value {
            Value::Dict(dict) if seen.insert(dict.id()) => {
                dict.set_ordered(ordered);
                pending.extend(dict.values());
            }
            Value::List(list) if seen.insert(list.id()) => pending.extend(list.iter()),
            _ => {}
        }
    }
}
