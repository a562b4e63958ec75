//! Shell patterns on this machine's files.

use std::path::{Path, PathBuf};

use super::glob;

/// The names in a folder, sorted.
pub fn names_in(folder: &Path) -> std::io::Result<Vec<String>> {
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
pub fn files(pattern: &Path) -> Vec<PathBuf> {
    let mut found = paths(pattern, &|folder| names_in(folder).unwrap_or_default());
    found.retain(|path| path.is_file());
    found
}

/// The paths that a shell pattern leads to, whether or not they exist. `names` lists a folder.
pub fn paths(pattern: &Path, names: &dyn Fn(&Path) -> Vec<String>) -> Vec<PathBuf> {
    let mut found = vec![PathBuf::new()];
    for component in pattern.components() {
        let part = component.as_os_str().to_string_lossy();
        let matches =
            |name: &String| (part.starts_with('.') || !name.starts_with('.')) && glob(&part, name);
        let step = |folder: &PathBuf| {
            let plain = folder.join(component);
            if !part.contains(['*', '?', '[']) {
                return vec![plain];
            }
            let names = names(folder);
            if names.iter().any(|name| *name == part) {
                return vec![plain];
            }
            names
                .into_iter()
                .filter(matches)
                .map(|name| folder.join(name))
                .collect()
        };
        found = found.iter().flat_map(step).collect();
    }
    found
}
