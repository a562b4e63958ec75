//! Turns `require_in` and its kin round, and carries out `use` and `use_in`. Both become
//! extensions of the states that they name.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use rsalt_diagnostic::{Diagnostic, Diagnostics};
use rsalt_value::Value;

use super::extend::{Finder, explain, merge};
use super::high::{Declaration, High, Item, Reference, State, first_entry, pair};
use super::is_disabled;
use crate::Context;
use crate::place::Place;

const INVERTED: [&str; 7] = [
    "require_in",
    "watch_in",
    "onfail_in",
    "onchanges_in",
    "prereq_in",
    "use",
    "use_in",
];

/// What `use` does not copy, besides [`INVERTED`].
const NOT_INHERITED: [&str; 8] = [
    "name",
    "names",
    "require",
    "watch",
    "prereq",
    "onfail",
    "onfail_stop",
    "onchanges",
];

/// For each item of an `_in` list, Salt repeats the items before it. That shows in its high data
/// and changes nothing else, so we do the same only while the list is too short for it to cost.
const REPEATED_UP_TO: usize = 64;

pub(super) fn apply(
    high: &mut High,
    context: &Context,
    excluded_files: &HashSet<String>,
    errors: &mut Diagnostics,
) {
    let finder = Finder::default();
    let mut inversion = Inversion {
        high,
        finder: &finder,
        errors,
        extensions: IndexMap::new(),
        by_sls: OnceCell::new(),
        by_name: OnceCell::new(),
    };
    for (id, declaration) in &high.ids {
        for (module, state) in &declaration.states {
            for item in &state.items {
                let Item::Settings(dict, place) = item else {
                    continue;
                };
                let Some((Value::Str(key), targets)) = first_entry(dict) else {
                    continue;
                };
                if INVERTED.contains(&&*key) && !is_disabled(context, &key) {
                    let holder = Holder {
                        id,
                        declaration,
                        module,
                        state,
                        key: &key,
                    };
                    inversion.turn(&holder, &targets, &place.key(&*key));
                }
            }
        }
    }
    for (name, Extension { key, declaration }) in inversion.extensions {
        if key.is_none() || !excluded_files.contains(&declaration.origin.sls) {
            extend(
                high,
                &finder,
                &name,
                key.as_deref().unwrap_or("use"),
                declaration,
                errors,
            );
        }
    }
}

fn extend(
    high: &mut High,
    finder: &Finder,
    name: &str,
    key: &str,
    extension: Declaration,
    errors: &mut Diagnostics,
) {
    let Some((module, first)) = extension.states.first() else {
        return;
    };
    let found = finder.find(high, module, name);
    let [index] = found[..] else {
        if !(found.is_empty() && high.incomplete) {
            errors.report(|| {
                let fault = super::extend::cannot_extend(name, &extension).note(format!(
                    "`{key}` needs exactly one state for `{module}: {name}`"
                ));
                explain(fault.at(first.place.location()), high, module, name, &found)
            });
        }
        return;
    };
    // Salt looks a name up once, for the first module that names it.
    for (other, state) in &extension.states {
        if !high.ids[index].states.contains_key(other) {
            high.warnings.report(|| {
                Diagnostic::warning(format!(
                    "this requisite has no effect, because `{name}` was taken for the `{module}` state of that name"
                ))
                .at(state.place.location())
                .hint(format!("name the `{other}` state by its ID"))
            });
        }
    }
    merge(&mut high.ids[index], extension);
}

/// The state that declares a requisite.
struct Holder<'a> {
    id: &'a str,
    declaration: &'a Declaration,
    module: &'a str,
    state: &'a State,
    key: &'a str,
}

#[derive(Clone)]
struct Target {
    name: String,
    module: String,
    place: Place,
}

struct Extension {
    /// The last `_in` requisite that added to it.
    key: Option<String>,
    declaration: Declaration,
}

struct Inversion<'a> {
    high: &'a High,
    finder: &'a Finder,
    errors: &'a mut Diagnostics,
    extensions: IndexMap<String, Extension>,
    /// Every ID and module of an SLS file.
    by_sls: OnceCell<HashMap<&'a str, Vec<(&'a str, &'a str)>>>,
    /// The first ID and module with a `name`.
    by_name: OnceCell<HashMap<String, (&'a str, &'a str)>>,
}

