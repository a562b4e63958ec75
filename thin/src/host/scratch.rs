//! Files that are our own: temporary ones, and the caches and notes of the state folder. To write
//! them is no change to the host, so a check may, and nothing is kept to undo it.

#![allow(clippy::disallowed_methods, reason = "the lowest layer")]

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, fchown};
use std::path::Path;

use tempfile::{NamedTempFile, TempDir};

use super::fs::{self, Perms};
use super::leftovers;

pub fn write(path: impl AsRef<Path>, mut content: &[u8], perms: Perms) -> io::Result<()> {
    fill(path.as_ref(), &mut content, perms)
}

pub fn copy(from: impl AsRef<Path>, to: impl AsRef<Path>, perms: Perms) -> io::Result<()> {
    fill(to.as_ref(), &mut fs::open(from)?, perms)
}

pub fn fill(path: &Path, content: &mut dyn Read, perms: Perms) -> io::Result<()> {
    fs::replace(path, content, perms)
}

/// Empties a file that exists, and so keeps the locks on it.
pub fn create(path: &Path) -> io::Result<File> {
    File::create(path)
}

/// Makes it if it is missing. It can be read too.
pub fn open_to_append(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    options.read(true).append(true).create(true).mode(0o600);
    options.open(path)
}

pub fn make_dirs(folder: impl AsRef<Path>, perms: Perms) -> io::Result<()> {
    fs::make_dirs(folder, perms)
}

pub fn symlink(target: &Path, path: &Path) -> io::Result<()> {
    fs::symlink(target, path)
}

pub fn remove(path: impl AsRef<Path>) -> io::Result<bool> {
    fs::remove(path)
}

pub fn set_perms(path: &Path, perms: Perms) -> io::Result<()> {
    perms.apply(path)
}

/// Lets only its owner, or else `uid`, read and run a file.
pub fn make_runnable(file: &File, uid: Option<u32>) -> io::Result<()> {
    file.set_permissions(PermissionsExt::from_mode(0o500))?;
    uid.map_or(Ok(()), |uid| fchown(file, Some(uid), None))
}

/// A file for a user's command to read, under the name that Salt gives it.
pub fn draft_in(folder: &Path, suffix: &str) -> io::Result<NamedTempFile> {
    let mut name = tempfile::Builder::new();
    name.prefix("__salt.tmp.")
        .suffix(suffix)
        .tempfile_in(folder)
}

/// A file with no name.
pub fn unnamed_in(folder: &Path) -> io::Result<File> {
    tempfile::tempfile_in(folder)
}

/// It goes when it is dropped, or after a kill with the next job.
pub fn folder() -> io::Result<TempDir> {
    tempfile::tempdir().inspect(|folder| leftovers::note_temporary(folder.path()))
}

/// As [`folder`].
pub fn file() -> io::Result<NamedTempFile> {
    NamedTempFile::new().inspect(|file| leftovers::note_temporary(file.path()))
}
