//! Replacing and moving whole trees. What is replaced goes only once its replacement is whole.

use std::fs::{DirBuilder, File};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, RenameFlags};
use rustix::io::Errno;
use sha2::{Digest, Sha256};

use super::guard::{check_move, check_removable, check_replacement, is_mount_point};
use super::replica::{Attributes, Replicator};
use super::{At, Perms, copy_tree, lstat, open, remove, same_content, walk};

/// The same for the same key, so that a later run finds what a killed one left.
pub(super) fn hidden_name(key: &[u8]) -> String {
    format!(".rsalt-{}~", hex::encode(&Sha256::digest(key)[..8]))
}

pub(super) fn make_private(folder: &Path) -> io::Result<()> {
    DirBuilder::new().mode(0o700).create(folder)
}

/// A private folder beside a path, for its new or old content. It goes when this is dropped.
pub(super) struct Staging {
    folder: PathBuf,
    is_kept: bool,
    _lock: File,
}

impl Staging {
    pub fn folder_for(path: &Path) -> PathBuf {
        path.with_file_name(hidden_name(path.file_name().unwrap_or_default().as_bytes()))
    }

    pub fn beside(path: &Path) -> io::Result<Self> {
        let folder = Self::folder_for(path);
        loop {
            let is_new = match make_private(&folder) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => false,
                other => other.at("write", path).map(|()| true)?,
            };
            let Some(meta) = lstat(&folder)? else {
                continue;
            };
            if !is_new && (!meta.is_dir() || meta.uid() != rustix::process::geteuid().as_raw()) {
                remove(&folder)?;
                continue;
            }
            let lock = open(&folder)?;
            // Waits for another writer of this path. NFS cannot lock a folder, and does without.
            let _ = lock.lock();
            let locked = lock.metadata()?.ino();
            if lstat(&folder)?.is_none_or(|meta| meta.ino() != locked) {
                continue;
            }
            if is_new {
                return Ok(Self {
                    folder,
                    is_kept: false,
                    _lock: lock,
                });
            }
            remove(&folder)?;
        }
    }

    fn keep(mut self) {
        self.is_kept = true;
    }

    pub fn new_content(&self) -> PathBuf {
        self.folder.join("new")
    }

    pub fn old_content(&self) -> PathBuf {
        self.folder.join("old")
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        if !self.is_kept {
            // What stays goes with the next write of the same path.
            let _ = remove(&self.folder);
        }
    }
}

/// Puts `new` in the place of `to`, on the same file system. What was there ends at `new`, at
/// `spare` or nowhere.
pub(super) fn swap_in(new: &Path, to: &Path, spare: &Path) -> io::Result<()> {
    let is_folder = |path| Ok::<_, io::Error>(lstat(path)?.map(|meta| meta.is_dir()));
    if let (_, None) | (Some(false), Some(false)) = (is_folder(new)?, is_folder(to)?) {
        return std::fs::rename(new, to).at("write", to);
    }
    match rustix::fs::renameat_with(CWD, new, CWD, to, RenameFlags::EXCHANGE) {
        // NFS and old kernels cannot exchange.
        Err(Errno::INVAL | Errno::NOSYS) => {
            std::fs::rename(to, spare).at("replace", to)?;
            let placed = std::fs::rename(new, to).at("write", to);
            placed.or_else(|error| std::fs::rename(spare, to).and(Err(error)))
        }
        // An overlay cannot rename a folder of its lower layer.
        Err(Errno::XDEV) => remove(to).and_then(|_| std::fs::rename(new, to).at("write", to)),
        other => other.at("replace", to),
    }
}

/// Puts what `make` makes, at the path that it is given, in the place of whatever is at `to`.
pub fn replace_with(to: &Path, make: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
    check_removable(to)?;
    let staging = Staging::beside(to)?;
    make(&staging.new_content())?;
    swap_in(&staging.new_content(), to, &staging.old_content())
}

/// Puts a copy of `from` in the place of whatever is at `to`. `top` is for its top alone.
pub fn replace_tree(from: &Path, to: &Path, owner: Perms, top: Perms) -> io::Result<()> {
    check_replacement(from, to)?;
    replace_with(to, |copy| {
        copy_tree(from, copy, &|_| owner)?;
        top.apply(copy)
    })
}

/// Lets `make` fill the place of what is at `path`, which is put back if that fails.
pub fn displacing<T, E: From<io::Error>>(
    path: &Path,
    make: impl FnOnce() -> Result<T, E>,
) -> Result<T, E> {
    check_removable(path)?;
    let staging = Staging::beside(path)?;
    let old = staging.old_content();
    match std::fs::rename(path, &old) {
        // An overlay cannot rename a folder of its lower layer.
        Err(error) if error.kind() == ErrorKind::CrossesDevices => copy_and_remove(path, &old)?,
        other => other.at("replace", path)?,
    }
    let made = make();
    if made.is_err()
        && let Err(error) = remove(path).and_then(|_| std::fs::rename(&old, path))
    {
        // The staging folder holds the only copy now.
        staging.keep();
        return Err(error).at(&format!("move {} back to", old.display()), path)?;
    }
    made
}

fn copy_and_remove(from: &Path, to: &Path) -> io::Result<()> {
    copy_faithfully(from, to)?;
    remove(from).map(drop)
}

