//! Flattens high data into chunks.

use std::collections::HashSet;

use indexmap::IndexMap;
use rsalt_diagnostic::{Diagnostic, Diagnostics};
use rsalt_value::{Dict, Value};

use super::high::{Declaration, High, Item, Reference, State, first_entry, list_of};
use super::{Chunk, RequisiteKind, link, order};
use crate::Context;
use crate::place::Place;

/// A chunk whose requisites are still names.
#[derive(Clone)]
pub(super) struct Draft<'a> {
    pub chunk: Chunk,
    pub declaration: &'a Declaration,
    pub references: IndexMap<RequisiteKind, Vec<Reference>>,
    /// The position in `names`, from 1.
    pub name_order: usize,
}

pub(super) fn lower(
    high: &High,
    context: &Context,
    has_watch: &dyn Fn(&str) -> bool,
    errors: &mut Diagnostics,
) -> Vec<Chunk> {
    let mut drafts = Vec::new();
    for (id, declaration) in &high.ids {
        for (module, state) in &declaration.states {
            let Some(fun) = state.functions().next() else {
                continue;
            };
            let (draft, names) = Draft::new(id, declaration, module, fun, state);
            if names.is_empty() {
                drafts.push(draft);
                continue;
            }
            for (index, (name, place)) in names.iter().enumerate() {
                drafts.push(draft.named(name, place, index + 1, errors));
            }
        }
    }
    for draft in &mut drafts {
        draft.finish(has_watch);
    }
    let graph = link::link(high, context, &mut drafts, errors);
    order::order(drafts, &graph, errors)
}

impl<'a> Draft<'a> {
    /// The chunk that all of a state's names share, and the distinct items of `names`.
    fn new(
        id: &str,
        declaration: &'a Declaration,
        module: &str,
        fun: &str,
        state: &State,
    ) -> (Self, Vec<(Value, Place)>) {
        let low = Dict::with_capacity(state.items.len() + 5);
        low.insert("state", module);
        low.insert("name", id);
        declaration.origin.stamp(&low);
        low.insert("__id__", id);
        let chunk = Chunk {
            id: id.to_owned(),
            name: Value::None,
            state: module.to_owned(),
            fun: fun.to_owned(),
            sls: declaration.origin.sls.clone(),
            env: declaration.origin.env.clone(),
            low,
            requisites: Vec::new(),
            missing_listens: Vec::new(),
            dry_run_before: None,
            dry_run_rank: 0,
            place: state.place.clone(),
            settings: Vec::with_capacity(state.items.len()),
        };
        let mut draft = Self {
            chunk,
            declaration,
            references: IndexMap::new(),
            name_order: 0,
        };
        let mut names = Vec::new();
        for item in &state.items {
            match item {
                Item::Settings(dict, place) => {
                    draft.set(dict, place);
                    if let Some(list) = dict.get("names") {
                        let items = Reference::all(&list, &place.key("names"));
                        names.extend(items.into_iter().map(|item| (item.written, item.place)));
                    }
                }
                Item::Requisites(key, references) => {
                    let written = references.iter().map(|reference| reference.written.clone());
                    draft.chunk.low.insert(key.as_str(), list_of(written));
                    if let Some(kind) = RequisiteKind::from_name(key) {
                        draft.references.insert(kind, references.clone());
                    }
                }
                Item::Function(_) | Item::Stray(_) => {}
            }
        }
        let mut seen = HashSet::new();
        names.retain(|(name, _)| seen.insert(name.repr()));
        (draft, names)
    }

    fn set(&mut self, settings: &Dict, place: &Place) {
        for (key, value) in settings.entries() {
            match key.as_str() {
                Some("names" | "state") => continue,
                Some("name") if value.as_str().is_none() => {
                    self.chunk.low.insert(key, self.chunk.id.as_str());
                    continue;
                }
                Some(name) => {
                    if let Some(kind) = RequisiteKind::from_name(name) {
                        self.references
                            .insert(kind, Reference::all(&value, &place.key(name)));
                    }
                }
                None => {}
            }
            self.chunk.low.insert(key, value.deep_copy());
        }
        self.chunk.settings.push((settings.clone(), place.clone()));
    }

    /// The chunk for one item of `names`: a name, or a name with arguments of its own.
    fn named(
        &self,
        item: &Value,
        place: &Place,
        position: usize,
        errors: &mut Diagnostics,
    ) -> Self {
        let mut draft = Self {
            name_order: position,
            ..self.clone()
        };
        draft.chunk.low = self.chunk.low.deep_copy();
        let Some((name, overrides)) = item.as_dict().and_then(first_entry) else {
            draft.chunk.low.insert("name", item.clone());
            return draft;
        };
        draft.chunk.low.insert("name", name.clone());
        let items = Reference::all(&overrides, &place.key(name.clone()));
        if overrides.as_list().is_none()
            || items.iter().any(|item| item.written.as_dict().is_none())
        {
            errors.report(|| {
                Diagnostic::error(format!(
                    "The arguments of the name '{name}' in state '{}' in SLS '{}' are not a list of `- key: value`",
                    self.chunk.id, self.chunk.sls
                ))
                .at(place.location())
            });
        }
        for item in items {
            if let Some(settings) = item.written.as_dict() {
                draft.set(settings, &item.place);
            }
        }
        draft
    }

    fn finish(&mut self, has_watch: &dyn Fn(&str) -> bool) {
        use RequisiteKind::{Require, RequireAny, Watch, WatchAny};

        let low = &self.chunk.low;
        low.insert("fun", self.chunk.fun.as_str());
        if let Some(Value::Bytes(name)) = low.get("name") {
            low.insert("name", String::from_utf8_lossy(&name).as_ref());
        }
        self.chunk.name = low.get("name").unwrap_or(Value::None);
        for (watch, require) in [(Watch, Require), (WatchAny, RequireAny)] {
            if !self.references.contains_key(&watch) || has_watch(&self.chunk.state) {
                continue;
            }
            let watched = self.references.shift_remove(&watch).unwrap_or_default();
            let required = self.references.entry(require).or_default();
            required.extend(watched);
            low.remove(watch.name());
            low.insert(
                require.name(),
                list_of(required.iter().map(|item| item.written.clone())),
            );
        }
    }
}
