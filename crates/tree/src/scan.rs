//! Walks the root folders of one environment.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::{Content, Digest, Environment, FileEntry};

/// The most files that one environment may hold.
pub const MAX_FILES: usize = 200_000;
const VERSION_CONTROL: [&str; 5] = [".git", ".hg", ".svn", ".bzr", "_darcs"];

#[derive(Debug, thiserror::Error)]
pub enum ScanError {
    #[error("cannot read {}: {source}", path.display())]
    Unreadable { path: PathBuf, source: io::Error },
    #[error(
        "{} brings its environment past {MAX_FILES} files; narrow file_roots or set file_ignore_glob",
        root.display()
    )]
    TooManyFiles { root: PathBuf },
}

/// What to do with a symbolic link in a root.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Symlinks {
    Follow,
    /// Serve links to files, and do not descend into links to folders.
    FilesOnly,
    Ignore,
}

/// A file on this machine.
pub struct Found {
    pub location: PathBuf,
    pub metadata: Metadata,
}

/// Changes whenever the file is replaced or written to.
pub fn stamp(m: &Metadata) -> Digest {
    let identity = [m.dev(), m.ino(), m.size()].map(u64::to_le_bytes);
    let times = [m.mtime(), m.mtime_nsec(), m.ctime(), m.ctime_nsec()].map(i64::to_le_bytes);
    Digest::of(&[identity.as_flattened(), times.as_flattened()].concat())
}

impl Found {
    pub fn stamp(&self) -> Digest {
        stamp(&self.metadata)
    }

    pub fn entry(&self, content: Content) -> FileEntry {
        FileEntry::new(&self.metadata, content)
    }
}

/// The merged view of an environment's roots, in which the first root wins. A name that is not
/// UTF-8 is listed with U+FFFD in place of its odd bytes.
pub struct Listing<F = Found> {
    pub files: BTreeMap<String, F>,
    pub dirs: BTreeSet<String>,
    pub symlinks: BTreeMap<String, String>,
}

impl Default for Listing {
    fn default() -> Self {
        Self {
            files: BTreeMap::new(),
            dirs: BTreeSet::new(),
            symlinks: BTreeMap::new(),
        }
    }
}

impl<F> Listing<F> {
    /// The environment that holds each file to which `entry` gives an entry.
    pub fn environment(
        &self,
        name: &str,
        mut entry: impl FnMut(&str, &F) -> Option<FileEntry>,
    ) -> Environment {
        let files = self.files.iter();
        let files = files.filter_map(|(path, file)| Some((path.clone(), entry(path, file)?)));
        Environment {
            name: name.to_owned(),
            files: files.collect(),
            dirs: self.dirs.clone(),
            symlinks: self.symlinks.clone(),
        }
    }
}

impl Listing {
    pub fn map<F>(self, change: impl Fn(Found) -> F) -> Listing<F> {
        let files = self.files.into_iter();
        Listing {
            files: files.map(|(path, found)| (path, change(found))).collect(),
            dirs: self.dirs,
            symlinks: self.symlinks,
        }
    }

    /// Adds what `lower` has and this lacks.
    pub fn underlay(&mut self, mut lower: Self) {
        lower
            .symlinks
            .retain(|path, _| !self.files.contains_key(path));
        lower.files.append(&mut self.files);
        lower.dirs.append(&mut self.dirs);
        lower.symlinks.append(&mut self.symlinks);
        *self = lower;
    }

    /// Leaves out the paths that `ignored` picks, and all that is below them.
    #[must_use]
    pub fn without(mut self, ignored: &dyn Fn(&str) -> bool) -> Self {
        let is_served = |path: &str| {
            let folders = path.match_indices('/').map(|(end, _)| &path[..end]);
            !folders.chain([path]).any(ignored)
        };
        self.files.retain(|path, _| is_served(path));
        self.dirs.retain(|path| is_served(path));
        self.symlinks.retain(|path, _| is_served(path));
        self
    }

