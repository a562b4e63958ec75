//! The lines of OpenSSH's known_hosts files.

use base64::prelude::{BASE64_STANDARD as BASE64, Engine};
use hmac::{Hmac, KeyInit, Mac};
use sha1::Sha1;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Host,
    Authority,
    Revoked,
}

/// A line's role, and its names, key type and key. `None` for a comment or a broken line.
pub fn fields(line: &str) -> Option<(Role, [&str; 3])> {
    let mut words = line.split_whitespace();
    let (role, names) = match words.next()? {
        "@cert-authority" => (Role::Authority, words.next()?),
        "@revoked" => (Role::Revoked, words.next()?),
        other if other.starts_with(['#', '@']) => return None,
        names => (Role::Host, names),
    };
    Some((role, [names, words.next()?, words.next()?]))
}

/// A name that is written as `|1|SALT|HASH`.
pub struct HashedName(Hmac<Sha1>, Vec<u8>);

impl HashedName {
    pub fn parse(names: &str) -> Option<Self> {
        let (salt, hash) = names.strip_prefix("|1|")?.split_once('|')?;
        let hasher = Hmac::new_from_slice(&BASE64.decode(salt).ok()?).ok()?;
        Some(Self(hasher, BASE64.decode(hash).ok()?))
    }

    pub fn is(&self, name: &str) -> bool {
        self.0.clone().chain_update(name).finalize().into_bytes()[..] == self.1[..]
    }
}

pub fn hashed(name: &str, salt: [u8; 20]) -> String {
    let hasher = Hmac::<Sha1>::new_from_slice(&salt).expect("HMAC takes a key of any length");
    let hash = hasher.chain_update(name).finalize().into_bytes();
    format!("|1|{}|{}", BASE64.encode(salt), BASE64.encode(hash))
}
