//! How `{{ … }}` prints a dict. It is Python's `repr`, except that a value with a line end or a
//! tab is double-quoted, so that YAML reads the same text back.

use rsalt_value::{MAX_DEPTH, MAX_TEXT, Object, Value};
use rsalt_yaml::{DumpOptions, Style};

pub(super) fn finalize(value: Value) -> Value {
    if !matches!(value, Value::Dict(_) | Value::List(_) | Value::Tuple(_)) {
        return value;
    }
    let text = value.repr();
    let is_plain = !["\\n", "\\r", "\\t", "datetime."]
        .iter()
        .any(|mark| text.contains(mark));
    // The size of the text bounds the work on data that holds the same parts many times.
    if is_plain || text.len() >= MAX_TEXT {
        return text.into();
    }
    requote(&value, true, &mut Vec::new()).repr().into()
}

/// Prints as its text, with no quotes.
struct Verbatim(String);

impl Object for Verbatim {
    fn type_name(&self) -> &str {
        "str"
    }

    fn repr(&self) -> String {
        self.0.clone()
    }
}

/// Outside all lists, the values of dicts print `as_text`, as with Python's `str`.
fn requote(value: &Value, as_text: bool, open: &mut Vec<usize>) -> Value {
    let Some(identity) = value.identity() else {
        return value.clone();
    };
    if open.len() >= MAX_DEPTH || open.contains(&identity) {
        return Value::object(Verbatim("...".to_owned()));
    }
    open.push(identity);
    let copy = match value {
        Value::List(items) => items
            .iter()
            .map(|item| requote(&item, false, open))
            .collect(),
        Value::Tuple(items) => Value::tuple(items.iter().map(|item| requote(item, false, open))),
        Value::Dict(dict) => {
            let entries = dict
                .iter()
                .map(|(key, value)| match (value.as_str(), &value) {
                    (Some(text), _) if text.contains(['\n', '\r', '\t']) => {
                        (key, double_quoted(text))
                    }
                    (None, Value::Object(object)) if as_text => {
                        (key, Value::object(Verbatim(object.display())))
                    }
                    _ => (key, requote(&value, as_text, open)),
                });
            Value::Dict(entries.collect())
        }
        other => other.clone(),
    };
    open.pop();
    copy
}

fn double_quoted(text: &str) -> Value {
    let options = DumpOptions {
        style: Style::DoubleQuoted,
        width: i32::MAX as usize,
        ..DumpOptions::default()
    };
    match rsalt_yaml::dump(&text.into(), &options) {
        Ok(quoted) => Value::object(Verbatim(quoted.trim_end_matches(['\n', '.']).to_owned())),
        Err(_) => text.into(),
    }
}
