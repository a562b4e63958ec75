//! Reads the declarations of a rendered file, and checks their form.

use std::sync::Arc;

use indexmap::IndexMap;
use rsalt_diagnostic::{Diagnostic, Diagnostics};
use rsalt_value::{Dict, Value};

use super::RequisiteKind;
use super::high::{Declaration, Item, Origin, Reference, State, first_entry};
use crate::place::Place;

pub(super) struct Reader<'a> {
    pub origin: &'a Arc<Origin>,
    pub errors: &'a mut Diagnostics,
}

impl Reader<'_> {
    /// One ID and its body. What is malformed is reported and left out.
    pub fn declaration(&mut self, id: &Value, body: &Value, place: Place) -> Option<Declaration> {
        let sls = &self.origin.sls;
        let Some(id) = id.as_str() else {
            let kind = id.type_name();
            self.fault(&place, None, format!(
                "ID '{id}' in SLS '{sls}' is not formed as a string, but is type {kind}. It may need to be quoted."
            ));
            return None;
        };
        let mut declaration = Declaration {
            origin: self.origin.clone(),
            states: IndexMap::new(),
            place,
        };
        if let Some(body) = body.as_dict() {
            self.body(id, body, &mut declaration);
        } else if let Some((module, function)) = body.as_str().and_then(split_function) {
            let state = State {
                items: vec![function],
                place: declaration.place.clone(),
            };
            declaration.states.insert(module.to_owned(), state);
        } else {
            let hint = match body {
                Value::List(_) => {
                    "a state such as `pkg.installed:` stands under its ID without a dash"
                }
                _ => "indent a state such as `pkg.installed` under the ID",
            };
            let message = format!("ID {id} in SLS {sls} is not a dictionary");
            self.fault(&declaration.place, Some(hint), message);
        }
        Some(declaration)
    }

    fn body(&mut self, id: &str, body: &Dict, declaration: &mut Declaration) {
        let sls = &self.origin.sls;
        if body.get("__sls__").is_some() || body.get("__env__").is_some() {
            let given =
                |key, default: &String| body.get(key).map_or(default.clone(), |v| v.to_string());
            let includers = body.get_list("__sls_included_from__");
            declaration.origin = Arc::new(Origin {
                sls: given("__sls__", sls),
                env: given("__env__", &self.origin.env),
                included_from: match includers {
                    Some(names) => names.iter().map(|name| name.to_string()).collect(),
                    None => self.origin.included_from.clone(),
                },
                includes: Default::default(),
            });
        }
        let mut entries = body.entries();
        // Salt moves the `module.function` form behind the long one, which shows in the run order.
        entries.sort_by_key(|(key, _)| key.as_str().is_some_and(|key| key.contains('.')));
        for (key, list) in entries {
            let place = declaration.place.key(key.clone());
            let key = key.to_string();
            if key.starts_with("__") {
                continue;
            }
            let (module, function) = match split_function(&key) {
                Some((module, function)) => (module, Some(function)),
                None => (key.as_str(), None),
            };
            if declaration.states.contains_key(module) {
                let message = format!(
                    "ID '{id}' in SLS '{sls}' contains multiple state declarations of the same type"
                );
                self.fault(&place, Some("give one of them an ID of its own"), message);
                continue;
            }
            let mut items = self.items(id, &key, &list, &place);
            if list.as_list().is_none() && function.is_none() {
                // That it has no function is the same fault again.
                continue;
            }
            items.extend(function);
            declaration
                .states
                .insert(module.to_owned(), State { items, place });
        }
    }

    fn items(&mut self, id: &str, state: &str, list: &Value, place: &Place) -> Vec<Item> {
        let sls = &self.origin.sls;
        match list {
            Value::List(list) => {
                let items = list.to_vec().into_iter().enumerate();
                return items.filter_map(|(n, item)| self.item(id, item, place.index(n))).collect();
            }
            Value::None => self.fault(place, None, format!(
                "ID '{id}' in SLS '{sls}' contains a short declaration ({state}) with a trailing colon. When not passing any arguments to a state, the colon must be omitted."
            )),
            _ => self.fault(
                place,
                Some("each argument starts with a dash and a space: `- name: value`"),
                format!("State '{id}' in SLS '{sls}' is not formed as a list"),
            ),
        }
        Vec::new()
    }

    fn item(&mut self, id: &str, item: Value, place: Place) -> Option<Item> {
        let sls = &self.origin.sls;
        let dict = match item {
            Value::Str(name) if name.trim().contains(' ') => {
                self.fault(&place, None, format!(
                    "The function \"{name}\" in state \"{id}\" in SLS \"{sls}\" has whitespace, a function with whitespace is not supported, perhaps this is an argument that is missing a \":\""
                ));
                return None;
            }
            Value::Str(name) => return Some(Item::Function(name.to_string())),
            Value::Dict(dict) if !dict.is_empty() => dict,
            other => return Some(Item::Stray(other)),
        };
        let (key, value) = first_entry(&dict)?;
        let key = key.to_string();
        let is_requisite = RequisiteKind::from_name(&key).is_some() || key == "onfail_stop";
        let within = || format!("in state '{id}' in SLS '{sls}'");
        if (is_requisite || key == "names") && value.as_list().is_none() {
            let what = if is_requisite {
                format!("{key} statement")
            } else {
                "'names' argument".into()
            };
            let message = format!("The {what} {} needs to be formed as a list", within());
            self.fault(
                &place,
                Some("put each item on a line of its own, after a dash"),
                message,
            );
            return None;
        }
        if !is_requisite {
            return Some(Item::Settings(dict, place));
        }
        if dict.len() > 1 {
            let message =
                format!("Multiple dictionaries defined in argument of state '{id}' in SLS '{sls}'");
            self.fault(&place, Some("each argument starts with a dash"), message);
        }
        let mut references = Reference::all(&value, &place.key(key.as_str()));
        references.retain(|reference| self.is_sound(id, reference));
        Some(Item::Requisites(key, references))
    }

    fn is_sound(&mut self, id: &str, reference: &Reference) -> bool {
        let (sls, written) = (&self.origin.sls, &reference.written);
        let (kind, name) = reference.parts();
        let message = if written.as_str().is_none()
            && written.as_dict().is_none_or(|d| d.len() != 1)
        {
            format!(
                "Requisite declaration {written} in state {id} in SLS {sls} is not formed as a single key dictionary"
            )
        } else if let Some((module, _)) = kind.split_once('.') {
            format!(
                "Invalid requisite type '{kind}' in state '{id}', in SLS '{sls}'. Requisite types must not contain dots, did you mean '{module}'?"
            )
        } else if matches!(name, Value::List(_) | Value::Dict(_)) {
            format!("Illegal requisite \"{name}\" in SLS \"{sls}\", please check your syntax.\n")
        } else {
            return true;
        };
        self.fault(&reference.place, None, message);
        false
    }

    pub fn fault(&mut self, place: &Place, hint: Option<&str>, message: String) {
        self.errors.report(|| Diagnostic {
            hint: hint.map(str::to_owned),
            returned: message.ends_with('\n').then(|| message.clone()),
            ..Diagnostic::error(message.trim_end()).at(place.location())
        });
    }
}

