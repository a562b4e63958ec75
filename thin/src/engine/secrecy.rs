//! What a state keeps out of the report: by `no_log`, by `show_changes`, and in its errors.

use rsalt_result::{StateKey, StateResult};
use rsalt_secrets::{MASK, PillarRules, in_argument, texts_of};
use rsalt_value::{Args, Dict, Value};
use rsalt_wire::StateLabel;

use super::task::{Task, Tasks};
use crate::host::Host;

/// The arguments that hold a file's text, which `show_changes: False` is meant to hide.
const TEXT_ARGUMENTS: &str = "after before content contents match pattern regex repl text value";

/// Has the secrets in the states' arguments masked, before any state is announced.
pub fn mask_arguments(host: &Host, tasks: &Tasks<'_>) {
    let mut secrets = Vec::new();
    for task in tasks.iter() {
        secrets.extend(secrets_among(task.chunk.arguments()));
        // Other states' comments name the ID of one that failed.
        if task.flag("no_log") && has_command_for_id(task) {
            secrets.push((&task.chunk.id).into());
        }
    }
    host.link().mask(secrets);
}

/// The same once slots have given them their values.
pub fn mask_filled(host: &Host, args: &Args) {
    let named = args.named.iter().map(|(key, it)| (key.as_str(), it));
    let mut secrets = secrets_among(named.collect());
    secrets.extend(args.positional.iter().flat_map(|it| in_argument("", it)));
    host.link().mask(secrets);
}

fn secrets_among(arguments: Dict) -> Vec<Value> {
    // These are keyed by package, and one is called `passwd`.
    arguments.remove("pkgs");
    in_argument("", &arguments.into())
}

pub fn hide_in_label(task: &Task, label: &mut StateLabel) {
    if task.flag("no_log") {
        label.name = MASK.to_owned();
        if has_command_for_id(task) {
            label.id = MASK.to_owned();
        }
    }
}

pub fn hide_in_result(task: &Task, label: &StateLabel, result: &mut StateResult) {
    if task.flag("no_log") {
        result.id = Some(label.id.clone());
        result.name = result.name.as_ref().map(redacted);
        result.comment = redacted(&Value::from(&result.comment)).to_string();
        result.changes = redacted(&result.changes);
        let warnings = result.extra.get("warnings");
        (result.extra).extend(warnings.map(|it| ("warnings", redacted(&it))));
    }
}

pub fn hide_in_key(task: &Task, label: &StateLabel, mut key: StateKey) -> StateKey {
    if task.flag("no_log") && label.id != task.declared.name {
        // The number keeps the keys apart.
        (key.id, key.name) = (label.id.clone(), format!("{MASK}({})", label.number));
    }
    key
}

/// Has what a failure quotes masked.
pub fn mask_quoted(host: &Host, task: &Task, result: &StateResult) {
    let (comment, has_failed) = (&result.comment, result.failed() && !task.flag("no_log"));
    if has_failed && (hides_changes(task) || comment.contains("Jinja")) {
        host.link().mask_pillar_in(comment);
    }
    if has_failed && hides_changes(task) {
        let given = TEXT_ARGUMENTS
            .split(' ')
            .filter_map(|it| task.chunk.low.get(it));
        let texts = Value::from_iter(given.flat_map(|value| texts_of(&value)));
        host.link()
            .mask(PillarRules::default().quoted_in(comment, &texts));
    }
}

/// The result as it may appear in an event, which others can subscribe to and store.
pub fn for_event(task: &Task, result: &StateResult) -> Dict {
    let shown = result.to_dict();
    if hides_changes(task) {
        shown.insert("changes", redacted(&result.changes));
    }
    shown
}

fn hides_changes(task: &Task) -> bool {
    let is_off = |key| task.chunk.low.get(key).is_some_and(|on| !on.is_truthy());
    is_off("show_changes") || is_off("show_diff")
}

/// An ID of one word is a label, by which people and scripts find the state.
pub fn has_command_for_id(task: &Task) -> bool {
    task.chunk.id == task.declared.name && task.chunk.id.contains(char::is_whitespace)
}

fn redacted(value: &Value) -> Value {
    match value {
        Value::Dict(dict) => {
            Value::Dict(dict.iter().map(|(key, it)| (key, redacted(&it))).collect())
        }
        Value::List(list) => list.iter().map(|item| redacted(&item)).collect(),
        value if value.is_truthy() => MASK.into(),
        empty => empty.clone(),
    }
}
