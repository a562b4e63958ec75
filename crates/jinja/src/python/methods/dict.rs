use rsalt_value::{Args, Dict, Value};

use crate::Result;
use crate::error::bail;
use crate::objects::{View, ViewKind};
use crate::params::{bind, no_args};
use crate::python::{hashable, iterate};
use crate::undefined::defined;

pub(super) const METHODS: [&str; 11] = [
    "get",
    "items",
    "update",
    "keys",
    "values",
    "pop",
    "setdefault",
    "copy",
    "clear",
    "popitem",
    "fromkeys",
];

pub(super) fn call(dict: &Dict, name: &str, args: Args) -> Result<Value> {
    let view = |kind| Value::object(View(dict.clone(), kind));
    match name {
        "get" | "pop" | "setdefault" => return by_key(dict, name, args),
        "update" => return update_dict(dict, args).map(Value::from),
        "fromkeys" => {
            let [keys, value] = bind(args, ["iterable", "value"])?;
            let entry = |key: Value| Ok((hashable(&key)?.clone(), value.value.clone()));
            return iterate(keys.required()?)?
                .into_iter()
                .map(entry)
                .collect::<Result<_>>()
                .map(Value::Dict);
        }
        _ => no_args(args)?,
    }
    Ok(match name {
        "items" => view(ViewKind::Items),
        "keys" => view(ViewKind::Keys),
        "values" => view(ViewKind::Values),
        "copy" => dict.shallow_copy().into(),
        "popitem" => Value::tuple(<[Value; 2]>::from(dict.pop().ok_or("dictionary is empty")?)),
        _ => {
            dict.clear();
            Value::None
        }
    })
}

fn by_key(dict: &Dict, name: &str, args: Args) -> Result<Value> {
    let [key, default] = bind(args, ["key", "default"])?;
    let key = hashable(key.required()?)?;
    if name == "pop" {
        return dict
            .remove_value(key)
            .or(default.value)
            .ok_or_else(|| format!("there is no key {}", key.repr()).into());
    }
    Ok(dict.get_value(key).unwrap_or_else(|| {
        let default = default.or(());
        if name == "setdefault" {
            dict.insert(key, &default);
        }
        default
    }))
}

/// Adds what `dict(…)` and `update(…)` take: a dict or pairs, and named arguments.
pub(crate) fn update_dict(dict: &Dict, args: Args) -> Result<()> {
    match args.positional.as_slice() {
        [] => {}
        [Value::Dict(other)] => dict.update(other),
        [pairs] => {
            for (index, pair) in iterate(defined(pairs)?)?.iter().enumerate() {
                match iterate(pair)?.as_slice() {
                    [key, value] => dict.insert(hashable(key)?, value),
                    other => bail!(
                        "dictionary update sequence element #{index} has length {}; 2 is required",
                        other.len()
                    ),
                };
            }
        }
        several => bail!("expected at most 1 argument, got {}", several.len()),
    }
    dict.extend(args.named);
    Ok(())
}
