//! What `clean: True` removes from a directory.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::recurse::Selection;
use crate::host::fs::{self, path};
use crate::modules::file::args::{PathPatterns, expand_home};
use crate::prelude::*;

/// The entries below `root` that nothing accounts for, each folder before what it holds.
///
/// What stays is `managed`, what the required file states manage, what matches `exclude`, and the
/// folders that hold any of these.
pub fn strays(
    root: &Path,
    managed: Vec<PathBuf>,
    exclude: &PathPatterns,
    run: &Run,
) -> Result<Vec<PathBuf>> {
    let mut kept = managed;
    let mut kept_trees = Vec::new();
    for state in run.requires.iter().filter(|state| state.family == "file") {
        let name = PathBuf::from(path::normpath(&expand_home(&state.name)));
        if state.function == "recurse" {
            kept.extend(Selection::of(&state.low)?.list(&name, run)?.paths());
        } else if name.starts_with(root) {
            kept_trees.push(name.clone());
        }
        kept.push(name);
    }
    let entries: Vec<_> = fs::walk(root, None)?
        .into_iter()
        .map(|entry| entry.path)
        .collect();
    for entry in &entries {
        let relative = path::show(entry.strip_prefix(root)?);
        if kept_trees.iter().any(|tree| entry.starts_with(tree)) || exclude.matches(&relative)? {
            kept.push(entry.clone());
        }
    }
    let kept: HashSet<_> = kept.iter().flat_map(|path| path.ancestors()).collect();
    Ok(entries
        .into_iter()
        .filter(|entry| !kept.contains(entry.as_path()))
        .collect())
}

/// Removes the strays, and returns those that did not go with their folder.
pub fn remove(strays: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut removed = Vec::new();
    for stray in strays {
        if fs::remove(stray)? {
            removed.push(stray.clone());
        }
    }
    Ok(removed)
}
