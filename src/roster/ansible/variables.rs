//! Ansible's variables as roster keys.

use std::path::Path;
use std::rc::Rc;

use indexmap::IndexMap;
use rsalt_value::Dict;

use crate::config::file;
use crate::roster::Result;
use crate::roster::entry::{Origin, RosterEntry, RosterKey};

/// Each name follows `ansible_`. Of two that give one key, the later wins.
const ROSTER_KEYS: [(&str, &str); 20] = [
    ("host", "host"),
    ("ssh_host", "host"),
    ("port", "port"),
    ("ssh_port", "port"),
    ("user", "user"),
    ("ssh_user", "user"),
    ("password", "passwd"),
    ("ssh_pass", "passwd"),
    ("ssh_password", "passwd"),
    ("private_key_file", "priv"),
    ("ssh_private_key_file", "priv"),
    ("timeout", "timeout"),
    ("become_flags", "become_flags"),
    ("become_user", "sudo_user"),
    ("become_password", "sudo_password"),
    ("become_pass", "sudo_password"),
    ("sudo_pass", "sudo_password"),
    ("become_method", "become"),
    ("sudo", "sudo"),
    ("become", "sudo"),
];

/// The ssh flags that stand for an option.
const SSH_FLAGS: [(&str, &str); 4] = [
    ("-o", ""),
    ("-J", "ProxyJump="),
    ("-i", "IdentityFile="),
    ("-p", "Port="),
];

/// A host from its variables, of which the last of a name wins.
pub(super) fn entry<'a>(
    id: &str,
    groups: &[&str],
    all: impl Iterator<Item = &'a RosterKey>,
) -> Result<RosterEntry> {
    let (mut ansible, others) = (IndexMap::new(), Dict::new());
    let mut zone = None;
    for variable in all {
        if variable.key.eq_ignore_ascii_case("zone") {
            zone = Some(variable.clone());
        }
        match variable.key.to_ascii_lowercase().strip_prefix("ansible_") {
            Some(name) => drop(ansible.insert(name.to_owned(), variable)),
            None => drop(others.insert(&*variable.key, variable.node.to_value())),
        }
    }
    let origin = Origin::named("the inventory");
    let mut settings = vec![RosterKey::new("groups", groups, &origin)];
    settings.extend(zone);
    if !others.is_empty() {
        settings.push(RosterKey::new("minion_opts", others, &origin));
    }
    let literal = |name: &str| match ansible.get(name) {
        Some(variable) if variable.node.text().is_some_and(|text| text.contains("{{")) => {
            Err(variable.fault(format!(
                "`ansible_{name}` of host `{id}` is a template, which only Ansible can fill in"
            )))
        }
        found => Ok(found.copied()),
    };
    for (name, key) in ROSTER_KEYS {
        settings.extend(literal(name)?.map(|variable| RosterKey {
            key: key.into(),
            ..variable.clone()
        }));
    }
    // A method alone does not ask for sudo. Salt reads a sudo password as asking for it.
    let is_set = |name: &str| ansible.contains_key(name);
    if !is_set("become") && !is_set("sudo") && (is_set("become_method") || is_set("sudo_pass")) {
        settings.push(RosterKey::new("sudo", is_set("sudo_pass"), &origin));
    }
    let arguments = [literal("ssh_common_args")?, literal("ssh_extra_args")?];
    let options = arguments
        .into_iter()
        .flatten()
        .map(ssh_options)
        .collect::<Result<Vec<_>>>()?
        .concat();
    if !options.is_empty() {
        settings.push(RosterKey::new("ssh_options", options, &origin));
    }
    Ok(RosterEntry {
        id: id.to_owned(),
        settings,
    })
}

fn ssh_options(variable: &RosterKey) -> Result<Vec<String>> {
    let fault = || {
        variable.fault(format!(
            "`{}` may hold only -o, -J, -i and -p, each with its value",
            variable.key
        ))
    };
    let mut words = variable
        .node
        .text()
        .and_then(shlex::split)
        .ok_or_else(fault)?
        .into_iter();
    let mut options = Vec::new();
    while let Some(word) = words.next() {
        let (flag, option) = SSH_FLAGS
            .iter()
            .find(|(flag, _)| word.starts_with(flag))
            .ok_or_else(fault)?;
        let attached = Some(word[flag.len()..].to_owned()).filter(|value| !value.is_empty());
        options.push(format!(
            "{option}{}",
            attached.or_else(|| words.next()).ok_or_else(fault)?
        ));
    }
    Ok(options)
}

/// The variables in `group_vars` or `host_vars` for one name: in a file, or a folder of files.
pub(super) fn in_files(folder: &Path, name: &str) -> Result<Vec<RosterKey>> {
    let candidates = ["", ".yml", ".yaml", ".json"].map(|end| folder.join(format!("{name}{end}")));
    let files = match candidates
        .into_iter()
        .find(|path| !name.contains('/') && path.exists())
    {
        Some(path) if path.is_dir() => rsalt_pattern::files(&path.join("*")),
        path => path.into_iter().collect(),
    };
    let mut variables = Vec::new();
    for path in files {
        if file::text(&path)?.contains("$ANSIBLE_VAULT;") {
            log::warn!(
                "{} is skipped, as it holds Ansible Vault data",
                path.display()
            );
            continue;
        }
        let document = file::yaml(&path)?;
        let root = document.node.clone();
        variables.extend(super::yaml::variables(
            &root,
            &Rc::new(Origin::Yaml(document.into())),
        )?);
    }
    Ok(variables)
}
