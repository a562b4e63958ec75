//! Which jobs have a living controller. The kernel's file locks say so, and cannot go stale.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rsalt_wire::Jid;

use super::{Result, Store, StoreError};
use crate::serve::make_private_dir;

/// Held while a process runs or collects a job.
pub struct Claim {
    path: PathBuf,
    _file: File,
}

impl Store {
    pub fn claim(&self, jid: &Jid) -> Result<Claim> {
        // `is_claimed` holds the lock for a moment, and must not be taken for an owner.
        for _ in 0..20 {
            match self
                .try_claim(jid.as_str())
                .map_err(|error| self.failed(error))?
            {
                Some(claim) => return Ok(claim),
                None => std::thread::sleep(Duration::from_millis(5)),
            }
        }
        Err(StoreError::Claimed(jid.clone()))
    }

    /// A lock for a task that is not a job. Its name must hold a dot, which no jid does.
    pub async fn wait_for_claim(&self, name: &str) -> Result<Claim> {
        loop {
            match self.try_claim(name).map_err(|error| self.failed(error))? {
                Some(claim) => return Ok(claim),
                None => tokio::time::sleep(Duration::from_millis(20)).await,
            }
        }
    }

    pub fn is_claimed(&self, jid: &Jid) -> bool {
        is_held(&self.0.path, jid.as_str())
    }

    /// Takes the lock of this name, unless someone has it.
    fn try_claim(&self, name: &str) -> io::Result<Option<Claim>> {
        let folder = claims(&self.0.path);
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
        Ok(is_current.then(|| Claim { path, _file: file }))
    }
}

pub(super) fn is_held(store: &Path, name: &str) -> bool {
    let file = File::open(claims(store).join(name));
    file.is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

fn claims(store: &Path) -> PathBuf {
    store.with_file_name("jobs-running")
}

impl Drop for Claim {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
