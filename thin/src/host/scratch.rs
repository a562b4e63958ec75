//! Files that are our own: temporary ones, and the caches and notes of the state folder. To write
//! them is no change to the host, so a check may, and nothing is kept to undo it.

use std::io::{self, Read};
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

pub fn make_dirs(folder: impl AsRef<Path>, perms: Perms) -> io::Result<()> {
    fs::make_dirs(folder, perms)
}

pub fn remove(path: impl AsRef<Path>) -> io::Result<bool> {
    fs::remove(path)
}

/// It goes when it is dropped, or after a kill with the next job.
pub fn folder() -> io::Result<TempDir> {
    tempfile::tempdir().inspect(|folder| leftovers::note_temporary(folder.path()))
}

/// As [`folder`].
pub fn file() -> io::Result<NamedTempFile> {
    NamedTempFile::new().inspect(|file| leftovers::note_temporary(file.path()))
}
