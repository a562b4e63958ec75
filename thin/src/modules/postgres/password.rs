//! Passwords are hashed here, so that the server and its log never see them.

use std::num::NonZeroU32;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use md5::Md5;
use ring::{hmac, pbkdf2};
use sha2::{Digest, Sha256};

use crate::prelude::*;

const SCRAM: &str = "SCRAM-SHA-256$";
const ROUNDS: NonZeroU32 = NonZeroU32::new(4096).unwrap();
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
            Self::Scram => Ok(scram(password, &rand::random::<[u8; 16]>(), ROUNDS)),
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
        Some(scram(
            password,
            &BASE64.decode(salt).ok()?,
            NonZeroU32::new(rounds)?,
        ))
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
fn scram(password: &str, salt: &[u8], rounds: NonZeroU32) -> String {
    // As the server does, it takes a password that SASLprep refuses as it is.
    let password = stringprep::saslprep(password).unwrap_or(password.into());
    let (mut salted, method) = ([0; 32], pbkdf2::PBKDF2_HMAC_SHA256);
    pbkdf2::derive(method, rounds, salt, password.as_bytes(), &mut salted);
    let key = hmac::Key::new(hmac::HMAC_SHA256, &salted);
    let stored = BASE64.encode(Sha256::digest(hmac::sign(&key, b"Client Key")));
    let server = BASE64.encode(hmac::sign(&key, b"Server Key"));
    format!("{SCRAM}{rounds}:{}${stored}:{server}", BASE64.encode(salt))
}

#[cfg(test)]
mod tests {
    /// The verifier is Python's, from `hashlib.pbkdf2_hmac`.
    #[test]
    fn a_verifier_matches_its_password_alone() {
        let stored = "SCRAM-SHA-256$16:c2FsdA==$tTvrAc0MKQ38x71LwOWRAYlYcGIQEQVxmVwTQbJoQxc=:K37cD9ELu/dWvq/08icCbwyjFIPK6U/i1FepwCsJmQ8=";
        assert!(super::matches("a", "pencil", stored, None));
        assert!(!super::matches("a", "pen", stored, None));
    }
}
