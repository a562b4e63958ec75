//! Which jobs have a living controller. The kernel's file locks say so, and cannot go stale.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::jobs::store::Claim;
use crate::serve::make_private_dir;

struct LockedFile {
    path: PathBuf,
    _file: File,
}

pub fn take(store: &Path, name: &str) -> io::Result<Option<Claim>> {
    let folder = claims(store);
    make_private_dir(&folder)?;
    let path = folder.join(name);
    let file = File::create(&path)?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => return Ok(None),
        locked => locked?,
    }
    // The last holder may have removed the file between our open and our lock.
    let is_current = fs::metadata(&path)
        .is_ok_and(|named| file.metadata().is_ok_and(|held| held.ino() == named.ino()));
    Ok(is_current.then(|| Box::new(LockedFile { path, _file: file }) as Claim))
}

pub(super) fn is_held(store: &Path, name: &str) -> bool {
    let file = File::open(claims(store).join(name));
    file.is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

fn claims(store: &Path) -> PathBuf {
    store.with_file_name("jobs-running")
}

impl Drop for LockedFile {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
