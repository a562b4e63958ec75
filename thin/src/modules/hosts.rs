//! `/etc/hosts`. Lines that an edit is not about stay as they are.

use crate::modules::file::edit::{Edit, terminated};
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

pub struct Entry {
    pub address: String,
    pub names: Vec<String>,
    pub comment: Option<String>,
}

impl Entry {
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
            .map(|text| format!("\t\t# {}", text.replace('\n', " ")));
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
    text: String,
}

impl Hosts {
    pub fn open(host: &Host) -> Result<Self> {
        let path = host
            .option("hosts.file")
            .map_or("/etc/hosts".into(), |path| path.to_string());
        let file = Edit::open_or_empty(path, None)?;
        Ok(Self {
            text: file.old().to_owned(),
            file,
        })
    }

    pub fn change<T>(host: &Host, edit: impl FnOnce(&mut Self) -> T) -> Result<T> {
        // Parallel states would otherwise drop each other's lines.
        static TURN: parking_lot::Mutex<()> = parking_lot::Mutex::new(());
        let _turn = TURN.lock();
        let mut hosts = Self::open(host)?;
        let outcome = edit(&mut hosts);
        hosts.file.with(hosts.text).save(None).map(|()| outcome)
    }

    pub fn entries(&self) -> impl Iterator<Item = Entry> {
        self.text.lines().filter_map(Entry::parse)
    }

    pub fn names(&self, address: &str) -> Vec<String> {
        self.entries()
            .filter(|entry| entry.address == address)
            .flat_map(|entry| entry.names)
            .collect()
    }

    pub fn has(&self, address: &str, name: &str) -> bool {
        let names = self.names(address);
        name.split_whitespace()
            .all(|name| names.iter().any(|own| own == name))
    }

    /// Edits each line of an address, with its number among them. Tells whether there was any.
    fn edit(&mut self, address: &str, edit: impl Fn(usize, &mut Entry)) -> bool {
        let mut count = 0;
        let lines = self.text.split_inclusive('\n').map(|line| {
            let Some(mut entry) = Entry::parse(line).filter(|entry| entry.address == address)
            else {
                return line.to_owned();
            };
            let before = entry.line();
            edit(count, &mut entry);
            count += 1;
            if entry.line() == before {
                line.to_owned()
            } else {
                entry.line()
            }
        });
        self.text = lines.collect();
        count > 0
    }

    /// Adds names to an address, or with `only` makes them all that it has.
    pub fn put(&mut self, address: &str, names: &str, only: bool) {
        let names = names
            .split_whitespace()
            .filter(|name| only || !self.has(address, name));
        let names: Vec<String> = names.map(str::to_owned).collect();
        let found = self.edit(address, |index, entry| {
            if only {
                entry.names.clear();
            }
            if index == 0 {
                entry.names.extend(names.clone());
            }
        });
        if !found {
            self.text = terminated(&self.text)
                + &Entry {
                    address: address.into(),
                    names,
                    comment: None,
                }
                .line();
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
        let before = self.text.clone();
        self.edit(address, |_, entry| {
            entry.comment = Some(comment.trim().into())
        });
        self.text != before
    }
}

/// Each address with its `aliases` and `comment`, and each comment line as `comment-N`.
#[function(read_only)]
pub fn list_hosts(host: &Host) -> Result<Dict> {
    let (hosts, listed, mut comments) = (Hosts::open(host)?, Dict::new(), 0..);
    let mut names = std::collections::HashMap::<String, List>::new();
    for line in hosts.text.lines().map(str::trim) {
        if let Some(entry) = Entry::parse(line) {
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
    let found = hosts.entries().find(|entry| entry.names.contains(&name));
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
pub fn add_host(host: &Host, ip: String, alias: String) -> Result<bool> {
    check_pair(&ip, &alias)?;
    Hosts::change(host, |hosts| hosts.put(&ip, &alias, false)).map(|()| true)
}

/// Replaces the names of an address.
#[function(changing)]
pub fn set_host(host: &Host, ip: String, alias: String, comment: Option<String>) -> Result<bool> {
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
pub fn rm_host(host: &Host, ip: String, alias: String) -> Result<bool> {
    Hosts::change(host, |hosts| hosts.remove(&ip, &alias)).map(|()| true)
}

/// Sets the comment of an address. False if it is not listed.
#[function(changing)]
pub fn set_comment(host: &Host, ip: String, comment: String) -> Result<bool> {
    Hosts::change(host, |hosts| {
        hosts.set_comment(&ip, &comment) || !hosts.names(&ip).is_empty()
    })
}
