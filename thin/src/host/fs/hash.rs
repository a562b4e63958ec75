//! Checksums of files, and the ways in which a state may give one.

use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::str::FromStr;

use rsalt_sls::functions::hashes::{ALGORITHMS, hasher};
use rsalt_tree::Digest;
use sha2::{Digest as _, Sha256};

use super::{At, CHUNK, open};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Algorithm(&'static str);

impl Algorithm {
    pub const MD5: Self = Self("md5");
    pub const SHA256: Self = Self("sha256");

    pub fn name(self) -> &'static str {
        self.0
    }

    fn hex_digits(self) -> usize {
        hasher(self.0).map_or(0, |hasher| 2 * hasher.output_size())
    }

    /// The digest of a stream, in lower-case hex.
    pub fn of(self, content: &mut dyn Read) -> io::Result<String> {
        let mut hasher = hasher(self.0).map_err(io::Error::other)?;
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
            .into_iter()
            .find(|it| it.eq_ignore_ascii_case(name));
        known.map(Self).ok_or_else(|| {
            let names = ALGORITHMS.join(", ");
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
        let is_hex = hex.bytes().all(|byte| byte.is_ascii_hexdigit());
        let fits = |it: &Algorithm| is_hex && it.hex_digits() == hex.len();
        Some(Self {
            algorithm: ALGORITHMS.into_iter().map(Algorithm).find(fits)?,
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
                .map(|name| format!("{name} ({})", Algorithm(name).hex_digits()))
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

/// Content that fails in place of its end, as [`io::ErrorKind::InvalidData`], unless it has a digest.
pub struct Verified<R> {
    content: R,
    hash: Sha256,
    digest: Digest,
}

impl<R> Verified<R> {
    pub fn new(content: R, digest: Digest) -> Self {
        let hash = Sha256::new();
        Self {
            content,
            hash,
            digest,
        }
    }
}

impl<R: Read> Read for Verified<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.content.read(buffer)?;
        self.hash.update(&buffer[..count]);
        let has_ended = count == 0 && !buffer.is_empty();
        if has_ended && Digest(self.hash.clone().finalize().into()) != self.digest {
            let why = "what came has the wrong checksum";
            return Err(io::Error::new(io::ErrorKind::InvalidData, why));
        }
        Ok(count)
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
