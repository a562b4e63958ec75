//! Keys such as `nginx:sites:0:name`.

use rsalt_arguments::words;
use rsalt_value::{Dict, List, Result, Value};

use super::{Call, merge};

/// The value at a path of keys and list indexes.
pub fn traverse(data: &Value, key: &str, delimiter: &str) -> Option<Value> {
    if delimiter.is_empty() {
        return step(data, &key.into());
    }
    key.split(delimiter)
        .try_fold(data.clone(), |data, part| step(&data, &part.into()))
}

/// As [`traverse`], for a key that may also be a number or a list of keys.
pub(crate) fn lookup(data: impl Into<Value>, key: &Value, delimiter: &str) -> Option<Value> {
    match (key.as_str(), key.to_vec()) {
        (Some(path), _) => traverse(&data.into(), path, delimiter),
        (_, Some(parts)) => parts
            .iter()
            .try_fold(data.into(), |data, part| step(&data, part)),
        _ => step(&data.into(), key),
    }
}

fn step(data: &Value, key: &Value) -> Option<Value> {
    match data {
        Value::Dict(dict) => dict
            .get_value(key)
            .or_else(|| dict.get_value(&typed_key(key.as_str()?)?)),
        Value::List(list) => step_into_list(list, key),
        Value::Object(object) => object.item(key),
        _ => None,
    }
}

/// The number or boolean that `80` or `true` in a path may stand for.
pub(super) fn typed_key(text: &str) -> Option<Value> {
    const TYPED_WORDS: [&str; 8] = ["true", "false", "yes", "no", "on", "off", "null", "none"];
    // Most keys that are missing are plain names, which need no YAML parser.
    let is_name = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_-./".contains(c))
        && !TYPED_WORDS
            .iter()
            .any(|word| word.eq_ignore_ascii_case(text));
    (!is_name).then(|| words::value(text))
}

/// A dict in the list that has the key wins over an index.
fn step_into_list(list: &List, key: &Value) -> Option<Value> {
    let index = key.as_i64().or_else(|| key.as_str()?.trim().parse().ok());
    let key = index.map_or_else(|| key.clone(), Value::from);
    list.iter()
        .find_map(|item| item.as_dict()?.get_value(&key))
        .or_else(|| {
            let index = isize::try_from(index?).ok()?;
            list.get(if index < 0 {
                list.len().checked_add_signed(index)?
            } else {
                index as usize
            })
        })
}

/// What `grains.filter_by` and `pillar.filter_by` share. `selector` names the argument that
/// holds the key into `data`.
pub(super) fn filter_by(call: &Call<'_>, data: &Dict, selector: &str) -> Result<Value> {
    let table = call.dict("lookup_dict")?;
    let wanted = match lookup(data, &call.get(selector), ":") {
        Some(Value::List(list)) => list.to_vec(),
        other => other.into_iter().collect(),
    };
    let present = |value: &Value| !value.is_none();
    let entry_for = |wanted: &Value| {
        let wanted = wanted.to_string();
        let entry = table
            .iter()
            .find(|(key, _)| rsalt_pattern::glob(&key.to_string(), &wanted));
        entry.map(|(_, value)| value).filter(present)
    };
    let found = wanted
        .iter()
        .find_map(entry_for)
        .or_else(|| table.get_value(&call.get("default")));
    let base = call
        .flag("base")
        .then(|| table.get_value(&call.get("base")))
        .flatten();
    let chosen = match (found.filter(present), base) {
        (None, base) => base.unwrap_or_default(),
        (Some(Value::Dict(found)), Some(Value::Dict(base))) => {
            merge::merge(&base, &found, "recurse", false).into()
        }
        (Some(_), Some(Value::Dict(_))) => {
            return Err("filter_by default and look-up values must both be dictionaries.".into());
        }
        (Some(found), _) => found,
    };
    merged_with_argument(call, chosen, false)
}

/// Merges the argument `merge` of a `filter_by` into the entry that was chosen.
pub(super) fn merged_with_argument(
    call: &Call<'_>,
    chosen: Value,
    merge_lists: bool,
) -> Result<Value> {
    if !call.flag("merge") {
        return Ok(chosen);
    }
    let extra = call
        .dict("merge")
        .map_err(|_| "filter_by merge argument must be a dictionary.")?;
    match &chosen {
        Value::None => return Ok(extra.into()),
        Value::Dict(dict) => merge::update(dict, &extra.deep_copy(), merge_lists),
        other => return Err(format!("filter_by cannot merge into a {}", other.type_name()).into()),
    }
    Ok(chosen)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_read_as_the_parser_would() {
        let keys = "true False YES no On off null NULL None none nOnE y n id os php e5 a.b a/b \
                    nan inf 80 1.5 ~ .inf";
        for key in keys.split(' ') {
            let read = typed_key(key).unwrap_or_else(|| key.into());
            assert_eq!(read, words::value(key), "{key}");
        }
    }
}
