//! One mutation of the host, as a value: enough to know beforehand what it will replace.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::fs::Batch;

/// Paths are those that are acted on: where a method follows a last link, it has been followed.
#[allow(
    dead_code,
    reason = "each change is described in full, whatever `make` reads of it"
)]
#[derive(Clone, Copy, Debug)]
pub enum Change<'a> {
    /// A file is made, with any folders that it lacks, or gets new content.
    Write(&'a Path),
    Append(&'a Path),
    /// A symbolic or hard link takes this name.
    Link(&'a Path),
    /// A folder is made, with its missing parents.
    MakeDirs(&'a Path),
    /// Mode, owner or times.
    Attributes(&'a Path),
    /// Those of `chattr`.
    Flags(&'a Path),
    /// Anything at or below the path may be made or replaced.
    Tree(&'a Path),
    Remove(&'a Path),
    Move {
        from: &'a Path,
        to: &'a Path,
    },
    /// The drafts of a batch take their places.
    Commit(&'a Batch),
    /// An undo makes, replaces or removes `paths`, and sets the attributes of others.
    Restore {
        paths: &'a [PathBuf],
        attributes: &'a [PathBuf],
    },
    Run {
        program: &'a OsStr,
        args: &'a [OsString],
    },
    /// A signal to the process with this id.
    Signal(i32),
}
