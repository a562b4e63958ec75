//! What is at one path: a file, a folder, a link or a device, with its attributes.

use std::ffi::OsStr;
use std::fs::{File, Metadata};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;

use rsalt_tree::Digest;
use rustix::fs::FileType;
use serde::{Deserialize, Serialize};

use super::entry::Name;
use crate::host::fs::{self, At, Mode, Perms};

/// A larger file is known by its size and time, so that a run does not read all that it writes.
const DIGESTED_SIZE: u64 = 1 << 20;
/// These vouch for one inode, so they would be wrong on a copy.
const SEALS: [&[u8]; 2] = [b"security.ima", b"security.evm"];

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Node {
    /// With the bits of its kind.
    pub mode: u32,
    pub uid: u32,
    pub gid: u32,
    pub mtime: (i64, i64),
    pub inode: (u64, u64),
    /// Of a file its length, and of a device its number.
    pub size: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<Name>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attributes: Vec<(Name, Vec<u8>)>,
    /// Those of `chattr`, for a change that sets them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub flags: Option<u32>,
    /// Where in the journal its content is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kept_at: Option<u64>,
}

impl Node {
    /// Without reading any content.
    pub fn of(path: &Path, meta: &Metadata) -> io::Result<Self> {
        let target = meta.is_symlink().then(|| path.read_link());
        Ok(Self {
            mode: meta.mode(),
            uid: meta.uid(),
            gid: meta.gid(),
            mtime: (meta.mtime(), meta.mtime_nsec()),
            inode: (meta.dev(), meta.ino()),
            size: if meta.is_file() {
                meta.len()
            } else {
                meta.rdev()
            },
            digest: None,
            target: target.transpose().at("read", path)?.map(Name),
            attributes: attributes(path),
            flags: None,
            kept_at: None,
        })
    }

    /// `None` also if the way to `path` leads through a link: what is there has another path.
    pub fn at(path: &Path) -> io::Result<Option<Self>> {
        const NO_WAY: [i32; 4] = [libc::ENOENT, libc::ENOTDIR, libc::ELOOP, libc::ENAMETOOLONG];
        let meta = match path.symlink_metadata() {
            Err(error) if error.raw_os_error().is_some_and(|it| NO_WAY.contains(&it)) => None,
            other => Some(other.at("examine", path)?),
        };
        let meta = meta.filter(|_| fs::path::location(path) == path);
        meta.map(|meta| Self::of(path, &meta)).transpose()
    }

    pub fn with_digest(mut self, path: &Path) -> Self {
        if self.is_file() && self.size <= DIGESTED_SIZE {
            let digest = self.open(path).and_then(Digest::of_reader);
            self.digest = digest.ok().map(|it| hex::encode(&it.0[..16]));
        }
        self
    }

    pub fn with_flags(mut self, path: &Path) -> Self {
        let flags = |file: File| rustix::fs::ioctl_getflags(file).ok();
        self.flags = self.open(path).ok().and_then(flags).map(|it| it.bits());
        self
    }

    /// Opens this very inode, whatever a user has put in its place since.
    #[allow(clippy::disallowed_methods, reason = "it only reads")]
    pub fn open(&self, path: &Path) -> io::Result<File> {
        let mut options = File::options();
        options
            .read(true)
            .custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK);
        let file = options.open(path).at("read", path)?;
        match file.metadata()?.ino() == self.inode.1 {
            true => Ok(file),
            false => Err(io::Error::other("another program replaced it")).at("read", path),
        }
    }

    pub fn kind(&self) -> FileType {
        FileType::from_raw_mode(self.mode)
    }

    pub fn is_file(&self) -> bool {
        self.kind() == FileType::RegularFile
    }

    pub fn is_dir(&self) -> bool {
        self.kind() == FileType::Directory
    }

    pub fn perms(&self) -> Perms {
        Perms {
            uid: Some(self.uid),
            gid: Some(self.gid),
            mode: Some(Mode::new(self.mode)),
        }
    }

    /// Whether an operator would call the two the same. A time alone does not part them.
    pub fn is_like(&self, other: &Self, minds_content: bool) -> bool {
        let same_content = match (&self.digest, &other.digest) {
            _ if !self.is_file() => self.size == other.size && self.target == other.target,
            _ if !minds_content => true,
            (Some(left), Some(right)) => left == right,
            _ => (self.size, self.mtime) == (other.size, other.mtime),
        };
        same_content && (self.mode, self.uid, self.gid) == (other.mode, other.uid, other.gid)
    }

    /// Whether nothing has touched it between two looks.
    pub fn is_untouched(&self, other: &Self) -> bool {
        let look = |it: &Self| (it.mode, it.uid, it.gid, it.mtime, it.inode, it.size);
        look(self) == look(other)
            && (&self.target, &self.attributes) == (&other.target, &other.attributes)
    }
}

/// The ACL, the label and the other extended attributes that this user can read.
pub fn attributes(path: &Path) -> Vec<(Name, Vec<u8>)> {
    use rustix::fs::{lgetxattr, lgetxattr_query, llistxattr, llistxattr_query};
    let mut names = vec![0u8; llistxattr_query(path).unwrap_or(0)];
    if names.is_empty() {
        return Vec::new();
    }
    let length = llistxattr(path, &mut names[..]).unwrap_or(0);
    let names = names[..length].split(|&byte| byte == 0);
    let names = names.filter(|name| !name.is_empty() && !SEALS.contains(name));
    let mut all = Vec::from_iter(names.filter_map(|name| {
        let mut value = vec![0u8; lgetxattr_query(path, name).ok()?];
        let length = lgetxattr(path, name, &mut value[..]).ok()?;
        value.truncate(length);
        Some((Name(OsStr::from_bytes(name).into()), value))
    }));
    all.sort();
    all
}
