//! Folders and what they hold.

use std::fs::{DirBuilder, Metadata};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, RenameFlags};
use rustix::io::Errno;

use super::path::realpath;
use super::{At, Mode, Perms, check_removable, found, lstat, open, replace, symlink};

pub struct Entry {
    pub path: PathBuf,
    /// Of the entry itself, if it is a link.
    pub meta: Metadata,
}

/// All below `root`, in order of name, each folder before what it holds. Links are not followed.
/// A `depth` of 1 gives the root's own entries alone.
pub fn walk(root: impl AsRef<Path>, depth: Option<usize>) -> io::Result<Vec<Entry>> {
    let mut entries = Vec::new();
    descend(root.as_ref(), depth.unwrap_or(usize::MAX), &mut entries)?;
    Ok(entries)
}

fn descend(folder: &Path, depth: usize, entries: &mut Vec<Entry>) -> io::Result<()> {
    if depth == 0 {
        return Ok(());
    }
    let Some(listing) = found(folder.read_dir()).at("list", folder)? else {
        return Ok(());
    };
    let paths = listing
        .map(|entry| Ok(entry?.path()))
        .collect::<io::Result<Vec<_>>>();
    let mut paths = paths.at("list", folder)?;
    paths.sort();
    for path in paths {
        let Some(meta) = lstat(&path)? else { continue };
        let inner = meta.is_dir().then(|| path.clone());
        entries.push(Entry { path, meta });
        if let Some(inner) = inner {
            descend(&inner, depth - 1, entries)?;
        }
    }
    Ok(())
}

/// Makes `folder` and its missing parents. Those that it makes get `perms`.
pub fn make_dirs(folder: impl AsRef<Path>, perms: Perms) -> io::Result<()> {
    let ancestors = folder.as_ref().ancestors();
    let missing: Vec<_> = ancestors
        .take_while(|path| !path.as_os_str().is_empty() && !path.is_dir())
        .collect();
    for path in missing.into_iter().rev() {
        let made = if perms == Perms::KEEP {
            std::fs::create_dir(path).at("make the directory", path)
        } else {
            make_dir_with(path, perms)
        };
        if !path.is_dir() {
            made?;
        }
    }
    Ok(())
}

/// The folder gets its name last. No later run would correct a parent that a kill left closed.
fn make_dir_with(path: &Path, perms: Perms) -> io::Result<()> {
    let first_mode = if perms.mode.is_some() { 0o700 } else { 0o777 };
    let draft = path.with_file_name(format!(".rsalt-{:016x}~", rand::random::<u64>()));
    DirBuilder::new()
        .mode(first_mode)
        .create(&draft)
        .at("make the directory", path)?;
    let named = perms.apply(&draft).and_then(|()| {
        match rustix::fs::renameat_with(CWD, &draft, CWD, path, RenameFlags::NOREPLACE) {
            Err(Errno::INVAL | Errno::NOSYS) => std::fs::rename(&draft, path),
            other => Ok(other?),
        }
    });
    if named.is_err() {
        // The first error is the one to tell.
        let _ = std::fs::remove_dir(&draft);
    }
    named.at("make the directory", path)
}

/// Removes a file, a link or a whole tree, and tells whether there was one. It refuses `/`, and a
/// tree in which something is mounted.
pub fn remove(path: impl AsRef<Path>) -> io::Result<bool> {
    // Without its last slash, the name of a link means the link and not the folder behind it.
    let path: PathBuf = path.as_ref().components().collect();
    match lstat(&path)? {
        None => return Ok(false),
        Some(meta) if !meta.is_dir() => std::fs::remove_file(&path),
        Some(_) => {
            check_removable(&path)?;
            std::fs::remove_dir_all(&path)
        }
    }
    .at("remove", &path)?;
    Ok(true)
}

/// Copies a file, a link or a tree, with modes and times. `owner` gives each copy's owner from
/// its original.
pub fn copy_tree(from: &Path, to: &Path, owner: &dyn Fn(&Metadata) -> Perms) -> io::Result<()> {
    let meta = from.symlink_metadata().at("read", from)?;
    let perms = owner(&meta).with_mode(Some(Mode::of(&meta)));
    if meta.is_symlink() {
        symlink(from.read_link().at("read", from)?, to)?;
        return perms.apply(to);
    }
    if meta.is_dir() {
        if realpath(to).starts_with(realpath(from)) {
            return Err(io::Error::other("it cannot be copied into itself")).at("copy", from);
        }
        make_dirs(to, Perms::KEEP.with_mode(Some(Mode::new(0o700))))?;
        for entry in walk(from, Some(1))? {
            let name = entry.path.file_name().unwrap_or_default();
            copy_tree(&entry.path, &to.join(name), owner)?;
        }
        perms.apply(to)?;
    } else if meta.is_file() {
        replace(to, &mut open(from)?, perms)?;
    } else {
        return Err(io::Error::other("it is a device, pipe or socket")).at("copy", from);
    }
    copy_times(&meta, to)
}

pub(super) fn copy_times(meta: &Metadata, to: &Path) -> io::Result<()> {
    let time = |tv_sec, tv_nsec| rustix::fs::Timespec { tv_sec, tv_nsec };
    let times = rustix::fs::Timestamps {
        last_access: time(meta.atime(), meta.atime_nsec()),
        last_modification: time(meta.mtime(), meta.mtime_nsec()),
    };
    rustix::fs::utimensat(CWD, to, &times, rustix::fs::AtFlags::SYMLINK_NOFOLLOW)
        .at("set the times of", to)
}
