//! Checks the names and values of settings where they are written.

use rsalt_diagnostic::Diagnostic;
use rsalt_sls::Document;
use rsalt_value::{Dict, Value};
use rsalt_yaml::Node;

use super::as_flag;
use crate::model::Settings;

/// Losing one of these to a slip of the pen changes more hosts, or changes them otherwise. Most of
/// Salt's other settings mean nothing here, so an unknown key is no error.
const GUARDED: [&str; 14] = [
    "failhard",
    "file_roots",
    "pillar_roots",
    "pillarenv",
    "saltenv",
    "ssh_batch",
    "ssh_batch_wait",
    "ssh_dry_run",
    "ssh_failhard",
    "ssh_health",
    "ssh_max_failures",
    "ssh_pause",
    "ssh_rollback",
    "ssh_rollback_all",
];

/// Whether a key's value is the text that was typed, even if YAML reads `012345` or `yes` otherwise.
pub fn is_verbatim(key: &str) -> bool {
    let key = key.to_ascii_lowercase();
    let last_word = key.rsplit(['_', '.', '-']).next().unwrap_or_default();
    [
        "passwd", "password", "pass", "user", "host", "umask", "jid", "version",
    ]
    .contains(&last_word)
}

/// The same for a roster key. A zone may be called `no` or `01`.
pub fn is_verbatim_in_roster(key: &str) -> bool {
    is_verbatim(key) || key.eq_ignore_ascii_case("zone")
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
        let checked = Settings::check_in_file(name, value);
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
                let is_text = key.text().is_some_and(is_verbatim_in_roster) && !node.is_null();
                let text = node.text().filter(|_| is_text);
                (
                    key.to_value(),
                    text.map_or_else(|| node.to_value(), Value::from),
                )
            };
            Value::Dict(pairs.iter().map(entry).collect())
        }
        (_, Some(text)) if is_verbatim(key) && !node.is_null() => text.into(),
        _ => node.to_value(),
    }
}

/// The flag, as a Saltfile may name it, that an unknown key is a slip for.
pub fn flag_meant_by(key: &str) -> Option<&'static str> {
    let plain = key.to_ascii_lowercase().replace('-', "_");
    let mut flags = GUARDED.iter().filter_map(|name| name.strip_prefix("ssh_"));
    flags.find(|flag| strsim::osa_distance(&plain, flag) == 1)
}

/// A master config has no flags, so one for a dry run would be passed over.
pub(super) fn refuse_dry_run_flag(document: &Document) -> Result<(), Diagnostic> {
    for (key, node) in document.node.as_mapping().unwrap_or_default() {
        let name = key.text().unwrap_or_default();
        let is_the_flag = name.replace(['_', '-'], "").eq_ignore_ascii_case("dryrun");
        if is_the_flag && as_flag(&node.to_value()) == Some(true) {
            let fault = Diagnostic::error(format!("`{name}` is not a setting"));
            return Err(fault
                .at(document.location(key))
                .hint("did you mean `test`?"));
        }
    }
    Ok(())
}

/// The setting that an unknown key is a slip for.
pub fn meant_by(key: &str, value: &Value) -> Option<String> {
    let lower = key.to_ascii_lowercase();
    if lower != key && (Settings::is_checked(&lower) || lower.starts_with("ssh_")) {
        return Some(lower);
    }
    let is_near = |name: &&str| {
        name.len().abs_diff(lower.chars().count()) <= 1 && strsim::osa_distance(&lower, name) <= 1
    };
    // A short word may be the site's own, unless it holds a switch and means nothing else.
    let is_word = ["best", "dest", "rest", "text"].contains(&key);
    let test = as_flag(value).filter(|_| !is_word).map(|_| "test");
    let meant = GUARDED.into_iter().chain(test).find(is_near)?;
    (meant != key).then(|| meant.to_owned())
}
