//! The `grains.*` functions that only read.

use rsalt_value::{Dict, Result, Value};

use super::traverse::{filter_by, lookup};
use super::{Call, Function, function, is_true};

#[rustfmt::skip]
pub(super) const FUNCTIONS: &[Function] = &[
    function("grains.get", "key, default='', delimiter=':', ordered=True", "One grain, or a part of one such as `ip4_interfaces:eth0`.",
        |call| Ok(grain(call, &call.text("delimiter")?).unwrap_or_else(|| call.get("default")))),
    function("grains.has_value", "key", "Whether a grain is set and not empty.",
        |call| Ok(grain(call, ":").is_some_and(|value| value.is_truthy()).into())),
    function("grains.equals", "key, value", "Whether a grain prints as this value does.",
        |call| Ok((grain(call, ":").unwrap_or("".into()).to_string() == call.get("value").to_string()).into())),
    function("grains.item", "*args, default=None, delimiter=':', sanitize=False", "The named grains.",
        |call| Ok(sanitized(call, pick(call, &call.context.grains)?))),
    function("grains.items", "sanitize=False", "All grains.", |call| Ok(sanitized(call, call.context.grains.clone()))),
    function("grains.ls", "", "The names of all grains.", names),
    function("grains.filter_by", "lookup_dict, grain='os_family', merge=None, default='default', base=None",
        "The entry of a table whose key matches a grain.", |call| filter_by(call, &call.context.grains, "grain")),
];

fn grain(call: &Call<'_>, delimiter: &str) -> Option<Value> {
    lookup(&call.context.grains, &call.get("key"), delimiter)
}

/// The keys that the arguments name. One that is missing is left out, unless there is a default.
pub(super) fn pick(call: &Call<'_>, data: &Dict) -> Result<Dict> {
    let delimiter = call.text("delimiter")?;
    let value = |key| lookup(data, key, &delimiter).or_else(|| call.given("default"));
    Ok(call
        .rest()
        .iter()
        .filter_map(|key| Some((key.clone(), value(key)?)))
        .collect())
}

fn names(call: &Call<'_>) -> Result<Value> {
    let mut names = call.context.grains.keys();
    names.sort_by_cached_key(Value::to_string);
    Ok(names.into())
}

/// Hides what identifies the host, if the call asks for that.
fn sanitized(call: &Call<'_>, grains: Dict) -> Value {
    if !is_true(&call.get("sanitize")) {
        return grains.into();
    }
    let hide = |(name, value): (Value, Value)| {
        let shown = match name.as_str().unwrap_or_default() {
            "domain" => "DOMAINNAME".into(),
            "fqdn" | "id" => "MINION.DOMAINNAME".into(),
            "host" | "localhost" | "nodename" => "MINION".into(),
            "serialnumber" => {
                let serial = value.to_string();
                let kept = serial.chars().count() * 3 / 4;
                let hidden = serial
                    .chars()
                    .enumerate()
                    .map(|(index, c)| if index < kept { c } else { 'X' });
                hidden.collect::<String>().into()
            }
            _ => value,
        };
        (name, shown)
    };
    grains.iter().map(hide).collect::<Dict>().into()
}
