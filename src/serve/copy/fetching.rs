//! Stores what one host sends for `rsalt-cp --fetch`. Only plain files and folders are made, and
//! only within the host's own folder.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::{DirBuilder, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};

use rsalt_tree::Digest;
use rsalt_wire::{Fetched, FetchedPiece, MAX_COPIED};
use sha2::{Digest as _, Sha256};
use tempfile::NamedTempFile;

use crate::serve::ServeError;

const MAX_PATH_LEN: usize = 4096;
/// Files and folders in one job, with room for a second try after a lost link.
const MAX_MADE: usize = 3 * MAX_COPIED;
/// What a fetch leaves free of the disk, which the job store may share; or a twentieth of a small one.
const RESERVE: u64 = 256 << 20;

#[derive(Default)]
pub struct Fetching {
    current: Option<Partial>,
    made: usize,
    /// Where each is, by its path on the host. `None` until the host sends something.
    stored: Option<HashMap<String, PathBuf>>,
}

struct Partial {
    target: PathBuf,
    file: NamedTempFile,
    hash: Sha256,
    mode: u32,
}

impl Fetching {
    /// Returns why, for each piece that was not stored.
    pub(super) fn store(
        &mut self,
        home: &Path,
        pieces: Vec<Fetched>,
    ) -> Result<Vec<Option<String>>, ServeError> {
        self.stored.get_or_insert_default();
        let mut faults = Vec::new();
        for Fetched { path, piece } in pieces {
            if self.made >= MAX_MADE {
                let why = format!("a host may send {MAX_COPIED} files and folders");
                return Err(ServeError::Refused(why));
            }
            let path = Path::new(OsStr::from_bytes(&path));
            let relative = within_home(path).ok_or_else(|| {
                ServeError::Refused("the host sent a path that is not plain".to_owned())
            })?;
            let target = home.join(relative);
            faults.push(match self.take(home, &target, piece) {
                Ok(is_whole) => {
                    let whole = is_whole.then(|| (path.display().to_string(), target));
                    self.stored.get_or_insert_default().extend(whole);
                    None
                }
                Err(error) => {
                    let cause = error.to_string();
                    Some(
                        ServeError::Unwritable {
                            path: target,
                            cause,
                        }
                        .to_string(),
                    )
                }
            });
        }
        Ok(faults)
    }

    pub(super) fn finish(&mut self) -> Option<HashMap<String, PathBuf>> {
        self.current = None;
        self.stored.take()
    }

