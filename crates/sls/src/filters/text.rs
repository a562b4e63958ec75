//! Filters on text.

use rsalt_pattern::{Flags, Match, Regex};
use rsalt_value::{Result, Value};

use crate::functions::{Call, Function, function, paths};

pub(super) const SEARCH: &str = "txt, rgx, ignorecase=False, multiline=False";

#[rustfmt::skip]
pub(super) const FILTERS: &[Function] = &[
    function("regex_replace", "txt, rgx, val, ignorecase=False, multiline=False", "Replaces each match of a regular expression.",
        |call| Ok(regex(call)?.sub(&call.text("val")?, &call.text("txt")?, 0)?.into())),
    function("regex_search", SEARCH, "The groups of the first match.", |call| Ok(groups(regex(call)?.search(&call.text("txt")?)?))),
    function("regex_match", SEARCH, "The groups of a match at the start.", |call| Ok(groups(regex(call)?.match_start(&call.text("txt")?)?))),
    function("regex_escape", "value", "Text as a regular expression that matches it.", |call| Ok(rsalt_pattern::escape(&call.text("value")?).into())),
    function("quote", "txt", "Text as one word of a shell command.", quote),
    function("path_join", "*args, use_posixpath=False", "Joins paths, even absolute ones.", join_paths),
    function("skip", "data", "Nothing, whatever the input.", |_| Ok("".into())),
    function("to_bool", "val", "True for `yes`, `true`, `1`, a positive integer or a list with items.", to_bool),
    function("to_num", "text", "Text as a number, if it is one.", to_number),
    function("str_to_num", "text", "The same as `to_num`.", to_number),
    function("to_bytes", "s", "Text as UTF-8 bytes.", |call| Ok(Value::bytes(call.bytes("s")?))),
    function("is_hex", "value", "Whether text is a hexadecimal number.", is_hex),
    function("contains_whitespace", "text", "Whether text has a space, tab or line break.", |call| Ok(call.text("text")?.contains(char::is_whitespace).into())),
    function("human_to_bytes", "size, default_unit='B', handle_metric=False", "A size such as `2G` in bytes; 0 if it is none.", human_to_bytes),
    function("check_whitelist_blacklist", "value, whitelist=None, blacklist=None", "Whether text passes two lists of patterns.", passes_lists),
    function("to_snake_case", "camel_input", "`camelCase` as `camel_case`.", snake_case),
    function("to_camelcase", "snake_input, uppercamel=False", "`snake_case` as `snakeCase`.", camel_case),
    function("json_encode_dict", "data", "Data with its strings as bytes.", |call| Ok(encoded(&call.get("data"), 0))),
    function("json_encode_list", "data", "The same as `json_encode_dict`.", |call| Ok(encoded(&call.get("data"), 0))),
    function("json_decode_dict", "data", "The same as `json_encode_dict`.", |call| Ok(encoded(&call.get("data"), 0))),
    function("json_decode_list", "data", "The same as `json_encode_dict`.", |call| Ok(encoded(&call.get("data"), 0))),
];

pub(super) fn regex(call: &Call<'_>) -> Result<Regex> {
    let flags = Flags {
        ignore_case: call.flag("ignorecase"),
        multiline: call.flag("multiline"),
        ..Flags::default()
    };
    Ok(Regex::with_flags(&call.text("rgx")?, flags)?)
}

/// The whole match stands in for the groups of a pattern that has none.
fn groups(found: Option<Match<'_>>) -> Value {
    found.map_or(Value::None, |found| match found.groups() {
        groups if groups.is_empty() => Value::tuple([found.as_str()]),
        groups => Value::tuple(groups),
    })
}

