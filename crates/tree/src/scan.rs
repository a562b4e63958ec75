//! Walks the root folders of one environment.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::{Content, Digest, Entry, Environment};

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

impl Found {
    /// Changes whenever the file is replaced or written to.
    pub fn stamp(&self) -> Digest {
        let m = &self.metadata;
        let identity = (m.dev(), m.ino(), m.size());
        let times = (m.mtime(), m.mtime_nsec(), m.ctime(), m.ctime_nsec());
        Digest::of(format!("{identity:?}{times:?}").as_bytes())
    }

    pub fn entry(&self, content: Content) -> Entry {
        Entry {
            size: self.metadata.size(),
            mode: self.metadata.mode() & 0o7777,
            content,
        }
    }
}

/// The merged view of an environment's roots, in which the first root wins.
#[derive(Default)]
pub struct Listing {
    pub files: BTreeMap<String, Found>,
    pub dirs: BTreeSet<String>,
    pub symlinks: BTreeMap<String, String>,
}

impl Listing {
    /// The environment that holds each file to which `content` gives a content.
    pub fn environment(
        &self,
        name: &str,
        mut content: impl FnMut(&str, &Found) -> Option<Content>,
    ) -> Environment {
        let files = self.files.iter().filter_map(|(path, found)| {
            content(path, found).map(|content| (path.clone(), found.entry(content)))
        });
        Environment {
            name: name.to_owned(),
            files: files.collect(),
            dirs: self.dirs.clone(),
            symlinks: self.symlinks.clone(),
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
            !hidden && relative(root, entry.path()).is_some_and(|path| !ignored(path))
        };
        let walk = WalkDir::new(root)
            .min_depth(1)
            .follow_links(symlinks == Symlinks::Follow);
        for entry in walk.into_iter().filter_entry(is_served) {
            match entry {
                Ok(entry) => {
                    if let Some(path) = relative(root, entry.path()) {
                        listing.add(path.to_owned(), &entry);
                    }
                }
                Err(error) => tolerate(error, root, ignored)?,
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
    let is_ignored = relative(root, &path).is_some_and(ignored);
    match error.into_io_error() {
        Some(source) if source.kind() == io::ErrorKind::PermissionDenied && !is_ignored => {
            Err(ScanError::Unreadable { path, source })
        }
        _ => Ok(()),
    }
}

fn relative<'a>(root: &Path, path: &'a Path) -> Option<&'a str> {
    path.strip_prefix(root).ok()?.to_str()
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
        let env = listing.environment("base", |_, found| Some(Content::Stamped(found.stamp())));
        let under = Vec::from_iter(env.files_under("d").map(|(path, _)| path));
        assert_eq!(under, ["d/z"]);
    }
}
