//! What a setting may hold.

use std::time::Duration;

use rsalt_sls::{Diagnostic, Document};
use rsalt_value::{Dict, Value};
use rsalt_yaml::Node;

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
        let checked = check(name, data(name, node));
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
    let is_texts = |value: &Value| as_texts(value).is_some();
    let (is_valid, expected) = match name {
        _ if value.is_none() => return Ok(value),
        "ssh_sudo"
        | "ssh_wipe"
        | "ssh_keepalive"
        | "ssh_identities_only"
        | "ssh_use_home_key"
        | "ssh_run_pre_flight"
        | "ssh_key_deploy"
        | "ssh_update_roster"
        | "ssh_askpass"
        | "bridge"
        | "git_allow_stale"
        | "ignore_host_keys"
        | "no_host_keys"
        | "rand_thin_dir"
        | "regen_thin"
        | "raw_shell"
        | "static"
        | "state_verbose"
        | "state_output_diff"
        | "state_output_profile" => {
            return as_flag(&value).map(Value::from).ok_or("True or False");
        }
        "state_tabular" => {
            return as_flag(&value)
                .map(Value::from)
                .ok_or("True or False, not a format");
        }
        "ssh_port" => (as_port(&value).is_some(), "a port from 1 to 65535"),
        "ssh_timeout"
        | "ssh_scan_timeout"
        | "ssh_keepalive_interval"
        | "ssh_batch_wait"
        | "ssh_reattach_timeout"
        | "bridge_timeout"
        | "git_timeout"
        | "timeout" => (as_seconds(&value).is_some(), "a number of seconds"),
        "ssh_persist" | "ssh_persist_max_age" => (
            super::parse_duration(&value.to_string()).is_some(),
            "a time such as 90, 10m or 1h30m",
        ),
        "snapshot_max_size" => (value.to_string().parse::<u64>().is_ok(), "a number of MiB"),
        "ssh_max_procs" => (
            value.to_string().parse::<usize>().is_ok_and(|n| n > 0),
            "a number above 0",
        ),
        "root_dir" | "cachedir" | "pki_dir" | "roster_file" | "roster_dir" | "ssh_priv" => {
            (value.as_str().is_some(), "a path")
        }
        "roster_defaults" | "ssh_minion_opts" | "ssh_list_nodegroups" => {
            (value.as_dict().is_some(), "a mapping")
        }
        "nodegroups" => {
            let parts = value.to_vec().unwrap_or(vec![value.clone()]);
            (
                parts.iter().all(|part| part.as_dict().is_some()),
                "a mapping of names to targets",
            )
        }
        "file_roots" | "pillar_roots" => (
            value
                .as_dict()
                .is_some_and(|roots| roots.values().iter().all(is_texts)),
            "a mapping of environments to lists of folders",
        ),
        "bridge_extensions" | "include" | "default_include" | "file_ignore_regex"
        | "file_ignore_glob" | "fileserver_backend" | "ssh_options" => {
            (is_texts(&value), "text or a list of texts")
        }
        _ => return Ok(value),
    };
    if is_valid { Ok(value) } else { Err(expected) }
}
