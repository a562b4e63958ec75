//! The keys of the hosts that a user, or the whole system, trusts.

use std::collections::BTreeSet;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use rsalt_net::known_hosts::{HashedName, Role, fields, hashed};
use sha2::Digest as _;

use super::{Digest, decode, key_type};
use crate::host::accounts;
use crate::host::user_file::UserFile;
use crate::prelude::*;

#[derive(Clone)]
pub struct Entry {
    /// Names with commas between them, or one hashed name.
    names: String,
    kind: String,
    pub key: String,
}

impl Entry {
    /// Lines for authorities and revoked keys are left out, and so never changed.
    fn parse(line: &str) -> Option<Self> {
        let (role, fields) = fields(line)?;
        let [names, kind, key] = fields.map(str::to_owned);
        (role == Role::Host && decode(&key).is_some()).then_some(Self { names, kind, key })
    }

    fn is_for(&self, name: &str) -> bool {
        match HashedName::parse(&self.names) {
            Some(hashed) => hashed.is(name),
            None => (self.names.split(',')).any(|own| own.eq_ignore_ascii_case(name)),
        }
    }

    /// Takes Salt's form, and the `SHA256:` one that OpenSSH prints.
    fn has_fingerprint(&self, wanted: &str, digest: Digest) -> bool {
        match wanted.strip_prefix("SHA256:") {
            Some(wanted) => decode(&self.key).is_some_and(|key| {
                BASE64_STANDARD_NO_PAD.encode(sha2::Sha256::digest(key)) == wanted
            }),
            None => digest
                .fingerprint(&self.key)
                .is_some_and(|own| own.eq_ignore_ascii_case(wanted)),
        }
    }
}

/// None for no entries.
pub fn describe(entries: &[Entry], digest: Option<Digest>) -> Value {
    let one = |entry: &Entry| {
        let described =
            dict! { "hostname" => &entry.names, "enc" => &entry.kind, "key" => &entry.key };
        described.extend(digest.map(|digest| ("fingerprint", digest.fingerprint(&entry.key))));
        described
    };
    (!entries.is_empty())
        .then(|| entries.iter().map(one).collect::<Vec<_>>())
        .into()
}

/// One host in one file.
pub struct Place<'a> {
    pub user: Option<&'a str>,
    pub config: Option<&'a str>,
    pub hostname: &'a str,
    pub port: Option<u16>,
}

impl Place<'_> {
    pub fn config(&self) -> &str {
        self.config.unwrap_or(if self.user.is_some() {
            ".ssh/known_hosts"
        } else {
            "/etc/ssh/ssh_known_hosts"
        })
    }

    fn name(&self) -> String {
        match self.port {
            None | Some(22) => self.hostname.to_lowercase(),
            Some(port) => format!("[{}]:{port}", self.hostname.to_lowercase()),
        }
    }

    fn open(&self, host: &Host) -> Result<UserFile> {
        let config = Path::new(self.config());
        let Some(name) = self.user else {
            if config.is_relative() {
                bail!(r#"If not specifying a "user", specify an absolute "config"."#);
            }
            return UserFile::open(config, None);
        };
        match accounts::user(host, name)? {
            Some(user) => UserFile::open(&user.home.join(config), Some(user)),
            None => bail!("User {name} does not exist"),
        }
    }

    pub fn entries(&self, host: &Host) -> Result<Vec<Entry>> {
        let name = self.name();
        Ok(self
            .open(host)?
            .lines()
            .filter_map(|line| Entry::parse(&line))
            .filter(|entry| entry.is_for(&name))
            .collect())
    }

    /// Puts `new` in place of the host's keys of this type, or of all types.
    pub fn replace(&self, host: &Changer, kind: Option<&str>, new: &[Entry]) -> Result<String> {
        let (mut file, name) = (self.open(host)?.claimed()?, self.name());
        let is_old =
            |entry: Entry| entry.is_for(&name) && kind.is_none_or(|kind| kind == entry.kind);
        if file.remove(|line| Entry::parse(line).is_some_and(is_old)) || !new.is_empty() {
            for Entry { names, kind, key } in new {
                file.push(format!("{names} {kind} {key}"));
            }
            file.save(host)?;
        }
        Ok(format!("{} updated.", file.path.display()))
    }

    fn entry(&self, kind: String, key: String, hash: bool) -> Entry {
        let hashed = hash.then(|| hashed(&self.name(), rand::random()));
        let names = hashed.unwrap_or_else(|| self.name());
        Entry { names, kind, key }
    }

    fn check_name(&self) -> Result<()> {
        let name = self.hostname;
        if name.is_empty()
            || name.starts_with(['-', '#', '@'])
            || name.contains(char::is_whitespace)
        {
            bail!("'{name}' is not a host name");
        }
        Ok(())
    }

    fn scan(
        &self,
        host: &Host,
        kind: Option<&str>,
        hash: bool,
        timeout: u32,
    ) -> Result<Vec<Entry>> {
        self.check_name()?;
        let output = host
            .command("ssh-keyscan")
            .args([
                "-T",
                &timeout.to_string(),
                "-p",
                &self.port.unwrap_or(22).to_string(),
            ])
            .args(kind.into_iter().flat_map(|kind| ["-t", kind]))
            .arg(self.hostname)
            .run()?;
        Ok(output
            .stdout
            .lines()
            .filter_map(Entry::parse)
            .map(|found| self.entry(found.kind, found.key, hash))
            .collect())
    }
}

