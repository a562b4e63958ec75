//! `/etc/hosts`. Lines that an edit is not about stay as they are.

use std::sync::Arc;

use crate::host::word_index::WordIndex;
use crate::modules::file::edit::Edit;
use crate::prelude::*;

pub static FUNCTIONS: Family<Function> = Family::new(
    "hosts",
    &[
        ADD_HOST,
        GET_ALIAS,
        GET_IP,
        HAS_PAIR,
        LIST_HOSTS,
        RM_HOST,
        SET_COMMENT,
        SET_HOST,
    ],
);

pub struct HostsLine {
    pub address: String,
    pub names: Vec<String>,
    pub comment: Option<String>,
}

impl HostsLine {
    fn parse(line: &str) -> Option<Self> {
        let (data, comment) = line.split_once('#').unwrap_or((line, ""));
        let mut words = data.split_whitespace().map(str::to_owned);
        let comment = Some(comment.trim().to_owned()).filter(|text| !text.is_empty());
        Some(Self {
            address: words.next()?,
            names: words.collect(),
            comment,
        })
    }

    /// An address without names has no line.
    fn line(&self) -> String {
        let comment = self
            .comment
            .as_ref()
            .map(|text| format!("\t\t# {}", text.replace(['\n', '\r'], " ")));
        if self.names.is_empty() {
            return String::new();
        }
        format!(
            "{}\t\t{}{}\n",
            self.address,
            self.names.join(" "),
            comment.unwrap_or_default()
        )
    }
}

pub fn check_pair(address: &str, name: &str) -> Result<()> {
    let (plain, zone) = address.split_once('%').unwrap_or((address, ""));
    if plain.parse::<std::net::IpAddr>().is_err() || zone.contains(char::is_whitespace) {
        bail!("Invalid IP Address for {name} ({address})");
    }
    if name.contains(['#', '\n', '\r']) {
        bail!("'{}' is not a host name", name.escape_default());
    }
    Ok(())
}

pub struct Hosts {
    file: Edit,
    index: Arc<WordIndex>,
}

impl Hosts {
    pub fn open(host: &Host) -> Result<Self> {
        let path = host
            .option("hosts.file")
            .map_or("/etc/hosts".into(), |path| path.to_string());
        Ok(Self {
            file: Edit::open_or_empty(path, None)?,
            index: host.machine().hosts_file.clone(),
        })
    }

    pub fn write(&self, host: &Changer) -> Result<()> {
        (self.file).shared(host, || self.file.write_by_appending(host))
    }

    fn change<T>(host: &Changer, edit: impl FnOnce(&mut Self) -> T) -> Result<T> {
        let mut hosts = Self::open(host)?;
        let outcome = edit(&mut hosts);
        hosts.write(host).map(|()| outcome)
    }

    /// The entries that have this address or name.
    pub fn entries_with(&self, word: &str) -> impl Iterator<Item = HostsLine> + use<'_> {
        let text = self.file.new_text();
        let lines = self.index.lines_with(word, text).into_iter();
        lines.filter_map(|line| HostsLine::parse(&text[line]))
    }

    pub fn names(&self, address: &str) -> Vec<String> {
        self.entries_with(address)
            .filter(|entry| entry.address == address)
            .flat_map(|entry| entry.names)
            .collect()
    }

    pub fn has(&self, address: &str, name: &str) -> bool {
        let names = self.names(address);
        name.split_whitespace()
            .all(|name| names.iter().any(|own| own == name))
    }

    /// Edits each line of an address, with its number among them. Tells whether any changed.
    fn edit(&mut self, address: &str, edit: impl Fn(usize, &mut HostsLine)) -> bool {
        let text = self.file.new_text();
        let lines = self.index.lines_with(address, text).into_iter();
        let entries = lines
            .filter_map(|line| Some((HostsLine::parse(&text[line.clone()])?, line)))
            .filter(|(entry, _)| entry.address == address);
        let mut changed = Vec::new();
        for (number, (mut entry, line)) in entries.enumerate() {
            let before = entry.line();
            edit(number, &mut entry);
            if entry.line() != before && entry.line() != text[line.clone()] {
                changed.push((line, entry.line()));
            }
        }
        for (line, new) in changed.iter().rev() {
            self.file.new_text_mut().replace_range(line.clone(), new);
        }
        !changed.is_empty()
    }

    /// Adds names to an address, or with `only` makes them all that it has.
    pub fn put(&mut self, address: &str, names: &str, only: bool) {
        let names = names
            .split_whitespace()
            .filter(|name| only || !self.has(address, name));
        let names: Vec<String> = names.map(str::to_owned).collect();
        let found = self
            .entries_with(address)
            .any(|entry| entry.address == address);
        self.edit(address, |index, entry| {
            if only {
                entry.names.clear();
            }
            if index == 0 {
                entry.names.extend(names.clone());
            }
        });
        if !found {
            let text = self.file.new_text_mut();
            if !text.is_empty() && !text.ends_with('\n') {
                text.push('\n');
            }
            let entry = HostsLine {
                address: address.into(),
                names,
                comment: None,
            };
            text.push_str(&entry.line());
        }
    }

    pub fn remove(&mut self, address: &str, name: &str) {
        self.edit(address, |_, entry| {
            entry
                .names
                .retain(|own| name.split_whitespace().all(|name| own != name))
        });
    }

    /// Tells whether that changed anything.
    pub fn set_comment(&mut self, address: &str, comment: &str) -> bool {
        self.edit(address, |_, entry| {
            entry.comment = Some(comment.trim().into())
        })
    }
}

