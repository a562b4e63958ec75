//! Refusals of a removal, move or link that would take more away than it names.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, StatxAttributes, StatxFlags};

use super::lstat;
use super::path::{location, waypoints};

fn identity(meta: io::Result<std::fs::Metadata>) -> Option<(u64, u64)> {
    meta.ok().map(|meta| (meta.dev(), meta.ino()))
}

/// Whether the way to `path` leads through `place`, or ends there. Names do not decide it, since
/// links and bind mounts give one place several.
fn leads_through(path: &Path, place: &Path) -> bool {
    let place = location(place);
    let folder_of = |path: &Path| identity(path.parent()?.metadata());
    let Some(wanted) = identity(place.symlink_metadata()) else {
        return false;
    };
    let is_folder = place.is_dir() && !place.is_symlink();
    waypoints(path).iter().any(|point| {
        // Another hard link of a file is another place.
        identity(point.symlink_metadata()) == Some(wanted)
            && (is_folder
                || (point.file_name(), folder_of(point)) == (place.file_name(), folder_of(&place)))
    })
}

fn refuse(message: String) -> io::Result<()> {
    Err(io::Error::other(message))
}

/// Where the kernel cannot tell, as before Linux 5.8, the answer is `None`.
fn is_mount_root(path: &Path) -> Option<bool> {
    let found =
        rustix::fs::statx(CWD, path, AtFlags::SYMLINK_NOFOLLOW, StatxFlags::empty()).ok()?;
    let knows = found
        .stx_attributes_mask
        .contains(StatxAttributes::MOUNT_ROOT);
    knows.then(|| found.stx_attributes.contains(StatxAttributes::MOUNT_ROOT))
}

/// A mount point at or below `path`.
fn mount_within(path: &Path) -> Option<PathBuf> {
    let (path, table) = (location(path), std::fs::read("/proc/self/mountinfo").ok()?);
    let points = table.split(|&byte| byte == b'\n').filter_map(|line| {
        let mut pieces = line
            .split(|&byte| byte == b' ')
            .nth(4)?
            .split(|&byte| byte == b'\\');
        let mut name = pieces.next()?.to_vec();
        for piece in pieces {
            let (digits, rest) = piece.split_at_checked(3)?;
            name.push(u8::from_str_radix(str::from_utf8(digits).ok()?, 8).ok()?);
            name.extend(rest);
        }
        Some(PathBuf::from(OsStr::from_bytes(&name)))
    });
    // The table also lists mounts that a later one has covered.
    points
        .filter(|point| point.starts_with(&path) && point.exists())
        .find(|point| is_mount_root(point) != Some(false))
}

pub(super) fn is_mount_point(path: &Path) -> bool {
    mount_within(path).is_some_and(|point| point == location(path))
}

/// A removal would empty a mounted file system, and then fail at its mount point.
pub fn check_removable(path: &Path) -> io::Result<()> {
    if location(path).parent().is_none() {
        return refuse(format!(
            "Could not remove {}: it is the root",
            path.display()
        ));
    }
    mount_within(path).map_or(Ok(()), |point| {
        refuse(format!(
            "Could not remove {}: a file system is mounted at {}. Unmount it first",
            path.display(),
            point.display()
        ))
    })
}

/// Refuses to put `from`, or a copy of it, in a place that it depends on or that cannot be freed.
pub fn check_replacement(from: &Path, to: &Path) -> io::Result<()> {
    if leads_through(from, to) {
        let (from, to) = (from.display(), to.display());
        return refuse(format!(
            "Replacing \"{to}\" would remove the source \"{from}\""
        ));
    }
    match lstat(to)? {
        Some(meta) if meta.is_dir() || from.is_dir() => check_removable(to),
        _ => Ok(()),
    }
}

pub fn check_move(from: &Path, to: &Path) -> io::Result<()> {
    if to
        .parent()
        .is_some_and(|folder| leads_through(folder, from))
    {
        let (from, to) = (from.display(), to.display());
        return refuse(format!(
            "\"{from}\" cannot be moved into itself, to \"{to}\""
        ));
    }
    check_replacement(from, to)
}

/// Refuses to replace `replaced` for the sake of a link at `link`, if `target` depends on it.
pub fn check_link(link: &Path, target: &Path, replaced: &Path) -> io::Result<()> {
    if leads_through(&location(link).with_file_name("").join(target), replaced) {
        let (replaced, target) = (replaced.display(), target.display());
        return refuse(format!(
            "Replacing {replaced} would remove the link's own target {target}"
        ));
    }
    Ok(())
}
