//! The files of state trees that a worker has fetched, as `cachedir/parcels-1/DIGEST`.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;
use rsalt_tree::{Digest, stamp};
use tempfile::NamedTempFile;

use crate::serve::make_private_dir;

/// The number in the name is the format's version.
const FOLDER: &str = "parcels-1";
const KEEP_UNUSED: Duration = Duration::from_secs(7 * 24 * 3600);
const SWEEP_EVERY: Duration = Duration::from_secs(24 * 3600);

/// The stamp that a file had when it was found to be whole.
type Checked = Arc<Mutex<Option<Digest>>>;
type Writer<'a> = &'a mut dyn FnMut(&[u8]) -> io::Result<()>;

pub(super) struct FileCache {
    folder: PathBuf,
    checked: Mutex<HashMap<Digest, Checked>>,
    swept: Mutex<Option<Instant>>,
}

impl FileCache {
    pub fn new(cachedir: &Path) -> Self {
        Self {
            folder: cachedir.join(FOLDER),
            checked: Mutex::default(),
            swept: Mutex::default(),
        }
    }

    /// `download` is called if the file is not here, or is damaged.
    pub fn get(
        &self,
        digest: Digest,
        download: impl FnOnce(Writer<'_>) -> io::Result<()>,
    ) -> io::Result<PathBuf> {
        self.sweep_if_due();
        let path = self.folder.join(digest.to_string());
        let checked = Arc::clone(self.checked.lock().entry(digest).or_default());
        let mut checked = checked.lock();
        if checked.is_some_and(|then| path.metadata().is_ok_and(|it| stamp(&it) == then)) {
            return Ok(path);
        }
        if File::open(&path).and_then(Digest::of_reader).ok() != Some(digest) {
            let unwritable = |error: io::Error| {
                let folder = self.folder.display();
                io::Error::other(format!("the worker cannot keep it in {folder}: {error}"))
            };
            make_private_dir(&self.folder).map_err(unwritable)?;
            let mut draft = NamedTempFile::new_in(&self.folder).map_err(unwritable)?;
            download(&mut |bytes| draft.write_all(bytes).map_err(unwritable))?;
            draft.rewind()?;
            if Digest::of_reader(&draft)? != digest {
                return Err(io::Error::other("it changed while it was sent"));
            }
            draft.persist(&path)?;
        }
        let file = File::open(&path)?;
        file.set_modified(SystemTime::now())?;
        *checked = Some(stamp(&file.metadata()?));
        Ok(path)
    }

    /// A file is marked as used when it is checked, so all are checked anew after a sweep.
    fn sweep_if_due(&self) {
        let mut swept = self.swept.lock();
        if swept.is_some_and(|then| then.elapsed() < SWEEP_EVERY) {
            return;
        }
        *swept = Some(Instant::now());
        self.checked.lock().clear();
        for entry in fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            let used = entry.metadata().and_then(|it| it.modified());
            if used.is_ok_and(|it| it.elapsed().is_ok_and(|age| age > KEEP_UNUSED)) {
                let _ = fs::remove_file(entry.path());
            }
        }
    }
}
