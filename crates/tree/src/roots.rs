//! `file_roots` as written, turned into plain folders.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// The environment that stands for every name which has none of its own.
pub const ANY_ENV: &str = "__env__";

/// Expands globs. A catch-all whose folders mention `__env__` also gives one environment for
/// each folder that fits.
pub fn expand_roots<'a>(
    roots: impl IntoIterator<Item = (&'a String, &'a Vec<PathBuf>)>,
) -> Vec<(String, Vec<PathBuf>)> {
    let roots = Vec::from_iter(roots);
    let mut environments = Vec::new();
    for (name, folders) in &roots {
        if *name == ANY_ENV {
            let found =
                BTreeSet::from_iter(folders.iter().flat_map(|folder| names_fitting(folder)));
            let unnamed = found
                .into_iter()
                .filter(|env| roots.iter().all(|(name, _)| *name != env));
            environments.extend(unnamed.map(|env| (env.clone(), folders_of(&env, folders))));
        }
        environments.push(((*name).clone(), folders_of(name, folders)));
    }
    environments
}

fn folders_of(env: &str, folders: &[PathBuf]) -> Vec<PathBuf> {
    let expand = |folder: &PathBuf| match folder.to_str() {
        Some(text) => matches(&text.replace(ANY_ENV, env)),
        None => vec![folder.clone()],
    };
    folders.iter().flat_map(expand).collect()
}

fn names_fitting(folder: &Path) -> Vec<String> {
    let Some((before, after)) = folder.to_str().and_then(|text| text.split_once(ANY_ENV)) else {
        return Vec::new();
    };
    let name = |path: PathBuf| {
        Some(
            path.to_str()?
                .strip_prefix(before)?
                .strip_suffix(after)?
                .to_owned(),
        )
    };
    let folders = matches(&format!("{before}*{after}"))
        .into_iter()
        .filter(|path| path.is_dir());
    folders.filter_map(name).collect()
}

fn matches(pattern: &str) -> Vec<PathBuf> {
    match glob::glob(pattern) {
        Ok(paths) if !Path::new(pattern).exists() => paths.flatten().collect(),
        _ => vec![pattern.into()],
    }
}
