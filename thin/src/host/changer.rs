//! The right to change the host. A [`Host`] can only look, and every method here describes what it
//! is about to do as a [`Change`], which passes through [`Changer::make`].

#![allow(clippy::disallowed_methods, reason = "the lowest layer")]

use std::ffi::OsStr;
use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::path::Path;

use rustix::fs::{AtFlags, CWD, Dev, FileType, IFlags, Timespec, Timestamps, UTIME_NOW};

use super::fs::path::realpath;
use super::fs::text::Format;
use super::fs::{self, At, Batch, Perms};
use super::process::Command;
use super::{Change, Host, edit_lock};

/// It is not `Clone`, so a clone of one is a mere view.
pub struct Changer(Host);

impl std::ops::Deref for Changer {
    type Target = Host;

    fn deref(&self) -> &Host {
        &self.0
    }
}

/// What can take the place of a whole tree in one step.
#[derive(Clone, Copy)]
pub enum Replacement<'a> {
    Folder(Perms),
    Link {
        target: &'a Path,
        owner: Perms,
    },
    HardLink(&'a Path),
    /// A pipe or a device.
    Node {
        kind: FileType,
        device: Dev,
        perms: Perms,
    },
}

impl Replacement<'_> {
    fn make(self, path: &Path) -> io::Result<()> {
        match self {
            Self::Folder(perms) => fs::make_dirs(path, perms),
            Self::Link { target, owner } => {
                fs::symlink(target, path).and_then(|()| owner.apply(path))
            }
            Self::HardLink(original) => std::fs::hard_link(original, path),
            Self::Node {
                kind,
                device,
                perms,
            } => {
                rustix::fs::mknodat(CWD, path, kind, rustix::fs::Mode::empty(), device)?;
                perms.apply(path)
            }
        }
    }
}

impl Changer {
    /// For the engine, to apply a plan, and for dispatch, to call a changing function. Facts are
    /// read afresh after `work`.
    pub fn grant<T>(host: &Host, work: impl FnOnce(&Self) -> T) -> T {
        host.changing(|| work(&Self(host.clone())))
    }

    /// The one way by which the host changes. `act` must do no more than `change` says.
    pub fn make<T, E: From<io::Error>>(
        &self,
        change: Change,
        act: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        if let Change::Append(path) = change {
            edit_lock::claim(path)?;
        }
        self.journal_change(change, act)
    }

    /// For a query: a command of the view is not a change.
    pub fn view(&self) -> &Host {
        &self.0
    }

    /// The same right under other settings, such as another `runas`.
    pub fn scoped(&self, adjust: impl FnOnce(Host) -> Host) -> Self {
        Self(adjust(self.0.clone()))
    }

