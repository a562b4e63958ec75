//! A file of lines in a folder that a user controls, such as `~/.ssh/authorized_keys`.
//!
//! The path is walked once, a part at a time, and all later work goes through the folder's
//! descriptor, so swapping a part for a link afterwards has no effect. A link that a user made is
//! followed only to a place which that user owns.

#![allow(clippy::disallowed_methods, reason = "the lowest layer")]

use std::borrow::Cow;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use rustix::fs::{self as sys, AtFlags, FileType, Gid, Mode, OFlags, Stat, Uid};
use rustix::io::Errno;

use super::accounts::User;
use super::fs::At;
use super::fs::path::realpath;
use super::{Change, Changer, edit_lock};
use crate::error::Result;

const MAX_LINKS: usize = 40;
const MAX_BYTES: u64 = 64 << 20;
const SAFELY: OFlags = OFlags::NOFOLLOW.union(OFlags::CLOEXEC);

pub struct UserFile {
    pub path: PathBuf,
    /// Who gets the file and its folders, if they have to be made.
    owner: Option<User>,
    /// The deepest folder that exists.
    folder: OwnedFd,
    /// The rest of the path, last part first.
    rest: Vec<OsString>,
    old: Option<Stat>,
    /// The content when it was opened.
    read: Vec<u8>,
    /// Bytes, so that lines which are not touched are written back as they were.
    /// `None` where one was removed.
    lines: Vec<Option<Vec<u8>>>,
}

fn parts(path: &Path) -> impl Iterator<Item = OsString> {
    path.iter()
        .rev()
        .filter(|part| *part != ".")
        .map(OsString::from)
}

impl UserFile {
    /// A missing file is taken as empty.
    pub fn open(path: &Path, owner: Option<User>) -> Result<Self> {
        Ok(Self::walk(path, owner).at("read", path)?)
    }

    /// Reads the file again, for a change: see [`edit_lock`].
    pub fn claimed(self) -> Result<Self> {
        edit_lock::claim(&self.path)?;
        Self::open(&self.path, self.owner)
    }

    fn walk(path: &Path, owner: Option<User>) -> io::Result<Self> {
        let mut folder = sys::open("/", OFlags::PATH | SAFELY, Mode::empty())?;
        let mut rest: Vec<OsString> = parts(path).collect();
        let (mut link_owners, mut old) = (Vec::new(), None);
        while let Some(part) = rest.last() {
            let next = match sys::openat(&folder, part, OFlags::PATH | SAFELY, Mode::empty()) {
                Err(Errno::NOENT) => break,
                other => other?,
            };
            let stat = sys::fstat(&next)?;
            match FileType::from_raw_mode(stat.st_mode) {
                FileType::Symlink if link_owners.len() == MAX_LINKS => {
                    return Err(Errno::LOOP.into());
                }
                FileType::Symlink => {
                    link_owners.push(stat.st_uid);
                    let target = sys::readlinkat(&next, "", Vec::new())?;
                    rest.pop();
                    rest.extend(parts(OsString::from_vec(target.into_bytes()).as_ref()));
                }
                FileType::Directory if rest.len() > 1 => {
                    rest.pop();
                    folder = next;
                }
                FileType::RegularFile if rest.len() == 1 => {
                    old = Some(stat);
                    break;
                }
                _ => return Err(io::Error::other("it is not a plain file in a folder")),
            }
        }
        if rest.is_empty() || rest.iter().any(|part| part == "..") {
            return Err(Errno::NOENT.into());
        }
        let holder = sys::fstat(&folder)?.st_uid;
        let is_foreign =
            |&uid: &u32| uid != 0 && (holder != uid || old.is_some_and(|old| old.st_uid != uid));
        if rustix::process::geteuid().is_root() && link_owners.iter().any(is_foreign) {
            return Err(io::Error::other(
                "a user's link leads to a place that the user does not own",
            ));
        }
        let mut content = Vec::new();
        if old.is_some() {
            let flags = OFlags::RDONLY | OFlags::NONBLOCK | SAFELY;
            let file = File::from(sys::openat(&folder, &rest[0], flags, Mode::empty())?);
            // The owner and mode to keep must be those of the content that is read.
            old = Some(sys::fstat(&file)?);
            if file.take(MAX_BYTES + 1).read_to_end(&mut content)? as u64 > MAX_BYTES {
                return Err(io::Error::other("it is larger than 64 MiB"));
            }
        }
        let lines = content.split_inclusive(|&byte| byte == b'\n');
        let lines = lines
            .map(|line| Some(line.strip_suffix(b"\n").unwrap_or(line).to_vec()))
            .collect();
        Ok(Self {
            path: path.to_owned(),
            owner,
            folder,
            rest,
            old,
            lines,
            read: content,
        })
    }

