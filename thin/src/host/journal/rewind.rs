//! Makes paths again what a journal says that they were.

#![allow(clippy::disallowed_methods, reason = "the lowest layer")]

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, FileType, IFlags, OFlags, Timespec, Timestamps, XattrFlags};

use super::history::Record;
use super::log::Log;
use super::node::{self, Node};
use crate::host::fs::{self, At, Mode, Perms};

/// A path through an open folder, so that a user who swaps a folder above it for a link gains
/// nothing by it.
pub struct Place {
    pub path: PathBuf,
    _folder: OwnedFd,
}

impl Place {
    pub fn of(path: &Path) -> io::Result<Self> {
        let parent = path.parent().unwrap_or(path);
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let folder =
            rustix::fs::open(parent, flags, rustix::fs::Mode::empty()).at("restore", path)?;
        let pinned = PathBuf::from(format!("/proc/self/fd/{}", folder.as_raw_fd()));
        let (real, way) = match pinned.read_link() {
            Ok(real) => (real, pinned),
            Err(_) => (fs::path::realpath(parent), parent.to_owned()),
        };
        if real != parent {
            return Err(io::Error::other(
                "a link has taken the place of a folder above it",
            ))
            .at("restore", path);
        }
        Ok(Self {
            path: way.join(path.file_name().unwrap_or_default()),
            _folder: folder,
        })
    }
}

pub struct Rewind<'a> {
    log: &'a Log,
    /// The first name that each kept content was given.
    written: HashMap<u64, &'a Path>,
    pub touched: BTreeSet<&'a Path>,
    pub failed: BTreeMap<&'a Path, io::Error>,
    /// Until it is set, the folder of a missing path may be missing too.
    is_putting: bool,
}

impl<'a> Rewind<'a> {
    pub fn new(log: &'a Log) -> Self {
        Self {
            log,
            written: HashMap::new(),
            touched: BTreeSet::new(),
            failed: BTreeMap::new(),
            is_putting: false,
        }
    }

    /// `wanted` has each folder before what it holds. One path's failure stops no other.
    pub fn run(&mut self, wanted: &[(&'a Path, &'a Record)]) {
        let is_root = rustix::process::geteuid().is_root();
        for &(path, _) in wanted.iter().filter(|_| !is_root) {
            self.attempt(path, |_, place, now| open_up(place, now));
        }
        for &(path, record) in wanted.iter().rev() {
            self.attempt(path, |_, place, now| clear(place, record, now));
        }
        self.is_putting = true;
        for &(path, record) in wanted {
            if let Some(old) = &record.before {
                self.attempt(path, |work, place, now| work.put(path, place, old, now));
            }
        }
        // A folder's mode may forbid what came before, which has also set its time.
        for &(path, record) in wanted.iter().rev() {
            if let Some(old) = &record.before {
                let sets_time =
                    record.has_new_time || old.kept_at.is_some() || self.touched.contains(path);
                self.attempt(path, |_, place, now| {
                    set_attributes(place, old, now, sets_time)
                });
            }
        }
    }

    /// `act` gets what is at the path now, and tells whether it has changed anything.
    fn attempt(
        &mut self,
        path: &'a Path,
        act: impl FnOnce(&mut Self, &Path, Option<Node>) -> io::Result<bool>,
    ) {
        if self.failed.contains_key(path) {
            return;
        }
        let outcome = Node::at(path).and_then(|now| {
            if now.is_none() && !self.is_putting {
                return Ok(false);
            }
            let place = Place::of(path)?;
            act(self, &place.path, now).map_err(|error| {
                let text = error
                    .to_string()
                    .replace(&fs::path::show(&place.path), &fs::path::show(path));
                io::Error::new(error.kind(), text)
            })
        });
        match outcome {
            Ok(true) => self.touched.extend([path]),
            Ok(false) => {}
            Err(error) => drop(self.failed.insert(path, error)),
        }
    }

    fn put(
        &mut self,
        path: &'a Path,
        place: &Path,
        old: &Node,
        now: Option<Node>,
    ) -> io::Result<bool> {
        let now = now.filter(|now| now.kind() == old.kind());
        match (old.kind(), old.kept_at, &old.target) {
            (FileType::RegularFile, Some(kept_at), _) => {
                let first = *self.written.entry(kept_at).or_insert(path);
                if first != path && Node::at(first)?.is_some() {
                    fs::remove(place)?;
                    std::fs::hard_link(&Place::of(first)?.path, place)
                        .at("make the link", place)?;
                    return Ok(true);
                }
                self.put_content(place, old, kept_at, now)
            }
            (FileType::RegularFile, None, _) if now.is_none() => Err(io::Error::other(
                "it is gone, and the job had changed only its attributes",
            ))
            .at("restore", place),
            (FileType::RegularFile, None, _) => Ok(false),
            _ if now.is_some_and(|now| (now.size, &now.target) == (old.size, &old.target)) => {
                Ok(false)
            }
            (FileType::Directory, ..) => {
                rustix::fs::mkdirat(CWD, place, rustix::fs::Mode::RWXU)
                    .at("make the directory", place)?;
                Ok(true)
            }
            (_, _, Some(target)) => fs::symlink(&target.0, place).map(|()| true),
            (kind, ..) => {
                fs::remove(place)?;
                rustix::fs::mknodat(CWD, place, kind, rustix::fs::Mode::empty(), old.size)
                    .at("create", place)?;
                Ok(true)
            }
        }
    }

