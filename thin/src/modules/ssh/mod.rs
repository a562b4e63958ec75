//! OpenSSH's files of keys.

pub mod authorized;
pub mod known_hosts;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::host::fs::hash::Algorithm;
use crate::prelude::*;

pub static FUNCTIONS: Family<Function> = Family::new(
    "ssh",
    &[
        authorized::AUTH_KEYS,
        authorized::CHECK_KEY,
        authorized::RM_AUTH_KEY,
        authorized::SET_AUTH_KEY,
        known_hosts::GET_KNOWN_HOST_ENTRIES,
        known_hosts::RECV_KNOWN_HOST_ENTRIES,
        known_hosts::RM_KNOWN_HOST,
        known_hosts::SET_KNOWN_HOST,
    ],
);

/// How fingerprints are made.
#[derive(Clone, Copy)]
pub struct Digest(Algorithm);

impl Arg for Digest {
    const ABSENT: Option<&'static str> = Some("None");

    fn from_value(value: Value) -> Result<Self> {
        let name = Option::<String>::from_value(value)?.unwrap_or_else(|| "sha256".into());
        let algorithm = name.to_lowercase().parse();
        algorithm.map(Self).map_err(|_| {
            Error::new(format!(
                "The fingerprint_hash_type {name} is not supported."
            ))
        })
    }
}

impl Digest {
    /// In Salt's form: hex, with colons.
    fn fingerprint(self, key: &str) -> Option<String> {
        let hex = self.0.of(&mut &decode(key)?[..]).ok()?;
        let pairs: Vec<&str> = (0..hex.len())
            .step_by(2)
            .map(|at| &hex[at..at + 2])
            .collect();
        Some(pairs.join(":"))
    }
}

fn decode(key: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD
        .decode(key)
        .ok()
        .filter(|bytes| !bytes.is_empty())
}

fn is_key_type(word: &str) -> bool {
    ["ssh-", "ecdsa-", "sk-", "rsa-sha2-"]
        .iter()
        .any(|start| word.starts_with(start))
        && word
            .chars()
            .all(|letter| letter.is_ascii_alphanumeric() || "-@.".contains(letter))
}

/// A key type's full name.
fn key_type(name: &str) -> Result<String> {
    Ok(match name {
        "r" | "rsa" => "ssh-rsa",
        "d" | "dsa" | "dss" => "ssh-dss",
        "e" | "ecdsa" => "ecdsa-sha2-nistp256",
        "ed25519" => "ssh-ed25519",
        full if is_key_type(full) => full,
        _ => bail!("Incorrect encryption key type '{name}'."),
    }
    .to_owned())
}
