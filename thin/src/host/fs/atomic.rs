//! Writes that leave a file wholly old or wholly new.
//!
//! The content goes to a file with no name in the target's folder, gets its owner, mode and
//! extended attributes there, is synced, and only then takes the target's place.

use std::fs::{File, Metadata, OpenOptions, Permissions};
use std::io::{self, BufReader, ErrorKind, Read, Seek};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, fchown};
use std::path::Path;

use rustix::fs::{AtFlags, CWD, FallocateFlags, XattrFlags};
use rustix::io::Errno;
use tempfile::TempPath;

use super::{At, CHUNK, Perms, lstat};
use crate::host::edit_lock;

const ACL: &[u8] = b"system.posix_acl_access";
/// These vouch for the old content, so they would be wrong on the new.
const CONTENT_SEALS: [&[u8]; 2] = [b"security.ima", b"security.evm"];
/// The kernel's limit for an attribute's value, and for the list of names.
const XATTR_MAX: usize = 64 * 1024;

/// Puts a file with this content at `path`; a link that is there is replaced, not followed.
pub fn replace(path: &Path, content: &mut dyn Read, perms: Perms) -> io::Result<()> {
    let old = lstat(path)?.filter(|meta| !meta.is_symlink());
    if old.as_ref().is_some_and(|meta| !meta.is_file()) {
        return overwrite(path, content, None, perms);
    }
    let wanted = old.as_ref().map_or(perms, |meta| perms.or(Perms::of(meta)));
    // With no mode to reach, the umask and the folder's default ACL decide, as for any new file.
    let first_mode = if wanted.mode.is_some() { 0o600 } else { 0o666 };
    let mut staged = match Staged::beside(path, first_mode) {
        // The folder takes no new files, as in /proc, but the file itself may be writable.
        Err(error) if old.is_some() && folder_is_closed(&error) => {
            let mut whole = tempfile::tempfile().at("stage", path)?;
            let size = io::copy(content, &mut whole).at("stage", path)?;
            whole.rewind()?;
            return overwrite(path, &mut whole, Some(size), perms);
        }
        other => other.at("write", path)?,
    };
    let size = io::copy(
        &mut BufReader::with_capacity(CHUNK, content),
        &mut staged.file,
    )
    .at("write", path)?;
    match staged.commit(path, old.as_ref(), wanted) {
        // A mount point cannot be renamed over, and only root can make a file for someone else.
        Err(error)
            if old.is_some()
                && matches!(
                    error.kind(),
                    ErrorKind::ResourceBusy | ErrorKind::PermissionDenied
                ) =>
        {
            staged.file.rewind()?;
            overwrite(path, &mut staged.file, Some(size), perms)
        }
        other => other.at("write", path),
    }
}

/// Points `path` at `target`, with no moment in which an earlier link or file is missing.
pub fn symlink(target: impl AsRef<Path>, path: impl AsRef<Path>) -> io::Result<()> {
    let path = path.as_ref();
    let made = hidden_beside(path, &mut |name| std::os::unix::fs::symlink(&target, name));
    made.and_then(|name| Ok(name.persist(path)?))
        .at("make the link", path)
}

fn folder_is_closed(error: &io::Error) -> bool {
    use ErrorKind::{NotFound, PermissionDenied, ReadOnlyFilesystem};
    matches!(
        error.kind(),
        NotFound | PermissionDenied | ReadOnlyFilesystem
    )
}

/// The way for files that cannot be replaced. Space is claimed first, so that a full disk leaves
/// the old content.
fn overwrite(
    path: &Path,
    content: &mut dyn Read,
    size: Option<u64>,
    perms: Perms,
) -> io::Result<()> {
    let mut file = OpenOptions::new()
        .write(true)
        .open(path)
        .at("write", path)?;
    // The check for a change comes first, since claiming space sets the file's time.
    let write = || {
        if let Some(size) = size
            && let Err(full @ (Errno::NOSPC | Errno::DQUOT)) =
                rustix::fs::fallocate(&file, FallocateFlags::KEEP_SIZE, 0, size)
        {
            return Err(full.into());
        }
        perms.apply(path)?;
        let written = io::copy(content, &mut file)?;
        if file.metadata()?.len() > written {
            file.set_len(written)?;
        }
        Ok(())
    };
    edit_lock::replacing(path, write).at("write", path)
}

fn folder_of(path: &Path) -> &Path {
    path.parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}

/// The dot and the tilde keep `conf.d/*` readers and `run-parts` from picking the name up.
fn hidden_beside(
    path: &Path,
    make: &mut dyn FnMut(&Path) -> io::Result<()>,
) -> io::Result<TempPath> {
    let made = tempfile::Builder::new()
        .prefix(".rsalt-")
        .suffix("~")
        .make_in(folder_of(path), make);
    let name = made?.into_temp_path();
    crate::host::leftovers::note_temporary(&name);
    Ok(name)
}