    /// As [`Host::command`], for one that changes the host.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        self.0.command(program).changing(self)
    }

    pub fn shell(&self, script: &str) -> Command {
        self.0.shell(script).changing(self)
    }

    /// Gives `path`, or the file that it links to, this content.
    pub fn write(
        &self,
        path: impl AsRef<Path>,
        mut content: &[u8],
        perms: Perms,
    ) -> io::Result<()> {
        self.replace(&realpath(path), &mut content, perms)
    }

    /// As [`Changer::write`], with the content of the file `from`, in constant memory.
    pub fn copy(
        &self,
        from: impl AsRef<Path>,
        to: impl AsRef<Path>,
        perms: Perms,
    ) -> io::Result<()> {
        self.replace(&realpath(to), &mut fs::open(from)?, perms)
    }

    /// Puts a file with this content at `path`; a link that is there is replaced, not followed.
    pub fn replace(&self, path: &Path, content: &mut dyn Read, perms: Perms) -> io::Result<()> {
        self.make(Change::Write(path), || fs::replace(path, content, perms))
    }

    /// For a file of the kernel's, which takes a value in one write.
    pub fn write_in_place(&self, path: impl AsRef<Path>, content: &[u8]) -> io::Result<()> {
        let path = path.as_ref();
        self.make(Change::Write(path), || {
            std::fs::write(path, content).at("write", path)
        })
    }

    /// Adds `lines` after the last line of a file that exists, and ends that line if it is open.
    pub fn append(&self, path: impl AsRef<Path>, lines: &str, format: Format) -> io::Result<()> {
        self.make(Change::Append(&realpath(&path)), || {
            fs::append(path, lines, format)
        })
    }

    /// Points `path` at `target`, with no moment in which an earlier link or file is missing.
    pub fn symlink(&self, target: impl AsRef<Path>, path: impl AsRef<Path>) -> io::Result<()> {
        self.make(Change::Link(path.as_ref()), || fs::symlink(target, &path))
    }

    pub fn hard_link(&self, original: &Path, path: &Path) -> io::Result<()> {
        self.make(Change::Link(path), || {
            std::fs::hard_link(original, path).at("create", path)
        })
    }

    /// Cuts or extends a file.
    pub fn truncate(&self, path: &Path, length: u64) -> io::Result<()> {
        let act = || File::options().write(true).open(path)?.set_len(length);
        self.make(Change::Write(&realpath(path)), act)
            .at("truncate", path)
    }

    /// Makes a file if there is none, and sets its times, in seconds since 1970 or else to now.
    pub fn touch(&self, path: &Path, atime: Option<i64>, mtime: Option<i64>) -> io::Result<()> {
        let real = &realpath(path);
        if !path.exists() {
            let create = || File::options().append(true).create(true).open(path);
            self.make(Change::Write(real), create).at("create", path)?;
        }
        let time = |seconds: Option<i64>| Timespec {
            tv_sec: seconds.unwrap_or(0),
            tv_nsec: if seconds.is_some() { 0 } else { UTIME_NOW },
        };
        let times = Timestamps {
            last_access: time(atime),
            last_modification: time(mtime),
        };
        self.make(Change::Attributes(real), || {
            rustix::fs::utimensat(CWD, path, &times, AtFlags::empty()).at("set the times of", path)
        })
    }

    /// Sets those of `chattr`'s flags that are in `mask`.
    pub fn set_flags(&self, path: &Path, flags: u32, mask: u32) -> io::Result<()> {
        let file = fs::open(path)?;
        let old = rustix::fs::ioctl_getflags(&file).at("read the attributes of", path)?;
        let new = IFlags::from_bits_retain(old.bits() & !mask | flags);
        self.make(Change::Flags(&realpath(path)), || {
            rustix::fs::ioctl_setflags(&file, new).at("set the attributes of", path)
        })
    }

    /// Makes `folder` and its missing parents. Those that it makes get `perms`.
    pub fn make_dirs(&self, folder: impl AsRef<Path>, perms: Perms) -> io::Result<()> {
        let folder = folder.as_ref();
        if folder.is_dir() {
            return Ok(());
        }
        self.make(Change::MakeDirs(folder), || fs::make_dirs(folder, perms))
    }

    /// Changes what is at `path`; if that is a link, the link itself.
    pub fn set_perms(&self, path: impl AsRef<Path>, perms: Perms) -> io::Result<()> {
        self.make(Change::Attributes(path.as_ref()), || perms.apply(&path))
    }

    /// Removes a file, a link or a whole tree, and tells whether there was one. It refuses `/`, and
    /// a tree in which something is mounted.
    pub fn remove(&self, path: impl AsRef<Path>) -> io::Result<bool> {
        self.make(Change::Remove(path.as_ref()), || fs::remove(&path))
    }

    pub fn remove_empty_dir(&self, path: impl AsRef<Path>) -> io::Result<()> {
        let path = path.as_ref();
        self.make(Change::Remove(path), || {
            std::fs::remove_dir(path).at("remove", path)
        })
    }

    /// Removes a folder and this many of its parents, as far as they are empty. Tells whether the
    /// folder itself went.
    pub fn remove_if_empty(&self, folder: &Path, parents: usize) -> io::Result<bool> {
        for (height, folder) in folder.ancestors().enumerate().take(parents + 1) {
            if folder.read_dir().at("list", folder)?.next().is_some() {
                return Ok(height > 0);
            }
            self.remove_empty_dir(folder)?;
        }
        Ok(true)
    }

    /// The system call alone, with its bare error.
    pub fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.make(Change::Move { from, to }, || std::fs::rename(from, to))
    }

    /// Moves as `mv` does: a folder at `to` must be empty.
    pub fn move_path(&self, from: impl AsRef<Path>, to: impl AsRef<Path>) -> io::Result<()> {
        let (from, to) = (from.as_ref(), to.as_ref());
        self.make(Change::Move { from, to }, || fs::move_path(from, to))
    }

    /// Moves `from` into the place of whatever is at `to`.
    pub fn move_over(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.make(Change::Move { from, to }, || fs::move_over(from, to))
    }

    /// As [`Changer::move_over`], and `to` is never missing. Only for a caller that, after a kill,
    /// will call [`Changer::finish_transit`].
    pub fn move_at_once(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.make(Change::Move { from, to }, || fs::move_at_once(from, to))
    }

    /// Ends a move of which [`fs::is_in_transit`] holds. Its source may not have left its place.
    pub fn finish_transit(&self, to: &Path) -> io::Result<()> {
        self.make(Change::Tree(to), || fs::finish_transit(to))
    }

    /// Ends a move of which [`fs::is_half_moved`] holds.
    pub fn finish_move(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.make(Change::Remove(from), || fs::finish_move(from, to))
    }

    /// Copies a file, a link or a tree, with modes and times. `owner` gives each copy's owner from
    /// its original.
    pub fn copy_tree(
        &self,
        from: &Path,
        to: &Path,
        owner: &dyn Fn(&Metadata) -> Perms,
    ) -> io::Result<()> {
        self.make(Change::Tree(to), || fs::copy_tree(from, to, owner))
    }

    /// Puts a copy of `from` in the place of whatever is at `to`. `top` is for its top alone.
    pub fn replace_tree(&self, from: &Path, to: &Path, owner: Perms, top: Perms) -> io::Result<()> {
        self.make(Change::Tree(to), || fs::replace_tree(from, to, owner, top))
    }

    /// Puts `new` in the place of whatever is at `path`.
    pub fn replace_with(&self, path: &Path, new: Replacement) -> io::Result<()> {
        self.make(Change::Tree(path), || {
            fs::replace_with(path, |draft| new.make(draft))
        })
    }

    /// Moves `from` to the backup `to`, and in the same step puts `new` in its place. False if that
    /// cannot be done, as across disks.
    pub fn back_up_and_replace(
        &self,
        from: &Path,
        to: &Path,
        new: Replacement,
    ) -> io::Result<bool> {
        self.make(Change::Move { from, to }, || {
            fs::back_up_and_replace(from, to, |draft| new.make(draft))
        })
    }

    /// Lets `fill` take the place of what is at `path`, which is put back if that fails.
    pub fn displacing<T, E: From<io::Error>>(
        &self,
        path: &Path,
        fill: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        self.make(Change::Tree(path), || fs::displacing(path, fill))
    }

    /// Batches that exist at the same time must differ in their `key`.
    pub fn batch(&self, key: &str) -> Batch {
        let host = self.0.clone();
        Batch::new(key, Box::new(move |folder| host.note_draft(folder)))
    }

    /// Puts every draft in its place. After a failure, some may be there and others not.
    pub fn commit(&self, batch: Batch) -> io::Result<()> {
        self.make(Change::Commit(&batch), || batch.commit())
    }
}
