//! Checksums of files, and the ways in which a state may give one.

use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::str::FromStr;

use sha2::digest::DynDigest;

use super::{At, CHUNK, open};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Algorithm {
    Md5,
    Sha1,
    Sha224,
    Sha256,
    Sha384,
    Sha512,
}

/// Each algorithm with its name and the number of its hex digits.
const ALGORITHMS: [(Algorithm, &str, usize); 6] = [
    (Algorithm::Md5, "md5", 32),
    (Algorithm::Sha1, "sha1", 40),
    (Algorithm::Sha224, "sha224", 56),
    (Algorithm::Sha256, "sha256", 64),
    (Algorithm::Sha384, "sha384", 96),
    (Algorithm::Sha512, "sha512", 128),
];

impl Algorithm {
    pub fn name(self) -> &'static str {
        ALGORITHMS[self as usize].1
    }

    /// The digest of a stream, in lower-case hex.
    pub fn of(self, content: &mut dyn Read) -> io::Result<String> {
        let mut hasher: Box<dyn DynDigest> = match self {
            Self::Md5 => Box::<md5::Md5>::default(),
            Self::Sha1 => Box::<sha1::Sha1>::default(),
            Self::Sha224 => Box::<sha2::Sha224>::default(),
            Self::Sha256 => Box::<sha2::Sha256>::default(),
            Self::Sha384 => Box::<sha2::Sha384>::default(),
            Self::Sha512 => Box::<sha2::Sha512>::default(),
        };
        let mut content = BufReader::with_capacity(CHUNK, content);
        loop {
            let chunk = content.fill_buf()?;
            let length = chunk.len();
            if length == 0 {
                return Ok(hex::encode(hasher.finalize()));
            }
            hasher.update(chunk);
            content.consume(length);
        }
    }

    pub fn of_file(self, path: impl AsRef<Path>) -> io::Result<String> {
        self.of(&mut open(&path)?).at("read", path)
    }
}

impl FromStr for Algorithm {
    type Err = io::Error;

    fn from_str(name: &str) -> io::Result<Self> {
        let known = ALGORITHMS
            .iter()
            .find(|entry| entry.1.eq_ignore_ascii_case(name));
        known.map(|entry| entry.0).ok_or_else(|| {
            let names = ALGORITHMS.map(|entry| entry.1).join(", ");
            io::Error::other(format!(
                "Invalid hash type '{name}'. Supported hash types are: {names}."
            ))
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checksum {
    pub algorithm: Algorithm,
    /// In lower case.
    pub hex: String,
}

impl Checksum {
    fn from_hex(hex: &str) -> Option<Self> {
        let &(algorithm, ..) = ALGORITHMS.iter().find(|entry| entry.2 == hex.len())?;
        let is_hex = hex.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_hex.then(|| Self {
            algorithm,
            hex: hex.to_lowercase(),
        })
    }

    /// Finds a checksum in the text of a file such as `SHA256SUMS`: that on the line of the first
    /// of `names` that has one, or else the first of all.
    pub fn find(listing: &str, names: &[&str]) -> Option<Self> {
        let sums: Vec<_> = listing
            .lines()
            .filter_map(|line| {
                let mut words = line.split(|c: char| !c.is_ascii_alphanumeric());
                Some((line.trim(), words.find_map(Self::from_hex)?))
            })
            .collect();
        let is_about = |line: &str, name: &str| {
            line.strip_suffix(name)
                .is_some_and(|rest| rest.ends_with([' ', '\t', '/', '\\', '*']))
                || line
                    .strip_prefix(name)
                    .is_some_and(|rest| rest.starts_with([' ', '\t']))
                || line.contains(&format!("({name})"))
        };
        let mut names = names.iter().filter(|name| !name.is_empty());
        let named = names.find_map(|name| sums.iter().find(|(line, _)| is_about(line, name)));
        named.or(sums.first()).map(|(_, sum)| sum.clone())
    }

    pub fn matches(&self, path: impl AsRef<Path>) -> io::Result<bool> {
        Ok(self.algorithm.of_file(path)? == self.hex)
    }
}

/// Takes `<hex>`, `<type>=<hex>` or `<type>:<hex>`.
impl FromStr for Checksum {
    type Err = io::Error;

    fn from_str(text: &str) -> io::Result<Self> {
        let (name, hex) = text.split_once(['=', ':']).unwrap_or(("", text));
        let named = (!name.is_empty())
            .then(|| name.trim().parse::<Algorithm>())
            .transpose()?;
        let Some(sum) = Self::from_hex(hex.trim()) else {
            let lengths = ALGORITHMS
                .map(|(_, name, length)| format!("{name} ({length})"))
                .join(", ");
            return Err(io::Error::other(format!(
                "Source hash {text} format is invalid. Give a hash, <hash_type>=<hash>, or the \
                 path or URL of a file of hashes. The hash types and their lengths are: {lengths}."
            )));
        };
        match named {
            Some(named) if named != sum.algorithm => Err(io::Error::other(format!(
                "Invalid length ({}) for hash type '{}'. A hash of that length is '{}'.",
                sum.hex.len(),
                named.name(),
                sum.algorithm.name()
            ))),
            _ => Ok(sum),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listing_gives_the_line_of_the_name() {
        let [a, b, c] = ["a", "B", "c"].map(|digit| digit.repeat(32));
        let listing =
            format!("# sums\r\n{a}  my-app.tgz\r\n{b} *dist/app.tgz\r\nMD5 (app.zip) = {c}\r\n");
        let find = |name| Checksum::find(&listing, &["", name]).unwrap().hex;
        assert_eq!(
            [find("app.tgz"), find("app.zip"), find("other")],
            [b.to_lowercase(), c, a]
        );
        assert!(
            "sha256=00112233445566778899aabbccddeeff"
                .parse::<Checksum>()
                .is_err()
        );
    }
}
