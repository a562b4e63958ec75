//! The private folder for what must survive a reboot: job records, stored grains, cached files.

#![allow(clippy::disallowed_methods, reason = "files of the state folder")]

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use rustix::process::geteuid;

#[derive(Debug, thiserror::Error)]
pub enum StateDirError {
    #[error("cannot make {}: {source}; set state_dir in the roster to a folder that can be written to", path.display())]
    Unmade { path: PathBuf, source: io::Error },
    #[error("{} is not a folder that only this user can open; fix it, or set state_dir in the roster", .0.display())]
    NotPrivate(PathBuf),
}

/// Picks the folder without making it. One that exists always wins, since a job that is looked
/// up in the wrong place would seem never to have run.
pub fn locate(configured: Option<&str>) -> PathBuf {
    if let Some(path) = configured {
        return std::path::absolute(path).unwrap_or_else(|_| path.into());
    }
    let uid = geteuid();
    let usual = if uid.is_root() {
        Some(PathBuf::from("/var/lib/rsalt"))
    } else {
        let home = std::env::var_os("HOME").map(PathBuf::from);
        let own_home =
            home.filter(|home| fs::metadata(home).is_ok_and(|m| m.uid() == uid.as_raw()));
        own_home.map(|home| home.join(".local/state/rsalt"))
    };
    let spare = PathBuf::from(format!("/var/tmp/rsalt-{}", uid.as_raw()));
    match usual {
        Some(usual) if usual.exists() || (!is_private(&spare) && can_be_made(&usual)) => usual,
        _ => spare,
    }
}

/// Makes `path` and its parents where they are missing, and checks that it is ours alone.
pub fn ensure(path: &Path) -> Result<(), StateDirError> {
    if fs::symlink_metadata(path).is_err() {
        let made = DirBuilder::new().recursive(true).mode(0o700).create(path);
        made.map_err(|source| StateDirError::Unmade {
            path: path.to_owned(),
            source,
        })?;
    }
    if is_private(path) {
        Ok(())
    } else {
        Err(StateDirError::NotPrivate(path.to_owned()))
    }
}

/// A private folder of this name inside the state folder.
pub fn ensure_child(state_dir: &Path, name: &str) -> Result<PathBuf, StateDirError> {
    let child = state_dir.join(name);
    ensure(state_dir)?;
    ensure(&child)?;
    Ok(child)
}

pub fn is_private(path: &Path) -> bool {
    let is_ours = |m: &fs::Metadata| m.uid() == geteuid().as_raw();
    fs::symlink_metadata(path).is_ok_and(|m| is_ours(&m))
        && fs::metadata(path).is_ok_and(|m| m.is_dir() && is_ours(&m) && m.mode() & 0o077 == 0)
}

fn can_be_made(path: &Path) -> bool {
    let nearest = path.ancestors().find(|dir| dir.exists());
    nearest.is_some_and(|dir| rustix::fs::access(dir, rustix::fs::Access::WRITE_OK).is_ok())
}