struct Staged {
    file: File,
    /// Set only where the file system cannot make a file with no name.
    name: Option<TempPath>,
}

impl Staged {
    fn beside(path: &Path, mode: u32) -> io::Result<Self> {
        let mut options = OpenOptions::new();
        options.read(true).write(true).mode(mode);
        if Path::new("/proc/self/fd").is_dir()
            && let Ok(file) = options
                .clone()
                .custom_flags(libc::O_TMPFILE)
                .open(folder_of(path))
        {
            return Ok(Self { file, name: None });
        }
        let mut file = None;
        let name = hidden_beside(path, &mut |name| {
            file = Some(options.create_new(true).open(name)?);
            Ok(())
        })?;
        Ok(Self {
            file: file.ok_or(ErrorKind::NotFound)?,
            name: Some(name),
        })
    }

    fn commit(&mut self, path: &Path, old: Option<&Metadata>, wanted: Perms) -> io::Result<()> {
        let missing = wanted.missing_from(&self.file.metadata()?);
        if missing.uid.is_some() || missing.gid.is_some() {
            fchown(&self.file, missing.uid, missing.gid)?;
        }
        if old.is_some() {
            copy_attributes(path, &self.file)?;
        }
        if let Some(mode) = wanted.mode {
            self.file
                .set_permissions(Permissions::from_mode(mode.bits()))?;
        }
        self.file.sync_all()?;
        let name = match self.name.take() {
            Some(name) => name,
            None => {
                let own = format!("/proc/self/fd/{}", self.file.as_raw_fd());
                hidden_beside(path, &mut |name| {
                    Ok(rustix::fs::linkat(
                        CWD,
                        &own,
                        CWD,
                        name,
                        AtFlags::SYMLINK_FOLLOW,
                    )?)
                })?
            }
        };
        edit_lock::replacing(path, || Ok(name.persist(path)?))
    }
}

pub(super) fn copy_attributes(from: &Path, to: &File) -> io::Result<()> {
    // An ACL inherited from the folder would grant what the old file did not. Most have none.
    let _ = rustix::fs::fremovexattr(to, ACL);
    let mut names = vec![0u8; XATTR_MAX];
    let length = match rustix::fs::llistxattr(from, &mut names[..]) {
        Err(Errno::NOTSUP) => return Ok(()),
        other => other?,
    };
    let mut value = vec![0u8; XATTR_MAX];
    let names = names[..length].split(|&byte| byte == 0);
    for name in names.filter(|name| !name.is_empty() && !CONTENT_SEALS.contains(name)) {
        let length = rustix::fs::lgetxattr(from, name, &mut value[..])?;
        match rustix::fs::fsetxattr(to, name, &value[..length], XattrFlags::empty()) {
            // A label that comes from a mount option can be read but not set.
            Err(Errno::NOTSUP) => {}
            other => other?,
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::fs::{Mode, path::realpath, read};

    fn write(path: &Path, mut content: &[u8], perms: Perms) -> io::Result<()> {
        replace(&realpath(path), &mut content, perms)
    }

    #[test]
    fn a_write_through_a_link_keeps_mode_and_attributes() {
        let folder = tempfile::tempdir().unwrap();
        let (file, link) = (folder.path().join("file"), folder.path().join("link"));
        write(
            &file,
            b"old",
            Perms::KEEP.with_mode(Some(Mode::new(0o4750))),
        )
        .unwrap();
        rustix::fs::setxattr(&file, "user.note", b"kept", XattrFlags::empty()).unwrap();
        symlink("file", &link).unwrap();

        write(&link, b"new", Perms::KEEP).unwrap();

        assert!(link.is_symlink());
        assert_eq!(read(&file).unwrap(), b"new");
        assert_eq!(Mode::of(&file.metadata().unwrap()), Mode::new(0o4750));
        let mut note = [0u8; 4];
        rustix::fs::getxattr(&file, "user.note", &mut note[..]).unwrap();
        assert_eq!(&note, b"kept");
    }

    #[test]
    fn a_source_that_breaks_off_leaves_the_old_file_alone() {
        struct Broken;
        impl Read for Broken {
            fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
                Err(ErrorKind::ConnectionReset.into())
            }
        }
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("file");
        write(&file, b"old", Perms::KEEP).unwrap();

        assert!(replace(&file, &mut b"half".chain(Broken), Perms::KEEP).is_err());

        assert_eq!(read(&file).unwrap(), b"old");
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    }
}
