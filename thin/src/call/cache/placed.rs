//! Large files that stand in their places on the host, and so need no copy in the cache.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File, Metadata, TryLockError};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rsalt_tree::{Digest, FileEntry};

use super::{FOLDER, FileCache, Stamp, stamp};
use crate::host::fs::delta::open_plain;
use crate::host::state_dir;

/// File times are coarse: within this many seconds, a second write may leave the same stamp.
const SETTLES_IN: i64 = 2;

#[derive(Default)]
pub struct Placed {
    /// The files outside the cache that this job has hashed, by their device and stamp.
    digests: HashMap<(u64, Stamp), Digest>,
    /// Where each content was last put or seen.
    places: HashMap<Digest, (PathBuf, Metadata)>,
    /// What the job reads from the cache for other ends, and will again.
    wanted: HashSet<Digest>,
    /// A shared lock on the cache's folder, which keeps other jobs from dropping large files.
    lease: Option<File>,
}

impl FileCache {
    /// Whether the host's file at `path` has this content.
    pub fn is_at(&self, entry: &FileEntry, path: &Path) -> bool {
        let found = self.digest_at(path, entry.size);
        let is_there = found.is_some() && found == entry.content.key();
        if is_there {
            self.note_place(entry, path);
        }
        is_there
    }

    fn digest_at(&self, path: &Path, size: u64) -> Option<Digest> {
        let file = open_plain(path)?;
        let meta = file.metadata().ok().filter(|it| it.len() == size)?;
        let identity = (meta.dev(), stamp(&meta));
        if let Some(digest) = self.placed.lock().digests.get(&identity) {
            return Some(*digest);
        }
        let is_settled = jiff::Timestamp::now().as_second() - meta.ctime() > SETTLES_IN;
        let digest = Digest::of_reader(&file).ok()?;
        if is_settled {
            self.placed.lock().digests.insert(identity, digest);
        }
        Some(digest)
    }

    pub fn note_place(&self, entry: &FileEntry, path: &Path) {
        if let Some((key, meta)) = entry.content.key().zip(path.metadata().ok()) {
            (self.placed.lock().places).insert(key, (path.to_owned(), meta));
        }
    }

    /// Keeps a large file in the cache, even if it is in a place of its own too.
    pub fn retain(&self, entry: &FileEntry) {
        self.lease();
        self.placed.lock().wanted.extend(entry.content.key());
    }

    /// Call this before looking for a large file. Without it, the file may go while it is in use.
    pub fn lease(&self) {
        let take = || {
            let folder = File::open(state_dir::ensure_child(&self.state_dir, FOLDER).ok()?).ok()?;
            folder.lock_shared().ok().map(|()| folder)
        };
        let lease = &mut self.placed.lock().lease;
        *lease = lease.take().or_else(take);
    }

    /// Runs after a job. What it leaves to another job, that one or the next drops.
    pub fn drop_second_copies(&self) {
        let placed = std::mem::take(&mut *self.placed.lock());
        drop(placed.lease);
        let folder = (!placed.places.is_empty()).then(|| File::open(self.folder()?).ok());
        let Some(folder) = folder.flatten() else {
            return;
        };
        if matches!(folder.try_lock(), Err(TryLockError::WouldBlock)) {
            return;
        }
        let look = |it: &Metadata| (it.ino(), it.len(), it.modified().ok());
        for (key, (place, then)) in &placed.places {
            // A second link is a name that `cp.cache_file` gave out.
            let is_spare = |cached: &PathBuf| cached.metadata().is_ok_and(|it| it.nlink() == 1);
            if let Some(cached) = self.path(*key).filter(is_spare)
                && !placed.wanted.contains(key)
                && place.metadata().is_ok_and(|now| look(&now) == look(then))
            {
                // One that stays costs only space.
                let _ = fs::remove_file(cached);
            }
        }
    }
}