    pub fn exists(&self) -> bool {
        self.old.is_some()
    }

    pub(super) fn content(&self) -> Vec<u8> {
        let lines = self.lines.iter().flatten();
        (lines.flat_map(|line| line.iter().chain(b"\n")).copied()).collect()
    }

    /// Each line with its index, which holds while others come and go.
    pub fn indexed_lines(&self) -> impl Iterator<Item = (usize, Cow<'_, str>)> {
        let lines = self.lines.iter().enumerate();
        lines.filter_map(|(index, line)| Some((index, String::from_utf8_lossy(line.as_ref()?))))
    }

    pub fn lines(&self) -> impl Iterator<Item = Cow<'_, str>> {
        self.indexed_lines().map(|(_, line)| line)
    }

    /// Returns the line's index.
    pub fn push(&mut self, line: String) -> usize {
        self.lines.push(Some(line.into()));
        self.lines.len() - 1
    }

    /// `None` removes the line.
    pub fn set(&mut self, index: usize, line: Option<String>) {
        self.lines[index] = line.map(String::into_bytes);
    }

    /// Tells whether any line matched.
    pub fn remove(&mut self, matches: impl Fn(&str) -> bool) -> bool {
        let mut found = false;
        for line in &mut self.lines {
            let removed = line.take_if(|line| matches(&String::from_utf8_lossy(line)));
            found |= removed.is_some();
        }
        found
    }

    /// Replaces the file in one step. A new one is private to its owner, or else readable by all.
    pub fn save(&self, host: &Changer) -> Result<()> {
        let write = || -> Result<()> {
            let written = host.make(Change::Write(&realpath(&self.path)), || self.write());
            Ok(written.at("write", &self.path)?)
        };
        match (str::from_utf8(&self.read), str::from_utf8(&self.content())) {
            (Ok(old), Ok(new)) => host.editing_lines(&self.path, true, [old, new], write)?,
            _ => write()?,
        }
        if !self.exists() && host.which("restorecon").is_some() {
            // Under SELinux, sshd cannot read a new folder that has the home's label.
            let made = self.path.ancestors().take(self.rest.len());
            host.needing_no_undo(|| host.command("restorecon").as_self().args(made).run())?;
        }
        Ok(())
    }

    fn write(&self) -> io::Result<()> {
        let is_root = rustix::process::geteuid().is_root();
        let hand_over = |file: &File, ids: Option<(u32, u32)>, mode: u32| {
            if let Some((uid, gid)) = ids.filter(|_| is_root) {
                sys::fchown(file, Some(Uid::from_raw(uid)), Some(Gid::from_raw(gid)))?;
            }
            sys::fchmod(file, Mode::from_raw_mode(mode))
        };
        let ids = self.owner.as_ref().map(|user| (user.uid, user.gid));
        let mask = if ids.is_some() { 0o700 } else { 0o755 };
        let draft_name = || format!(".rsalt-{:016x}~", rand::random::<u64>());
        let mut folder = File::from(self.folder.try_clone()?);
        for part in self.rest[1..].iter().rev() {
            // It gets its name last: no later run would hand over a folder that a kill left root's.
            let draft = draft_name();
            sys::mkdirat(&folder, &draft, Mode::RWXU)?;
            let flags = OFlags::RDONLY | OFlags::DIRECTORY | SAFELY;
            let made = sys::openat(&folder, &draft, flags, Mode::empty()).and_then(|made| {
                let made = File::from(made);
                hand_over(&made, ids, mask)?;
                sys::renameat(&folder, &draft, &folder, part).map(|()| made)
            });
            if made.is_err() {
                // The first error is the one to tell.
                let _ = sys::unlinkat(&folder, &draft, sys::AtFlags::REMOVEDIR);
            }
            folder = made?;
        }
        let draft = draft_name();
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | SAFELY;
        let mut file = File::from(sys::openat(&folder, &draft, flags, Mode::RUSR)?);
        let mut finish = || {
            file.write_all(&self.content())?;
            match self.old {
                Some(old) => hand_over(&file, Some((old.st_uid, old.st_gid)), old.st_mode & 0o777)?,
                None => hand_over(&file, ids, mask & 0o666)?,
            }
            file.sync_all()?;
            edit_lock::replacing(&self.path, || {
                Ok(sys::renameat(&folder, &draft, &folder, &self.rest[0])?)
            })
        };
        finish().inspect_err(|_| {
            let _ = sys::unlinkat(&folder, &draft, AtFlags::empty());
        })
    }
}
