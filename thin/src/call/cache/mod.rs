//! The host's copies of `salt://` files and manifests, each named by its digest.

#![allow(clippy::disallowed_methods, reason = "files of the state folder")]

mod placed;
mod trim;

use std::collections::HashMap;
use std::fs::{self, File, Metadata};
use std::io::{self, BufReader, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use rsalt_tree::{Digest, FileEntry, Manifest};
use tempfile::NamedTempFile;

use crate::host::fs::hash::Verified;
use crate::host::state_dir;
use crate::modules::file::named_copy;

/// The number in the name is the format's version.
const FOLDER: &str = "files-2";
/// The first format holds files that no job of the host used, so it is removed, not read.
const UNSCOPED_FOLDER: &str = "files-1";
const PART_PREFIX: &str = "part-";
/// A file's time tells when it was last used, to within this.
const TOUCH_AFTER: Duration = Duration::from_secs(3600);

pub struct FileCache {
    state_dir: PathBuf,
    /// The files that this job has hashed, and what they were like then.
    checked: Mutex<HashMap<Digest, Stamp>>,
    has_grown: AtomicBool,
    placed: Mutex<placed::Placed>,
}

/// Differs once a file is written or replaced.
type Stamp = (u64, u64, i64, i64);

fn stamp(file: &Metadata) -> Stamp {
    (file.ino(), file.len(), file.ctime(), file.ctime_nsec())
}

impl FileCache {
    pub fn new(state_dir: &Path) -> Self {
        Self {
            state_dir: state_dir.to_owned(),
            checked: Mutex::default(),
            has_grown: AtomicBool::new(false),
            placed: Mutex::default(),
        }
    }

    /// The cached file, if it is there and has its digest. So a crash cannot spoil a copy unseen,
    /// and none is synced.
    pub fn find(&self, entry: &FileEntry) -> Option<PathBuf> {
        let key = entry.content.key()?;
        let path = self.path(key)?;
        let file = File::open(&path).ok()?;
        let age = file
            .metadata()
            .and_then(|file| file.modified())
            .ok()?
            .elapsed();
        if !age.is_ok_and(|age| age < TOUCH_AFTER) {
            // At worst the file is dropped early, and fetched again.
            let _ = file.set_modified(SystemTime::now());
        }
        let now = stamp(&file.metadata().ok()?);
        if self.checked.lock().get(&key) != Some(&now) {
            if Digest::of_reader(&file).ok()? != key {
                let _ = fs::remove_file(&path);
                return None;
            }
            self.checked.lock().insert(key, now);
        }
        Some(path)
    }

    /// A cached file's text, unchecked.
    pub fn peek(&self, entry: &FileEntry) -> Option<String> {
        fs::read_to_string(self.path(entry.content.key()?)?).ok()
    }

    /// Opens a file that is needed only once, and removes it.
    pub fn take(&self, key: Digest) -> io::Result<File> {
        let path = self.path(key).ok_or(io::ErrorKind::NotFound)?;
        let file = File::open(&path)?;
        fs::remove_file(path)?;
        Ok(file)
    }

    /// Keeps nothing, and fails as [`io::ErrorKind::InvalidData`], unless `key` is its digest.
    pub fn store(&self, key: Digest, content: &mut dyn Read) -> io::Result<()> {
        let mut content = BufReader::with_capacity(128 << 10, Verified::new(content, key));
        let mut file = self.start_file()?;
        io::copy(&mut content, file.as_file_mut())?;
        let stored = stamp(&self.keep(file, key)?.metadata()?);
        self.checked.lock().insert(key, stored);
        Ok(())
    }

    pub fn manifest(&self, digest: Digest) -> Option<Manifest> {
        let frame = fs::read(self.path(digest)?).ok()?;
        (Digest::of(&frame) == digest)
            .then(|| rsalt_wire::read_frame(&mut frame.as_slice()).ok())?
    }

    pub fn store_manifest(&self, digest: Digest, manifest: &Manifest) -> io::Result<()> {
        let mut file = self.start_file()?;
        file.write_all(&rsalt_wire::encode(manifest).map_err(io::Error::other)?)?;
        self.keep(file, digest).map(drop)
    }

    pub fn remove(&self) -> io::Result<()> {
        self.remove_unscoped();
        if let Some(named) = self.named_folder() {
            // Most hosts have none.
            let _ = fs::remove_dir_all(named);
        }
        self.folder().map_or(Ok(()), fs::remove_dir_all)
    }

    pub fn remove_unscoped(&self) {
        if state_dir::is_private(&self.state_dir) {
            // It is there only on the first run after an upgrade.
            let _ = fs::remove_dir_all(self.state_dir.join(UNSCOPED_FOLDER));
        }
    }

    /// `None` while the folder is not ours: another user could have filled it.
    fn folder(&self) -> Option<PathBuf> {
        state_dir::is_private(&self.state_dir).then(|| self.state_dir.join(FOLDER))
    }

    fn named_folder(&self) -> Option<PathBuf> {
        Some(self.folder()?.with_file_name(named_copy::FOLDER))
    }

    fn path(&self, key: Digest) -> Option<PathBuf> {
        Some(self.folder()?.join(key.to_string()))
    }

    /// Its lock tells other jobs that its writer lives.
    fn start_file(&self) -> io::Result<NamedTempFile> {
        let folder = state_dir::ensure_child(&self.state_dir, FOLDER).map_err(io::Error::other)?;
        let file = NamedTempFile::with_prefix_in(PART_PREFIX, folder)?;
        file.as_file().lock()?;
        Ok(file)
    }

    fn keep(&self, file: NamedTempFile, key: Digest) -> io::Result<File> {
        self.has_grown.store(true, Ordering::Relaxed);
        Ok(file.persist(self.state_dir.join(FOLDER).join(key.to_string()))?)
    }
}

/// The files of one answer, as their pieces arrive.
#[derive(Default)]
pub struct Download {
    current: Option<(Digest, NamedTempFile)>,
    failure: Option<io::Error>,
}

impl Download {
    pub fn take(&mut self, cache: &FileCache, key: Digest, bytes: &[u8], last: bool) {
        if self.failure.is_none() {
            self.failure = self.write(cache, key, bytes, last).err();
        }
    }

    /// Ends the answer, dropping a file that came only in part.
    pub fn finish(&mut self) -> Result<(), String> {
        let failure = std::mem::take(self).failure;
        failure.map_or(Ok(()), |error| {
            Err(format!("cannot write to the host's file cache: {error}"))
        })
    }

    fn write(
        &mut self,
        cache: &FileCache,
        key: Digest,
        bytes: &[u8],
        last: bool,
    ) -> io::Result<()> {
        let begun = self.current.take().filter(|(begun, _)| *begun == key);
        let mut file = begun.map_or_else(|| cache.start_file(), |(_, file)| Ok(file))?;
        file.write_all(bytes)?;
        if last {
            return cache.keep(file, key).map(drop);
        }
        self.current = Some((key, file));
        Ok(())
    }
}
