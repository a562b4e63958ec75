//! The Saltfile: flags that apply to every command typed in one folder.

use std::path::PathBuf;

use rsalt_diagnostic::Diagnostic;
use rsalt_sls::Document;
use rsalt_value::{Dict, Value};
use rsalt_yaml::Node;

use super::flags::{self, Takes};
use crate::config::{self, as_flag, file, paths};
use crate::model::Settings;

/// A later section adds to the earlier. `rsalt-run` reads them too, to find the same hosts.
pub const SECTIONS: &[&str] = &["salt-ssh", "rsalt-ssh"];
pub const COPY_SECTIONS: &[&str] = &["salt-ssh", "rsalt-ssh", "salt-cp", "rsalt-cp"];

pub fn read(named: Option<String>, names: &[&str]) -> Result<Dict, Diagnostic> {
    let named = named
        .or_else(|| std::env::var("SALT_SALTFILE").ok())
        .filter(|path| !path.is_empty());
    let usual = [
        PathBuf::from("Saltfile"),
        paths::home().join(".salt/Saltfile"),
    ];
    let settings = Dict::new();
    let Some(path) = named
        .map(paths::expand_home)
        .or_else(|| usual.into_iter().find(|path| path.is_file()))
    else {
        return Ok(settings);
    };
    settings.insert("saltfile", path.display().to_string());
    let document = file::yaml(&path)?;
    config::checked_settings(&document, &document.node)?;
    for section in sections(&document, names)? {
        for (key, value) in config::checked_settings(&document, section)? {
            let key = key.to_string();
            let place = || section.get(&key).map(|node| document.location(node));
            if let Some(meant) = config::flag_meant_by(&key).filter(|_| flag_named(&key).is_none())
            {
                let fault = Diagnostic::error(format!("`{key}` is not a setting")).at(place());
                return Err(fault.hint(format!("did you mean `{meant}`?")));
            }
            let fault = |kind| Diagnostic::error(format!("`{key}` must be {kind}")).at(place());
            settings.extend(setting(&key, value).map_err(fault)?);
        }
    }
    Ok(settings)
}

/// Our sections, however their names are spelt. A setting outside them has lost its indentation.
fn sections<'a>(document: &'a Document, names: &[&str]) -> Result<Vec<&'a Node>, Diagnostic> {
    let (mut found, mut misspelt) = (Vec::new(), None);
    for (key, node) in document.node.as_mapping().unwrap_or_default() {
        let name = key.text().unwrap_or_default();
        let plain = name.to_ascii_lowercase().replace('_', "-");
        let is_flag = |flag: &flags::Flag| flag.setting == name || flag.name() == plain;
        if let Some(rank) = names.iter().position(|section| *section == plain) {
            found.push((rank, node));
        } else if Settings::is_checked(name) || flags::all().any(is_flag) {
            let fault = Diagnostic::error(format!("`{name}` belongs to no command"));
            return Err(fault
                .at(document.location(key))
                .hint("indent it under `salt-ssh:`"));
        } else if SECTIONS
            .iter()
            .any(|section| strsim::osa_distance(section, &plain) == 1)
        {
            let fault = Diagnostic::error(format!("`{name}` is not a command"));
            misspelt = Some(fault.at(document.location(key)));
        }
    }
    if let Some(fault) = misspelt.filter(|_| found.is_empty()) {
        return Err(fault.hint("did you mean `salt-ssh`?"));
    }
    found.sort_by_key(|(rank, _)| *rank);
    Ok(found.into_iter().map(|(_, node)| node).collect())
}

/// A key is a setting's name, as in Salt, or else a flag's.
fn flag_named(key: &str) -> Option<&'static flags::Flag> {
    let long = key.to_ascii_lowercase().replace('_', "-");
    let is_setting = flags::all().any(|flag| flag.setting == key);
    flags::all().find(|flag| !is_setting && flag.longs().any(|name| name == long))
}

fn setting(key: &str, value: Value) -> Result<Option<(&str, Value)>, &'static str> {
    let Some(flag) = flag_named(key) else {
        return Ok(Some((key, value)));
    };
    let is_on = as_flag(&value).ok_or("True or False");
    let value = match flag.takes {
        Takes::On => Some(is_on?.into()),
        Takes::Off => Some((!is_on?).into()),
        Takes::Choice(word) => is_on?.then(|| word.into()),
        Takes::One(_) | Takes::Many(_) => Some(Settings::check_in_file(flag.setting, value)?),
    };
    Ok(value.map(|value| (flag.setting, value)))
}
