use rsalt_value::{Args, Dict, Value};

use crate::Result;
use crate::error::bail;
use crate::objects::{View, ViewKind};
use crate::params::{bind, no_args};
use crate::python::{hashable, iterate};
use crate::undefined::defined;

/// The last is only for ordered dicts.
pub(super) const METHODS: [&str; 12] = [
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
    "move_to_end",
];

pub(super) fn call(dict: &Dict, name: &str, args: Args) -> Result<Value> {
    let view = |kind| Value::object(View(dict.clone(), kind));
    match name {
        "get" | "pop" | "setdefault" => return by_key(dict, name, args),
        "update" => return update_dict(dict, args).map(Value::from),
        "move_to_end" => return move_to_end(dict, args).map(Value::from),
        "popitem" => return pop_item(dict, args),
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
        _ => {
            dict.clear();
            Value::None
        }
    })
}

fn pop_item(dict: &Dict, args: Args) -> Result<Value> {
    let [last] = bind(args, ["last"])?;
    let first = || {
        dict.iter()
            .next()
            .inspect(|(key, _)| drop(dict.remove_value(key)))
    };
    let (key, value) = if last.flag_or(true) {
        dict.pop()
    } else {
        first()
    }
    .ok_or("dictionary is empty")?;
    Ok(Value::tuple([key, value]))
}

fn move_to_end(dict: &Dict, args: Args) -> Result<()> {
    let [key, last] = bind(args, ["key", "last"])?;
    let key = key.required()?;
    let value = by_key(dict, "pop", Args::new().arg(key))?;
    let mut later = Vec::new();
    if !last.flag_or(true) {
        later = dict.entries();
        dict.clear();
    }
    dict.insert(key, value);
    dict.extend(later);
    Ok(())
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
