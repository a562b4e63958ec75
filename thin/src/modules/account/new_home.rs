//! Sees a new home to its end. `useradd` may be killed, or exit with 0 after it copied only a part
//! of the skeleton, so a note in the state folder stands until the home is known to be whole.

#![allow(
    clippy::disallowed_methods,
    reason = "within one change of the whole home"
)]

use std::fs::{File, Metadata, Permissions};
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, FileType, Gid, Mode, OFlags, Uid};
use rustix::io::Errno;
use sha2::{Digest, Sha256};

use super::undo_home::NewHome;
use crate::host::accounts::{self, User};
use crate::host::fs::{self, At, Perms};
use crate::host::{Change, scratch, state_dir};
use crate::prelude::*;

const DEFAULTS: &str = "/etc/default/useradd";
const LOGIN_DEFS: &str = "/etc/login.defs";

/// The value of a `KEY=value` or `KEY value` line.
fn setting(file: &str, key: &str) -> Option<String> {
    let text = std::fs::read_to_string(file).ok()?;
    let value = text.lines().rev().find_map(|line| {
        let (name, value) = line.trim().split_once(['=', ' ', '\t'])?;
        (name == key).then(|| value.trim().trim_matches('"').to_owned())
    });
    value.filter(|value| !value.is_empty())
}

fn note(host: &Host, name: &str, home: &Path) -> PathBuf {
    let home = home.components().collect::<PathBuf>();
    let digest = Sha256::digest(format!("{name}:{}", home.display()));
    let file = format!("new-home-{}", hex::encode(&digest[..8]));
    host.link().call().state_dir.join(file)
}

pub fn is_unfinished(host: &Host, user: &User) -> bool {
    state_dir::is_private(&host.link().call().state_dir)
        && note(host, &user.name, &user.home).exists()
}

fn place(name: &str, home: Option<&str>) -> PathBuf {
    let usual = || PathBuf::from(setting(DEFAULTS, "HOME").unwrap_or_else(|| "/home".to_owned()));
    home.map_or_else(|| usual().join(name), PathBuf::from)
}

fn skeleton() -> PathBuf {
    PathBuf::from(setting(DEFAULTS, "SKEL").unwrap_or_else(|| "/etc/skel".to_owned()))
}

/// What an undo needs of the home that a new user is to get.
pub fn to_track(name: &str, home: Option<&str>) -> NewHome {
    let path = place(name, home);
    NewHome {
        skeleton: skeleton(),
        new_parents: fs::path::missing_parents(&path),
        path,
    }
}

/// Runs `add`, which makes the user and the home. A home that was there before is left alone.
pub(super) fn make(
    host: &Changer,
    name: &str,
    home: Option<&str>,
    add: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let home = place(name, home);
    let note = note(host, name, &home);
    if fs::lstat(&home)?.is_none() && accounts::user(host, name)?.is_none() {
        state_dir::ensure(&host.link().call().state_dir).map_err(io::Error::other)?;
        scratch::write(&note, b"", Perms::KEEP)?;
    }
    let added = add();
    match accounts::user(host, name)? {
        Some(user) if added.is_ok() && is_unfinished(host, &user) => finish(host, &user)?,
        None if !home.exists() => drop(scratch::remove(&note)),
        _ => {}
    }
    added
}

/// Adds what the home lacks of the skeleton. What has been put there since stays.
pub fn finish(host: &Changer, user: &User) -> Result<()> {
    let octal = |key| u32::from_str_radix(&setting(LOGIN_DEFS, key)?, 8).ok();
    let mode = octal("HOME_MODE").unwrap_or_else(|| 0o777 & !octal("UMASK").unwrap_or(0o022));
    let home = user.home.as_path();
    let open_to_all = Perms::KEEP.with_mode(Some(fs::Mode::new(0o755)));
    host.make_dirs(home.parent().unwrap_or(home), open_to_all)?;
    let fill = || fill_folder(&skeleton(), CWD, home, mode, user);
    host.make(Change::Tree(home), || fill().at("finish the home", home))?;
    scratch::remove(note(host, &user.name, home))?;
    Ok(())
}

/// All goes through open folders and follows no link, since the user may already write here.
fn fill_folder(
    from: &Path,
    parent: BorrowedFd<'_>,
    name: &Path,
    mode: u32,
    user: &User,
) -> io::Result<()> {
    if kind(parent, name)?.is_none() {
        rustix::fs::mkdirat(parent, name, Mode::RWXU)?;
    }
    if kind(parent, name)? != Some(FileType::Directory) {
        return Ok(());
    }
    let folder = open(parent, name, OFlags::RDONLY | OFlags::DIRECTORY)?;
    if folder.metadata()?.uid() == 0 {
        hand_over(&folder, mode, user)?;
    }
    for fs::Entry { path, meta } in fs::walk(from, Some(1))? {
        let (parent, name) = (
            folder.as_fd(),
            Path::new(path.file_name().unwrap_or_default()),
        );
        if meta.is_dir() {
            fill_folder(&path, parent, name, meta.mode(), user)?;
        } else if meta.is_file() {
            fill_file(&path, &meta, parent, name, user)?;
        } else if meta.is_symlink() && kind(parent, name)?.is_none() {
            rustix::fs::symlinkat(path.read_link()?, parent, name)?;
            let (uid, gid) = (Uid::from_raw(user.uid), Gid::from_raw(user.gid));
            rustix::fs::chownat(
                parent,
                name,
                Some(uid),
                Some(gid),
                AtFlags::SYMLINK_NOFOLLOW,
            )?;
        }
    }
    Ok(())
}

/// A file is ours to finish only if it holds the start of the skeleton's.
fn fill_file(
    from: &Path,
    original: &Metadata,
    parent: BorrowedFd<'_>,
    name: &Path,
    user: &User,
) -> io::Result<()> {
    let mut file = match kind(parent, name)? {
        None => open(parent, name, OFlags::RDWR | OFlags::CREATE | OFlags::EXCL)?,
        Some(FileType::RegularFile) => open(parent, name, OFlags::RDWR)?,
        Some(_) => return Ok(()),
    };
    let meta = file.metadata()?;
    let is_cut = meta.len() < original.len();
    if !meta.is_file() || meta.nlink() > 1 || (!is_cut && meta.uid() != 0) {
        return Ok(());
    }
    let mut source = fs::open(from)?;
    if fs::same_content(&mut source.by_ref().take(meta.len()), &mut file)? {
        io::copy(&mut source, &mut file)?;
        hand_over(&file, original.mode(), user)?;
    }
    Ok(())
}

fn kind(parent: BorrowedFd<'_>, name: &Path) -> io::Result<Option<FileType>> {
    match rustix::fs::statat(parent, name, AtFlags::SYMLINK_NOFOLLOW) {
        Ok(stat) => Ok(Some(FileType::from_raw_mode(stat.st_mode))),
        Err(Errno::NOENT) => Ok(None),
        Err(error) => Err(error.into()),
    }
}

fn open(parent: BorrowedFd<'_>, name: &Path, flags: OFlags) -> io::Result<File> {
    let flags = flags | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    Ok(rustix::fs::openat(parent, name, flags, Mode::RUSR | Mode::WUSR)?.into())
}

/// The owner comes last, since it marks the entry as done.
fn hand_over(file: &File, mode: u32, user: &User) -> io::Result<()> {
    file.set_permissions(Permissions::from_mode(mode & 0o777))?;
    fchown(file, Some(user.uid), Some(user.gid))
}