    fn add(&mut self, path: String, entry: &DirEntry) {
        if entry.path_is_symlink()
            && let Ok(target) = entry.path().read_link()
        {
            let target = target.to_string_lossy().into_owned();
            self.symlinks.entry(path.clone()).or_insert(target);
        }
        match entry.path().metadata() {
            Ok(metadata) if metadata.is_dir() => {
                self.dirs.insert(path);
            }
            Ok(metadata) if metadata.is_file() => {
                let location = entry.path().to_owned();
                self.files
                    .entry(path)
                    .or_insert(Found { location, metadata });
            }
            // Sockets, devices and dangling links have no content to serve.
            _ => {}
        }
    }
}

/// Lists `roots`, leaving out version-control folders and the relative paths that `ignored`
/// picks. A root that does not exist is empty.
pub fn scan(
    roots: &[PathBuf],
    symlinks: Symlinks,
    ignored: &dyn Fn(&str) -> bool,
) -> Result<Listing, ScanError> {
    let mut listing = Listing::default();
    for root in roots {
        let is_served = |entry: &DirEntry| {
            let hidden = VERSION_CONTROL
                .iter()
                .any(|name| entry.file_name() == *name)
                || (symlinks == Symlinks::Ignore && entry.path_is_symlink());
            !hidden && relative(root, entry.path()).is_some_and(|path| !ignored(&path))
        };
        let walk = WalkDir::new(root)
            .min_depth(1)
            .follow_links(symlinks == Symlinks::Follow);
        for entry in walk.into_iter().filter_entry(is_served) {
            match entry {
                Ok(entry) => {
                    if let Some(path) = relative(root, entry.path()) {
                        listing.add(path.into_owned(), &entry);
                    }
                }
                Err(error) => {
                    // It cannot be followed here, but may lead somewhere on a host.
                    if let Some(link) = error.path().filter(|_| error.depth() > 0)
                        && let (Some(path), Ok(target)) = (relative(root, link), link.read_link())
                        && !ignored(&path)
                    {
                        let target = target.to_string_lossy().into_owned();
                        listing.symlinks.entry(path.into_owned()).or_insert(target);
                    }
                    tolerate(error, root, ignored)?;
                }
            }
            if listing.files.len() > MAX_FILES {
                return Err(ScanError::TooManyFiles { root: root.clone() });
            }
        }
    }
    Ok(listing)
}

/// Passes over link loops and what is gone. An unreadable folder is an error, since a
/// `file.recurse` with `clean` would take its files for deleted.
fn tolerate(
    error: walkdir::Error,
    root: &Path,
    ignored: &dyn Fn(&str) -> bool,
) -> Result<(), ScanError> {
    let path = error.path().unwrap_or(root).to_owned();
    let is_ignored = relative(root, &path).is_some_and(|path| ignored(&path));
    match error.into_io_error() {
        Some(source) if source.kind() == io::ErrorKind::PermissionDenied && !is_ignored => {
            Err(ScanError::Unreadable { path, source })
        }
        _ => Ok(()),
    }
}

fn relative<'a>(root: &Path, path: &'a Path) -> Option<Cow<'a, str>> {
    Some(path.strip_prefix(root).ok()?.to_string_lossy())
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn first_root_wins_and_hidden_files_stay_out() {
        let top = tempfile::tempdir().unwrap();
        for file in ["a/x", "a/.git/config", "a/y.swp", "b/x", "b/d/z", "b/dz"] {
            let path = top.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, file).unwrap();
        }
        symlink("..", top.path().join("b/d/loop")).unwrap();
        symlink("gone", top.path().join("b/dangling")).unwrap();
        let roots = ["a", "missing", "b"].map(|root| top.path().join(root));

        let listing = scan(&roots, Symlinks::Follow, &|path| path.ends_with(".swp")).unwrap();

        assert_eq!(Vec::from_iter(listing.files.keys()), ["d/z", "dz", "x"]);
        assert_eq!(listing.files["x"].location, top.path().join("a/x"));
        let env = listing.environment("base", |_, found| {
            Some(found.entry(Content::Stamped(found.stamp())))
        });
        let under = Vec::from_iter(env.files_under("d").map(|(path, _)| path));
        assert_eq!(under, ["d/z"]);
    }
}
