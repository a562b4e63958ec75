//! `defaults.*`

use rsalt_value::{Dict, Error, Result, Value, json};

use super::traverse::traverse;
use super::{Call, Function, function, merge};

#[rustfmt::skip]
pub(super) const FUNCTIONS: &[Function] = &[
    function("defaults.get", "key, default=''", "A value from a formula's `defaults.yaml` or `defaults.json`, as `formula:key`.", get),
    function("defaults.merge", "dest, src, merge_lists=False, in_place=True, convert_none=True", "Merges one dict into another, recursively.", merge_into),
    function("defaults.update", "dest, defaults, merge_lists=True, in_place=True, convert_none=True", "Fills in defaults for each value of a dict.", update),
    function("defaults.deepcopy", "source", "A copy that shares nothing with the original.", |call| Ok(call.get("source").deep_copy())),
];

fn get(call: &Call<'_>) -> Result<Value> {
    let path = call.text("key")?;
    let (formula, key) = path.split_once(':').unwrap_or((&path, ""));
    let defaults = load(call, formula)?;
    if key.is_empty() {
        return Ok(defaults);
    }
    Ok(traverse(&defaults, key, ":").unwrap_or_else(|| call.get("default")))
}

fn load(call: &Call<'_>, formula: &str) -> Result<Value> {
    for format in ["yaml", "json"] {
        let path = format!("{formula}/defaults.{format}");
        let Some(bytes) = call
            .context
            .files
            .read(&call.context.saltenv, &path)
            .map_err(Error::new)?
        else {
            continue;
        };
        let data = rsalt_yaml::decode(&bytes)
            .map_err(Error::new)
            .and_then(|text| match format {
                "yaml" => rsalt_yaml::load(&text).map_err(Error::new),
                _ => json::parse(&text).map_err(Error::new),
            });
        let data = data.map_err(|error| format!("salt://{path}: {error}"))?;
        return Ok(if data.is_truthy() {
            data
        } else {
            Dict::new().into()
        });
    }
    Ok(Value::None)
}

fn dict_or_none(call: &Call<'_>, name: &str) -> Result<Dict> {
    if call.get(name).is_none() && call.flag("convert_none") {
        Ok(Dict::new())
    } else {
        call.dict(name)
    }
}

fn destination(call: &Call<'_>) -> Result<Dict> {
    if call.flag("in_place") {
        call.dict("dest")
    } else {
        Ok(dict_or_none(call, "dest")?.deep_copy())
    }
}

fn merge_into(call: &Call<'_>) -> Result<Value> {
    let merged = destination(call)?;
    merge::update(
        &merged,
        &dict_or_none(call, "src")?,
        call.flag("merge_lists"),
    );
    Ok(merged.into())
}

fn update(call: &Call<'_>) -> Result<Value> {
    let (nodes, defaults) = (destination(call)?, dict_or_none(call, "defaults")?);
    for (name, node) in &nodes {
        let node = match node {
            Value::Dict(node) => node,
            Value::None if call.flag("convert_none") => Dict::new(),
            _ => {
                return Err(
                    format!("defaults.update: the value of `{name}` must be a dict").into(),
                );
            }
        };
        nodes.insert(
            name,
            merge::merge(&defaults, &node, "recurse", call.flag("merge_lists")),
        );
    }
    Ok(nodes.into())
}
