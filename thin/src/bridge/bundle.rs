//! The bridge's folder on a host, and the Salt that the controller sends to it.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rsalt_tree::Digest;

use crate::host::state_dir;
use crate::prelude::*;

/// The number in the name is the format's version.
const FOLDER: &str = "bridge-1";
/// How long an older bundle, or what a crash left, stays after its last use.
const KEEP_UNUSED: Duration = Duration::from_secs(7 * 24 * 3600);

pub fn home(host: &Host) -> Result<PathBuf> {
    Ok(state_dir::ensure_child(
        &host.link().call().state_dir,
        FOLDER,
    )?)
}

pub fn remove(state_dir: &Path) -> io::Result<()> {
    match state_dir::is_private(state_dir) {
        true => fs::remove_dir_all(state_dir.join(FOLDER)),
        false => Ok(()),
    }
}

/// The folder with the controller's Salt, fetched if it is not there. `None` if it has none.
pub fn unpacked(host: &Host) -> Result<Option<PathBuf>> {
    let Some(digest) = host.link().call().bundle else {
        return Ok(None);
    };
    let home = home(host)?;
    let folder = home.join(format!("salt-{digest}"));
    if !folder.is_dir() {
        // Two jobs would fetch it twice, and one would remove the other's archive.
        let lock = File::create(home.join("lock"))?;
        lock.lock()?;
        if !folder.is_dir() {
            prune(&home);
            let archive = host.link().take_bundle();
            let archive = archive.explain(|| "the bundle of Salt did not arrive")?;
            if Digest::of(&archive) != digest {
                bail!("the bundle of Salt is damaged. Run `rsalt-run bridge.bundle` again");
            }
            unpack(&archive, &home, &folder)
                .explain(|| format!("the bundle of Salt cannot be put in {}", home.display()))?;
        }
    }
    let _ = File::open(&folder).and_then(|folder| folder.set_modified(SystemTime::now()));
    Ok(Some(folder))
}

fn unpack(archive: &[u8], home: &Path, folder: &Path) -> Result<()> {
    let partial = tempfile::Builder::new().prefix("run-").tempdir_in(home)?;
    tar::Archive::new(flate2::read::GzDecoder::new(archive)).unpack(partial.path())?;
    // A folder with the final name is trusted, even after a crash.
    rustix::fs::syncfs(File::open(partial.path())?)?;
    Ok(fs::rename(partial.path(), folder)?)
}

fn prune(home: &Path) {
    for entry in fs::read_dir(home).into_iter().flatten().flatten() {
        let modified = entry.metadata().and_then(|it| it.modified());
        let is_old = modified.is_ok_and(|at| at.elapsed().is_ok_and(|age| age > KEEP_UNUSED));
        if is_old && entry.file_name() != "cache" {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}