    fn put_content(
        &self,
        place: &Path,
        old: &Node,
        kept_at: u64,
        now: Option<Node>,
    ) -> io::Result<bool> {
        if let Some(now) = now.filter(|now| now.inode == old.inode && now.size >= old.size)
            && let Ok(file) = now.open(place)
            && fs::same_content(
                &mut file.take(old.size),
                &mut self.log.content(kept_at, old.size)?,
            )?
        {
            if now.size == old.size {
                return Ok(false);
            }
            // An append is taken back in place, as it was made, for those who have the file open.
            let mut options = File::options();
            options.write(true).custom_flags(libc::O_NOFOLLOW);
            if let Ok(file) = options.open(place) {
                return file.set_len(old.size).at("write", place).map(|()| true);
            }
        }
        as_far_as_allowed(old, |perms| {
            fs::replace(place, &mut self.log.content(kept_at, old.size)?, perms)
        })?;
        Ok(true)
    }
}

/// A user who is not root may remove a file that they cannot give back to its owner or group. It
/// then comes back as theirs, without the rights that were meant for those.
fn as_far_as_allowed(old: &Node, act: impl Fn(Perms) -> io::Result<()>) -> io::Result<()> {
    let (whole, bits) = (old.perms(), old.mode & 0o1777);
    let own = Perms { uid: None, ..whole }.with_mode(Some(Mode::new(bits)));
    let group_as_others = bits & (0o1707 | ((bits & 0o7) << 3));
    let of_own_group = Perms::KEEP.with_mode(Some(Mode::new(group_as_others)));
    let mut outcome = act(whole);
    for perms in [own, of_own_group] {
        let is_denied =
            (outcome.as_ref()).is_err_and(|it| it.kind() == ErrorKind::PermissionDenied);
        if is_denied && !rustix::process::geteuid().is_root() {
            outcome = act(perms);
        }
    }
    outcome
}

/// Lets a user who is not root work in a folder of theirs that is closed.
fn open_up(place: &Path, now: Option<Node>) -> io::Result<bool> {
    if let Some(now) = now.filter(|it| it.is_dir() && it.mode & 0o700 != 0o700) {
        Perms::KEEP
            .with_mode(Some(Mode::new(now.mode | 0o700)))
            .apply(place)?;
    }
    Ok(false)
}

/// Removes what cannot be replaced in one step. A folder goes only if it is empty.
fn clear(place: &Path, record: &Record, now: Option<Node>) -> io::Result<bool> {
    let Some(now) = now.filter(|_| !record.is_of_attributes()) else {
        return Ok(false);
    };
    let stays = record.before.as_ref().is_some_and(|old| {
        let is_renamed_over = |it: &Node| it.is_file() || it.target.is_some();
        old.kind() == now.kind() || (is_renamed_over(old) && is_renamed_over(&now))
    });
    match (stays, now.is_dir()) {
        (true, _) => return Ok(false),
        (false, true) => std::fs::remove_dir(place).at("remove", place)?,
        (false, false) => std::fs::remove_file(place).at("remove", place)?,
    }
    Ok(true)
}

fn set_attributes(
    place: &Path,
    old: &Node,
    now: Option<Node>,
    sets_time: bool,
) -> io::Result<bool> {
    let now = now.ok_or(ErrorKind::NotFound).at("restore", place)?;
    if let Some(flags) = old.flags {
        let flags = IFlags::from_bits_retain(flags);
        rustix::fs::ioctl_setflags(now.open(place)?, flags).at("set the attributes of", place)?;
        return Ok(true);
    }
    // A new owner clears capabilities, and an ACL sets the mode.
    as_far_as_allowed(old, |perms| perms.apply(place))?;
    let present = node::attributes(place);
    for (name, _) in present
        .iter()
        .filter(|it| old.attributes.iter().all(|old| old.0 != it.0))
    {
        // A label cannot be removed.
        let _ = rustix::fs::lremovexattr(place, &name.0);
    }
    for (name, value) in old.attributes.iter().filter(|it| !present.contains(it)) {
        match rustix::fs::lsetxattr(place, &name.0, value, XattrFlags::empty()) {
            // A label that comes from a mount option can be read but not set.
            Err(rustix::io::Errno::NOTSUP) => {}
            other => other.at("set the attributes of", place)?,
        }
    }
    as_far_as_allowed(old, |perms| perms.apply(place))?;
    let sets_time = sets_time && now.mtime != old.mtime;
    if sets_time {
        let times = Timestamps {
            last_access: Timespec {
                tv_sec: 0,
                tv_nsec: rustix::fs::UTIME_OMIT,
            },
            last_modification: Timespec {
                tv_sec: old.mtime.0,
                tv_nsec: old.mtime.1,
            },
        };
        match rustix::fs::utimensat(CWD, place, &times, AtFlags::SYMLINK_NOFOLLOW) {
            // A user may write to a file of another's, but not set its time.
            Err(rustix::io::Errno::PERM) => {}
            other => other.at("set the times of", place)?,
        }
    }
    Ok((sets_time && !old.is_dir())
        || now.perms() != old.perms()
        || now.attributes != old.attributes)
}
