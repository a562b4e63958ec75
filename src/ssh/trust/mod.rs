//! Whether the key that a host shows is the host's.

mod known_hosts;
mod question;

use std::collections::{BTreeSet, HashMap};
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use russh::keys::ssh_key::certificate::CertType;
use russh::keys::ssh_key::public::KeyData;
use russh::keys::{Algorithm, Certificate, HashAlg, PublicKeyOrCertificate};

use super::error::{Cause, ConnectError, Result};
use super::options::{Settings, Strictness, matches_wildcard};
use crate::model::Host;
use known_hosts::{KnownHosts, KnownKey};
pub use question::{Questions, UnknownHost};
use rsalt_net::known_hosts::Role;

/// Every known_hosts file that the job has needed.
#[derive(Default)]
pub struct Trust(Mutex<HashMap<PathBuf, Arc<RwLock<KnownHosts>>>>);

/// What the files say of one host.
pub struct Record {
    name: String,
    entries: Vec<KnownKey>,
    /// For a host on another port that has no line of its own: OpenSSH accepts a match here.
    entries_without_port: Vec<KnownKey>,
}

#[derive(Debug)]
pub enum Verdict {
    Trusted,
    Unknown(KeyData),
    /// The key has changed, and the options say to go on. Give this host no password or agent.
    Suspect,
}

impl Trust {
    fn file(&self, path: &Path) -> Result<Arc<RwLock<KnownHosts>>> {
        let mut files = self.0.lock();
        if let Some(file) = files.get(path) {
            return Ok(file.clone());
        }
        let file = KnownHosts::load(path).map_err(|error| {
            ConnectError::config(format!("Cannot read {}: {error}", path.display()))
        })?;
        Ok(files
            .entry(path.into())
            .or_insert(Arc::new(file.into()))
            .clone())
    }

    pub fn record(&self, settings: &Settings) -> Result<Record> {
        let lookup = |name: &str| -> Result<Vec<KnownKey>> {
            let mut entries = Vec::new();
            for path in settings
                .user_known_hosts
                .iter()
                .chain(&settings.global_known_hosts)
            {
                entries.extend(self.file(path)?.read().lookup(name));
            }
            Ok(entries)
        };
        let name = recorded_name(settings);
        let entries = lookup(&name)?;
        let falls_back =
            name != *principal(settings) && entries.iter().all(|entry| entry.role != Role::Host);
        let entries_without_port = if falls_back {
            lookup(&settings.hostname)?
        } else {
            Vec::new()
        };
        Ok(Record {
            name,
            entries,
            entries_without_port,
        })
    }

    pub fn remember(&self, settings: &Settings, key: &KeyData) {
        let Some(path) = settings
            .user_known_hosts
            .first()
            .filter(|path| *path != "/dev/null")
        else {
            return;
        };
        let name = recorded_name(settings);
        let Ok(file) = self.file(path) else { return };
        match file.write().add(&name, key, settings.hash_known_hosts) {
            Ok(()) => log::info!("added {name} ({}) to {}", describe(key), path.display()),
            Err(error) => log::warn!("could not add {name} to {}: {error}", path.display()),
        }
    }
}

impl Record {
    fn with_role(&self, role: Role) -> impl Iterator<Item = &KnownKey> {
        self.entries
            .iter()
            .chain(&self.entries_without_port)
            .filter(move |entry| entry.role == role)
    }

    /// The keys and their roles, wherever they stand.
    pub fn summary(&self) -> BTreeSet<String> {
        let entries = self.entries.iter().chain(&self.entries_without_port);
        let line = |entry: &KnownKey| format!("{} {}", entry.role as u8, describe(&entry.key));
        entries.map(line).collect()
    }

    pub fn knows_type(&self, algorithm: &Algorithm) -> bool {
        self.with_role(Role::Host)
            .map(|entry| entry.key.algorithm())
            .any(|known| {
                known == *algorithm
                    || matches!(
                        (&known, algorithm),
                        (Algorithm::Rsa { .. }, Algorithm::Rsa { .. })
                    )
            })
    }

    pub fn knows_authority(&self) -> bool {
        self.with_role(Role::Authority).next().is_some()
    }

    pub fn has_key(&self) -> bool {
        self.entries.iter().any(|entry| entry.role == Role::Host)
    }

