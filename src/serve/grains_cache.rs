//! The grains that each host last sent, for targets and tree checks that ask no host.

use std::io::{self, Write};
use std::path::PathBuf;
use std::{fs, slice};

use rsalt_value::{Dict, Value, json};
use rsalt_wire::Reply;

use super::make_private_dir;
use crate::model::{Config, Host};
use crate::roster::UNKNOWN_GRAINS;

/// The number in the name is the format's version: one JSON object for each host.
const FOLDER: &str = "grains-1";
const MAX_LEN: usize = 1 << 20;
/// More than any host has.
const MAX_UNREAD: usize = 256;

pub fn load(config: &Config, id: &str) -> Option<Dict> {
    json::parse(&fs::read_to_string(path(config, id)).ok()?)
        .ok()?
        .as_dict()
        .cloned()
}

/// `unread` names the costly grains that the host did not send, which keep their last values.
/// A cache that cannot be written does not fail a job.
pub fn store(config: &Config, host: &Host, grains: &Dict, unread: &[String]) {
    // It may have the id of a host.
    if host.is_controller {
        return;
    }
    let grains = under_roster(host, grains);
    // Some costly grains follow from the host's name.
    let is_same_name = |old: &Dict| old.get("nodename") == grains.get("nodename");
    let old = load(config, &host.id)
        .filter(is_same_name)
        .unwrap_or_default();
    let mut never_sent = Vec::new();
    let unread = unread.iter().take(MAX_UNREAD);
    for name in unread.filter(|name| !grains.contains_key(name)) {
        match old.get(name) {
            Some(value) => drop(grains.insert(name.as_str(), value)),
            None => never_sent.push(Value::from(name.as_str())),
        }
    }
    // The roster hides the host's own value, and may drop its own tomorrow.
    for name in host.grains.keys() {
        grains.remove(&name.to_string());
        never_sent.push(name);
    }
    if !never_sent.is_empty() {
        grains.insert(UNKNOWN_GRAINS, never_sent);
    }
    if let Err(error) = write(config, &host.id, &grains) {
        log::debug!("{}: its grains were not cached: {error}", host.id);
    }
}

/// Those that a job has changed, or was asked for.
pub fn learn(config: &Config, host: &Host, function: &str, reply: &Reply) {
    if let Some(new) = &reply.grains {
        store(config, host, &new.grains, &new.deferred);
    }
    if let ("grains.items", Some(grains)) = (function, reply.value.as_dict()) {
        store(config, host, grains, &[]);
    }
}

/// A host's own grains, with the roster's and its id laid over them.
pub fn under_roster(host: &Host, sent: &Dict) -> Dict {
    let grains = Dict::from_iter(sent.iter().map(|(name, value)| (name, without_sdb(value))));
    grains.update(&host.grains.deep_copy());
    grains.insert("id", host.id.as_str());
    grains
}

/// `config.get` looks such an address up, with the controller's credentials.
fn without_sdb(value: Value) -> Value {
    match value {
        Value::Str(text) if text.starts_with("sdb://") => Value::None,
        Value::Dict(dict) => {
            Dict::from_iter(dict.iter().map(|(key, it)| (key, without_sdb(it)))).into()
        }
        Value::List(list) => list.iter().map(without_sdb).collect(),
        other => other,
    }
}

fn write(config: &Config, id: &str, grains: &Dict) -> io::Result<()> {
    let grains = grains.loaded();
    // It differs in every run.
    grains.remove("pid");
    let text = json::dump(&Value::from(grains)).map_err(io::Error::other)?;
    let (dir, path) = (config.cachedir.join(FOLDER), path(config, id));
    if text.len() > MAX_LEN {
        return Err(io::Error::other("they are over 1 MiB"));
    }
    if fs::read(&path).is_ok_and(|old| old == text.as_bytes()) {
        return Ok(());
    }
    make_private_dir(&dir)?;
    let mut file = tempfile::NamedTempFile::new_in(dir)?;
    file.write_all(text.as_bytes())?;
    file.persist(path)?;
    Ok(())
}

fn path(config: &Config, id: &str) -> PathBuf {
    config.cachedir.join(FOLDER).join(file_name(id) + ".json")
}

/// An id as one part of a path, with `%XX` for what could mean something else.
pub(super) fn file_name(id: &str) -> String {
    let is_plain = |place: usize, byte: u8| {
        byte.is_ascii_alphanumeric() || b"_-@".contains(&byte) || (byte == b'.' && place > 0)
    };
    let spell = |(place, byte): (usize, u8)| match is_plain(place, byte) {
        true => char::from(byte).to_string(),
        false => format!("%{}", hex::encode_upper(slice::from_ref(&byte))),
    };
    id.bytes().enumerate().map(spell).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_id_cannot_leave_the_folder() {
        assert_eq!(super::file_name("web-1.example"), "web-1.example");
        assert_eq!(super::file_name("../a%"), "%2E.%2Fa%25");
    }
}