fn quote(call: &Call<'_>) -> Result<Value> {
    let text = if call.flag("txt") {
        call.text("txt")?
    } else {
        String::new()
    };
    let is_safe = !text.is_empty()
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_@%+=:,./-".contains(c));
    Ok(if is_safe {
        text
    } else {
        format!("'{}'", text.replace('\'', r#"'"'"'"#))
    }
    .into())
}

fn join_paths(call: &Call<'_>) -> Result<Value> {
    let parts = paths::parts(call)?.into_iter().map(paths::normpath);
    let joined = parts.reduce(|base, part| paths::joined(&base, part.trim_start_matches('/')));
    Ok(joined
        .map(|path| paths::normpath(&path))
        .unwrap_or_default()
        .into())
}

fn to_bool(call: &Call<'_>) -> Result<Value> {
    let value = call.get("val");
    let truth = match (&value, value.as_str()) {
        (_, Some(text)) => matches!(text.to_lowercase().as_str(), "yes" | "1" | "true"),
        (Value::Int(number), _) => *number > 0,
        (Value::Bool(_) | Value::List(_) | Value::Dict(_), _) => value.is_truthy(),
        _ => false,
    };
    Ok(truth.into())
}

/// An integer, else a float, else the text itself.
pub(super) fn number(text: &str) -> Value {
    let is_grouped = text
        .split('_')
        .all(|group| group.ends_with(|c: char| c.is_ascii_digit()));
    let digits = if is_grouped {
        text.replace('_', "")
    } else {
        text.to_owned()
    };
    let digits = digits.trim();
    digits
        .parse()
        .map(Value::Int)
        .or_else(|_| digits.parse().map(Value::Float))
        .unwrap_or_else(|_| text.into())
}

fn to_number(call: &Call<'_>) -> Result<Value> {
    Ok(match call.get("text") {
        whole @ Value::Int(_) => whole,
        Value::Bool(truth) => Value::Int(truth.into()),
        Value::Float(fraction) => Value::Int(fraction as i128),
        _ => number(&call.text("text")?),
    })
}

fn is_hex(call: &Call<'_>) -> Result<Value> {
    let text = call.text("value").unwrap_or_default().trim().to_lowercase();
    let digits = text.strip_prefix(['-', '+']).unwrap_or(&text);
    let mut groups = digits.strip_prefix("0x").unwrap_or(digits).split('_');
    Ok(groups
        .all(|group| !group.is_empty() && group.chars().all(|c| c.is_ascii_hexdigit()))
        .into())
}

fn human_to_bytes(call: &Call<'_>) -> Result<Value> {
    let text = call.get("size").to_string().trim().to_lowercase();
    let unit = text.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let amount = number(&text[..text.len() - unit.len()]);
    let unit = if unit.is_empty() {
        call.text("default_unit")?.to_lowercase()
    } else {
        unit.trim().to_owned()
    };
    let power = unit
        .chars()
        .next()
        .and_then(|letter| "bkmgtpezy".find(letter));
    let factor = match (power, unit.get(1..)) {
        (Some(power @ 1..), Some("b")) if call.flag("handle_metric") => 1000i128.pow(power as u32),
        (Some(power @ 1..), Some("b" | "ib")) | (Some(power), Some("")) => {
            1024i128.pow(power as u32)
        }
        _ => 0,
    };
    Ok(Value::Int(match amount {
        Value::Int(whole) => whole.saturating_mul(factor),
        Value::Float(fraction) => (fraction * factor as f64) as i128,
        _ => 0,
    }))
}

/// A pattern counts as a glob and as a regular expression.
fn passes_lists(call: &Call<'_>) -> Result<Value> {
    let text = call.text("value")?;
    let matches = |wanted: String| {
        rsalt_pattern::glob(&wanted, &text)
            || rsalt_pattern::regex(&format!(r"\A{wanted}\Z"))
                .and_then(|regex| regex.matches_start(&text))
                == Ok(true)
    };
    let listed = |name| {
        let patterns = call
            .get(name)
            .to_vec()
            .unwrap_or_else(|| vec![call.get(name)]);
        call.flag(name)
            .then(|| patterns.iter().map(Value::to_string).any(matches))
    };
    Ok((listed("whitelist") != Some(false) && listed("blacklist") != Some(true)).into())
}

fn snake_case(call: &Call<'_>) -> Result<Value> {
    let letters: Vec<char> = call.text("camel_input")?.chars().collect();
    let is_lower = |index: usize| letters.get(index).is_some_and(|c| c.is_lowercase());
    let mut snake = String::new();
    for (index, letter) in letters.iter().enumerate() {
        if index > 0 && letter.is_uppercase() && (is_lower(index - 1) || is_lower(index + 1)) {
            snake.push('_');
        }
        snake.extend(letter.to_lowercase());
    }
    Ok(snake.into())
}

fn camel_case(call: &Call<'_>) -> Result<Value> {
    let mut camel = String::new();
    for (index, word) in call.text("snake_input")?.split('_').enumerate() {
        let mut letters = word.chars();
        if index > 0 || call.flag("uppercamel") {
            camel.extend(letters.next().into_iter().flat_map(char::to_uppercase));
            camel.extend(letters.flat_map(char::to_lowercase));
        } else {
            camel.push_str(word);
        }
    }
    Ok(camel.into())
}

fn encoded(value: &Value, depth: usize) -> Value {
    let inner = |item: Value| encoded(&item, depth + 1);
    match value {
        _ if depth > rsalt_value::MAX_DEPTH => value.clone(),
        Value::Str(text) => Value::bytes(text.as_bytes()),
        Value::Dict(dict) => Value::Dict(
            dict.iter()
                .map(|(key, item)| (inner(key), inner(item)))
                .collect(),
        ),
        _ => value.to_vec().map_or_else(
            || value.clone(),
            |items| items.into_iter().map(inner).collect(),
        ),
    }
}
