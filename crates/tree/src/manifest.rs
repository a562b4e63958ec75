use std::collections::{BTreeMap, BTreeSet};
use std::fs::Metadata;
use std::ops::Bound;
use std::os::unix::fs::MetadataExt;

use serde::{Deserialize, Serialize};

use crate::{Digest, Lookup, LookupKind};

/// Every file that one host may ask for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    /// In the order of `file_roots`.
    pub environments: Vec<Environment>,
    /// The questions that it holds the answers to. `None` if it lists the whole tree.
    pub answered: Option<BTreeSet<Lookup>>,
}

/// One `saltenv`. Paths are relative, with `/` between their parts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Environment {
    pub name: String,
    pub files: BTreeMap<String, FileEntry>,
    /// All folders, the empty ones included.
    pub dirs: BTreeSet<String>,
    /// The paths that are symbolic links, with their targets as written.
    pub symlinks: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileEntry {
    pub size: u64,
    /// Permission bits.
    pub mode: u32,
    pub content: Content,
}

/// What stands for a file's content in a host's cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Content {
    /// The SHA-256 of the content.
    Hashed(Digest),
    /// A digest of the file's identity, size and times, for a tree that is read where it stands.
    Stamped(Digest),
    /// A file that this host may know the name of, and no more.
    Withheld,
}

impl FileEntry {
    pub fn new(metadata: &Metadata, content: Content) -> Self {
        Self {
            size: metadata.size(),
            mode: metadata.mode() & 0o7777,
            content,
        }
    }
}

impl Content {
    /// The name of the content in a cache.
    pub fn key(self) -> Option<Digest> {
        match self {
            Self::Hashed(key) | Self::Stamped(key) => Some(key),
            Self::Withheld => None,
        }
    }
}

impl Manifest {
    /// The environment of this name, or the catch-all `__env__`.
    pub fn environment(&self, name: &str) -> Option<&Environment> {
        let named = |name: &str| self.environments.iter().find(|env| env.name == name);
        named(name).or_else(|| named("__env__"))
    }

    /// Whether what it lists, or leaves out, is the true answer.
    pub fn answers(&self, lookup: &Lookup) -> bool {
        let Some(answered) = &self.answered else {
            return true;
        };
        let Lookup { env, kind, path } = lookup;
        let ends = path.match_indices('/').map(|(end, _)| end);
        let mut folders = [0]
            .into_iter()
            .chain(ends.filter(|_| *kind != LookupKind::SlsNames));
        answered.contains(lookup)
            || folders
                .any(|end| answered.contains(&Lookup::new(LookupKind::Folder, env, &path[..end])))
    }

    /// A file whose content is here, and is missing or different in `other`.
    pub fn first_file_unlike(&self, other: &Self) -> Option<&str> {
        self.environments.iter().find_map(|env| {
            let differs = |(path, entry): &(&String, &FileEntry)| {
                let theirs = other.entry(&env.name, path).map(|it| it.content.key());
                entry.content.key().is_some() && theirs != Some(entry.content.key())
            };
            env.files
                .iter()
                .find(differs)
                .map(|(path, _)| path.as_str())
        })
    }

    pub fn entry(&self, env: &str, path: &str) -> Option<&FileEntry> {
        self.environment(env)?.files.get(path)
    }
}

impl Environment {
    /// The files at any depth below a folder; all files for the empty path.
    pub fn files_under<'a>(
        &'a self,
        dir: &str,
    ) -> impl Iterator<Item = (&'a String, &'a FileEntry)> + use<'a> {
        let prefix = match dir.trim_matches('/') {
            "" => String::new(),
            dir => format!("{dir}/"),
        };
        self.files
            .range::<str, _>((Bound::Included(prefix.as_str()), Bound::Unbounded))
            .take_while(move |(path, _)| path.starts_with(&prefix))
    }
}