impl<'a> Inversion<'a> {
    fn turn(&mut self, holder: &Holder, targets: &Value, place: &Place) {
        let references = match targets {
            Value::List(_) => Reference::all(targets, place),
            Value::Dict(dict) => {
                let reference = |(module, name): (Value, Value)| Reference {
                    place: place.key(module.clone()),
                    written: pair(module, name).into(),
                };
                dict.entries().into_iter().map(reference).collect()
            }
            _ => return,
        };
        let repeats = targets.as_list().is_some() && references.len() <= REPEATED_UP_TO;
        let mut pending = Vec::new();
        for reference in references {
            let (kind, name) = reference.parts();
            let (name, place) = (name.to_string(), reference.place);
            if let Some((module, _)) = kind.split_once('.') {
                let comma = if targets.as_list().is_some() { "," } else { "" };
                self.errors.report(|| {
                    Diagnostic::error(format!(
                        "Invalid requisite in {}: {kind} for {name}{comma} in SLS '{}'. Requisites must not contain dots, did you mean '{module}'?",
                        holder.key.trim_end_matches("_in"), holder.declaration.origin.sls
                    ))
                    .at(place.location())
                });
                continue;
            }
            let target = |(id, module): (&str, &str)| Target {
                name: id.to_owned(),
                module: module.to_owned(),
                place: place.clone(),
            };
            if !repeats || kind == "sls" {
                pending.clear();
            }
            match kind.as_str() {
                "sls" => pending.extend(self.in_sls(&name).iter().copied().map(target)),
                "id" => match self.bare(&name) {
                    Some(found) => pending.push(target(found)),
                    None if reference.written.as_dict().is_some() => {
                        pending.push(target((&name, "id")))
                    }
                    None => continue,
                },
                _ => pending.push(target((&name, &kind))),
            }
            pending.iter().for_each(|target| self.link(holder, target));
        }
    }

    fn in_sls(&self, sls: &str) -> &[(&'a str, &'a str)] {
        let by_sls = self.by_sls.get_or_init(|| {
            let mut by_sls: HashMap<_, Vec<_>> = HashMap::new();
            for (id, declaration) in &self.high.ids {
                let states = declaration
                    .states
                    .keys()
                    .map(|module| (id.as_str(), module.as_str()));
                by_sls
                    .entry(declaration.origin.sls.as_str())
                    .or_default()
                    .extend(states);
            }
            by_sls
        });
        by_sls.get(sls).map_or(&[], Vec::as_slice)
    }

    /// The ID and module that a name without a module stands for.
    fn bare(&self, name: &str) -> Option<(&'a str, &'a str)> {
        if let Some((id, declaration)) = self.high.ids.get_key_value(name) {
            return Some((id, declaration.states.keys().next()?));
        }
        let by_name = self.by_name.get_or_init(|| {
            let mut by_name = HashMap::new();
            for (id, declaration) in &self.high.ids {
                for (module, state) in &declaration.states {
                    for (_, name) in state
                        .settings()
                        .filter(|(key, _)| key.as_str() == Some("name"))
                    {
                        by_name
                            .entry(name.to_string())
                            .or_insert((id.as_str(), module.as_str()));
                    }
                }
            }
            by_name
        });
        by_name.get(name).copied()
    }

    fn link(&mut self, holder: &Holder, target: &Target) {
        let kind = holder.key.trim_end_matches("_in");
        if kind == "use" {
            return self.inherit(holder, target);
        }
        let reference = Reference {
            written: pair(holder.module, holder.id).into(),
            place: target.place.clone(),
        };
        let items = self.items(holder, target, Some(holder.key));
        let list = items.iter_mut().find_map(|item| match item {
            Item::Requisites(key, references) if key == kind => Some(references),
            _ => None,
        });
        match list {
            Some(references) => references.push(reference),
            None => items.push(Item::Requisites(kind.to_owned(), vec![reference])),
        }
    }

    /// Copies the arguments that one state lacks from the other.
    fn inherit(&mut self, holder: &Holder, target: &Target) {
        let high = self.high;
        for index in self.finder.find(high, &target.module, &target.name) {
            let Some((id, declaration)) = high.ids.get_index(index) else {
                continue;
            };
            let other = &declaration.states[&target.module];
            let (giver, taker, name, module) = match holder.key {
                "use" => (other, holder.state, holder.id, holder.module),
                _ => (holder.state, other, id.as_str(), target.module.as_str()),
            };
            let own: HashSet<_> = taker.items.iter().filter_map(Item::key).collect();
            let inherited = giver.items.iter().filter(|item| {
                let is_single = !matches!(item, Item::Settings(dict, _) if dict.len() > 1);
                item.key().is_some_and(|key| {
                    let is_listed = INVERTED.contains(&&*key) || NOT_INHERITED.contains(&&*key);
                    is_single && !is_listed && !own.contains(&key)
                })
            });
            let (name, module) = (name.to_owned(), module.to_owned());
            let taker = Target {
                name,
                module,
                place: target.place.clone(),
            };
            self.items(holder, &taker, None).extend(inherited.cloned());
        }
    }

    /// What is to be added to a state.
    fn items(&mut self, holder: &Holder, target: &Target, key: Option<&str>) -> &mut Vec<Item> {
        let origin = &holder.declaration.origin;
        let extension = self
            .extensions
            .entry(target.name.clone())
            .or_insert_with(|| Extension {
                key: None,
                declaration: Declaration {
                    origin: origin.clone(),
                    states: IndexMap::new(),
                    place: target.place.clone(),
                },
            });
        if let Some(key) = key {
            extension.key = Some(key.to_owned());
            extension.declaration.origin = origin.clone();
        }
        let state = extension.declaration.states.entry(target.module.clone());
        &mut state
            .or_insert_with(|| State {
                items: Vec::new(),
                place: target.place.clone(),
            })
            .items
    }
}
