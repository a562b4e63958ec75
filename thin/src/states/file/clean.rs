//! What `clean: True` removes from a directory.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::recurse::Selection;
use super::written::written_by;
use crate::host::fs::{self, path};
use crate::modules::file::args::{PathPatterns, expand_home};
use crate::prelude::*;

/// The entries below `root` that nothing accounts for, each folder before what it holds.
///
/// What stays is `managed`, what the required states manage, what matches `exclude`, and the
/// folders that hold any of these.
pub fn strays(
    root: &Path,
    managed: Vec<PathBuf>,
    exclude: &PathPatterns,
    run: &Run,
) -> Result<Vec<PathBuf>> {
    let mut kept = managed;
    let (mut kept_trees, real_root) = (HashSet::new(), path::realpath(root));
    for state in &run.requires {
        if (&*state.family, &*state.function) == ("file", "recurse") {
            let name = PathBuf::from(path::normpath(&expand_home(&state.name)));
            kept.extend(Selection::of(&state.low)?.list(&name, run)?.paths());
            kept.push(name);
            continue;
        }
        for written in written_by(state, run)? {
            if state.family == "archive" && real_root.starts_with(path::realpath(&written)) {
                run.warn(format!(
                    "Nothing is cleaned from {}, since the required state '{}' unpacks into it. \
                     Use the 'clean' argument of archive.extracted.",
                    root.display(),
                    state.id
                ));
                return Ok(Vec::new());
            }
            // The two states may reach one folder by different links.
            for place in [path::location(&written), path::realpath(&written)] {
                kept_trees.extend(place.strip_prefix(&real_root).map(|below| root.join(below)));
            }
            kept_trees.extend(written.starts_with(root).then_some(written));
        }
    }
    let entries: Vec<_> = fs::walk(root, None)?
        .into_iter()
        .map(|entry| entry.path)
        .collect();
    for entry in &entries {
        let relative = path::show(entry.strip_prefix(root)?);
        if entry.ancestors().any(|tree| kept_trees.contains(tree)) || exclude.matches(&relative)? {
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
pub fn remove(host: &Changer, strays: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut removed = Vec::new();
    for stray in strays {
        if host.remove(stray)? {
            removed.push(stray.clone());
        }
    }
    Ok(removed)
}
