//! OpenSSH's own files as rosters.

use std::path::Path;
use std::rc::Rc;

use indexmap::IndexMap;
use rsalt_diagnostic::Diagnostic;
use rsalt_value::Value;

use super::entry::{Origin, RosterEntry, RosterKey, significant_lines};
use super::{Result, Wanted};
use crate::config::{file, paths, ssh_include};
use crate::model::Config;

const MAX_INCLUDE_DEPTH: usize = 16;

/// A `Host` line's patterns, and the roster keys that the lines under it give.
struct Block {
    patterns: Vec<String>,
    settings: Vec<RosterKey>,
}

pub(super) fn config_file(config: &Config) -> std::path::PathBuf {
    (config.ssh_config_file.clone()).unwrap_or_else(|| paths::home().join(".ssh/config"))
}

/// Each name on a `Host` line is a host. Where the file gives it a user or a port, the entry takes
/// back the defaults, and leaves the values to the connection, which reads the whole file.
pub(super) fn config(config: &Config, wanted: Wanted) -> Result<Vec<RosterEntry>> {
    let path = config_file(config);
    let mut blocks = vec![Block {
        patterns: vec!["*".to_owned()],
        settings: Vec::new(),
    }];
    read_blocks(&path, &mut blocks, 0)?;
    let names = blocks
        .iter()
        .flat_map(|block| &block.patterns)
        .filter(|name| is_name(name) && wanted(name));
    let mut hosts: IndexMap<&String, Vec<RosterKey>> =
        names.map(|name| (name, Vec::new())).collect();
    // In this file the first value wins, and in an entry the last.
    for Block { patterns, settings } in blocks.iter().rev() {
        let add = |found: &mut Vec<RosterKey>| found.extend(settings.iter().rev().cloned());
        if patterns.iter().all(|pattern| is_name(pattern)) {
            patterns
                .iter()
                .for_each(|name| hosts.get_mut(name).into_iter().for_each(add));
        } else {
            hosts
                .iter_mut()
                .filter(|(name, _)| applies(patterns, name))
                .for_each(|(_, found)| add(found));
        }
    }
    Ok(hosts
        .into_iter()
        .map(|(id, settings)| RosterEntry {
            id: id.clone(),
            settings,
        })
        .collect())
}

fn read_blocks(path: &Path, blocks: &mut Vec<Block>, depth: usize) -> Result<()> {
    let text = file::text(path)?;
    let origin = Rc::new(Origin::Text {
        name: path.display().to_string(),
        text: text.clone(),
    });
    for (offset, line) in significant_lines(&text) {
        let is_gap = |letter: char| letter.is_whitespace() || letter == '=';
        let (keyword, rest) = line.split_once(is_gap).unwrap_or((line, ""));
        let fault = |message: &str| origin.fault_at(offset, Diagnostic::error(message));
        let words = || {
            shlex::split(rest.trim_start_matches(is_gap))
                .ok_or_else(|| fault("a quote is not closed"))
        };
        match keyword.to_ascii_lowercase().as_str() {
            "host" => blocks.push(Block {
                patterns: words()?,
                settings: Vec::new(),
            }),
            "match" => blocks.push(Block {
                patterns: Vec::new(),
                settings: Vec::new(),
            }),
            "include" if depth == MAX_INCLUDE_DEPTH => {
                return Err(fault("this file includes itself"));
            }
            "include" => {
                let patterns = blocks
                    .last()
                    .map(|block| block.patterns.clone())
                    .unwrap_or_default();
                let home = paths::home();
                for pattern in words()? {
                    // A file that is named after its host adds no name to the list.
                    let pattern = ssh_include::expand_variables(
                        &pattern,
                        |text| Ok(text.replace("%d", &home.to_string_lossy())),
                        |complaint| fault(&format!("Include {complaint}")),
                    )?;
                    for path in ssh_include::files(&pattern, &home.join(".ssh"), &home) {
                        read_blocks(&path, blocks, depth + 1)?;
                        blocks.push(Block {
                            patterns: patterns.clone(),
                            settings: Vec::new(),
                        });
                    }
                }
            }
            key @ ("user" | "port") => {
                let setting = RosterKey::at(offset, key, Value::None, &origin);
                blocks
                    .last_mut()
                    .into_iter()
                    .for_each(|block| block.settings.push(setting.clone()));
            }
            _ => {}
        }
    }
    Ok(())
}

fn is_name(pattern: &str) -> bool {
    !pattern.contains(['*', '?', '!'])
}

fn applies(patterns: &[String], name: &str) -> bool {
    let refuses = |pattern: &String| {
        pattern
            .strip_prefix('!')
            .is_some_and(|it| rsalt_pattern::glob(it, name))
    };
    patterns
        .iter()
        .any(|pattern| rsalt_pattern::glob(pattern, name))
        && !patterns.iter().any(refuses)
}

/// Each name in known_hosts is a host. Hashed names cannot be read, and patterns are not names.
pub(super) fn known_hosts(config: &Config, wanted: Wanted) -> Result<Vec<RosterEntry>> {
    let path = paths::absolute(&config.settings.ssh_known_hosts_file);
    let text = file::text(&path)?;
    let origin = Rc::new(Origin::Text {
        name: path.display().to_string(),
        text: text.clone(),
    });
    let mut entries = Vec::new();
    let mut hashed = 0;
    for (offset, line) in significant_lines(&text) {
        hashed += usize::from(line.starts_with('|'));
        let names = line
            .split_whitespace()
            .next()
            .filter(|names| !names.starts_with(['|', '@']));
        for name in names
            .into_iter()
            .flat_map(|names| names.split(','))
            .filter(|name| is_name(name))
        {
            let (id, keys) = match name
                .strip_prefix('[')
                .and_then(|name| name.split_once("]:"))
            {
                Some((host, port)) => (
                    format!("{host}:{port}"),
                    vec![("host", host), ("port", port)],
                ),
                None => (name.to_owned(), vec![("host", name)]),
            };
            if wanted(&id) {
                let setting = |(key, value)| RosterKey::at(offset, key, value, &origin);
                entries.push(RosterEntry {
                    id,
                    settings: keys.into_iter().map(setting).collect(),
                });
            }
        }
    }
    if hashed > 0 {
        log::warn!(
            "{hashed} lines of {} are hashed, so their hosts cannot be listed",
            path.display()
        );
    }
    Ok(entries)
}
