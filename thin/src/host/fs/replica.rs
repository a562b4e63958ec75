//! Copies that stand in for their originals, as after a move to another disk.

use std::collections::HashMap;
use std::fs::{File, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, FileType};

use super::batch::fill;
use super::staging::make_private;
use super::tree::copy_times;
use super::{At, Mode, Perms, copy_attributes, open, walk};

/// Whose ACL, label and other extended attributes a copy has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Attributes {
    OfOriginal,
    /// Those of anything new in its folder.
    Inherited,
}

/// Keeps modes, times, holes and hard links, and owners if this is root.
#[derive(Debug, Default)]
pub(super) struct Replicator {
    /// The first copy of each inode that has several names.
    copies: HashMap<(u64, u64), PathBuf>,
}

impl Replicator {
    /// `to` must be free and hidden, since it is neither whole at once nor synced.
    pub fn copy(&mut self, from: &Path, to: &Path, attributes: Attributes) -> io::Result<()> {
        let meta = from.symlink_metadata().at("read", from)?;
        if self.link(&meta, to).at("copy", from)? {
            return Ok(());
        }
        make_like(from, &meta, to).at("copy", from)?;
        if meta.is_dir() {
            for entry in walk(from, Some(1))? {
                let name = entry.path.file_name().unwrap_or_default();
                self.copy(&entry.path, &to.join(name), attributes)?;
            }
        }
        if rustix::process::geteuid().is_root() {
            Perms::of(&meta).with_mode(None).apply(to)?;
        }
        if attributes == Attributes::OfOriginal && (meta.is_dir() || meta.is_file()) {
            copy_attributes(from, to)?;
        }
        Perms::KEEP.with_mode(Some(Mode::of(&meta))).apply(to)?;
        copy_times(&meta, to)
    }

    /// Whether `to` has become another name of an earlier copy.
    fn link(&mut self, meta: &Metadata, to: &Path) -> io::Result<bool> {
        use ErrorKind::{CrossesDevices, PermissionDenied, TooManyLinks, Unsupported};
        if meta.is_dir() || meta.nlink() < 2 {
            return Ok(false);
        }
        let inode = (meta.dev(), meta.ino());
        let Some(first) = self.copies.get(&inode) else {
            self.copies.insert(inode, to.to_owned());
            return Ok(false);
        };
        match std::fs::hard_link(first, to).map_err(|error| (error.kind(), error)) {
            Ok(()) => Ok(true),
            // Such as on FAT.
            Err((CrossesDevices | PermissionDenied | TooManyLinks | Unsupported, _)) => Ok(false),
            Err((_, error)) => Err(error),
        }
    }
}

fn make_like(from: &Path, meta: &Metadata, to: &Path) -> io::Result<()> {
    if meta.is_dir() {
        make_private(to)
    } else if meta.is_symlink() {
        std::os::unix::fs::symlink(from.read_link()?, to)
    } else if meta.is_file() {
        let mut options = File::options();
        let file = options.write(true).create_new(true).mode(0o600).open(to)?;
        fill(&file, &mut open(from)?, meta.blocks() * 512 < meta.len())
    } else {
        let kind = FileType::from_raw_mode(meta.mode());
        let mode = rustix::fs::Mode::from_raw_mode(0o600);
        Ok(rustix::fs::mknodat(CWD, to, kind, mode, meta.rdev())?)
    }
}

/// Whether new files in these two folders get the same SELinux label and ACL.
pub(super) fn pass_on_the_same(left: &Path, right: &Path) -> bool {
    let read = |folder: &Path, name: &str| {
        let mut value = [0u8; 4096];
        let length = rustix::fs::getxattr(folder, name, &mut value[..]).ok()?;
        Some(value[..length].to_vec())
    };
    ["security.selinux", "system.posix_acl_default"]
        .iter()
        .all(|name| read(left, name) == read(right, name))
}
