//! A tree of files, and the names of its SLS files.

use std::collections::BTreeSet;
use std::sync::Arc;

use rsalt_tree::Lookup;

use crate::CallError;

/// A tree of files by environment: `file_roots` or `pillar_roots`.
pub trait Files: Send + Sync {
    /// The environments, in the order of the configuration. May hold the catch-all `__env__`.
    fn envs(&self) -> Result<Vec<String>, CallError>;

    /// The relative path of every file in an environment; none if there is no such environment.
    fn list(&self, env: &str) -> Result<Vec<String>, CallError>;

    /// The content of a file, or `None` if there is no such file.
    fn read(&self, env: &str, path: &str) -> Result<Option<Vec<u8>>, CallError>;

    /// The relative path of every folder in an environment.
    fn folders(&self, env: &str) -> Result<BTreeSet<String>, CallError> {
        let files = self.list(env)?;
        let ancestors = files
            .iter()
            .flat_map(|file| file.match_indices('/').map(|(end, _)| &file[..end]));
        Ok(ancestors.map(str::to_owned).collect())
    }

    /// Makes sure that the listings hold the answer to this. A host's start with next to nothing.
    fn look_up(&self, _lookup: Lookup) -> Result<(), CallError> {
        Ok(())
    }

    /// Whether the `..` in this name may be followed.
    fn may_climb(&self, _name: &str) -> bool {
        true
    }
}

/// The dotted names of the SLS files in an environment, sorted.
pub fn sls_names(files: &dyn Files, env: &str) -> Result<Vec<String>, CallError> {
    let paths = files.list(env)?;
    let mut names: Vec<_> = paths.iter().filter_map(|path| sls_name(path)).collect();
    names.sort_unstable();
    names.dedup();
    Ok(names)
}

/// The dotted name of a file, if it is an SLS file.
pub fn sls_name(path: &str) -> Option<String> {
    let stem = path.strip_suffix("/init.sls");
    Some(
        stem.or_else(|| path.strip_suffix(".sls"))?
            .replace('/', "."),
    )
}

pub(crate) fn is_pattern(text: &str) -> bool {
    text.contains(['*', '?', '['])
}

/// Which tree a file is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TreeKind {
    States,
    Pillar,
    /// The files of an external pillar. The environment is the path of their folder.
    Folder,
}

#[derive(Clone)]
pub(crate) struct Tree {
    pub kind: TreeKind,
    pub files: Arc<dyn Files>,
}

impl Tree {
    /// How messages name a file.
    pub fn address(&self, env: &str, path: &str) -> String {
        let scheme = match self.kind {
            TreeKind::States => "salt",
            TreeKind::Pillar => "pillar",
            TreeKind::Folder => return format!("{env}/{path}"),
        };
        match env {
            "base" => format!("{scheme}://{path}"),
            _ => format!("{scheme}://{path}?saltenv={env}"),
        }
    }
}