    /// Returns whether `target` is now whole.
    fn take(&mut self, home: &Path, target: &Path, piece: FetchedPiece) -> io::Result<bool> {
        let begun = self.current.take().filter(|it| it.target == target);
        let begun = begun.ok_or_else(|| io::Error::other("its start is missing"));
        match piece {
            FetchedPiece::Folder => {
                self.made += 1;
                return self.make_folders(home, target).map(|()| true);
            }
            FetchedPiece::Begin { mode } => {
                self.made += 1;
                let folder = target.parent().filter(|_| target != home);
                let folder = folder.ok_or(ErrorKind::IsADirectory)?;
                self.make_folders(home, folder)?;
                let mut hidden = tempfile::Builder::new();
                self.current = Some(Partial {
                    target: target.to_owned(),
                    file: hidden.prefix(".rsalt-").suffix("~").tempfile_in(folder)?,
                    hash: Sha256::new(),
                    mode: mode & 0o755 | 0o600,
                });
            }
            FetchedPiece::Bytes(bytes) => {
                let mut partial = begun?;
                check_room(home, bytes.len() as u64)?;
                partial.file.as_file_mut().write_all(&bytes)?;
                partial.hash.update(&bytes);
                self.current = Some(partial);
            }
            FetchedPiece::End(digest) => {
                let Partial {
                    file, hash, mode, ..
                } = begun?;
                if Digest(hash.finalize().into()) != digest {
                    return Err(io::Error::other("what came has the wrong checksum"));
                }
                file.as_file()
                    .set_permissions(Permissions::from_mode(mode))?;
                // A power cut must not leave nothing in place of an earlier copy.
                if target.exists() {
                    file.as_file().sync_all()?;
                }
                file.persist(target)?;
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// From `home` down to `folder`. None may be a link, or another user's.
    fn make_folders(&mut self, home: &Path, folder: &Path) -> io::Result<()> {
        home.parent().map_or(Ok(()), std::fs::create_dir_all)?;
        let folders = Vec::from_iter(folder.ancestors().take_while(|it| it.starts_with(home)));
        for folder in folders.into_iter().rev() {
            match DirBuilder::new().mode(0o700).create(folder) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                made => self.made += made.map(|()| 1)?,
            }
            let meta = folder.symlink_metadata()?;
            if !meta.is_dir() || meta.uid() != rustix::process::geteuid().as_raw() {
                let why = format!("{} is a link, a file or another user's", folder.display());
                return Err(io::Error::other(why));
            }
        }
        check_room(home, 0)
    }
}

fn within_home(path: &Path) -> Option<&Path> {
    let relative = path.strip_prefix("/").ok()?;
    let is_plain = (relative.components()).all(|part| matches!(part, Component::Normal(_)));
    (is_plain && path.as_os_str().len() <= MAX_PATH_LEN).then_some(relative)
}

fn check_room(home: &Path, bytes: u64) -> io::Result<()> {
    let disk = rustix::fs::statvfs(home)?;
    let size = |blocks: u64| blocks.saturating_mul(disk.f_frsize);
    let reserve = RESERVE.min(size(disk.f_blocks) / 20);
    // Some file systems tell no size.
    match disk.f_blocks == 0 || size(disk.f_bavail) >= reserve + bytes {
        true => Ok(()),
        false => Err(io::Error::other("the disk is nearly full")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(path: &str, content: &[u8], claimed: &[u8]) -> Vec<Fetched> {
        let pieces = [
            FetchedPiece::Begin { mode: 0o6777 },
            FetchedPiece::Bytes(content.into()),
            FetchedPiece::End(Digest::of(claimed)),
        ];
        let path = || path.into();
        pieces
            .map(|piece| Fetched {
                path: path(),
                piece,
            })
            .into()
    }

    #[test]
    fn nothing_lands_outside_the_hosts_folder() {
        let dest = tempfile::tempdir().unwrap();
        let (home, other) = (dest.path().join("web1"), dest.path().join("web2"));
        let store = |path| Fetching::default().store(&home, file(path, b"x", b"x"));
        assert_eq!(store("/a/b").unwrap(), [None, None, None]);
        assert_eq!(home.join("a/b").metadata().unwrap().mode() & 0o7777, 0o755);
        for path in ["/../web2/x", "/a/../../x", "../x", "x", ""] {
            assert!(store(path).is_err(), "{path}");
        }
        std::fs::create_dir(&other).unwrap();
        std::os::unix::fs::symlink(&other, home.join("link")).unwrap();
        for path in ["/link/x", "/link/deep/x", "/", "/."] {
            assert!(store(path).unwrap().iter().all(Option::is_some), "{path}");
        }
        assert_eq!(other.read_dir().unwrap().count(), 0);
        assert_eq!(dest.path().read_dir().unwrap().count(), 2);
    }

    #[test]
    fn a_wrong_checksum_leaves_the_old_file() {
        let home = tempfile::tempdir().unwrap();
        std::fs::write(home.path().join("log"), "old").unwrap();
        let faults = Fetching::default().store(home.path(), file("/log", b"torn", b"whole"));
        assert!(faults.unwrap()[2].as_ref().unwrap().contains("checksum"));
        assert_eq!(std::fs::read(home.path().join("log")).unwrap(), b"old");
        assert_eq!(home.path().read_dir().unwrap().count(), 1);
    }
}
