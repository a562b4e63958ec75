//! The outputters by name, and those that need only a few lines.

use std::str::FromStr;

use rsalt_value::{Dict, Value, json, lines, pformat};

use crate::{Style, highstate, nested, table};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Nested,
    Highstate,
    Json,
    Yaml,
    Txt,
    /// As `Txt`, with only the stdout and stderr of a command.
    Text,
    Raw,
    Pprint,
    Table,
    Quiet,
    NewlineValuesOnly,
}

#[derive(Debug, thiserror::Error)]
#[error("there is no outputter `{0}`: choose from {names}", names = Format::NAMES.map(|row| row.0).join(", "))]
pub struct UnknownFormat(String);

impl Format {
    pub const NAMES: [(&str, Self); 11] = [
        ("nested", Self::Nested),
        ("highstate", Self::Highstate),
        ("json", Self::Json),
        ("yaml", Self::Yaml),
        ("txt", Self::Txt),
        ("text", Self::Text),
        ("raw", Self::Raw),
        ("pprint", Self::Pprint),
        ("table", Self::Table),
        ("quiet", Self::Quiet),
        ("newline_values_only", Self::NewlineValuesOnly),
    ];
}

impl FromStr for Format {
    type Err = UnknownFormat;

    fn from_str(name: &str) -> Result<Self, UnknownFormat> {
        let row = Self::NAMES
            .iter()
            .find(|row| row.0.eq_ignore_ascii_case(name));
        row.map(|row| row.1)
            .ok_or_else(|| UnknownFormat(name.to_owned()))
    }
}

/// Shows data, most often answers by host. The text has no final newline.
///
/// Data that does not suit the format is shown nested, as in Salt.
pub fn render(format: Format, data: &Value, style: &Style) -> String {
    let data = match format == Format::Json && is_json_data(data) {
        true => data,
        false => &as_json_data(data),
    };
    let text = match format {
        Format::Nested => None,
        Format::Highstate => data
            .as_dict()
            .and_then(|hosts| highstate::render(hosts, style)),
        Format::Json => to_json(data, style),
        Format::Yaml => to_yaml(data, style),
        Format::Txt => Some(style.clean(&to_txt(data)).into_owned()),
        Format::Text => Some(style.clean(&to_text(data)).into_owned()),
        Format::Raw => Some(style.clean(&data.to_string()).into_owned()),
        Format::Pprint => Some(pformat(data, style.columns("output_indent").unwrap_or(1))),
        Format::Table => table::render(data, style),
        Format::Quiet => Some(String::new()),
        Format::NewlineValuesOnly => data
            .as_dict()
            .map(|hosts| style.clean(&values(hosts)).into()),
    };
    let indent = style.columns("nested_indent").unwrap_or(0);
    let mut text = text.unwrap_or_else(|| nested::render(data, indent, style));
    text.truncate(text.trim_end().len());
    text
}

fn is_json_data(value: &Value) -> bool {
    match value {
        Value::Dict(dict) => {
            (dict.iter()).all(|(key, it)| matches!(key, Value::Str(_)) && is_json_data(&it))
        }
        Value::List(items) => items.iter().all(|item| is_json_data(&item)),
        Value::Tuple(_) | Value::Bytes(_) => false,
        _ => true,
    }
}

/// salt-ssh's answers travel as JSON, so scripts expect text keys, and no tuples or bytes.
pub fn as_json_data(value: &Value) -> Value {
    let as_key = |key: &Value| match key {
        Value::Str(_) => key.clone(),
        Value::None => "null".into(),
        Value::Bool(flag) => flag.to_string().into(),
        _ => as_json_data(key).to_string().into(),
    };
    match value {
        Value::Dict(dict) => Value::Dict(
            dict.iter()
                .map(|(key, value)| (as_key(&key), as_json_data(&value)))
                .collect(),
        ),
        Value::List(items) => items.iter().map(|item| as_json_data(&item)).collect(),
        Value::Tuple(items) => items.iter().map(as_json_data).collect(),
        Value::Bytes(bytes) => String::from_utf8_lossy(bytes).into_owned().into(),
        _ => value.clone(),
    }
}

fn to_json(data: &Value, style: &Style) -> Option<String> {
    let (indent, sort_keys) = match style.setting("output_indent") {
        None => (Some(4), false),
        Some(word) if word.as_str() == Some("pretty") => (Some(4), true),
        Some(_) => (style.columns("output_indent"), false),
    };
    let indent = indent.map(|columns| " ".repeat(columns));
    let options = json::DumpOptions {
        indent,
        sort_keys,
        ensure_ascii: false,
        separators: None,
    };
    let text = json::dump_whole(data, &options).ok()?;
    // JSON lets these controls stand bare in a string, and terminals obey some of them.
    let is_bare_control = |letter: char| ('\x7f'..='\u{9f}').contains(&letter);
    if !text.contains(is_bare_control) {
        return Some(text);
    }
    let mut escaped = String::with_capacity(text.len());
    for letter in text.chars() {
        match is_bare_control(letter) {
            true => escaped.push_str(&format!("\\u{:04x}", u32::from(letter))),
            false => escaped.push(letter),
        }
    }
    Some(escaped)
}

fn to_yaml(data: &Value, style: &Style) -> Option<String> {
    let mut options = rsalt_yaml::DumpOptions {
        flow: Some(false),
        ..Default::default()
    };
    match style.columns("output_indent") {
        Some(columns) => options.indent = columns,
        None if style.setting("output_indent").is_some() => options.flow = Some(true),
        None => {}
    }
    rsalt_yaml::dump(data, &options).ok()
}

fn to_txt(data: &Value) -> String {
    let entry = |(key, value): (Value, Value)| match value.as_str() {
        Some(text) => lines(text).map(|line| format!("{key}: {line}\n")).collect(),
        None => format!("{key}: {value}\n"),
    };
    match data {
        Value::Dict(dict) => dict.iter().map(entry).collect(),
        Value::Str(text) => text.to_string(),
        _ => pformat(data, 1),
    }
}

fn to_text(data: &Value) -> String {
    let printed = |answer: &Value| {
        let dict = answer.as_dict()?;
        let streams = [dict.get_str("stdout")?, dict.get_str("stderr")?];
        let all = streams.iter().flat_map(|text| text.lines());
        Some(Value::from(String::from_iter(
            all.flat_map(|it| [it, "\n"]),
        )))
    };
    let Some(hosts) = data.as_dict() else {
        return to_txt(data);
    };
    let answers = hosts
        .iter()
        .map(|(host, it)| (host, printed(&it).unwrap_or(it)));
    to_txt(&Value::Dict(answers.collect()))
}

fn values(hosts: &Dict) -> String {
    let items = hosts
        .values()
        .into_iter()
        .flat_map(|value| value.to_vec().unwrap_or(vec![value]));
    items
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join("\n")
}
