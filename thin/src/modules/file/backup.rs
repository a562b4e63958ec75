//! The copies that `backup: minion` keeps.

use std::path::{Path, PathBuf};

use jiff::Zoned;
use jiff::civil::DateTime;

use super::args::AbsPath;
use crate::host::fs::{self, Perms, path};
use crate::host::scratch;
use crate::prelude::*;

/// Follows the file's name, as in Salt.
const STAMP: &str = "_%a_%b_%d_%H:%M:%S_%6f_%Y";

/// Where the copies of `file` are, without their stamps.
fn stem(host: &Host, file: &Path) -> Result<String> {
    let root = path::show(host.link().persistent_dir()?);
    Ok(format!(
        "{root}/file_backup{}",
        path::realpath(file).display()
    ))
}

pub fn keep(host: &Host, file: &Path) -> Result<()> {
    let Some(meta) = fs::stat(file)? else {
        return Ok(());
    };
    let copy = stem(host, file)? + &Zoned::now().strftime(STAMP).to_string();
    scratch::make_dirs(path::dirname(&copy), Perms::KEEP)?;
    Ok(scratch::copy(file, copy, Perms::of(&meta))?)
}

/// Newest first.
fn copies(host: &Host, file: &Path) -> Result<Vec<(DateTime, fs::Entry)>> {
    let stem = stem(host, file)?;
    let stamped = |entry: fs::Entry| {
        let made = DateTime::strptime(STAMP, entry.path.to_str()?.strip_prefix(&stem)?).ok()?;
        Some((made, entry))
    };
    let mut copies: Vec<_> = fs::walk(path::dirname(&stem), Some(1))?
        .into_iter()
        .filter_map(stamped)
        .collect();
    copies.sort_by_key(|(made, _)| std::cmp::Reverse(*made));
    Ok(copies)
}

fn numbered(host: &Host, file: &AbsPath, id: usize) -> Result<PathBuf> {
    let copy = copies(host, file.path())?
        .into_iter()
        .nth(id)
        .map(|(_, entry)| entry.path);
    copy.ok_or_else(|| Error::new(format!("backup_id '{id}' does not exist for {file}")))
}

/// The copies that `backup: minion` has kept of a file, numbered from the newest.
#[function(read_only)]
pub fn list_backups(host: &Host, path: AbsPath, limit: Option<usize>) -> Result<Dict> {
    let describe = |(made, entry): (DateTime, fs::Entry)| {
        let made = made.strftime("%a %b %d %Y %H:%M:%S.%6f").to_string();
        dict! { "Backup Time" => made, "Size" => entry.meta.len(), "Location" => entry.path }
    };
    let copies = copies(host, path.path())?
        .into_iter()
        .take(limit.unwrap_or(usize::MAX));
    Ok(copies.map(describe).enumerate().collect())
}

/// Puts back a copy from `file.list_backups`, after keeping one of the file as it is.
#[function(changing)]
pub fn restore_backup(host: &Changer, path: AbsPath, backup_id: usize) -> Result<Dict> {
    let copy = numbered(host, &path, backup_id)?;
    keep(host, path.path())?;
    host.copy(&copy, &path, Perms::of(&copy.metadata()?))?;
    let comment = format!("Successfully restored {} to {path}", copy.display());
    Ok(dict! { "result" => true, "comment" => comment })
}

/// Removes a copy from `file.list_backups`.
#[function(changing)]
pub fn delete_backup(host: &Changer, path: AbsPath, backup_id: usize) -> Result<Dict> {
    let copy = numbered(host, &path, backup_id)?;
    host.remove(&copy)?;
    Ok(dict! { "result" => true, "comment" => format!("Successfully removed {}", copy.display()) })
}
