//! Paths as a config file writes them.

use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};

pub fn home() -> PathBuf {
    std::env::home_dir().unwrap_or_else(|| "/".into())
}

pub fn expand_home(path: impl AsRef<Path>) -> PathBuf {
    let path = path.as_ref();
    path.strip_prefix("~")
        .map_or_else(|_| path.to_owned(), |rest| home().join(rest))
}

/// With `~` expanded, and from the working directory.
pub fn absolute(path: impl AsRef<Path>) -> PathBuf {
    let path = expand_home(path);
    std::path::absolute(&path)
        .unwrap_or(path)
        .components()
        .collect()
}

/// A path moved under `root_dir`, unless it is there already.
pub fn under(root_dir: &Path, path: &Path) -> PathBuf {
    match path.starts_with(root_dir) {
        true => path.to_owned(),
        false => root_dir.join(path.strip_prefix("/").unwrap_or(path)),
    }
}

/// Whether this user may write to a path, or make it.
pub fn can_write(path: &Path) -> bool {
    let nearest = path.ancestors().find(|path| path.exists());
    nearest.is_some_and(|path| access(path, Access::WRITE_OK).is_ok())
}
