//! Merges the sources of a pillar. It changes none of them, since other hosts may have them too.

use std::collections::HashMap;

use rsalt_value::{Dict, List, MAX_DEPTH, Value};

use crate::Context;
use crate::functions::merge;

/// The `pillar_source_merging_strategy` and `pillar_merge_lists` settings.
pub(super) struct Merger {
    strategy: String,
    merge_lists: bool,
}

impl Merger {
    pub fn new(context: &Context) -> Self {
        let strategy = context.text_option("pillar_source_merging_strategy");
        Self {
            strategy: strategy.unwrap_or_else(|| "smart".to_owned()),
            merge_lists: context.flag("pillar_merge_lists", false),
        }
    }

    /// Only the keys that both have take part, so that each file costs its own size.
    pub fn merge(&self, pillar: &Dict, data: &Dict) {
        let of_both = |key: Value| Some((key.clone(), pillar.get_value(&key)?));
        let common: Dict = match pillar.len() < data.len() {
            true => (pillar.iter().filter(|it| data.get_value(&it.0).is_some())).collect(),
            false => data.keys().into_iter().filter_map(of_both).collect(),
        };
        match self.strategy.as_str() {
            "list" => pillar.update(&merge::merge(&common, data, "list", false)),
            "overwrite" | "aggregate" => pillar.update(data),
            _ if common.is_empty() => pillar.update(data),
            strategy => {
                let mut copies = Copies::default();
                let merged = copies.of_dict(&common, 0);
                // Through an alias, the merge may come upon what it has just put in.
                let data = match copies.met_an_alias {
                    true => data.deep_copy(),
                    false => data.clone(),
                };
                let merge_lists = self.merge_lists && matches!(strategy, "smart" | "recurse");
                merge::update(&merged, &data, merge_lists);
                pillar.update(&merged);
            }
        }
    }
}

/// A deep copy that stops at frozen dicts. A merge copies those itself, if it changes them.
#[derive(Default)]
struct Copies {
    dicts: HashMap<usize, Dict>,
    lists: HashMap<usize, List>,
    met_an_alias: bool,
}

impl Copies {
    fn of(&mut self, value: Value, depth: usize) -> Value {
        match value {
            _ if depth > MAX_DEPTH => value,
            Value::Dict(dict) if !dict.is_frozen() => self.of_dict(&dict, depth).into(),
            Value::List(list) => self.of_list(&list, depth).into(),
            _ => value,
        }
    }

    fn of_dict(&mut self, dict: &Dict, depth: usize) -> Dict {
        if let Some(copy) = self.dicts.get(&dict.id()) {
            self.met_an_alias = true;
            return copy.clone();
        }
        let copy = dict.shallow_copy();
        self.dicts.insert(dict.id(), copy.clone());
        for (key, value) in dict.loaded_entries() {
            if value.identity().is_some() {
                copy.insert(key, self.of(value, depth + 1));
            }
        }
        copy
    }

    fn of_list(&mut self, list: &List, depth: usize) -> List {
        if let Some(copy) = self.lists.get(&list.id()) {
            return copy.clone();
        }
        let copy = List::new();
        self.lists.insert(list.id(), copy.clone());
        for item in list.iter() {
            copy.push(self.of(item, depth + 1));
        }
        copy
    }
}
