//! Salt's own rosters: one file of hosts, or a folder with a file for each.

use std::path::Path;
use std::rc::Rc;

use rsalt_diagnostic::Diagnostic;
use rsalt_sls::Context;
use rsalt_yaml::Node;

use super::entry::{Origin, RosterEntry, RosterKey};
use super::index::Index;
use super::{Result, Wanted};
use crate::config::{file, paths};
use crate::model::Config;

/// Keys that, as the name of a host, can only be a line that lost its indentation.
const NOT_HOSTS: [&str; 6] = [
    "user",
    "passwd",
    "port",
    "priv",
    "priv_passwd",
    "sudo_password",
];

pub(super) fn folder_of(config: &Config) -> std::path::PathBuf {
    let chosen = config.settings.roster_dir.as_ref();
    chosen.map_or_else(|| config.config_dir.join("roster.d"), paths::absolute)
}

pub(super) fn file(
    path: &Path,
    context: &Context,
    cachedir: &Path,
    wanted: Wanted,
) -> Result<Vec<RosterEntry>> {
    if !path.exists() {
        return Err(Diagnostic::error(format!("Roster file \"{}\" not found", path.display()))
            .hint("name one with --roster-file, or its folder with -c; `user@address` needs no roster"));
    }
    let text = Rc::new(file::text(path)?);
    let index = Index::of(&text, context, cachedir);
    let excerpt = (index.as_ref()).and_then(|it| it.excerpt(path, &text, context, wanted));
    let (root, origin) = excerpt.map_or_else(|| parse(path, &text, context), Ok)?;
    let hosts = root
        .as_mapping()
        .or(root.is_null().then_some(&[]))
        .ok_or_else(|| {
            let fault = origin.fault(&root, "a roster must be a mapping of names to hosts");
            fault.hint("for an Ansible inventory, add --roster ansible")
        })?;
    let mut entries = Vec::new();
    for (key, node) in hosts {
        let id = key.text().unwrap_or_default();
        if NOT_HOSTS.contains(&id) && node.text().is_some() {
            return Err(origin
                .fault(key, format!("`{id}` belongs to no host"))
                .hint("indent it under its host"));
        }
        if !wanted(id) {
            continue;
        }
        let settings = match (node.as_mapping(), node.text()) {
            (Some(pairs), _) => RosterKey::all(pairs, &origin),
            _ if node.is_null() => {
                log::warn!(
                    "{}",
                    origin
                        .fault(key, format!("`{id}` has no address, and is skipped"))
                        .summary()
                );
                continue;
            }
            (_, Some(_)) => vec![RosterKey {
                key: "host".into(),
                node: node.clone(),
                origin: Rc::clone(&origin),
            }],
            _ => {
                let fault = origin.fault(
                    node,
                    format!("host `{id}` must be an address or a mapping, not a list"),
                );
                return Err(fault.hint("leave out the `-` before each key"));
            }
        };
        entries.push(RosterEntry {
            id: id.to_owned(),
            settings,
        });
    }
    if let Some(index) = index {
        index.keep(&text, hosts);
    }
    Ok(entries)
}

pub(super) fn folder(
    config: &Config,
    context: &Context,
    wanted: Wanted,
) -> Result<Vec<RosterEntry>> {
    let folder = folder_of(config);
    let names = rsalt_pattern::names_in(&folder).map_err(|error| {
        Diagnostic::error(format!(
            "cannot read the roster folder {}: {error}",
            folder.display()
        ))
    })?;
    let domain = &config.settings.roster_domain;
    let is_host = |name: &String| !name.starts_with('.') && !name.ends_with('~') && wanted(name);
    let entry = |id: String| {
        let path = folder.join(&id);
        let (root, origin) = parse(&path, &file::text(&path)?, context)?;
        let pairs = root.as_mapping().or(root.is_null().then_some(&[]));
        let pairs =
            pairs.ok_or_else(|| origin.fault(&root, "expected lines such as `user: root`"))?;
        let address = domain
            .as_ref()
            .map(|domain| RosterKey::new("host", format!("{id}.{domain}"), &origin));
        Ok(RosterEntry {
            id,
            settings: address
                .into_iter()
                .chain(RosterKey::all(pairs, &origin))
                .collect(),
        })
    };
    names
        .into_iter()
        .filter(is_host)
        .filter(|name| folder.join(name).is_file())
        .map(entry)
        .collect()
}

fn parse(path: &Path, text: &str, context: &Context) -> Result<(Node, Rc<Origin>)> {
    let document = file::render(path, text, context)?;
    Ok((
        document.node.clone(),
        Rc::new(Origin::Yaml(document.into())),
    ))
}
