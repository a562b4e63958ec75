//! The dynamic inventory: a program that answers `--list` and `--host NAME` with JSON.

use std::path::Path;
use std::process::{Command, Stdio};

use rsalt_diagnostic::Diagnostic;
use rsalt_value::{Dict, Value, json};

use super::inventory::Inventory;
use crate::config::as_texts;
use crate::roster::Result;
use crate::roster::entry::{Origin, RosterKey};

pub(super) fn run(program: &Path, inventory: &mut Inventory) -> Result<()> {
    let origin = Origin::named(format!("the output of {}", program.display()));
    let variables = |found: Option<Value>| -> Vec<RosterKey> {
        let pairs = found
            .and_then(|found| found.as_dict().cloned())
            .unwrap_or_default();
        pairs
            .iter()
            .map(|(name, value)| RosterKey::new(&name.to_string(), value, &origin))
            .collect()
    };
    let groups = ask(program, &["--list"])?;
    let host_variables = groups.remove("_meta").and_then(|meta| meta.get("hostvars"));
    let known_before = inventory.host_names().len();
    for (name, group) in groups {
        let name = name.to_string();
        let names = |list: Option<Value>| {
            as_texts(&list.unwrap_or(Value::None)).ok_or_else(|| {
                Diagnostic::error(format!(
                    "{}: group `{name}` must list names",
                    program.display()
                ))
            })
        };
        inventory
            .group(&name)
            .variables
            .extend(variables(group.get("vars")));
        for child in names(group.get("children"))? {
            inventory.group(&child).parents.insert(name.clone());
        }
        for host in names(if group.as_dict().is_some() {
            group.get("hosts")
        } else {
            Some(group)
        })? {
            inventory.host(&host).parents.insert(name.clone());
        }
    }
    for (index, host) in inventory.host_names().iter().enumerate() {
        let found = match &host_variables {
            Some(all) => all.get(host),
            None if index < known_before => None,
            None => Some(ask(program, &["--host", host])?.into()),
        };
        inventory.host(host).variables.extend(variables(found));
    }
    Ok(())
}

fn ask(program: &Path, arguments: &[&str]) -> Result<Dict> {
    let fault = |cause: String| {
        Diagnostic::error(format!(
            "`{} {}` {cause}",
            program.display(),
            arguments.join(" ")
        ))
    };
    let output = Command::new(program)
        .args(arguments)
        .stdin(Stdio::null())
        .stderr(Stdio::inherit())
        .output();
    let output = output.map_err(|error| fault(format!("cannot be run: {error}")))?;
    if !output.status.success() {
        return Err(fault(format!("failed with {}", output.status)));
    }
    let text = rsalt_yaml::decode(&output.stdout)
        .map_err(|error| fault(format!("printed no text: {error}")))?;
    let answer =
        json::parse(&text).map_err(|error| fault(format!("did not print JSON: {error}")))?;
    answer
        .as_dict()
        .cloned()
        .ok_or_else(|| fault("did not print a JSON object".to_owned()))
}
