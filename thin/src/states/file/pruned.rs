//! Removes directories, but only empty ones.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::host::fs::{self, path};
use crate::modules::file::args::AbsPath;
use crate::prelude::*;

/// Removes a directory if it is empty.
#[derive(Arguments)]
#[args(strict)]
pub struct Pruned {
    name: AbsPath,
    /// First remove the empty directories below it.
    recurse: bool,
    /// As `recurse`, and succeed although some are not empty.
    ignore_errors: bool,
    /// Only those that have not changed for this many days.
    older_than: Option<u32>,
}

fn holds_anything(folder: &Path) -> bool {
    let entries = folder.read_dir();
    entries.is_ok_and(|mut entries| entries.next().is_some())
}

impl Pruned {
    /// As in Salt, a folder is young again once something in it was removed.
    fn is_old(&self, folder: &Path) -> Result<bool> {
        let Some(days) = self.older_than.filter(|days| *days > 0) else {
            return Ok(true);
        };
        let limit = jiff::Timestamp::now().as_second() - i64::from(days) * 86_400;
        Ok(fs::lstat(folder)?.is_some_and(|meta| meta.mtime() < limit))
    }
}

impl State for Pruned {
    /// Each folder after those that it holds.
    type Plan = Vec<PathBuf>;

    fn check(&self, _: &Run) -> Result<Check<Self::Plan>> {
        let name = &self.name;
        if !name.path().is_dir() {
            return Ok(Check::satisfied(format!("Directory {name} is not present")));
        }
        let depth = (!self.recurse && !self.ignore_errors).then_some(0);
        let below = fs::walk(name, depth)?.into_iter().rev();
        let below = below
            .filter(|entry| entry.meta.is_dir())
            .map(|entry| entry.path);
        let folders = Vec::from_iter(below.chain([name.path().into()]));
        let mut is_due = false;
        for folder in &folders {
            is_due |= self.is_old(folder)? && !(self.ignore_errors && holds_anything(folder));
        }
        if !is_due {
            return Ok(Check::satisfied(""));
        }
        Ok(Check::needs(
            folders,
            format!("Directory {name} is set for removal"),
            dict! {"deleted" => name},
        ))
    }

    fn apply(&self, folders: Self::Plan, host: &Changer) -> Result<Report> {
        let (name, mut deleted, errors) = (&self.name, Vec::new(), List::new());
        for folder in &folders {
            if !self.is_old(folder)? {
                continue;
            }
            let shown = path::show(folder);
            if holds_anything(folder) {
                errors.push([
                    &shown,
                    &format!("[Errno 39] Directory not empty: '{shown}'"),
                ]);
            } else if let Err(error) = host.remove_empty_dir(folder) {
                errors.push([shown, error.to_string()]);
            } else {
                deleted.push(shown);
            }
        }
        deleted.sort();
        Ok(if !errors.is_empty() && !self.ignore_errors {
            let changes = dict! {"deleted" => deleted, "errors" => errors};
            Report::new(format!("Failed to remove directory {name}"), changes).succeeded(false)
        } else if deleted.is_empty() {
            Report::new("", Dict::new())
        } else if self.recurse || self.ignore_errors {
            Report::new(
                format!("Recursively removed empty directories under {name}"),
                dict! {"deleted" => deleted},
            )
        } else {
            Report::new(
                format!("Removed directory {name}"),
                dict! {"deleted" => name},
            )
        })
    }
}
