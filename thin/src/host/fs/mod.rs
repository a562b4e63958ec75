//! Files on the host. Errors name the action and the path, so they can be shown as they are.

#![allow(clippy::disallowed_methods, reason = "the lowest layer")]

mod append;
mod atomic;
mod batch;
pub mod delta;
pub mod diff;
mod exchange;
mod guard;
pub mod hash;
mod mode;
pub mod path;
mod replica;
mod staging;
mod symbolic_mode;
pub mod text;
mod tree;

use std::fs::{File, Metadata};
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

pub use append::is_in_use;
pub use batch::{Batch, NewFile};
pub use exchange::is_in_transit;
pub use guard::{check_link, check_move, check_removable, check_replacement};
pub use mode::{Mode, Perms};
pub use rsalt_pattern::existing as glob;
pub use staging::is_half_moved;
pub use symbolic_mode::WantedMode;
pub use tree::{Entry, walk};

// Above this layer, these are methods of the changer.
pub(super) use append::append;
pub(super) use atomic::{replace, symlink};
pub(super) use exchange::{back_up_and_replace, finish_transit, move_at_once};
pub(super) use staging::{
    displacing, finish_move, move_over, move_path, replace_tree, replace_with,
};
pub(super) use tree::{copy_tree, make_dirs, remove};

const CHUNK: usize = 128 * 1024;

/// Turns "No such file" into "Could not read /x: No such file".
pub trait At<T> {
    fn at(self, action: &str, path: impl AsRef<Path>) -> io::Result<T>;
}

impl<T, E: Into<io::Error>> At<T> for Result<T, E> {
    fn at(self, action: &str, path: impl AsRef<Path>) -> io::Result<T> {
        self.map_err(|error| explain(error.into(), action, path.as_ref()))
    }
}

fn explain(error: io::Error, action: &str, path: &Path) -> io::Error {
    let text = error.to_string();
    let cause = text.split(" (os error").next().unwrap_or(&text);
    let message = format!("Could not {action} {}: {cause}", path.display());
    io::Error::new(error.kind(), message)
}

fn found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    use io::ErrorKind::{NotADirectory, NotFound};
    match result {
        Err(error) if matches!(error.kind(), NotFound | NotADirectory) => Ok(None),
        other => other.map(Some),
    }
}

/// What is at `path`, without following a last link.
pub fn lstat(path: impl AsRef<Path>) -> io::Result<Option<Metadata>> {
    found(std::fs::symlink_metadata(&path)).at("examine", path)
}

/// What `path` leads to.
pub fn stat(path: impl AsRef<Path>) -> io::Result<Option<Metadata>> {
    found(std::fs::metadata(&path)).at("examine", path)
}

pub fn open(path: impl AsRef<Path>) -> io::Result<File> {
    File::open(&path).at("read", path)
}

pub fn read(path: impl AsRef<Path>) -> io::Result<Vec<u8>> {
    std::fs::read(&path).at("read", path)
}

/// Gives `to` the ACL and extended attributes of `from`, as far as this user may.
fn copy_attributes(from: &Path, to: &Path) -> io::Result<()> {
    match File::open(to).and_then(|file| atomic::copy_attributes(from, &file)) {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Ok(()),
        other => other.at("copy the attributes of", from),
    }
}

/// Whether two streams hold the same bytes, in constant memory.
pub fn same_content(left: &mut dyn Read, right: &mut dyn Read) -> io::Result<bool> {
    let mut left = BufReader::with_capacity(CHUNK, left);
    let mut right = BufReader::with_capacity(CHUNK, right);
    loop {
        let (a, b) = (left.fill_buf()?, right.fill_buf()?);
        let shared = a.len().min(b.len());
        if shared == 0 {
            return Ok(a.len() == b.len());
        }
        if a[..shared] != b[..shared] {
            return Ok(false);
        }
        left.consume(shared);
        right.consume(shared);
    }
}
