//! Filters on dicts.

use rsalt_jinja::Environment;
use rsalt_value::{Dict, Error, List, Result, Value, dict, to_value};

use super::text::number;
use crate::functions::traverse::lookup;
use crate::functions::{Call, Function, function, items_of};

const NESTED: &str = "in_dict, keys, value, delimiter=':', ordered_dict=False";

#[rustfmt::skip]
pub(super) const FILTERS: &[Function] = &[
    function("traverse", "data, key, default=None, delimiter=':'", "The value at a path such as `a:b:0`.",
        |call| Ok(lookup(call.get("data"), &call.get("key"), &call.text("delimiter")?).unwrap_or_else(|| call.get("default")))),
    function("json_query", "data, expr", "The result of a JMESPath query.", query),
    function("set_dict_key_value", NESTED, "Sets the value at a path.", |call| change(call, |_| Ok(call.get("value")))),
    function("update_dict_key_value", NESTED, "Updates the dict at a path.", update),
    function("append_dict_key_value", NESTED, "Appends to the list at a path.", |call| extend(call, vec![call.get("value")])),
    function("extend_dict_key_value", NESTED, "Extends the list at a path.", |call| extend(call, call.items("value")?)),
    function("compare_dicts", "old=None, new=None", "The keys whose values differ, with both values.", compare),
    function("to_entries", "data", "A dict or a list as a list of `key` and `value` dicts.", to_entries),
    function("from_entries", "entries", "The reverse of `to_entries`.", from_entries),
    function("method_call", "obj, f_name, *args, **kwargs", "Calls a method by name; `None` if there is none.", method_call),
    function("mysql_to_dict", "data, key", "The lines of a MySQL table as rows by one column.", table),
];

fn query(call: &Call<'_>) -> Result<Value> {
    let query = jmespath::compile(&call.text("expr")?).map_err(Error::new)?;
    to_value(query.search(call.get("data")).map_err(Error::new)?)
}

fn new_dict(call: &Call<'_>) -> Dict {
    if call.flag("ordered_dict") {
        Dict::ordered()
    } else {
        Dict::new()
    }
}

/// Replaces the value at the path with what `change` makes of it. Missing dicts are created.
fn change(call: &Call<'_>, change: impl FnOnce(Value) -> Result<Value>) -> Result<Value> {
    let (path, delimiter) = (call.text("keys")?, call.text("delimiter")?);
    let mut keys: Vec<&str> = path.split(&delimiter).collect();
    let last = keys.pop().unwrap_or_default();
    let parent = keys.into_iter().fold(call.dict("in_dict")?, |parent, key| {
        let child = parent.get_dict(key).unwrap_or_else(|| new_dict(call));
        parent.insert(key, child.clone());
        child
    });
    parent.insert(last, change(parent.get(last).unwrap_or_default())?);
    Ok(call.get("in_dict"))
}

fn update(call: &Call<'_>) -> Result<Value> {
    change(call, |old| {
        let dict = match old {
            Value::None => new_dict(call),
            Value::Dict(dict) => dict,
            other => {
                return Err(format!(
                    "The last key contains a {}, which cannot update.",
                    other.type_name()
                )
                .into());
            }
        };
        dict.update(&call.dict("value")?);
        Ok(dict.into())
    })
}

fn extend(call: &Call<'_>, items: Vec<Value>) -> Result<Value> {
    change(call, |old| {
        let list = match old {
            Value::None => List::new(),
            Value::List(list) => list,
            other => {
                return Err(
                    format!("The last key contains a {}, not a list.", other.type_name()).into(),
                );
            }
        };
        list.extend(items);
        Ok(list.into())
    })
}

fn compare(call: &Call<'_>) -> Result<Value> {
    let side = |name| {
        call.optional(name, Call::dict)
            .map(Option::unwrap_or_default)
    };
    let (old, new, changes) = (side("old")?, side("new")?, Dict::new());
    for key in old.keys().into_iter().chain(new.keys()) {
        match (old.get_value(&key), new.get_value(&key)) {
            (before, after) if before == after => None,
            (before, None) => changes.insert(key, dict! { "new" => "", "old" => before }),
            (before, after) => changes.insert(
                key,
                dict! { "old" => before.unwrap_or("".into()), "new" => after },
            ),
        };
    }
    Ok(changes.into())
}

fn to_entries(call: &Call<'_>) -> Result<Value> {
    let pairs = match call.get("data") {
        Value::Dict(dict) => dict.entries(),
        Value::List(list) => (0..).map(Value::Int).zip(list).collect(),
        _ => return Err(call.wrong_type("data", "a dict or a list")),
    };
    Ok(pairs
        .into_iter()
        .map(|(key, value)| dict! { "key" => key, "value" => value })
        .collect())
}

fn from_entries(call: &Call<'_>) -> Result<Value> {
    let result = Dict::new();
    for entry in call.items("entries")? {
        let entry = entry
            .as_dict()
            .ok_or("from_entries: each entry must be a dict")?;
        let entry: Dict = entry
            .iter()
            .map(|(name, value)| (name.to_string().to_lowercase(), value))
            .collect();
        if let Some(key) = ["key", "name"]
            .into_iter()
            .filter_map(|name| entry.get(name))
            .find(Value::is_truthy)
        {
            result.insert(key, entry.get("value"));
        }
    }
    Ok(result.into())
}

fn table(call: &Call<'_>) -> Result<Value> {
    let lines: Vec<String> = items_of(&call.get("data"))?
        .iter()
        .map(Value::to_string)
        .collect();
    let mut rows = lines
        .iter()
        .filter_map(|line| Some(line.split_once('|')?.1.rsplit_once('|')?.0));
    let header = rows.next().unwrap_or_default().split('|').map(str::trim);
    let (key, result) = (call.text("key")?, Dict::new());
    for row in rows {
        let row: Dict = header
            .clone()
            .zip(row.split('|').map(|cell| number(cell.trim())))
            .collect();
        result.insert(
            row.get(&key)
                .ok_or_else(|| format!("the table has no column `{key}`"))?,
            row,
        );
    }
    Ok(result.into())
}

fn method_call(call: &Call<'_>) -> Result<Value> {
    // Only the engine knows the methods of strings, lists and dicts.
    const CALL: &str = "{% set method = obj | attr(name) %}\
        {{ result.append(method(*args, **kwargs)) if method is defined }}";
    let result = List::new();
    let variables = dict! {
        "obj" => call.get("obj"), "name" => call.text("f_name")?, "args" => call.rest(),
        "kwargs" => call.extra(), "result" => result.clone(),
    };
    Environment::new()
        .render_str(CALL, &variables)
        .map_err(Error::new)?;
    Ok(result.pop().into())
}
