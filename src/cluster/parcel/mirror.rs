//! A private folder in memory, in which a worker lays out a submitter's pillar. Templates call
//! functions in another process, so the files must have paths.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::pillar::Node;
use crate::model::mirrored;

const PREFIX: &str = "rsalt-pillar-";
/// Ample time for a folder that was just made to be locked.
const UNLOCKED_AT_FIRST: Duration = Duration::from_secs(5);

/// The folder goes with it. One that a killed worker left goes when another starts, or makes one.
pub(super) struct Mirror {
    folder: PathBuf,
    _lock: File,
}

fn memory() -> PathBuf {
    // systemd removes a service's folder when the service ends, however it does.
    let given = std::env::var_os("RUNTIME_DIRECTORY").map(PathBuf::from);
    given.filter(|it| it.is_dir()).unwrap_or("/dev/shm".into())
}

/// A path for a mirror that may never be made.
pub(super) fn fresh_path() -> PathBuf {
    memory().join(format!("{PREFIX}{:032x}", rand::random::<u128>()))
}

impl Mirror {
    pub fn create(folder: &Path) -> io::Result<Self> {
        sweep();
        DirBuilder::new().mode(0o700).create(folder)?;
        let lock = File::open(folder)?;
        lock.lock()?;
        Ok(Self {
            folder: folder.to_owned(),
            _lock: lock,
        })
    }

    pub fn add(&self, path: &Path, node: &Node) -> io::Result<()> {
        let path = mirrored(&self.folder, path);
        match node {
            Node::Folder => fs::create_dir_all(path),
            Node::File(content, mode) => {
                let mut options = File::options();
                let mut file =
                    (options.write(true).create_new(true).mode(mode | 0o400)).open(path)?;
                file.write_all(content.as_bytes().unwrap_or_default())
            }
            Node::Link(real) => {
                fs::create_dir_all(path.parent().unwrap_or(&self.folder))?;
                std::os::unix::fs::symlink(mirrored(&self.folder, real), path)
            }
        }
    }
}

impl Drop for Mirror {
    fn drop(&mut self) {
        if let Err(error) = fs::remove_dir_all(&self.folder) {
            log::warn!("cannot remove {}: {error}", self.folder.display());
        }
    }
}

pub(super) fn sweep() {
    for entry in fs::read_dir(memory()).into_iter().flatten().flatten() {
        let is_ours = entry.file_name().to_string_lossy().starts_with(PREFIX);
        let folder = entry.metadata().ok().filter(|it| is_ours && it.is_dir());
        let age = folder.and_then(|it| it.modified().ok()?.elapsed().ok());
        // Nothing is put in it before it is locked.
        let is_filled = || fs::read_dir(entry.path()).is_ok_and(|mut it| it.next().is_some());
        if age.is_some_and(|it| it > UNLOCKED_AT_FIRST || is_filled())
            && File::open(entry.path()).is_ok_and(|it| it.try_lock().is_ok())
        {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}
