//! The hashes of `caching_sha2_password`. A login cannot test the password of an account that is
//! for another host, and a wrong one counts towards locking it.

use sha2::{Digest, Sha256};

use crate::modules::account::sha256_text;

const SALT_LENGTH: usize = 20;

/// Whether `stored`, which is `$A$`, thousands of rounds, `$`, salt and digest, is a hash of the
/// password. `None` if it has another form.
pub fn verify(stored: &[u8], password: &str) -> Option<bool> {
    let (rounds, rest) = stored.strip_prefix(b"$A$")?.split_at_checked(3)?;
    let rounds = usize::from_str_radix(str::from_utf8(rounds).ok()?, 16).ok()? * 1000;
    let (salt, digest) = rest.strip_prefix(b"$")?.split_at_checked(SALT_LENGTH)?;
    Some(sha256_text(&sha256_crypt(password.as_bytes(), salt, rounds)).as_bytes() == digest)
}

/// SHA-crypt. The `sha-crypt` crate cuts a salt at the standard's 16 bytes, and MySQL does not.
fn sha256_crypt(password: &[u8], salt: &[u8], rounds: usize) -> [u8; 32] {
    let hash = |parts: &[&[u8]]| -> [u8; 32] { Sha256::digest(parts.concat()).into() };
    let stretched =
        |digest: [u8; 32], length| Vec::from_iter(digest.into_iter().cycle().take(length));

    let alternate = hash(&[password, salt, password]);
    let mut first = [password, salt, &stretched(alternate, password.len())].concat();
    let mut bits = password.len();
    while bits > 0 {
        first.extend_from_slice(if bits & 1 == 1 { &alternate } else { password });
        bits >>= 1;
    }
    let mut digest = hash(&[&first]);
    let salt = stretched(hash(&vec![salt; 16 + usize::from(digest[0])]), salt.len());
    let password = stretched(hash(&vec![password; password.len()]), password.len());
    for round in 0..rounds {
        let (head, tail): (&[u8], &[u8]) = match round % 2 {
            0 => (&digest, &password),
            _ => (&password, &digest),
        };
        let salt: &[u8] = if round % 3 == 0 { &[] } else { &salt };
        let middle: &[u8] = if round % 7 == 0 { &[] } else { &password };
        digest = hash(&[head, salt, middle, tail]);
    }
    digest
}
