//! Shell patterns on this machine's files. The `glob` crate cannot keep Python's rule for a leading
//! dot, recurses on `**`, and refuses a lone `[`.

use std::ffi::OsStr;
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

/// Python's `glob.glob`, sorted.
pub fn existing(pattern: &str) -> Vec<String> {
    let root = pattern.starts_with('/').then_some("/");
    let parts = root.into_iter().chain(pattern.split('/')).map(OsStr::new);
    let names = |folder: &Path| names_in(&Path::new(".").join(folder)).unwrap_or_default();
    let mut found = expand(parts, &names, false);
    found.retain(|path| path.symlink_metadata().is_ok());
    let mut found = Vec::from_iter(found.iter().map(|path| path.display().to_string()));
    found.sort();
    found
}

/// The paths that a shell pattern leads to, whether or not they exist. `names` lists a folder.
pub fn paths(pattern: &Path, names: &dyn Fn(&Path) -> Vec<String>) -> Vec<PathBuf> {
    expand(pattern.iter(), names, true)
}

/// With `literal_first`, a part that is the very name of an entry means that entry alone.
fn expand<'a>(
    parts: impl Iterator<Item = &'a OsStr>,
    names: &dyn Fn(&Path) -> Vec<String>,
    literal_first: bool,
) -> Vec<PathBuf> {
    let mut found = vec![PathBuf::new()];
    for raw in parts {
        let part = raw.to_string_lossy();
        let matches =
            |name: &&String| (part.starts_with('.') || !name.starts_with('.')) && glob(&part, name);
        let is_literal = |names: &Vec<String>| literal_first && names.iter().any(|it| *it == part);
        let step = |folder: &PathBuf| match part.contains(['*', '?', '[']).then(|| names(folder)) {
            Some(names) if !is_literal(&names) => {
                Vec::from_iter(names.iter().filter(matches).map(|it| folder.join(it)))
            }
            _ => vec![folder.join(raw)],
        };
        found = found.iter().flat_map(step).collect();
    }
    found
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_last_slash_asks_for_folders() {
        assert_eq!(super::existing("./[sC]*/"), ["./src/"]);
        assert_eq!(super::existing("s**/gl?b.rs"), ["src/glob.rs"]);
        assert_eq!(super::existing("/[e]tc"), ["/etc"]);
    }
}
