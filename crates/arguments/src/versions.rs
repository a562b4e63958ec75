//! A version is the text that was typed. YAML reads `1.10` as the number 1.1, `0123456` as 123456
//! and `1:20` as 80, and each of those is another version or commit.

use rsalt_value::{Dict, Value};
use rsalt_yaml::Node;

/// The arguments that hold a version, or a list of names with versions.
const ARGUMENTS: [&str; 5] = ["version", "pkgs", "ext_version", "rev", "branch"];

pub(crate) fn is_argument(name: &str) -> bool {
    ARGUMENTS.contains(&name)
}

/// Whether a state or function, such as `pkg.installed`, is of a family that takes versions.
pub(crate) fn are_taken_by(function: &str) -> bool {
    let family = function.split('.').next().unwrap_or_default();
    ["pkg", "pip", "git", "module"].contains(&family) || family.starts_with("postgres")
}

/// Puts the typed versions back into the states of a rendered file.
pub fn restore_in_states(data: &Value, node: &Node) {
    for (id, body, node) in entries(data, node) {
        if id.as_str() == Some("extend") {
            restore_in_states(&body, node);
            continue;
        }
        let Some(states) = body.as_dict() else {
            continue;
        };
        for (state, arguments, node) in entries(&body, node) {
            if state.as_str().is_some_and(are_taken_by) {
                states.insert(state, as_typed(&arguments, node, false));
            }
        }
    }
}

/// A copy of `value`, which was read from `node`, with text for each number that stands for a
/// version and reads otherwise than it was typed.
pub(crate) fn as_typed(value: &Value, node: &Node, is_version: bool) -> Value {
    match (value, node.text(), node.as_sequence()) {
        (Value::Int(_) | Value::Float(_), Some(text), _)
            if is_version && text != value.to_string() =>
        {
            text.into()
        }
        (Value::List(list), _, Some(nodes)) => {
            let items = list.to_vec().into_iter().zip(nodes);
            (items.map(|(item, node)| as_typed(&item, node, is_version))).collect()
        }
        (Value::Dict(_), None, _) => {
            let typed = entries(value, node).map(|(key, inner, node)| {
                let is_version = is_version || key.as_str().is_some_and(is_argument);
                (key, as_typed(&inner, node, is_version))
            });
            typed.collect::<Dict>().into()
        }
        _ => value.clone(),
    }
}

/// Each key of a dictionary, with its value and the node that this was read from.
fn entries<'a>(
    value: &Value,
    node: &'a Node,
) -> impl Iterator<Item = (Value, Value, &'a Node)> + use<'a> {
    let entries = value.as_dict().map(Dict::entries).unwrap_or_default();
    let pairs = entries
        .into_iter()
        .zip(node.as_mapping().unwrap_or_default());
    pairs.map(|((key, value), (_, node))| (key, value, node))
}
