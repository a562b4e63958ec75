//! What a setting may hold.

use std::time::Duration;

use rsalt_sls::{Diagnostic, Document};
use rsalt_value::{Dict, Value};
use rsalt_yaml::Node;

use super::settings::{Kind, kind_of, meant_by};

/// Whether a key's value is the text that was typed, even if YAML reads `012345` or `yes` otherwise.
pub fn is_verbatim(key: &str) -> bool {
    let key = key.to_ascii_lowercase();
    let last_word = key.rsplit(['_', '.', '-']).next().unwrap_or_default();
    [
        "passwd", "password", "pass", "user", "host", "umask", "jid", "version",
    ]
    .contains(&last_word)
}

pub fn as_flag(value: &Value) -> Option<bool> {
    match value.to_string().to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Some(true),
        "false" | "no" | "off" | "0" => Some(false),
        _ => None,
    }
}

pub fn as_port(value: &Value) -> Option<u16> {
    value.to_string().parse().ok().filter(|port| *port > 0)
}

pub fn as_seconds(value: &Value) -> Option<Duration> {
    // Far past any use, and far from where a clock would overflow.
    const MOST: f64 = 1e9;
    let seconds = value
        .to_string()
        .parse()
        .ok()
        .filter(|seconds| *seconds <= MOST)?;
    Duration::try_from_secs_f64(seconds).ok()
}

/// One scalar, or a list of them.
pub fn as_texts(value: &Value) -> Option<Vec<String>> {
    let text =
        |item: &Value| (!matches!(item, Value::List(_) | Value::Dict(_))).then(|| item.to_string());
    match value {
        Value::None => Some(Vec::new()),
        Value::List(items) => items.to_vec().iter().map(text).collect(),
        _ => text(value).map(|text| vec![text]),
    }
}

/// A mapping of settings as data, with those that we read checked.
pub fn checked_settings(document: &Document, node: &Node) -> Result<Dict, Diagnostic> {
    let fault = |message: String, node| Diagnostic::error(message).at(document.location(node));
    let pairs = node.as_mapping().or(node.is_null().then_some(&[]));
    let pairs = pairs.ok_or_else(|| fault("expected lines such as `name: value`".into(), node))?;
    let settings = Dict::new();
    for (key, node) in pairs {
        let name = key.text().unwrap_or_default();
        let value = data(name, node);
        if let Some(meant) = meant_by(name, &value) {
            let fault = fault(format!("`{name}` is not a setting"), key);
            return Err(fault.hint(format!("did you mean `{meant}`?")));
        }
        let checked = check(name, value);
        settings.insert(
            name,
            checked.map_err(|kind| fault(format!("`{name}` must be {kind}"), node))?,
        );
    }
    Ok(settings)
}

fn data(key: &str, node: &Node) -> Value {
    match (node.as_mapping(), node.text()) {
        (Some(pairs), _) if key == "roster_defaults" => {
            let entry = |(key, node): &(Node, Node)| {
                (key.to_value(), data(key.text().unwrap_or_default(), node))
            };
            Value::Dict(pairs.iter().map(entry).collect())
        }
        (_, Some(text)) if is_verbatim(key) && !node.is_null() => text.into(),
        _ => node.to_value(),
    }
}

/// The value in its plain form, or what it should have been.
pub fn check(name: &str, value: Value) -> Result<Value, &'static str> {
    match kind_of(name) {
        Some(kind) if !value.is_none() => kind.check(value),
        _ => Ok(value),
    }
}

/// Checks the switches among `minion_opts`, which hosts would otherwise read by their truth.
pub fn checked_minion_opts(opts: &Dict) -> Result<Dict, &'static str> {
    const EXPECTED: &str =
        "a mapping in which `test`, `failhard`, `lock_saltenv` and `state_queue` are True or False";
    let opts = opts.shallow_copy();
    for name in ["test", "failhard", "lock_saltenv", "state_queue"] {
        if let Some(value) = opts.get(name) {
            opts.insert(name, check(name, value).or(Err(EXPECTED))?);
        }
    }
    Ok(opts)
}

impl Kind {
    fn check(self, value: Value) -> Result<Value, &'static str> {
        let text = value.to_string();
        let is_texts = |value: &Value| as_texts(value).is_some();
        let (is_valid, expected) = match self {
            Self::Switch => return as_flag(&value).map(Value::from).ok_or("True or False"),
            Self::SwitchNotFormat => {
                return Self::Switch
                    .check(value)
                    .or(Err("True or False, not a format"));
            }
            Self::SwitchOrCount => {
                let checked = Self::Switch.check(value.clone());
                return checked.or_else(|kind| Self::Count.check(value).or(Err(kind)));
            }
            Self::Count => {
                return text
                    .parse::<u32>()
                    .map(Value::from)
                    .or(Err("a whole number"));
            }
            Self::MinionOpts => {
                return checked_minion_opts(value.as_dict().ok_or("a mapping")?).map(Value::from);
            }
            Self::OneOf(words) => {
                let word = text.to_lowercase();
                let is_listed = words.split([',', ' ']).any(|it| it == word);
                let is_valid = is_listed && !matches!(word.as_str(), "" | "or");
                return is_valid.then(|| word.into()).ok_or(words);
            }
            Self::Mapping if value.to_vec().is_some_and(|items| items.is_empty()) => {
                return Ok(Dict::new().into());
            }
            Self::Port => (as_port(&value).is_some(), "a port from 1 to 65535"),
            Self::Seconds => (as_seconds(&value).is_some(), "a number of seconds"),
            Self::Time => (
                super::parse_duration(&text).is_some(),
                "a time such as 90, 10m or 1h30m",
            ),
            Self::Positive => (
                text.parse::<usize>().is_ok_and(|n| n > 0),
                "a number above 0",
            ),
            Self::Amount => (
                text.parse::<f64>().is_ok_and(|n| n >= 0.0),
                "a number from 0 up",
            ),
            Self::Path => (value.as_str().is_some(), "a path"),
            Self::Name => (
                !matches!(value, Value::List(_) | Value::Dict(_)),
                "one name",
            ),
            Self::Mapping => (value.as_dict().is_some(), "a mapping"),
            Self::Groups => {
                let parts = value.to_vec().unwrap_or(vec![value.clone()]);
                (
                    parts.iter().all(|part| part.as_dict().is_some()),
                    "a mapping of names to targets",
                )
            }
            Self::Roots => (
                value
                    .as_dict()
                    .is_some_and(|roots| roots.values().iter().all(is_texts)),
                "a mapping of environments to lists of folders",
            ),
            Self::Texts => (is_texts(&value), "text or a list of texts"),
        };
        if is_valid { Ok(value) } else { Err(expected) }
    }
}
