//! The INI inventory.

use std::path::Path;
use std::rc::Rc;

use indexmap::IndexMap;
use rsalt_diagnostic::Diagnostic;
use rsalt_value::{Value, json};

use super::inventory::Inventory;
use super::names;
use crate::roster::Result;
use crate::roster::entry::{Origin, RosterKey, significant_lines};

pub(super) fn read(path: &Path, text: String, inventory: &mut Inventory) -> Result<()> {
    let origin = Rc::new(Origin::Text {
        name: path.display().to_string(),
        text: text.clone(),
    });
    let (mut group, mut kind) = ("all", "hosts");
    // The groups that so far have only variables, each with the place of its section.
    let mut undeclared = IndexMap::new();
    for (offset, line) in significant_lines(&text).filter(|(_, line)| !line.starts_with(';')) {
        let fault = |message: &str| origin.fault_at(offset, Diagnostic::error(message));
        let variable = |text: &str, may_have_comment: bool| {
            let (name, value) = text
                .split_once('=')
                .ok_or_else(|| fault("expected `name=value`"))?;
            let (name, value) = (name.trim(), value.trim());
            let value = match may_have_comment {
                true => without_comment(name, value),
                false => value,
            };
            Ok(RosterKey::at(offset, name, typed(name, value), &origin))
        };
        let bare = line.split('#').next().unwrap_or_default().trim_end();
        if let Some(section) = bare
            .strip_prefix('[')
            .and_then(|line| line.strip_suffix(']'))
        {
            (group, kind) = section
                .trim()
                .split_once(':')
                .unwrap_or((section.trim(), "hosts"));
            if !["hosts", "vars", "children"].contains(&kind) {
                return Err(fault(
                    "a section is `[group]`, `[group:vars]` or `[group:children]`",
                ));
            }
            if kind != "vars" {
                undeclared.shift_remove(group);
            } else if !inventory.has_group(group) {
                undeclared.insert(group, offset);
            }
            inventory.group(group);
        } else if kind == "vars" {
            inventory.group(group).variables.push(variable(line, true)?);
        } else if kind == "children" {
            inventory.group(bare).parents.insert(group.to_owned());
        } else {
            let words = shlex::split(line).ok_or_else(|| fault("a quote is not closed"))?;
            let (pattern, rest) = words
                .split_first()
                .ok_or_else(|| fault("expected a host"))?;
            if pattern.contains('=') {
                return Err(fault(
                    "a variable needs a host before it, or a `[group:vars]` section",
                ));
            }
            let variables = rest
                .iter()
                .map(|word| variable(word, false))
                .collect::<Result<Vec<_>>>()?;
            names::add(inventory, group, pattern, &variables, (&origin, offset)).map_err(fault)?;
        }
    }
    let Some((name, offset)) = undeclared.first() else {
        return Ok(());
    };
    let fault = Diagnostic::error(format!("there is no group `{name}` for these variables"))
        .hint(format!("check its spelling, or add a section `[{name}]`"));
    Err(origin.fault_at(*offset, fault))
}

/// Ansible drops a comment after a Python literal, and keeps one after bare text. We drop that too
/// where it cannot be part of the value, as in a user's name.
fn without_comment<'a>(name: &str, text: &'a str) -> &'a str {
    let name = name.to_ascii_lowercase();
    let is_one_word =
        name.starts_with("ansible_") && !name.contains("pass") && !name.ends_with("args");
    for (place, _) in text.match_indices('#') {
        let value = text[..place].trim_end();
        let is_enclosed = |(open, close): (char, char)| {
            value
                .strip_prefix(open)
                .is_some_and(|rest| rest.ends_with(close))
        };
        let is_literal = [('"', '"'), ('\'', '\''), ('[', ']'), ('{', '}')]
            .into_iter()
            .any(is_enclosed);
        let is_word = matches!(value, "True" | "False" | "None")
            || matches!(json::parse(value), Ok(Value::Int(_) | Value::Float(_)))
            || (is_one_word && !value.starts_with(['"', '\'']));
        if is_literal || (is_word && value.len() < place) {
            return value;
        }
    }
    text
}

/// Ansible reads a value as a Python literal where it is one. Its own variables stay text here,
/// so that a password is what was typed.
fn typed(name: &str, text: &str) -> Value {
    let quoted = ['"', '\'']
        .into_iter()
        .find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote));
    match (quoted, text) {
        (Some(inner), _) => inner.into(),
        _ if name.to_ascii_lowercase().starts_with("ansible_") => text.into(),
        (_, "True" | "False") => (text == "True").into(),
        (_, "true" | "false" | "null") => text.into(),
        _ if text.starts_with(['[', '{']) && !text.contains("{{") => {
            rsalt_yaml::load(text).unwrap_or(text.into())
        }
        _ => json::parse(text).unwrap_or(text.into()),
    }
}
