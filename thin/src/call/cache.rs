//! The host's copies of `salt://` files and manifests, each named by its digest.

use std::collections::HashSet;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rsalt_tree::{Content, Digest, Entry, Manifest};
use tempfile::NamedTempFile;

use crate::host::state_dir;

/// The number in the name is the format's version.
const FOLDER: &str = "files-1";
/// How long a file stays after it was fetched, once the tree no longer has it.
const KEEP_UNUSED: Duration = Duration::from_secs(7 * 24 * 3600);
/// Smaller files are hashed before each use. Larger ones are synced, so a crash cannot spoil them.
const SYNC_FROM: u64 = 1 << 20;

pub struct FileCache {
    state_dir: PathBuf,
}

impl FileCache {
    pub fn new(state_dir: &Path) -> Self {
        Self {
            state_dir: state_dir.to_owned(),
        }
    }

    /// The cached file, if it is there and sound.
    pub fn find(&self, entry: &Entry) -> Option<PathBuf> {
        let path = self.path(entry.content.key()?)?;
        let is_sound = match entry.content {
            Content::Hashed(digest) => Digest::of(&fs::read(&path).ok()?) == digest,
            _ => fs::metadata(&path).ok()?.len() == entry.size,
        };
        is_sound.then_some(path)
    }

    /// A cached file's text, unchecked.
    pub fn peek(&self, entry: &Entry) -> Option<String> {
        fs::read_to_string(self.path(entry.content.key()?)?).ok()
    }

    /// Reads a file that is needed only once, and removes it.
    pub fn take(&self, key: Digest) -> io::Result<Vec<u8>> {
        let path = self.path(key).ok_or(io::ErrorKind::NotFound)?;
        let bytes = fs::read(&path)?;
        fs::remove_file(path)?;
        Ok(bytes)
    }

    pub fn manifest(&self, digest: Digest) -> Option<Manifest> {
        let frame = fs::read(self.path(digest)?).ok()?;
        (Digest::of(&frame) == digest)
            .then(|| rsalt_wire::read_frame(&mut frame.as_slice()).ok())?
    }

    /// Keeps a new manifest, and drops the old files that it does not list.
    pub fn store_manifest(&self, digest: Digest, manifest: &Manifest) -> io::Result<()> {
        let mut file = self.start_file()?;
        file.write_all(&rsalt_wire::encode(manifest).map_err(io::Error::other)?)?;
        self.keep(file, digest)?;

        let entries = manifest
            .environments
            .iter()
            .flat_map(|env| env.files.values());
        let listed: HashSet<String> = entries
            .filter_map(|entry| Some(entry.content.key()?.to_string()))
            .collect();
        for file in fs::read_dir(self.state_dir.join(FOLDER))? {
            let file = file?;
            let is_listed = file
                .file_name()
                .to_str()
                .is_some_and(|name| listed.contains(name));
            if !is_listed
                && file
                    .metadata()?
                    .modified()?
                    .elapsed()
                    .is_ok_and(|age| age > KEEP_UNUSED)
            {
                fs::remove_file(file.path())?;
            }
        }
        Ok(())
    }

    pub fn remove(&self) -> io::Result<()> {
        if !state_dir::is_private(&self.state_dir) {
            return Ok(());
        }
        fs::remove_dir_all(self.state_dir.join(FOLDER))
    }

    /// `None` while the folder is not ours: another user could have filled it.
    fn path(&self, key: Digest) -> Option<PathBuf> {
        state_dir::is_private(&self.state_dir)
            .then(|| self.state_dir.join(FOLDER).join(key.to_string()))
    }

    fn start_file(&self) -> io::Result<NamedTempFile> {
        NamedTempFile::new_in(
            state_dir::ensure_child(&self.state_dir, FOLDER).map_err(io::Error::other)?,
        )
    }

    fn keep(&self, file: NamedTempFile, key: Digest) -> io::Result<()> {
        if file.as_file().metadata()?.len() >= SYNC_FROM {
            file.as_file().sync_all()?;
        }
        file.persist(self.state_dir.join(FOLDER).join(key.to_string()))?;
        Ok(())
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
            return cache.keep(file, key);
        }
        self.current = Some((key, file));
        Ok(())
    }
}
