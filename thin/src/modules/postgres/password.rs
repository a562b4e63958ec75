//! Passwords are hashed here, so that the server and its log never see them.

use std::io::Read;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use hmac::{Hmac, KeyInit, Mac};
use md5::Md5;
use sha2::{Digest, Sha256};

use crate::host::fs;
use crate::prelude::*;

const SCRAM: &str = "SCRAM-SHA-256$";
const ROUNDS: u32 = 4096;
/// A role can store any number of rounds in its own verifier.
const MAX_ROUNDS: u32 = 1_000_000;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Encryption {
    #[default]
    Md5,
    Scram,
    /// The server hashes it, in the way that it is set to.
    ByServer,
}

impl Arg for Encryption {
    fn from_value(value: Value) -> Result<Self> {
        match (value.as_str(), value.as_bool()) {
            (Some("md5"), _) | (_, Some(true)) => Ok(Self::Md5),
            (Some("scram-sha-256"), _) => Ok(Self::Scram),
            (_, Some(false)) => Ok(Self::ByServer),
            _ => Err(Error::invalid("expected scram-sha-256, md5, True or False")),
        }
    }
}

impl Encryption {
    pub fn hash(self, role: &str, password: &str) -> Result<String> {
        match self {
            _ if is_hashed(password) => Ok(password.to_owned()),
            Self::ByServer => Ok(password.to_owned()),
            Self::Md5 => Ok(md5(role, password)),
            Self::Scram => {
                let mut salt = [0; 16];
                fs::open("/dev/urandom")?.read_exact(&mut salt)?;
                scram(password, &salt, ROUNDS)
            }
        }
    }
}

/// With no `wanted` method, either kind of hash will do.
pub fn matches(role: &str, password: &str, stored: &str, wanted: Option<Encryption>) -> bool {
    let rehashed = || {
        let (rounds, salt) = stored
            .strip_prefix(SCRAM)?
            .split_once('$')?
            .0
            .split_once(':')?;
        let rounds = rounds.parse().ok().filter(|rounds| *rounds <= MAX_ROUNDS)?;
        scram(password, &BASE64.decode(salt).ok()?, rounds).ok()
    };
    stored == password
        || (wanted != Some(Encryption::Scram) && stored == md5(role, password))
        || (wanted != Some(Encryption::Md5) && rehashed().is_some_and(|hash| hash == stored))
}

fn is_hashed(password: &str) -> bool {
    let is_digest = |digits: &str| digits.len() == 32 && hex::decode(digits).is_ok();
    password.starts_with(SCRAM) || password.strip_prefix("md5").is_some_and(is_digest)
}

fn md5(role: &str, password: &str) -> String {
    format!(
        "md5{}",
        hex::encode(Md5::digest(format!("{password}{role}")))
    )
}

/// The verifier of RFC 5803.
fn scram(password: &str, salt: &[u8], rounds: u32) -> Result<String> {
    let sign = |key: &Hmac<Sha256>, message: &[u8]| {
        key.clone().chain_update(message).finalize().into_bytes()
    };
    // As the server does, it takes a password that SASLprep refuses as it is.
    let password = stringprep::saslprep(password).unwrap_or(password.into());
    let key = Hmac::new_from_slice(password.as_bytes())?;
    let mut block = sign(&key, &[salt, &1u32.to_be_bytes()].concat());
    let mut salted = block;
    for _ in 1..rounds {
        block = sign(&key, &block);
        salted
            .iter_mut()
            .zip(block)
            .for_each(|(sum, byte)| *sum ^= byte);
    }
    let key = Hmac::new_from_slice(&salted)?;
    let stored = BASE64.encode(Sha256::digest(sign(&key, b"Client Key")));
    let server = BASE64.encode(sign(&key, b"Server Key"));
    Ok(format!(
        "{SCRAM}{rounds}:{}${stored}:{server}",
        BASE64.encode(salt)
    ))
}