/// Which key a host should be known by.
#[derive(Arguments)]
pub struct Wanted {
    /// The host is asked for its keys, and the one with this fingerprint is stored.
    pub fingerprint: Option<String>,
    /// The key itself. It needs `enc`.
    pub key: Option<String>,
    pub port: Option<u16>,
    /// The key's type.
    pub enc: Option<String>,
    /// The file, from the user's home.
    pub config: Option<String>,
    /// Store the name as a hash.
    #[arg(default = true)]
    pub hash_known_hosts: bool,
    /// Seconds to wait for the host.
    #[arg(default = 5)]
    pub timeout: u32,
    pub fingerprint_hash_type: Digest,
}

impl Wanted {
    pub fn place<'a>(&'a self, user: Option<&'a str>, hostname: &'a str) -> Place<'a> {
        Place {
            user,
            config: self.config.as_deref(),
            hostname,
            port: self.port,
        }
    }

    pub fn validate(&self) -> Result<()> {
        match (&self.key, &self.fingerprint, &self.enc) {
            (Some(_), Some(_), _) => bail!(r#"Specify either "key" or "fingerprint", not both."#),
            (Some(_), _, None) => bail!(r#"Required argument "enc" if using "key" argument."#),
            (Some(key), ..) if decode(key.trim()).is_none() => bail!("Invalid public ssh key"),
            _ => Ok(()),
        }
    }

    pub fn accepts(&self, entry: &Entry) -> bool {
        match (&self.key, &self.fingerprint, &self.enc) {
            (Some(key), ..) => entry.key == key.trim(),
            (_, Some(wanted), _) => entry.has_fingerprint(wanted, self.fingerprint_hash_type),
            (_, _, Some(enc)) => key_type(enc).is_ok_and(|kind| kind == entry.kind),
            _ => true,
        }
    }

    /// Stores the key, asking the host for it unless it is given. Returns `old` and `new`.
    pub fn store(&self, host: &Changer, place: &Place) -> Result<(Dict, Vec<Entry>)> {
        place.check_name()?;
        let old = place.entries(host)?;
        let kind = self.enc.as_deref().map(key_type).transpose()?;
        let mut new = match (&self.key, &kind) {
            (Some(key), Some(kind)) => {
                vec![place.entry(kind.clone(), key.trim().into(), self.hash_known_hosts)]
            }
            _ => place.scan(host, kind.as_deref(), self.hash_known_hosts, self.timeout)?,
        };
        if new.is_empty() {
            bail!("Unable to receive remote host keys");
        }
        // A fingerprint vouches for one key, not for the others that came with it.
        new.retain(|entry| self.accepts(entry));
        if new.is_empty() {
            bail!(
                "Remote host public keys found but none of their fingerprints match the one you have provided"
            );
        }
        place.replace(host, kind.as_deref(), &new)?;
        let digest = Some(self.fingerprint_hash_type);
        if self.key.is_some() {
            new[0].names = place.hostname.to_owned();
        }
        let changes = dict! { "old" => describe(&old, digest), "new" => describe(&new, digest.filter(|_| self.key.is_none())) };
        Ok((changes, new))
    }
}

/// The stored keys of a host, or None.
#[function(read_only)]
pub fn get_known_host_entries(
    host: &Host,
    user: Option<String>,
    hostname: String,
    config: Option<String>,
    port: Option<u16>,
    fingerprint_hash_type: Digest,
) -> Result<Value> {
    let place = Place {
        user: user.as_deref(),
        config: config.as_deref(),
        hostname: &hostname,
        port,
    };
    Ok(describe(&place.entries(host)?, Some(fingerprint_hash_type)))
}

/// Asks a host for its keys.
#[function(read_only)]
pub fn recv_known_host_entries(
    host: &Host,
    hostname: String,
    enc: Option<String>,
    port: Option<u16>,
    #[arg(default = true)] hash_known_hosts: bool,
    #[arg(default = 5)] timeout: u32,
    fingerprint_hash_type: Digest,
) -> Result<Value> {
    let place = Place {
        user: None,
        config: None,
        hostname: &hostname,
        port,
    };
    Ok(describe(
        &place.scan(host, enc.as_deref(), hash_known_hosts, timeout)?,
        Some(fingerprint_hash_type),
    ))
}

/// Stores a host's key, unless it is there.
#[function(changing)]
pub fn set_known_host(
    host: &Changer,
    user: Option<String>,
    hostname: String,
    #[arg(flatten)] wanted: Wanted,
) -> Result<Dict> {
    wanted.validate()?;
    let place = wanted.place(user.as_deref(), &hostname);
    let stored = place.entries(host)?;
    if stored.iter().any(|entry| wanted.accepts(entry)) {
        let keys: BTreeSet<String> = stored.into_iter().map(|entry| entry.key).collect();
        return Ok(dict! { "status" => "exists", "keys" => Vec::from_iter(keys) });
    }
    let (changes, _) = wanted.store(host, &place)?;
    changes.insert("status", "updated");
    Ok(changes)
}

/// Removes a host's keys.
#[function(changing)]
pub fn rm_known_host(
    host: &Changer,
    user: Option<String>,
    hostname: String,
    config: Option<String>,
    port: Option<u16>,
) -> Result<Dict> {
    let place = Place {
        user: user.as_deref(),
        config: config.as_deref(),
        hostname: &hostname,
        port,
    };
    Ok(dict! { "status" => "removed", "comment" => place.replace(host, None, &[])? })
}
