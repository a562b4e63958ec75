//! Ansible's inventories: INI, YAML, a program that prints JSON, or a folder of these.

mod ini;
mod inventory;
mod names;
mod script;
mod variables;
mod yaml;

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rsalt_diagnostic::Diagnostic;

use self::inventory::Inventory;
use super::entry::{RosterEntry, significant_lines};
use super::{Result, Wanted};
use crate::config::file;

/// What Ansible passes over in a folder of inventories.
const NOT_INVENTORIES: [&str; 10] = [
    "~", ".orig", ".bak", ".cfg", ".retry", ".swp", ".md", ".txt", ".rst", ".pyc",
];

pub(super) fn read(path: &Path, wanted: Wanted) -> Result<Vec<RosterEntry>> {
    let mut inventory = Inventory::default();
    let folder = if path.is_dir() {
        let unreadable =
            |error| Diagnostic::error(format!("cannot read {}: {error}", path.display()));
        for name in rsalt_pattern::names_in(path).map_err(unreadable)? {
            let is_skipped =
                name.starts_with('.') || NOT_INVENTORIES.iter().any(|end| name.ends_with(end));
            if !is_skipped && path.join(&name).is_file() {
                read_file(&path.join(name), &mut inventory)?;
            }
        }
        path
    } else {
        read_file(path, &mut inventory)?;
        path.parent().unwrap_or(path)
    };
    inventory.entries(folder, wanted)
}

fn read_file(path: &Path, inventory: &mut Inventory) -> Result<()> {
    let is_executable = path
        .metadata()
        .is_ok_and(|file| file.permissions().mode() & 0o111 != 0);
    match file::text(path) {
        // On some file systems every file is executable.
        Ok(text) if !(is_executable && text.starts_with("#!")) => match is_yaml(path, &text) {
            true => yaml::read(path, inventory),
            false => ini::read(path, text, inventory),
        },
        Err(fault) if !is_executable => Err(fault),
        _ => script::run(path, inventory),
    }
}

fn is_yaml(path: &Path, text: &str) -> bool {
    let opens_yaml = |line: &str| {
        let first_word = line.split_whitespace().next().unwrap_or_default();
        line.starts_with("---") || line.starts_with('{') || first_word.ends_with(':')
    };
    path.extension()
        .is_some_and(|end| ["yml", "yaml", "json"].iter().any(|known| end == *known))
        || significant_lines(text)
            .next()
            .is_some_and(|(_, line)| opens_yaml(line))
}
