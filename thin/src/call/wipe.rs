//! `--wipe`: takes the thin and the file cache off the host.

#![allow(clippy::disallowed_methods, reason = "files of the state folder")]

use std::fs::{self, File};
use std::path::Path;

use super::cache::FileCache;
use crate::host::state_dir;

/// A file that asks the last job that ends to remove the caches.
const OWED: &str = "wipe-owed";

/// Keeps the caches in place for one job, by a shared lock on the state folder.
pub struct CacheUse<'a> {
    state_dir: &'a Path,
    lock: Option<File>,
}

impl<'a> CacheUse<'a> {
    pub fn begin(state_dir: &'a Path) -> Self {
        let folder = state_dir::is_private(state_dir).then(|| File::open(state_dir));
        let lock = folder.and_then(Result::ok);
        let lock = lock.filter(|folder| folder.lock_shared().is_ok());
        Self { state_dir, lock }
    }

    pub fn end(self) {
        drop(self.lock);
        if self.state_dir.join(OWED).exists() {
            remove_unused_caches(self.state_dir);
        }
    }
}

fn remove_unused_caches(state_dir: &Path) {
    if let Ok(folder) = File::open(state_dir)
        && folder.try_lock().is_ok()
    {
        let _ = FileCache::new(state_dir).remove();
        let _ = crate::bridge::remove_cache(state_dir);
        let _ = fs::remove_file(state_dir.join(OWED));
    }
}

/// Removes only what we made. Job records stay, since they keep a job from running twice. Caches
/// that other jobs are using go when those have ended.
pub fn wipe(salt_call: Option<&Path>, state_dir: &Path) {
    if state_dir::is_private(state_dir) {
        let _ = File::create(state_dir.join(OWED));
        remove_unused_caches(state_dir);
    }
    if let Some(version_dir) = uploaded_to(salt_call) {
        let _ = fs::remove_file(version_dir.join("salt-call"));
        let _ = fs::remove_file(version_dir.join("stamp"));
        // Each of these stays if anything else is in it.
        for dir in version_dir.ancestors().take(2) {
            let _ = fs::remove_dir(dir);
        }
    }
}

/// The folder of this version in the thin's folder, unless a package installed it.
pub fn uploaded_to(salt_call: Option<&Path>) -> Option<&Path> {
    let folder = salt_call?.parent()?;
    let name = folder.file_name()?.as_encoded_bytes();
    name.starts_with(b"rsalt-").then_some(folder)
}
