//! `extend`: changes to states that are declared elsewhere.

use std::cell::OnceCell;
use std::collections::HashMap;

use indexmap::map::Entry;
use rsalt_diagnostic::{Diagnostic, Diagnostics, closest};

use super::high::{Declaration, High, Item, State};

pub(super) fn apply(
    high: &mut High,
    extensions: impl Iterator<Item = (String, Declaration)>,
    errors: &mut Diagnostics,
) {
    let finder = Finder::default();
    for (name, extension) in extensions {
        let Some(module) = extension.states.keys().next() else {
            continue;
        };
        let found = match high.ids.get_index_of(&name) {
            Some(index) => vec![index],
            None => finder.find(high, module, &name),
        };
        match found[..] {
            [index] => merge(&mut high.ids[index], extension),
            [] if high.incomplete => {}
            _ => errors.report(|| {
                let fault = cannot_extend(&name, &extension);
                explain(
                    fault.at(extension.place.location()),
                    high,
                    module,
                    &name,
                    &found,
                )
            }),
        }
    }
}

pub(super) fn cannot_extend(name: &str, extension: &Declaration) -> Diagnostic {
    let (env, sls) = (&extension.origin.env, &extension.origin.sls);
    let message =
        format!("Cannot extend ID '{name}' in '{env}:{sls}'. It is not part of the high state.");
    Diagnostic::error(&message).returned_as(format!(
        "{message}\nThis is likely due to a missing include statement or an incorrectly typed ID.\n\
         Ensure that a state with an ID of '{name}' is available\n\
         in environment '{env}' and to SLS '{sls}'"
    ))
}

/// Says why `module: name` does not stand for exactly one ID, given those that it stands for.
pub(super) fn explain(
    fault: Diagnostic,
    high: &High,
    module: &str,
    name: &str,
    found: &[usize],
) -> Diagnostic {
    if !found.is_empty() {
        let ids = found.iter().filter_map(|index| high.ids.get_index(*index));
        let ids: Vec<_> = ids.map(|(id, _)| format!("`{id}`")).collect();
        return fault.hint(format!(
            "it fits several states, so give one ID: {}",
            ids.join(", ")
        ));
    }
    let declared_at = |declaration: &Declaration| {
        declaration
            .place
            .describe()
            .map(|at| format!(", declared at {at}"))
            .unwrap_or_default()
    };
    if let Some(declaration) = high.ids.get(name)
        && let Some(other) = declaration.states.keys().find(|other| *other != module)
    {
        return fault.hint(format!(
            "did you mean `{other}: {name}`{}?",
            declared_at(declaration)
        ));
    }
    let mut candidates = HashMap::new();
    let mut names = Vec::new();
    for (id, declaration) in &high.ids {
        let states = declaration
            .states
            .iter()
            .filter(|(own, _)| module == "id" || *own == module);
        for (_, state) in states {
            let named = state
                .settings()
                .filter(|(key, _)| key.as_str() == Some("name"));
            for candidate in named.map(|(_, name)| name.to_string()).chain([id.clone()]) {
                candidates.entry(candidate.clone()).or_insert(declaration);
                names.push(candidate);
            }
        }
    }
    match closest(name, names) {
        Some(near) => fault.hint(format!(
            "did you mean `{near}`{}?",
            declared_at(candidates[&near])
        )),
        None => fault.hint("is the SLS that declares it included?"),
    }
}

/// Finds IDs by the values of their arguments, as Salt does for a name that is not an ID.
#[derive(Default)]
pub(super) struct Finder {
    by_value: OnceCell<HashMap<(String, String), Holders>>,
}

#[derive(Default)]
struct Holders {
    as_name: Vec<usize>,
    as_any: Vec<usize>,
}

impl Finder {
    /// The positions of the IDs that `module: name` stands for.
    pub fn find(&self, high: &High, module: &str, name: &str) -> Vec<usize> {
        if let Some((index, _, declaration)) = high.ids.get_full(name)
            && declaration.states.contains_key(module)
        {
            return vec![index];
        }
        let by_value = self.by_value.get_or_init(|| index(high));
        match by_value.get(&(module.to_owned(), name.to_owned())) {
            Some(holders) if holders.as_name.is_empty() => holders.as_any.clone(),
            Some(holders) => holders.as_name.clone(),
            None => Vec::new(),
        }
    }
}

fn index(high: &High) -> HashMap<(String, String), Holders> {
    let mut by_value: HashMap<_, Holders> = HashMap::new();
    for (index, declaration) in high.ids.values().enumerate() {
        for (module, state) in &declaration.states {
            for (key, value) in state.settings() {
                let Some(text) = value.as_str() else { continue };
                let holders = by_value
                    .entry((module.clone(), text.to_owned()))
                    .or_default();
                let is_name = key.as_str() == Some("name");
                let list = if is_name {
                    &mut holders.as_name
                } else {
                    &mut holders.as_any
                };
                if list.last() != Some(&index) {
                    list.push(index);
                }
            }
        }
    }
    by_value
}

pub(super) fn merge(declaration: &mut Declaration, extension: Declaration) {
    for (module, state) in extension.states {
        match declaration.states.entry(module) {
            Entry::Vacant(entry) => drop(entry.insert(state)),
            Entry::Occupied(mut entry) => {
                state
                    .items
                    .into_iter()
                    .for_each(|item| merge_item(entry.get_mut(), item));
            }
        }
    }
}

/// A requisite adds to its list; all else replaces its like, and `name` replaces `names`.
fn merge_item(state: &mut State, new: Item) {
    let key = new.key();
    let mut placed = false;
    for old in &mut state.items {
        let old_key = old.key();
        match (&mut *old, &new) {
            (Item::Function(_), Item::Function(_)) => {}
            (Item::Requisites(_, references), Item::Requisites(_, more)) if old_key == key => {
                references.extend(more.iter().cloned());
                placed = true;
                continue;
            }
            (Item::Settings(..), Item::Settings(..)) if old_key == key => {}
            (Item::Settings(..), Item::Settings(..))
                if (old_key.as_deref(), key.as_deref()) == (Some("names"), Some("name")) =>
            {
                *old = new.clone();
                continue;
            }
            _ => continue,
        }
        *old = new.clone();
        placed = true;
    }
    if !placed {
        state.items.push(new);
    }
}
