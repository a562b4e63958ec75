//! States that come from no tree: one template, or low data that Salt has compiled.

use std::ops::Range;
use std::sync::Arc;

use indexmap::IndexMap;
use rsalt_diagnostic::{Diagnostic, Diagnostics};
use rsalt_value::{Dict, Value, dict};

use super::declare::Reader;
use super::gather::{FIRST_ORDER, Gathered};
use super::high::{High, Item, Origin, pair};
use crate::place::{Place, placed};
use crate::{Context, Source, render};

/// They reach for other files. Salt's list has the last in this spelling.
const NOT_IN_A_TEMPLATE: [&str; 3] = ["include", "exclude", "extends"];

/// What stands beside an ID's states in high data.
const ORIGIN_KEYS: [&str; 3] = ["__sls__", "__env__", "__sls_included_from__"];

impl High {
    /// One template, as for `state.template_str`.
    pub fn from_template(context: &Context, source: &Source) -> Result<Self, Diagnostics> {
        let _ordered = render::OrderedPillar::new(context);
        let name = &source.name;
        let (data, place) = placed(context, source, &Dict::new())?;
        if !data.is_truthy() {
            return Ok(Self::default());
        }
        if let Place::Root(document) = &place {
            rsalt_arguments::versions::restore_in_states(&data, &document.node);
        }
        let data = data.as_dict().ok_or_else(|| {
            Diagnostic::error(format!("Template {name} does not render to a dictionary"))
                .at(place.location())
        })?;
        if let Some(key) = NOT_IN_A_TEMPLATE.iter().find(|key| data.contains_key(key)) {
            let fault = Diagnostic::error(format!(
                "The '{key}' declaration found on '{name}' is invalid when rendering single templates"
            ));
            return Err(fault.at(place.key(*key).location()).into());
        }
        let origin = Arc::new(Origin {
            sls: name.clone(),
            env: context.saltenv.clone(),
            included_from: Vec::new(),
            includes: Default::default(),
        });
        let (mut gathered, mut errors) = (Gathered::default(), Diagnostics::default());
        let mut reader = Reader {
            origin: &origin,
            errors: &mut errors,
        };
        gathered.add(data, &place, &mut reader);
        if context.flag("state_auto_order", true) {
            let (all, mut next) = (0..gathered.high.ids.len(), FIRST_ORDER);
            gathered.high.number(all, &mut next);
        }
        let high = gathered.resolve(context, &[], &mut errors);
        errors.or_ok(high)
    }

    /// The low chunks of salt-ssh's `lowstate.json`.
    pub fn from_lowstate(context: &Context, chunks: &[Dict]) -> Result<Self, Diagnostics> {
        let mut states = IndexMap::<_, IndexMap<String, &Dict>>::new();
        for chunk in chunks {
            let part = |key: &str| {
                let missing = || Diagnostic::error(format!("Missing \"{key}\" data"));
                chunk.get(key).map(|it| it.to_string()).ok_or_else(missing)
            };
            let name = part("name")?;
            let id = part("__id__").unwrap_or_else(|_| name.clone());
            let names = states.entry((id, part("state")?, part("fun")?));
            // The target of a `prereq` stands twice.
            names.or_default().insert(name, chunk);
        }
        let data = Dict::new();
        for ((id, module, function), names) in states {
            let body = data.get_dict(&id).unwrap_or_default();
            let chunks = Vec::from_iter(names.into_values());
            for key in ORIGIN_KEYS {
                body.extend(chunks[0].get(key).map(|value| (key, value)));
            }
            body.insert(format!("{module}.{function}"), items_of(&chunks));
            data.insert(id, body);
        }
        Self::from_value(context, &data.into())
    }

    /// Gives these IDs' states their place in the order of writing, unless they have one.
    pub(super) fn number(&mut self, ids: Range<usize>, next: &mut i64) {
        let declarations = self.ids[ids].values_mut();
        for state in declarations.flat_map(|declaration| declaration.states.values_mut()) {
            let is_order = |item: &Item| item.key().as_deref() == Some("order");
            if !state.items.iter().any(is_order) {
                let order = Item::Settings(pair("order", *next), Place::Nowhere);
                state.items.push(order);
                *next += 1;
            }
        }
    }
}

/// The list under a state whose names these chunks are. What they do not share goes in `names`.
fn items_of(chunks: &[&Dict]) -> Vec<Value> {
    let is_shared = |key: &Value| {
        let first = chunks[0].get_value(key);
        chunks.iter().all(|chunk| chunk.get_value(key) == first)
    };
    let items = |chunk: &Dict, wanted: &dyn Fn(&Value) -> bool| -> Vec<Value> {
        let entries = chunk.iter();
        let entries = entries.filter(|(key, _)| is_argument(&key.to_string()) && wanted(key));
        entries.map(|(key, it)| dict! {key => it}.into()).collect()
    };
    let common = Vec::from_iter(chunks[0].keys().into_iter().filter(is_shared));
    let mut shared = items(chunks[0], &|key| common.contains(key));
    if chunks.len() > 1 {
        let named = |chunk: &&Dict| {
            let is_own = |key: &Value| !common.contains(key) && key.as_str() != Some("name");
            Value::from(dict! {chunk.get("name").unwrap_or_default() => items(chunk, &is_own)})
        };
        shared.push(dict! {"names" => Vec::from_iter(chunks.iter().map(named))}.into());
    }
    shared
}

/// Salt has carried out `use` and the `_in` requisites by now, all but `listen_in`.
fn is_argument(key: &str) -> bool {
    let is_inverse = key
        .strip_suffix("_in")
        .is_some_and(|kind| kind == "use" || super::RequisiteKind::from_name(kind).is_some());
    !key.starts_with("__")
        && !matches!(key, "state" | "fun" | "use" | "prerequired" | "name_order")
        && (!is_inverse || key == "listen_in")
}