fn split_function(dotted: &str) -> Option<(&str, Item)> {
    let mut parts = dotted.split('.');
    Some((parts.next()?, Item::Function(parts.next()?.to_owned())))
}

/// Each state needs exactly one function, once `extend` has had its say.
pub(super) fn check_functions(
    id: &str,
    declaration: &Declaration,
    errors: &mut Diagnostics,
    warnings: &mut Diagnostics,
) {
    let sls = &declaration.origin.sls;
    for (module, state) in &declaration.states {
        let functions: Vec<_> = state.functions().collect();
        let fault = |message| Diagnostic::error(message).at(state.place.location());
        match functions[..] {
            [_] => {}
            // Salt 3006 passes over this slip, so working trees have it.
            [] if matches!(module.as_str(), "require" | "watch") => warnings.report(|| {
                Diagnostic::warning(format!("this `{module}` belongs to no state, so it has no effect"))
                    .at(state.place.location())
                    .hint(format!("make it an argument of the state above: `- {module}:`"))
            }),
            [] => errors.report(|| {
                fault(format!("No function declared in state '{id}' in SLS '{sls}'"))
                    .hint(format!("write `{module}.<function>:`"))
            }),
            _ => errors.report(|| {
                fault(format!(
                    "Too many functions declared in state '{id}' in SLS '{sls}'. Please choose one of the following: {}",
                    functions.join(", ")
                ))
                .hint("an argument needs a colon and a space before its value")
            }),
        }
    }
}
