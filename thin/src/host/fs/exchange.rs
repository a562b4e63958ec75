//! Moves over a folder, and moves to a backup, in which the name is never missing.
//!
//! To exchange a source with its target would not do: after a kill, the next run would take the
//! old content for the source. So the source first goes to a transit folder, under the number of
//! its inode, which tells the next run whether the exchange was made.

use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, RenameFlags};

use super::guard::{check_move, check_removable};
use super::staging::{Staging, is_taken, make_private, plain, rename, swap_in};
use super::{At, Entry, displacing, found, lstat, move_over, remove, walk};

/// Its name does not end in a tilde, since it may hold the only copy.
fn transit_folder(to: &Path) -> PathBuf {
    Staging::folder_for(to).with_extension("moving")
}

/// As [`move_over`]. Only for a caller that, after a kill, will call [`finish_transit`].
pub fn move_at_once(from: &Path, to: &Path) -> io::Result<()> {
    let (from, to) = (plain(from), plain(to));
    check_move(from, to)?;
    match rename(from, to) {
        Ok(()) => Ok(()),
        Err(error) if is_taken(error.kind()) && move_through_transit(from, to)? => Ok(()),
        Err(_) => move_over(from, to),
    }
}

/// False, with nothing changed, if the source cannot go there.
fn move_through_transit(from: &Path, to: &Path) -> io::Result<bool> {
    let (staging, folder) = (Staging::beside(to)?, transit_folder(to));
    let inode = from.symlink_metadata().at("read", from)?.ino();
    let waiting = folder.join(inode.to_string());
    if make_private(&folder).is_err() {
        return Ok(false);
    }
    let has_left = std::fs::rename(from, &waiting).is_ok();
    let mut placed = Ok(());
    if has_left {
        placed = swap_in(&waiting, to, &staging.old_content());
    }
    if placed.is_err() {
        let action = format!("move {} back to", waiting.display());
        std::fs::rename(&waiting, from).at(&action, from)?;
    }
    placed.and(clear(&folder, staging)).map(|()| has_left)
}

/// The folder goes last, so that the next run sweeps what a kill leaves of the old content.
fn clear(folder: &Path, staging: Staging) -> io::Result<()> {
    for old in walk(folder, Some(1))? {
        std::fs::rename(&old.path, staging.new_content()).at("remove", &old.path)?;
    }
    drop(staging);
    found(std::fs::remove_dir(folder)).at("remove", folder)?;
    Ok(())
}

/// Whether [`move_at_once`] broke off on its way to this path.
pub fn is_in_transit(to: &Path) -> io::Result<bool> {
    let is_own =
        |meta: Metadata| meta.is_dir() && meta.uid() == rustix::process::geteuid().as_raw();
    Ok(lstat(transit_folder(plain(to)))?.is_some_and(is_own))
}

/// Ends a move of which [`is_in_transit`] holds. Its source may not have left its place yet.
pub fn finish_transit(to: &Path) -> io::Result<()> {
    let to = plain(to);
    let (staging, folder) = (Staging::beside(to)?, transit_folder(to));
    for Entry { path, meta } in walk(&folder, Some(1))? {
        let is_source = |meta: Metadata| path.ends_with(meta.ino().to_string());
        if is_source(meta) {
            check_removable(to)?;
            swap_in(&path, to, &staging.old_content())?;
        } else if !lstat(to)?.is_some_and(is_source) {
            return Err(io::Error::other(format!(
                "An earlier move to {} broke off, and {} holds either its source or what it \
                 replaced. Move that to its place, or remove it",
                to.display(),
                path.display()
            )));
        }
    }
    clear(&folder, staging)
}

/// Moves `path` to `backup`, and in the same step puts there what `make` makes. That waits at
/// `backup` first, where a kill may leave it. False if that cannot be done, as across disks.
pub fn back_up_and_replace(
    path: &Path,
    backup: &Path,
    make: impl FnOnce(&Path) -> io::Result<()>,
) -> io::Result<bool> {
    let (path, backup) = (plain(path), plain(backup));
    check_move(path, backup)?;
    let exchange = || -> io::Result<()> {
        let staging = Staging::beside(path)?;
        make(&staging.new_content())?;
        std::fs::rename(staging.new_content(), backup)?;
        rustix::fs::renameat_with(CWD, path, CWD, backup, RenameFlags::EXCHANGE)
            .or_else(|error| remove(backup).and(Err(error.into())))
    };
    let exchanged = match lstat(backup)? {
        Some(_) => displacing(backup, exchange),
        None => exchange(),
    };
    Ok(exchanged.is_ok())
}
