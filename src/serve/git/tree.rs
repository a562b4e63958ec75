//! A commit as a listing of files. Its links are followed inside the commit alone, so a repository
//! cannot name a file of the controller's.

use std::collections::BTreeMap;
use std::fs;
use std::io;

use rsalt_tree::{Address, Found, Listing, MAX_FILES};

use super::repository::{Blob, Repository};

/// As in Linux.
const MAX_LINK_HOPS: usize = 40;

/// The part of a commit that is served, and where it appears.
pub struct Mount {
    pub root: String,
    pub mountpoint: String,
}

impl Mount {
    pub fn new(root: Option<String>, mountpoint: Option<String>) -> Self {
        let clean = |path: Option<String>| {
            let path = path.unwrap_or_default();
            let parts = Address::without_scheme(&path).split('/');
            Vec::from_iter(parts.filter(|part| !matches!(*part, "" | "." | ".."))).join("/")
        };
        Self {
            root: clean(root),
            mountpoint: clean(mountpoint),
        }
    }
}

/// Empty if the commit lacks the mount's root.
pub fn list(repository: &Repository, commit: &str, mount: &Mount) -> io::Result<Listing> {
    let blobs = repository.blobs(commit)?;
    let links = || blobs.iter().filter(|(_, blob)| blob.is_link());
    repository.extract(links().map(|(_, blob)| blob))?;
    let target = |(path, blob): (&String, &Blob)| {
        let bytes = fs::read(repository.location(blob))?;
        Ok((path.clone(), String::from_utf8_lossy(&bytes).into_owned()))
    };
    let mut walk = Walk {
        blobs: &blobs,
        targets: links().map(target).collect::<io::Result<_>>()?,
        files: Vec::new(),
        listing: Listing::default(),
        open: Vec::new(),
    };
    if let Some(root) = walk.real_path(&mount.root) {
        walk.add_folder(&root, &mount.mountpoint)?;
    }
    repository.extract(walk.files.iter().map(|(_, blob)| *blob))?;
    let mut listing = walk.listing;
    for (path, blob) in walk.files {
        let folders = path.match_indices('/').map(|(end, _)| &path[..end]);
        listing.dirs.extend(folders.map(str::to_owned));
        let location = repository.location(blob);
        let metadata = location.metadata()?;
        listing.files.insert(path, Found { location, metadata });
    }
    Ok(listing)
}

struct Walk<'a> {
    blobs: &'a BTreeMap<String, Blob>,
    /// The text of each link.
    targets: BTreeMap<String, String>,
    files: Vec<(String, &'a Blob)>,
    listing: Listing,
    /// The folders being added, which a link must not enter again.
    open: Vec<String>,
}

impl Walk<'_> {
    fn add_folder(&mut self, real: &str, shown: &str) -> io::Result<()> {
        let (prefix, shown, blobs) = (as_prefix(real), as_prefix(shown), self.blobs);
        self.open.push(prefix.clone());
        let inside = blobs.range(prefix.clone()..);
        for (path, blob) in inside.take_while(|(path, _)| path.starts_with(&prefix)) {
            if self.files.len() + self.listing.symlinks.len() > MAX_FILES {
                let message = format!("a commit holds more than {MAX_FILES} files");
                return Err(io::Error::other(message));
            }
            let name = format!("{shown}{}", &path[prefix.len()..]);
            let Some(target) = self.targets.get(path) else {
                self.files.push((name, blob));
                continue;
            };
            self.listing.symlinks.insert(name.clone(), target.clone());
            let Some(real) = self.real_path(path) else {
                continue;
            };
            let folder = as_prefix(&real);
            if let Some(blob) = blobs.get(&real) {
                self.files.push((name, blob));
            } else if !path.starts_with(&folder)
                && !self.open.contains(&folder)
                && self.open.len() < MAX_LINK_HOPS
            {
                self.add_folder(&real, &name)?;
            }
        }
        self.open.pop();
        Ok(())
    }

    /// A path with its links followed. `None` if they loop or leave the commit.
    fn real_path(&self, path: &str) -> Option<String> {
        let mut ahead = Vec::from_iter(path.rsplit('/'));
        let (mut real, mut hops) = (Vec::new(), 0);
        while let Some(part) = ahead.pop() {
            match part {
                "" | "." => continue,
                ".." => _ = real.pop()?,
                name => real.push(name),
            }
            if let Some(target) = self.targets.get(&real.join("/")) {
                hops += 1;
                if hops > MAX_LINK_HOPS || target.starts_with('/') {
                    return None;
                }
                real.pop();
                ahead.extend(target.rsplit('/'));
            }
        }
        Some(real.join("/"))
    }
}

fn as_prefix(folder: &str) -> String {
    match folder {
        "" => String::new(),
        _ => format!("{folder}/"),
    }
}
