//! Path arithmetic with the answers of Python's `os.path`, which templates and comments show.

use std::path::{Component, Path, PathBuf};

pub use rsalt_sls::functions::paths::{dirname, joined as join, normpath};

/// The kernel's own limit, past which a chain of links counts as a loop.
const MAX_LINKS: u32 = 40;

pub fn basename(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Resolves every link in `path`. Parts that do not exist stay as they are.
pub fn realpath(path: impl AsRef<Path>) -> PathBuf {
    resolve(path.as_ref(), &mut |_| {})
}

/// Where `path` itself is: the links above it are resolved, and a last one is not.
pub fn location(path: &Path) -> PathBuf {
    match (path.parent(), path.file_name()) {
        (Some(folder), Some(name)) => realpath(folder).join(name),
        _ => realpath(path),
    }
}

/// Every folder, link and file that resolving `path` comes by.
pub fn waypoints(path: &Path) -> Vec<PathBuf> {
    let mut points = Vec::new();
    let whole = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    resolve(&whole, &mut |point| points.push(point.to_owned()));
    points
}

fn resolve(path: &Path, visit: &mut dyn FnMut(&Path)) -> PathBuf {
    let mut resolved = if path.is_absolute() {
        PathBuf::new()
    } else {
        std::env::current_dir().unwrap_or_default()
    };
    follow(&mut resolved, path, &mut 0, visit);
    resolved
}

fn follow(resolved: &mut PathBuf, rest: &Path, links: &mut u32, visit: &mut dyn FnMut(&Path)) {
    for part in rest.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir => drop(resolved.pop()),
            _ => {
                resolved.push(part);
                visit(resolved);
                if *links < MAX_LINKS
                    && let Ok(target) = resolved.read_link()
                {
                    *links += 1;
                    resolved.pop();
                    follow(resolved, &target, links, visit);
                }
            }
        }
    }
}

/// A path as text for a report.
pub fn show(path: impl AsRef<Path>) -> String {
    path.as_ref().to_string_lossy().into_owned()
}

/// How many of the folders above `path` do not exist.
pub fn missing_parents(path: &Path) -> usize {
    let parents = path.ancestors().skip(1);
    parents.take_while(|it| !it.exists()).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn answers_match_python() {
        for (path, dir, base, normal) in [
            ("/a/b/", "/a/b", "", "/a/b"),
            ("/a", "/", "a", "/a"),
            ("a", "", "a", "a"),
            ("//a//b", "//a", "b", "//a/b"),
            ("/../a/./b/..", "/../a/./b", "..", "/a"),
            ("../../a", "../..", "a", "../../a"),
            ("", "", "", "."),
        ] {
            assert_eq!(
                (dirname(path), basename(path), &*normpath(path)),
                (dir, base, normal)
            );
        }
    }
}
