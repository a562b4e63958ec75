//! Password hashes in the `$5$` and `$6$` forms of `crypt`.

use sha_crypt::{Params, sha256_crypt, sha512_crypt};

use crate::prelude::*;

const DIGITS: &[u8; 64] = b"./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
const SALT_LENGTH: usize = 16;

pub fn hash(password: &str, salt: Option<&str>, algorithm: &str) -> Result<String> {
    let salt = match salt {
        Some(salt) => salt.chars().take(SALT_LENGTH).collect(),
        None => random_salt(),
    };
    let (secret, params) = (password.as_bytes(), Params::new(5000)?);
    Ok(match algorithm {
        "sha256" => {
            let digest = sha256_crypt(secret, salt.as_bytes(), params);
            format!("$5${salt}${}", sha256_text(&digest))
        }
        "sha512" => {
            let digest = sha512_crypt(secret, salt.as_bytes(), params);
            format!(
                "$6${salt}${}{}",
                shuffled(&digest, 1),
                digits(&digest[63..], 2)
            )
        }
        _ => bail!("The algorithm '{algorithm}' is not supported; use sha256 or sha512"),
    })
}

/// A digest as a `$5$` hash spells it.
pub fn sha256_text(digest: &[u8; 32]) -> String {
    shuffled(digest, 2) + &digits(&[digest[31], digest[30]], 3)
}

/// Hashes with the salt of `current` where it can, so that an unchanged password stays unchanged.
pub fn hash_like(password: &str, current: &str) -> Result<String> {
    match current.split('$').collect::<Vec<_>>()[..] {
        [_, "5", salt, _] => hash(password, Some(salt), "sha256"),
        [_, "6", salt, _] => hash(password, Some(salt), "sha512"),
        _ => hash(password, None, "sha512"),
    }
}

fn random_salt() -> String {
    let digit = |_| char::from(DIGITS[rand::random_range(0..DIGITS.len())]);
    (0..SALT_LENGTH).map(digit).collect()
}

/// The format takes one byte from each third of the digest, and rotates each next triple further.
fn shuffled(digest: &[u8], turn: usize) -> String {
    let third = digest.len() / 3;
    let triple = |index: usize| {
        let mut bytes = [
            digest[index],
            digest[index + third],
            digest[index + 2 * third],
        ];
        bytes.rotate_left(index * turn % 3);
        digits(&bytes, 4)
    };
    (0..third).map(triple).collect()
}

fn digits(bytes: &[u8], count: usize) -> String {
    let number = bytes
        .iter()
        .fold(0, |number, &byte| number << 8 | usize::from(byte));
    (0..count)
        .map(|place| char::from(DIGITS[(number >> (6 * place)) % 64]))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The first examples of the SHA-crypt specification.
    #[test]
    fn hashes_match_the_specification() {
        for known in [
            "$5$saltstring$5B8vYYiY.CVt1RlTTf8KbXBH3hsxY/GNooZaBBGWEc5",
            "$6$saltstring$svn8UoSVapNtMuq1ukKS4tPQd8iKwSMHWjl/O817G3uBnIFNjnQJuesI68u4OTLiBFdcbYEdFCoEOfaS35inz1",
        ] {
            assert_eq!(hash_like("Hello world!", known).unwrap(), known);
        }
    }
}