/// Each address with its `aliases` and `comment`, and each comment line as `comment-N`.
#[function(read_only)]
pub fn list_hosts(host: &Host) -> Result<Dict> {
    let (hosts, listed, mut comments) = (Hosts::open(host)?, Dict::new(), 0..);
    let mut names = std::collections::HashMap::<String, List>::new();
    for line in hosts.file.old().lines().map(str::trim) {
        if let Some(entry) = HostsLine::parse(line) {
            let aliases = names.entry(entry.address.clone()).or_default();
            entry.names.into_iter().for_each(|name| aliases.push(name));
            let described = listed
                .get_dict(&entry.address)
                .unwrap_or_else(|| dict! { "aliases" => aliases.clone() });
            described.extend(entry.comment.map(|comment| ("comment", comment)));
            listed.insert(entry.address, described);
        } else if line.starts_with('#') {
            listed.extend(
                comments
                    .next()
                    .map(|number: usize| (format!("comment-{number}"), list![line])),
            );
        }
    }
    Ok(listed)
}

/// The first address of a name, or an empty text.
#[function(read_only)]
pub fn get_ip(host: &Host, #[arg(name = "host")] name: String) -> Result<String> {
    let hosts = Hosts::open(host)?;
    let found = hosts
        .entries_with(&name)
        .find(|entry| entry.names.contains(&name));
    Ok(found.map(|entry| entry.address).unwrap_or_default())
}

/// The names of an address.
#[function(read_only)]
pub fn get_alias(host: &Host, ip: String) -> Result<Vec<String>> {
    Ok(Hosts::open(host)?.names(&ip))
}

/// Whether an address has this name, or all of these.
#[function(read_only)]
pub fn has_pair(host: &Host, ip: String, #[arg(required)] alias: Vec<String>) -> Result<bool> {
    Ok(Hosts::open(host)?.has(&ip, &alias.join(" ")))
}

/// Adds a name to an address.
#[function(changing)]
pub fn add_host(host: &Changer, ip: String, alias: String) -> Result<bool> {
    check_pair(&ip, &alias)?;
    Hosts::change(host, |hosts| hosts.put(&ip, &alias, false)).map(|()| true)
}

/// Replaces the names of an address.
#[function(changing)]
pub fn set_host(
    host: &Changer,
    ip: String,
    alias: String,
    comment: Option<String>,
) -> Result<bool> {
    check_pair(&ip, &alias)?;
    Hosts::change(host, |hosts| {
        hosts.put(&ip, &alias, true);
        if let Some(comment) = comment {
            hosts.set_comment(&ip, &comment);
        }
        true
    })
}

/// Takes a name from an address.
#[function(changing)]
pub fn rm_host(host: &Changer, ip: String, alias: String) -> Result<bool> {
    Hosts::change(host, |hosts| hosts.remove(&ip, &alias)).map(|()| true)
}

/// Sets the comment of an address. False if it is not listed.
#[function(changing)]
pub fn set_comment(host: &Changer, ip: String, comment: String) -> Result<bool> {
    Hosts::change(host, |hosts| {
        hosts.set_comment(&ip, &comment) || !hosts.names(&ip).is_empty()
    })
}
