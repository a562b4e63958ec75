//! Paths as a config file writes them.

use std::path::{Path, PathBuf};

use rsalt_sls::pattern;
use rustix::fs::{Access, access};

pub fn home() -> PathBuf {
    std::env::home_dir().unwrap_or_else(|| "/".into())
}

pub fn expand_home(path: impl AsRef<Path>) -> PathBuf {
    let path = path.as_ref();
    path.strip_prefix("~")
        .map_or_else(|_| path.to_owned(), |rest| home().join(rest))
}

/// With `~` expanded, and from the working directory.
pub fn absolute(path: impl AsRef<Path>) -> PathBuf {
    let path = expand_home(path);
    std::path::absolute(&path)
        .unwrap_or(path)
        .components()
        .collect()
}

/// A path moved under `root_dir`, unless it is there already.
pub fn under(root_dir: &Path, path: &Path) -> PathBuf {
    match path.starts_with(root_dir) {
        true => path.to_owned(),
        false => root_dir.join(path.strip_prefix("/").unwrap_or(path)),
    }
}

/// Whether this user may write to a path, or make it.
pub fn can_write(path: &Path) -> bool {
    let nearest = path.ancestors().find(|path| path.exists());
    nearest.is_some_and(|path| access(path, Access::WRITE_OK).is_ok())
}

/// The names in a folder, sorted.
pub fn names(folder: &Path) -> std::io::Result<Vec<String>> {
    let name = |entry: std::io::Result<std::fs::DirEntry>| {
        Ok(entry?.file_name().to_string_lossy().into_owned())
    };
    let mut names = std::fs::read_dir(folder)?
        .map(name)
        .collect::<std::io::Result<Vec<_>>>()?;
    names.sort();
    Ok(names)
}

/// The files that a shell pattern matches, sorted.
pub fn glob(pattern: &Path) -> Vec<PathBuf> {
    let mut found = vec![PathBuf::new()];
    for component in pattern.components() {
        let part = component.as_os_str().to_string_lossy();
        let matches = |name: &String| {
            (part.starts_with('.') || !name.starts_with('.')) && pattern::glob(&part, name)
        };
        let step = |folder: &PathBuf| {
            let plain = folder.join(component);
            if !part.contains(['*', '?', '[']) || plain.exists() {
                return vec![plain];
            }
            let names = names(folder).unwrap_or_default().into_iter();
            names
                .filter(matches)
                .map(|name| folder.join(name))
                .collect()
        };
        found = found.iter().flat_map(step).collect();
    }
    found.retain(|path| path.is_file());
    found
}