/// Moves as `mv` does: a folder at `to` must be empty.
pub fn move_path(from: impl AsRef<Path>, to: impl AsRef<Path>) -> io::Result<()> {
    let (from, to) = (plain(from.as_ref()), plain(to.as_ref()));
    let action = format!("move {} to", from.display());
    check_move(from, to)?;
    match rename(from, to) {
        Err(error) if error.kind() == ErrorKind::CrossesDevices => {
            let is_folder = from.symlink_metadata().at("read", from)?.is_dir();
            match lstat(to)? {
                Some(old) if old.is_dir() && !is_folder => Err(Errno::ISDIR).at(&action, to),
                Some(old) if !old.is_dir() && is_folder => Err(Errno::NOTDIR).at(&action, to),
                Some(old) if old.is_dir() && to.read_dir()?.next().is_some() => {
                    Err(Errno::NOTEMPTY).at(&action, to)
                }
                _ => move_by_copy(from, to),
            }
        }
        other => other.at(&action, to),
    }
}

/// Moves `from` into the place of whatever is at `to`.
pub fn move_over(from: &Path, to: &Path) -> io::Result<()> {
    let (from, to) = (plain(from), plain(to));
    check_move(from, to)?;
    let attempt = || rename(from, to).at(&format!("move {} to", from.display()), to);
    let moved = match attempt() {
        // No exchange: after a kill, the next run would move the old content back.
        Err(error) if is_taken(error.kind()) => displacing(to, attempt),
        other => other,
    };
    match moved {
        Err(error) if error.kind() == ErrorKind::CrossesDevices => move_by_copy(from, to),
        other => other,
    }
}

/// Whether a rename failed because of what is at its target.
pub(super) fn is_taken(kind: ErrorKind) -> bool {
    use ErrorKind::{AlreadyExists, DirectoryNotEmpty, IsADirectory, NotADirectory};
    matches!(
        kind,
        AlreadyExists | DirectoryNotEmpty | IsADirectory | NotADirectory
    )
}

/// The system call alone does nothing if both are names of one file.
pub(super) fn rename(from: &Path, to: &Path) -> io::Result<()> {
    std::fs::rename(from, to)?;
    match (lstat(from)?, lstat(to)?) {
        (Some(old), Some(new)) if !old.is_dir() && old.nlink() > 1 && old.ino() == new.ino() => {
            std::fs::remove_file(from)
        }
        _ => Ok(()),
    }
}

/// Without a last slash, which would lead through a link.
pub(super) fn plain(path: &Path) -> &Path {
    path.components().as_path()
}

fn move_by_copy(from: &Path, to: &Path) -> io::Result<()> {
    check_removable(from)?;
    // Both come first: a source that cannot be removed is not copied, and `finish_move` knows an
    // interrupted move by them.
    let (source, target) = (Staging::beside(from)?, Staging::beside(to)?);
    if is_mount_point(to) {
        super::replace(to, &mut open(from)?, Perms::KEEP)?;
    } else {
        copy_faithfully(from, &target.new_content())?;
        swap_in(&target.new_content(), to, &target.old_content())?;
    }
    let retired = rustix::fs::syncfs(open(&target.folder)?)
        .at("write", to)
        .and_then(|()| retire(from, &source));
    if retired.is_err() {
        source.keep();
    }
    retired
}

/// Takes a tree away in one step, so that no later run mistakes a part of it for the whole.
fn retire(path: &Path, staging: &Staging) -> io::Result<()> {
    match std::fs::rename(path, staging.old_content()) {
        Err(error) if error.kind() == ErrorKind::CrossesDevices => remove(path).map(drop),
        other => other.at("remove", path),
    }
}

/// `to` is in a staging folder.
fn copy_faithfully(from: &Path, to: &Path) -> io::Result<()> {
    Replicator::default().copy(from, to, Attributes::OfOriginal)?;
    rustix::fs::syncfs(open(to.parent().unwrap_or(to))?).at("copy", from)
}

/// `from` and all below it, each with its counterpart at `to`.
fn pairs(from: &Path, to: &Path) -> io::Result<Vec<(PathBuf, PathBuf)>> {
    let mut pairs = vec![(from.to_owned(), to.to_owned())];
    if !from.is_symlink() {
        for entry in walk(from, None)? {
            let counterpart = to.join(entry.path.strip_prefix(from).map_err(io::Error::other)?);
            pairs.push((entry.path, counterpart));
        }
    }
    Ok(pairs)
}

/// Whether a move was killed after its copy was in place, and only its source is left to remove.
pub fn is_half_moved(from: &Path, to: &Path) -> io::Result<bool> {
    let (from, to) = (plain(from), plain(to));
    if lstat(Staging::folder_for(from))?.is_none() || lstat(to)?.is_none() {
        return Ok(false);
    }
    if lstat(from)?.is_none() {
        return Ok(true);
    }
    check_move(from, to)?;
    for (original, copy) in pairs(from, to)? {
        let is_same = match (lstat(&original)?, lstat(&copy)?) {
            (Some(old), Some(new)) if old.file_type() != new.file_type() => false,
            (Some(old), Some(_)) if old.is_symlink() => {
                original.read_link()? == copy.read_link()?
            }
            (Some(old), Some(_)) if old.is_file() => {
                same_content(&mut open(&original)?, &mut open(&copy)?)?
            }
            (_, new) => new.is_some(),
        };
        if !is_same {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Ends a move of which [`is_half_moved`] holds.
pub fn finish_move(from: &Path, to: &Path) -> io::Result<()> {
    let (from, to) = (plain(from), plain(to));
    // Opening them clears what the killed move left.
    let (source, _target) = (Staging::beside(from)?, Staging::beside(to)?);
    lstat(from)?.map_or(Ok(()), |_| retire(from, &source))
}
