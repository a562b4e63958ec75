//! Keeps edits of one file from losing each other.
//!
//! Every state and function runs in a [`scope`]. Code that reads a file in order to change it first
//! calls [`claim`], which keeps out our other threads and processes until the file is written or
//! the scope ends. Other programs know nothing of that lock, so a write first checks that the file
//! is still as it was, and if it is not the scope starts again.

#![allow(clippy::disallowed_methods, reason = "files of the state folder")]

use std::cell::RefCell;
use std::fs::{File, Metadata, TryLockError};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use sha2::{Digest, Sha256};

use super::Host;
use super::fs::path::realpath;

const MAX_WAIT: Duration = Duration::from_secs(120);
const MAX_PAUSE: Duration = Duration::from_millis(25);
const ATTEMPTS: u32 = 5;

thread_local! {
    /// Innermost last: a state may call a function, which may run states.
    static SCOPES: RefCell<Vec<Scope>> = const { RefCell::new(Vec::new()) };
}

struct Scope {
    /// `None` for work that changes nothing, and so claims nothing.
    host: Option<Host>,
    claims: Vec<Claim>,
    is_outdated: bool,
}

struct Claim {
    path: PathBuf,
    /// `None` if there was no such file.
    read: Option<Version>,
    _lock: Option<Lock>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Version {
    inode: (u64, u64),
    length: u64,
    modified: (i64, i64),
}

impl Version {
    fn of(path: &Path) -> Option<Self> {
        let meta = path.metadata().ok()?;
        Some(Self {
            inode: inode(&meta),
            length: meta.len(),
            modified: (meta.mtime(), meta.mtime_nsec()),
        })
    }
}

fn inode(meta: &Metadata) -> (u64, u64) {
    (meta.dev(), meta.ino())
}

/// A locked file in the state folder, which is there only while it is held.
struct Lock {
    path: PathBuf,
    file: File,
}

impl Lock {
    /// `None` if the folder takes no lock, as on a full disk, which an edit may be meant to cure.
    fn take(folder: &Path, target: &Path, max_wait: Duration) -> io::Result<Option<Self>> {
        let digest = Sha256::digest(target.as_os_str().as_bytes());
        let path = folder.join(format!("edit-{}.lock", hex::encode(&digest[..16])));
        let (start, mut pause) = (Instant::now(), Duration::from_millis(1));
        let mut options = File::options();
        options.write(true).create(true).truncate(false).mode(0o600);
        while start.elapsed() < max_wait {
            let Ok(file) = options.open(&path) else {
                return Ok(None);
            };
            match file.try_lock() {
                Ok(()) => {
                    // The last holder may have removed the file after it was opened here.
                    let opened = inode(&file.metadata()?);
                    if path.metadata().is_ok_and(|meta| inode(&meta) == opened) {
                        return Ok(Some(Self { path, file }));
                    }
                }
                Err(TryLockError::WouldBlock) => {
                    std::thread::sleep(pause);
                    pause = MAX_PAUSE.min(pause * 2);
                }
                Err(TryLockError::Error(_)) => return Ok(None),
            }
        }
        Err(io::Error::other(format!(
            "Another job or parallel state is editing {}, and did not finish in {} seconds. \
             saltutil.running lists the jobs",
            target.display(),
            max_wait.as_secs()
        )))
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // A file that stays does no harm, and closing unlocks too, but for a child's copy.
        let _ = std::fs::remove_file(&self.path);
        let _ = self.file.unlock();
    }
}

/// Does `work`, and again, a few times, while a file that it claimed is changed beneath it.
pub fn scope<T>(host: &Host, may_change: bool, mut work: impl FnMut() -> T) -> T {
    struct Leave;
    impl Drop for Leave {
        fn drop(&mut self) {
            SCOPES.with_borrow_mut(Vec::pop);
        }
    }

    let mut attempt = 1;
    loop {
        let scope = Scope {
            host: may_change.then(|| host.clone()),
            claims: Vec::new(),
            is_outdated: false,
        };
        SCOPES.with_borrow_mut(|scopes| scopes.push(scope));
        let leave = Leave;
        let outcome = work();
        if attempt == ATTEMPTS || innermost(|scope| scope.is_outdated) != Some(true) {
            return outcome;
        }
        drop(leave);
        std::thread::sleep(MAX_PAUSE * attempt);
        attempt += 1;
    }
}

fn innermost<T>(work: impl FnOnce(&mut Scope) -> T) -> Option<T> {
    SCOPES.with_borrow_mut(|scopes| scopes.last_mut().map(work))
}

/// Whether the state or function that is running may write: not in a dry run or a query.
pub fn may_change() -> bool {
    innermost(|scope| scope.host.is_some()) == Some(true)
}

/// Call this before reading a file that may then be written. The file need not exist.
pub fn claim(path: impl AsRef<Path>) -> io::Result<()> {
    let Some(host) = innermost(|scope| scope.host.clone()).flatten() else {
        return Ok(());
    };
    let path = realpath(path);
    let holds = |scope: &Scope| scope.claims.iter().any(|claim| claim.path == path);
    if innermost(|scope| holds(scope)) == Some(true) {
        return Ok(());
    }
    let is_held = SCOPES.with_borrow(|scopes| scopes.iter().any(holds));
    let lock = match host.link().persistent_dir() {
        Ok(folder) if !is_held => Lock::take(&folder, &path, MAX_WAIT)?,
        _ => None,
    };
    let claim = Claim {
        read: Version::of(&path),
        path,
        _lock: lock,
    };
    innermost(|scope| scope.claims.push(claim));
    Ok(())
}

/// Gives up every claim, before slow work that writes none of the files.
pub fn release_all() {
    innermost(|scope| scope.claims.clear());
}

/// Does `write`, which replaces the file, unless the file was claimed and has changed since.
pub fn replacing<T>(path: &Path, write: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    writing(path, |read, now| read == now, write)
}

/// As [`replacing`], for a write at the end, which loses nothing that others have appended.
pub fn appending<T>(path: &Path, write: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    let only_grew = |read: Option<Version>, now: Option<Version>| match (read, now) {
        (Some(read), Some(now)) => read.inode == now.inode && read.length <= now.length,
        _ => read == now,
    };
    writing(path, only_grew, write)
}

fn writing<T>(
    path: &Path,
    is_current: impl Fn(Option<Version>, Option<Version>) -> bool,
    write: impl FnOnce() -> io::Result<T>,
) -> io::Result<T> {
    if innermost(|scope| scope.claims.is_empty()) != Some(false) {
        return write();
    }
    let path = realpath(path);
    let read = innermost(|scope| {
        let claim = scope.claims.iter().find(|claim| claim.path == path);
        claim.map(|claim| claim.read)
    });
    if let Some(read) = read.flatten()
        && !is_current(read, Version::of(&path))
    {
        innermost(|scope| scope.is_outdated = true);
        return Err(io::Error::other(
            "another program keeps changing it, so it was left as it is. Stop that program first",
        ));
    }
    let written = write()?;
    innermost(|scope| scope.claims.retain(|claim| claim.path != path));
    Ok(written)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wait_for_a_lock_ends_and_no_file_stays() {
        let folder = tempfile::tempdir().unwrap();
        let take = |target: &str, wait| Lock::take(folder.path(), Path::new(target), wait);
        let held = take("/etc/a", MAX_WAIT).unwrap().unwrap();

        let refusal = take("/etc/a", Duration::from_millis(30)).err().unwrap();
        assert!(refusal.to_string().contains("is editing /etc/a"));
        assert!(take("/etc/b", MAX_WAIT).unwrap().is_some());

        drop(held);
        assert!(take("/etc/a", MAX_WAIT).unwrap().is_some());
        assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    }
}
