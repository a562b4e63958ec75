//! `pillar.*`, mostly on the pillar that the host already has.

use rsalt_value::{Dict, Error, MAX_DEPTH, Result, Value};

use super::grains::pick;
use super::traverse::{filter_by, lookup};
use super::{Call, Function, function, merge};
use crate::context::Query;

#[rustfmt::skip]
pub(super) const FUNCTIONS: &[Function] = &[
    function("pillar.get", GET, "One pillar value, such as `nginx:port`.", get),
    function("pillar.fetch", GET, "The same as `pillar.get`.", get),
    function("pillar.item", "*args, default=None, delimiter=':', pillarenv=None, saltenv=None, unmask=None", "The named pillar values.",
        |call| Ok(pick(call, &chosen(call, None)?)?.into())),
    function("pillar.items", ITEMS, "The whole pillar, or one top-level key.", raw),
    function("pillar.data", ITEMS, "The same as `pillar.items`.", raw),
    function("pillar.raw", ITEMS, "The same as `pillar.items`.", raw),
    function("pillar.ls", "", "The top-level keys.", |call| Ok(call.context.pillar.keys().into())),
    function("pillar.keys", "key, delimiter=':'", "The keys of one dict in the pillar.", keys),
    function("pillar.obfuscate", "", "The pillar with each value replaced by its type.",
        |call| Ok(obfuscated(&call.context.pillar.clone().into(), 0))),
    function("pillar.filter_by", "lookup_dict, pillar, merge=None, default='default', base=None",
        "The entry of a table whose key matches a pillar value.", |call| filter_by(call, &call.context.pillar, "pillar")),
];

const GET: &str = "key, default='', merge=False, delimiter=':', merge_nested_lists=None, pillarenv=None, saltenv=None, unmask=None";
const ITEMS: &str = "key=None, pillar=None, pillarenv=None, saltenv=None, unmask=None";

/// The pillar at hand, unless the call asks for another.
fn chosen(call: &Call<'_>, overrides: Option<Dict>) -> Result<Dict> {
    let query = Query {
        saltenv: call.optional("saltenv", Call::text)?,
        pillarenv: call.optional("pillarenv", Call::text)?,
        overrides,
    };
    if query.saltenv.is_none() && query.pillarenv.is_none() && query.overrides.is_none() {
        return Ok(call.context.pillar.clone());
    }
    call.context.functions.pillar(query).map_err(Error::new)
}

fn find(call: &Call<'_>) -> Result<Option<Value>> {
    Ok(lookup(
        chosen(call, None)?,
        &call.get("key"),
        &call.text("delimiter")?,
    ))
}

fn not_found(call: &Call<'_>) -> Error {
    format!("Pillar key not found: {}", call.get("key")).into()
}

fn get(call: &Call<'_>) -> Result<Value> {
    match (find(call)?, call.get("default")) {
        // Under salt-ssh the default itself is changed, and some trees rely on that.
        (Some(Value::Dict(found)), Value::Dict(default)) if call.flag("merge") => {
            merge::update(&default, &found, call.flag("merge_nested_lists"));
            Ok(default.into())
        }
        (Some(found), _) => Ok(found),
        (None, _)
            if call.given("default").is_none()
                && call.context.flag("pillar_raise_on_missing", false) =>
        {
            Err(not_found(call))
        }
        (None, default) => Ok(default),
    }
}

fn raw(call: &Call<'_>) -> Result<Value> {
    let pillar = chosen(call, call.optional("pillar", Call::dict)?)?;
    if !call.flag("key") {
        return Ok(pillar.into());
    }
    Ok(pillar
        .get_value(&call.get("key"))
        .unwrap_or_else(|| Dict::new().into()))
}

fn keys(call: &Call<'_>) -> Result<Value> {
    let found = lookup(
        call.context.pillar.clone(),
        &call.get("key"),
        &call.text("delimiter")?,
    );
    match found.ok_or_else(|| not_found(call))? {
        Value::Dict(dict) => Ok(dict.keys().into()),
        _ => Err(format!("Pillar value in key {} is not a dict", call.get("key")).into()),
    }
}

fn obfuscated(value: &Value, depth: usize) -> Value {
    match value {
        Value::Dict(dict) if depth < MAX_DEPTH => dict
            .iter()
            .map(|(key, item)| (key, obfuscated(&item, depth + 1)))
            .collect::<Dict>()
            .into(),
        Value::List(list) if depth < MAX_DEPTH => list
            .iter()
            .map(|item| obfuscated(&item, depth + 1))
            .collect(),
        _ => format!("<{}>", value.type_name()).into(),
    }
}