    pub fn judge(&self, shown: &PublicKeyOrCertificate, settings: &Settings) -> Result<Verdict> {
        let key = shown.public_key().key_data().clone();
        let address = settings.address();
        log::debug!("{address}: host key {}", describe(&key));
        let signer = shown.certificate().map(Certificate::signature_key);
        if let Some(entry) = self
            .with_role(Role::Revoked)
            .find(|entry| entry.key == key || Some(&entry.key) == signer)
        {
            let message = format!(
                "The host key of {} is revoked at {}: {}",
                self.name,
                place(entry),
                describe(&entry.key)
            );
            return Err(
                ConnectError::new(Cause::HostKeyRevoked, message).hint("give the host a new key")
            );
        }
        if let Some(bits) = key
            .rsa()
            .map(|rsa| rsa.key_size())
            .filter(|&bits| bits < settings.smallest_rsa_key)
        {
            let message = format!(
                "The RSA host key of {} has only {bits} bits, below RequiredRSASize",
                self.name
            );
            return Err(ConnectError::new(Cause::Protocol, message).hint("give the host a new key"));
        }
        if settings.trust_loopback && is_loopback(&settings.hostname) {
            return Ok(Verdict::Trusted);
        }
        let flaw = shown
            .certificate()
            .map(|certificate| self.check_certificate(certificate, settings));
        if flaw == Some(Ok(())) {
            log::debug!("{address}: its certificate is signed by a known authority");
            return Ok(Verdict::Trusted);
        }
        if let Some(entry) = self.with_role(Role::Host).find(|entry| entry.key == key) {
            log::debug!("{address}: found the key at {}", place(entry));
            return Ok(Verdict::Trusted);
        }
        let flaw = flaw
            .and_then(Result::err)
            .map(|flaw| format!(" Its certificate {flaw}."))
            .unwrap_or_default();
        let expected = self.entries.iter().filter(|entry| entry.role == Role::Host);
        match (
            expected.min_by_key(|entry| entry.key.algorithm() != key.algorithm()),
            settings.strictness,
        ) {
            (None, Strictness::Yes) => Err(unknown(settings, &key, &flaw)),
            (None, Strictness::Ask) if !flaw.is_empty() => Err(unknown(settings, &key, &flaw)),
            (None, _) => Ok(Verdict::Unknown(key)),
            (Some(entry), Strictness::No) => {
                log::warn!(
                    "the host key of {} differs from {}: no password is tried and nothing is forwarded",
                    self.name,
                    place(entry)
                );
                Ok(Verdict::Suspect)
            }
            (Some(entry), _) => Err(self.changed(entry, &key, &flaw)),
        }
    }

    fn changed(&self, entry: &KnownKey, key: &KeyData, flaw: &str) -> ConnectError {
        let Self { name, .. } = self;
        let message = format!(
            "Host key verification failed: the key of {name} has changed. It is {}, but {} has {}.{flaw}",
            describe(key),
            place(entry),
            describe(&entry.key),
        );
        ConnectError::new(Cause::HostKeyChanged, message).hint(format!(
            "someone may be intercepting the connection; if the host was rebuilt, run: ssh-keygen -f '{}' -R '{name}'",
            entry.file.display(),
        ))
    }

    fn check_certificate(
        &self,
        certificate: &Certificate,
        settings: &Settings,
    ) -> Result<(), &'static str> {
        let now = u64::try_from(jiff::Timestamp::now().as_second()).unwrap_or(0);
        let principals = certificate.valid_principals();
        let names_host = principals
            .iter()
            .any(|name| matches_wildcard(name, principal(settings)));
        let has_authority = self
            .with_role(Role::Authority)
            .any(|entry| entry.key == *certificate.signature_key());
        let checks = [
            (
                has_authority && certificate.verify_signature().is_ok(),
                "is not signed by a known authority",
            ),
            (
                settings
                    .algorithms
                    .authorities
                    .allows(certificate.signature().algorithm().as_str()),
                "has a signature outside CASignatureAlgorithms",
            ),
            (
                certificate.cert_type() == CertType::Host,
                "is not a host certificate",
            ),
            (certificate.valid_after() <= now, "is not yet valid"),
            (now < certificate.valid_before(), "has expired"),
            (!principals.is_empty(), "names no host"),
            (names_host, "is for another name"),
            (
                certificate.critical_options().is_empty(),
                "has critical options",
            ),
        ];
        checks
            .iter()
            .find(|(passed, _)| !passed)
            .map_or(Ok(()), |&(_, flaw)| Err(flaw))
    }
}

/// Scripts look for the first line, which is salt-ssh's.
pub const NEEDS_ACCEPTING: &str =
    "The host key needs to be accepted, to auto accept run salt-ssh with the -i flag:";
pub const ACCEPT_NEW: &str = "-i would also trust a key that has changed. To accept new keys only, \
    give StrictHostKeyChecking=accept-new to --ssh-option, or in the host's ssh_options";

pub fn unknown(settings: &Settings, key: &KeyData, remark: &str) -> ConnectError {
    let message = format!(
        "{NEEDS_ACCEPTING}\n{} has the unknown key {}.{remark}",
        recorded_name(settings),
        describe(key)
    );
    ConnectError::new(Cause::HostKeyUnknown, message).hint(ACCEPT_NEW)
}

fn principal(settings: &Settings) -> &String {
    settings.key_alias.as_ref().unwrap_or(&settings.hostname)
}

fn recorded_name(settings: &Settings) -> String {
    match settings.key_alias {
        None if settings.port != Host::DEFAULT_PORT => {
            format!("[{}]:{}", settings.hostname, settings.port)
        }
        _ => principal(settings).clone(),
    }
}

fn is_loopback(hostname: &str) -> bool {
    hostname == "localhost"
        || hostname
            .parse::<IpAddr>()
            .is_ok_and(|address| address.is_loopback())
}

fn place(entry: &KnownKey) -> String {
    format!("{}:{}", entry.file.display(), entry.line)
}

pub fn describe(key: &KeyData) -> String {
    format!("{} {}", key.algorithm(), key.fingerprint(HashAlg::Sha256))
}
