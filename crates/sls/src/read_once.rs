//! Files and folders of this machine that stay, for all who ask, as they were first read.

use std::collections::{HashMap, VecDeque};
use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;

use crate::limits::MAX_SOURCE_BYTES;

/// How much is read before anyone asks for it.
const AHEAD_BYTES: usize = 64 << 20;
const AHEAD_FILES: usize = 20_000;

/// What is first asked for late, and has changed since this was made, is an error: it would not
/// fit what was read before.
pub struct ReadOnce {
    since: jiff::Timestamp,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    nodes: HashMap<PathBuf, Result<Node, String>>,
    bytes: usize,
}

#[derive(Clone)]
pub(crate) enum Node {
    Missing,
    File(Arc<[u8]>),
    Folder(Arc<Folder>),
}

pub(crate) struct Folder {
    /// Sorted.
    pub names: Vec<String>,
    pub is_link: bool,
    /// Its device and inode.
    pub identity: (u64, u64),
}

impl Default for ReadOnce {
    fn default() -> Self {
        Self {
            since: jiff::Timestamp::now(),
            state: Mutex::default(),
        }
    }
}

impl ReadOnce {
    pub(crate) fn node(&self, path: &Path) -> Result<Node, String> {
        let mut state = self.state.lock();
        state.node(path, Some(self.since))
    }

    /// `None` unless it is a file.
    pub(crate) fn read(&self, path: &Path) -> Result<Option<Vec<u8>>, String> {
        Ok(match self.node(path)? {
            Node::File(bytes) => Some(bytes.to_vec()),
            Node::Missing | Node::Folder(_) => None,
        })
    }

    /// The paths that a shell pattern matches, sorted.
    pub(crate) fn matching(&self, pattern: &Path) -> Vec<PathBuf> {
        rsalt_pattern::paths(pattern, &|folder| match self.node(folder) {
            Ok(Node::Folder(folder)) => folder.names.clone(),
            _ => Vec::new(),
        })
    }

    /// Reads these, and what is below them, as far as the bounds allow.
    pub(crate) fn read_ahead(&self, paths: impl IntoIterator<Item = PathBuf>) {
        let mut ahead = VecDeque::from_iter(paths);
        let mut state = self.state.lock();
        while state.bytes < AHEAD_BYTES
            && state.nodes.len() < AHEAD_FILES
            && let Some(path) = ahead.pop_front()
        {
            if let Ok(Node::Folder(folder)) = state.node(&path, None) {
                let names = folder.names.iter().filter(|name| *name != ".git");
                ahead.extend(names.map(|name| path.join(name)));
            }
        }
    }
}

impl State {
    fn node(&mut self, path: &Path, since: Option<jiff::Timestamp>) -> Result<Node, String> {
        if let Some(known) = self.nodes.get(path) {
            return known.clone();
        }
        let node = match self.is_listed(path) {
            Some(false) => Ok(Node::Missing),
            _ => read(path, since),
        };
        let node = node.map_err(|error| format!("cannot read {}: {error}", path.display()));
        if let Ok(Node::File(bytes)) = &node {
            self.bytes += bytes.len();
        }
        self.nodes.insert(path.to_owned(), node.clone());
        node
    }

    /// `None` if its folder has not been read.
    fn is_listed(&self, path: &Path) -> Option<bool> {
        let name = path.file_name()?.to_str()?;
        let Ok(Node::Folder(folder)) = self.nodes.get(path.parent()?)? else {
            return None;
        };
        let place = folder.names.binary_search_by(|it| it.as_str().cmp(name));
        Some(place.is_ok())
    }
}

fn read(path: &Path, since: Option<jiff::Timestamp>) -> io::Result<Node> {
    let metadata = match fs::metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Node::Missing),
        Err(error) if error.kind() == io::ErrorKind::NotADirectory => return Ok(Node::Missing),
        metadata => metadata?,
    };
    let changed = jiff::Timestamp::new(metadata.ctime(), metadata.ctime_nsec() as i32);
    // A time still to come is that of a file server whose clock is ahead.
    let is_late = |changed: jiff::Timestamp| {
        since.is_some_and(|since| changed > since) && SystemTime::from(changed) <= SystemTime::now()
    };
    if changed.is_ok_and(is_late) {
        return Err(io::Error::other("it changed during the job"));
    }
    if metadata.is_dir() {
        return Ok(Node::Folder(Arc::new(Folder {
            names: rsalt_pattern::names_in(path)?,
            is_link: path.is_symlink(),
            identity: (metadata.dev(), metadata.ino()),
        })));
    }
    if !metadata.is_file() || metadata.len() > MAX_SOURCE_BYTES as u64 {
        let most = MAX_SOURCE_BYTES >> 20;
        let cause = format!("it is not a regular file of at most {most} MiB");
        return Err(io::Error::other(cause));
    }
    Ok(Node::File(fs::read(path)?.into()))
}
