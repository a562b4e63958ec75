//! Looks at the paths that a change may touch, before it and after it.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use super::folder::CHANGE_LIMIT;
use super::node::Node;
use crate::host::Change;
use crate::host::fs::path::{location, realpath};
use crate::host::fs::{self, At};

/// About what one path takes in the journal.
const ENTRY_SIZE: u64 = 256;

/// Which paths a change may touch, each with the links above it resolved.
#[derive(Default)]
pub struct Reach {
    /// All that is at or below these may go.
    trees: Vec<PathBuf>,
    /// These may be made or replaced, but nothing in them.
    paths: Vec<PathBuf>,
    /// Only their attributes change.
    attributes: Vec<PathBuf>,
    sets_flags: bool,
    /// A tree whose paths may appear below another.
    moving: Option<(PathBuf, PathBuf)>,
    /// Below these, anything may appear.
    pub open_trees: Vec<PathBuf>,
}

impl Reach {
    pub fn of(change: Change) -> io::Result<Self> {
        let mut reach = Self::default();
        match change {
            Change::Write(path) | Change::Append(path) | Change::Link(path) => {
                reach.paths.push(location(path));
            }
            Change::MakeDirs(path) => reach.paths.push(realpath(path)),
            Change::Attributes(path) | Change::Flags(path) => {
                // With a last slash, the name of a link means the folder behind it.
                let follows = path.as_os_str().as_encoded_bytes().ends_with(b"/");
                reach.attributes.push(if follows {
                    realpath(path)
                } else {
                    location(path)
                });
                reach.sets_flags = matches!(change, Change::Flags(_));
            }
            Change::Remove(path) => reach.trees.push(location(path)),
            Change::Tree(path) => {
                reach.trees.push(location(path));
                reach.open_trees.push(location(path));
            }
            Change::Move { from, to } => {
                reach.trees = vec![location(from), location(to)];
                reach.moving = Some((location(from), location(to)));
            }
            Change::Commit(batch) => {
                reach.paths = batch.drafted()?;
                reach.trees = batch.discarded().map(Path::to_owned).collect();
                reach.attributes = batch.folders().map(Path::to_owned).collect();
            }
            Change::Restore { paths, attributes } => {
                (reach.paths, reach.attributes) = (paths.to_vec(), attributes.to_vec());
            }
            Change::Run { .. } | Change::Signal(_) => {}
        }
        Ok(reach)
    }

    /// The highest paths that it names.
    pub fn roots(&self) -> impl Iterator<Item = &PathBuf> {
        self.trees.iter().chain(&self.paths).chain(&self.attributes)
    }
}

/// A path as it is before the change.
pub struct Seen {
    pub node: Option<Node>,
    /// Its content may go.
    pub is_at_stake: bool,
}

pub struct Survey {
    pub paths: BTreeMap<PathBuf, Seen>,
    /// What the journal has to take in for it.
    pub size: u64,
    /// Whether the change may take away something that is there.
    pub replaces: bool,
}

impl Survey {
    pub fn take(reach: &Reach) -> io::Result<Self> {
        let mut survey = Self {
            paths: BTreeMap::new(),
            size: 0,
            replaces: false,
        };
        let is_kernels = |path: &&PathBuf| path.starts_with("/proc") || path.starts_with("/sys");
        if reach.roots().find(is_kernels).is_some() {
            return Err(io::Error::other("it is a setting of the kernel"));
        }
        for root in &reach.trees {
            survey.add_tree(root, Node::at(root)?)?;
        }
        for path in &reach.paths {
            survey.add(path, Node::at(path)?, true)?;
        }
        for path in &reach.attributes {
            let node = Node::at(path)?.map(|it| match reach.sets_flags {
                true => it.with_flags(path),
                false => it,
            });
            survey.add(path, node, false)?;
        }
        if let Some((from, to)) = &reach.moving {
            let below = survey
                .paths
                .keys()
                .filter_map(|it| it.strip_prefix(from).ok());
            let below = below.filter(|it| !it.as_os_str().is_empty());
            for path in Vec::from_iter(below.map(|it| to.join(it))) {
                survey.add(&path, None, true)?;
            }
        }
        for root in reach.roots() {
            for above in root.ancestors().skip(1) {
                if survey.paths.contains_key(above) || above.symlink_metadata().is_ok() {
                    break;
                }
                survey.add(above, None, true)?;
            }
        }
        Ok(survey)
    }

    fn add(&mut self, path: &Path, node: Option<Node>, is_at_stake: bool) -> io::Result<()> {
        if self.paths.contains_key(path) {
            return Ok(());
        }
        if let Some(node) = node.as_ref().filter(|_| is_at_stake) {
            self.size += ENTRY_SIZE + if node.is_file() { node.size } else { 0 };
            self.replaces = true;
        }
        if self.size > CHANGE_LIMIT + ENTRY_SIZE {
            let limit = CHANGE_LIMIT >> 20;
            return Err(io::Error::other(format!(
                "it replaces more than {limit} MB"
            )));
        }
        self.paths
            .insert(path.to_owned(), Seen { node, is_at_stake });
        Ok(())
    }

    /// Not `fs::walk`, since it must give up early on a huge tree.
    fn add_tree(&mut self, root: &Path, node: Option<Node>) -> io::Result<()> {
        let is_dir = node.as_ref().is_some_and(Node::is_dir);
        self.add(root, node, true)?;
        if is_dir {
            for entry in root.read_dir().at("list", root)? {
                let path = entry.at("list", root)?.path();
                if let Some(meta) = fs::lstat(&path)? {
                    self.add_tree(&path, Some(Node::of(&path, &meta)?))?;
                }
            }
        }
        Ok(())
    }

    /// Each path that differs now.
    pub fn changes(&self, reach: &Reach) -> io::Result<Vec<(PathBuf, Option<Node>)>> {
        let mut changes = Vec::new();
        for (path, seen) in &self.paths {
            let now = match (&seen.node, Node::at(path)?) {
                (None, None) => continue,
                (_, Some(now)) if reach.sets_flags => Some(now.with_flags(path)),
                (Some(old), Some(now)) if old.is_untouched(&now) => continue,
                (_, Some(now)) if seen.is_at_stake => Some(now.with_digest(path)),
                (_, now) => now,
            };
            changes.push((path.clone(), now));
        }
        for entry in below(&reach.open_trees)? {
            if !self.paths.contains_key(&entry.path) {
                let node = Node::of(&entry.path, &entry.meta)?.with_digest(&entry.path);
                changes.push((entry.path, Some(node)));
            }
        }
        Ok(changes)
    }
}

/// All that these folders hold.
pub fn below(roots: &[PathBuf]) -> io::Result<Vec<fs::Entry>> {
    let mut entries = Vec::new();
    for root in roots {
        if Node::at(root)?.is_some_and(|it| it.is_dir()) {
            entries.extend(fs::walk(root, None)?);
        }
    }
    Ok(entries)
}
