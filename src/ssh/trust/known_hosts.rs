//! One known_hosts file: read once, searched for each host, and added to.

use std::collections::HashMap;
use std::fs::{DirBuilder, File};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::sync::Arc;

use encoding_rs::{Encoding, UTF_8};
use rsalt_net::known_hosts::{HashedName, Role, fields, hashed};
use russh::keys::ssh_key::public::KeyData;
use russh::keys::{PublicKey, parse_public_key_base64};

use crate::ssh::options::matches_list;

/// A line that speaks of the host that was looked up.
pub struct KnownKey {
    pub role: Role,
    pub key: KeyData,
    pub file: Arc<Path>,
    pub line: usize,
}

struct Line {
    role: Role,
    /// Decoded only if the line matches.
    key: Arc<str>,
    number: usize,
}

pub struct KnownHosts {
    path: Arc<Path>,
    by_name: HashMap<String, Vec<Line>>,
    by_pattern: Vec<(String, Line)>,
    by_hash: Vec<(HashedName, Line)>,
    bytes_read: u64,
    lines_read: usize,
    is_utf16: bool,
    lacks_newline: bool,
}

impl KnownHosts {
    /// A file that is missing, or in a folder closed to us, is an empty one.
    pub fn load(path: &Path) -> io::Result<Self> {
        let mut hosts = Self {
            path: path.into(),
            by_name: HashMap::new(),
            by_pattern: Vec::new(),
            by_hash: Vec::new(),
            bytes_read: 0,
            lines_read: 0,
            is_utf16: false,
            lacks_newline: false,
        };
        match std::fs::read(path) {
            Ok(bytes) => hosts.absorb(&bytes)?,
            Err(_) if !path.exists() => {}
            Err(error) => return Err(error),
        }
        Ok(hosts)
    }

    fn absorb(&mut self, bytes: &[u8]) -> io::Result<()> {
        let Some(&last) = bytes.last() else {
            return Ok(());
        };
        let text = rsalt_yaml::decode_lossy(bytes).map_err(io::Error::other)?;
        self.bytes_read += bytes.len() as u64;
        self.is_utf16 |= Encoding::for_bom(bytes).is_some_and(|(it, _)| it != UTF_8);
        self.lines_read -= usize::from(self.lacks_newline);
        self.lacks_newline = last != b'\n';
        for line in text.lines() {
            self.lines_read += 1;
            self.index(line);
        }
        Ok(())
    }

    /// Like OpenSSH, passes over a line that it cannot read.
    fn index(&mut self, text: &str) -> Option<()> {
        let (role, [names, _, key]) = fields(text)?;
        let key: Arc<str> = key.into();
        let line = || Line {
            role,
            key: key.clone(),
            number: self.lines_read,
        };
        if let Some(hashed) = HashedName::parse(names) {
            self.by_hash.push((hashed, line()));
        } else if names.contains(['*', '?', '!']) {
            self.by_pattern.push((names.to_lowercase(), line()));
        } else {
            for name in names.split(',') {
                self.by_name
                    .entry(name.to_lowercase())
                    .or_default()
                    .push(line());
            }
        }
        Some(())
    }

    pub fn lookup(&self, name: &str) -> Vec<KnownKey> {
        let named = self.by_name.get(name).into_iter().flatten();
        let matched = self
            .by_pattern
            .iter()
            .filter(|(patterns, _)| matches_list(patterns.split(','), name));
        let hashed = self.by_hash.iter().filter(|(hashed, _)| hashed.is(name));
        let lines = named
            .chain(matched.map(|(_, line)| line))
            .chain(hashed.map(|(_, line)| line));
        let entry = |line: &Line| {
            let key = parse_public_key_base64(&line.key).ok()?.key_data().clone();
            Some(KnownKey {
                role: line.role,
                key,
                file: self.path.clone(),
                line: line.number,
            })
        };
        lines.filter_map(entry).collect()
    }

    /// Trusts the key for the rest of the job, even if it then cannot be saved.
    pub fn add(&mut self, name: &str, key: &KeyData, hash_name: bool) -> io::Result<()> {
        let public = PublicKey::from(key.clone())
            .to_openssh()
            .map_err(io::Error::other)?;
        let saved = self.append(name, key, &public, hash_name);
        if let Some(encoded) = public.split(' ').nth(1) {
            let line = Line {
                role: Role::Host,
                key: encoded.into(),
                number: self.lines_read + 1,
            };
            self.by_name.entry(name.into()).or_default().push(line);
        }
        saved
    }

    /// Under a lock, and after reading what other runs have added, so no key is written twice.
    fn append(
        &mut self,
        name: &str,
        key: &KeyData,
        public: &str,
        hash_name: bool,
    ) -> io::Result<()> {
        if self.is_utf16 {
            return Err(io::Error::new(
                ErrorKind::InvalidData,
                "it is saved as UTF-16",
            ));
        }
        if let Some(folder) = self.path.parent() {
            DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(folder)?;
        }
        let mut file = File::options()
            .read(true)
            .append(true)
            .create(true)
            .open(&self.path)?;
        // Where locks are lacking, a single appending write still cannot tear a line.
        let _ = file.lock();
        let mut added = Vec::new();
        file.seek(SeekFrom::Start(self.bytes_read))?;
        file.read_to_end(&mut added)?;
        self.absorb(&added)?;
        if self
            .lookup(name)
            .iter()
            .any(|entry| entry.role == Role::Host && entry.key == *key)
        {
            return Ok(());
        }
        let name = if hash_name {
            hashed(name, rand::random())
        } else {
            name.into()
        };
        let separator = if self.lacks_newline { "\n" } else { "" };
        file.write_all(format!("{separator}{name} {public}\n").as_bytes())
    }
}
