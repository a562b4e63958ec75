//! Salt's serializers, for `slsutil.serialize` and `file.serialize`.

mod ini;

use rsalt_value::{Dict, Error, Result, Value, json};
use rsalt_yaml::{DumpOptions, KeyOrder, Style};

use crate::source::discreet_message;

/// Writes data as `yaml`, `json` or `configparser`. The options are those of Python's dumpers.
/// YAML and JSON end with no line break.
pub fn serialize(format: &str, data: &Value, options: &Dict) -> Result<String> {
    match format {
        "yaml" => {
            let text = rsalt_yaml::dump(data, &yaml_options(options)?).map_err(Error::new)?;
            Ok(text
                .strip_suffix("\n...\n")
                .or(text.strip_suffix('\n'))
                .unwrap_or(&text)
                .to_owned())
        }
        "json" => json::dump_with(data, &json_options(options, false)?),
        "configparser" => match options.iter().next() {
            Some((name, value)) => Err(unsupported(format, &name, &value)),
            None => ini::write(data),
        },
        _ => Err(unknown(format)),
    }
}

pub fn deserialize(format: &str, text: &str) -> Result<Value> {
    match format {
        "yaml" => Ok(parse_yaml(text)?.to_value()),
        "json" => json::parse(text).map_err(Error::new),
        "configparser" => ini::read(text),
        _ => Err(unknown(format)),
    }
}

/// As [`deserialize`], for data that is to be written back: a YAML date stays a date.
pub fn deserialize_to_rewrite(format: &str, text: &str) -> Result<Value> {
    match format {
        "yaml" => Ok(parse_yaml(text)?.to_value_with_timestamps()),
        _ => deserialize(format, text),
    }
}

fn parse_yaml(text: &str) -> Result<rsalt_yaml::Node> {
    Ok(rsalt_yaml::parse_standard(text)
        .map_err(|error| format!("{}: {}", error.position, discreet_message(&error, text)))?)
}

fn unknown(format: &str) -> Error {
    format!("Serializer '{format}' not found. There are yaml, json and configparser.").into()
}

fn unsupported(format: &str, name: &Value, value: &Value) -> Error {
    format!(
        "the {format} serializer does not support {name}={}",
        value.repr()
    )
    .into()
}

fn yaml_options(given: &Dict) -> Result<DumpOptions> {
    let mut options = DumpOptions {
        key_order: KeyOrder::Sorted,
        allow_unicode: false,
        ..DumpOptions::default()
    };
    for (name, value) in given {
        let (on, number) = (value.is_truthy(), value.as_i64());
        match (name.as_str().unwrap_or_default(), value.as_str()) {
            ("sort_keys", _) => {
                options.key_order = if on { KeyOrder::Sorted } else { KeyOrder::Kept }
            }
            _ if value.is_none() => {}
            ("default_flow_style", _) => options.flow = Some(on),
            ("allow_unicode", _) => options.allow_unicode = on,
            ("explicit_start", _) => options.explicit_start = on,
            ("explicit_end", _) => options.explicit_end = on,
            ("indent", None) => {
                options.indent = number.and_then(|n| n.try_into().ok()).unwrap_or(2)
            }
            // A negative or infinite width turns folding off.
            ("width", None) => {
                options.width = number.and_then(|n| n.try_into().ok()).unwrap_or(usize::MAX)
            }
            ("default_style", Some("")) | ("line_break", Some("\n")) => {}
            ("default_style", Some("'")) => options.style = Style::SingleQuoted,
            ("default_style", Some("\"")) => options.style = Style::DoubleQuoted,
            ("default_style", Some("|")) => options.style = Style::Literal,
            ("canonical", _) if !on => {}
            _ => return Err(unsupported("yaml", &name, &value)),
        }
    }
    Ok(options)
}

/// The keyword arguments of Python's `json.dumps`.
pub(crate) fn json_options(given: &Dict, ensure_ascii: bool) -> Result<json::DumpOptions> {
    let mut options = json::DumpOptions {
        ensure_ascii,
        ..json::DumpOptions::default()
    };
    for (name, value) in given {
        match (
            name.as_str().unwrap_or_default(),
            &value,
            value.to_vec().as_deref(),
        ) {
            ("sort_keys", ..) => options.sort_keys = value.is_truthy(),
            ("ensure_ascii", ..) => options.ensure_ascii = value.is_truthy(),
            (_, Value::None, _) => {}
            ("indent", Value::Int(width @ ..=1024), _) => {
                options.indent = Some(" ".repeat(*width.max(&0) as usize))
            }
            ("indent", Value::Bool(on), _) => options.indent = Some(" ".repeat(usize::from(*on))),
            ("indent", Value::Str(text), _) => options.indent = Some(text.to_string()),
            ("separators", _, Some([comma, colon])) => {
                options.separators = Some((comma.to_string(), colon.to_string()))
            }
            _ => return Err(unsupported("json", &name, &value)),
        }
    }
    Ok(options)
}
