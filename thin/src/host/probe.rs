//! Looks at the host where a missing file or program is an answer, not an error.
//!
//! Nothing here needs a `Host`, so a deferred grain can use it long after the call that made it.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::process::search;

/// A file's text, trimmed.
pub fn read(path: impl AsRef<Path>) -> Option<String> {
    Some(
        String::from_utf8_lossy(&std::fs::read(path).ok()?)
            .trim()
            .to_owned(),
    )
}

pub fn exists(path: &str) -> bool {
    Path::new(path).exists()
}

/// The names in a directory, sorted.
pub fn names(directory: impl AsRef<Path>) -> Vec<String> {
    rsalt_pattern::names_in(directory.as_ref()).unwrap_or_default()
}

/// The `key: value` lines of a text, trimmed.
pub fn fields(text: &str, separator: char) -> impl Iterator<Item = (&str, &str)> {
    let pairs = text
        .lines()
        .filter_map(move |line| line.split_once(separator));
    pairs.map(|(key, value)| (key.trim(), value.trim()))
}

pub fn which(program: &str) -> Option<PathBuf> {
    search(Path::new(program), std::env::var_os("PATH").as_deref())
}

/// What a program printed, trimmed, if it succeeded.
#[expect(
    clippy::disallowed_methods,
    reason = "a probe only asks, and has no host yet"
)]
pub fn output(program: &str, args: &[&str]) -> Option<String> {
    let mut command = Command::new(which(program)?);
    let output = command
        .args(args)
        .env("LC_ALL", "C")
        .stdin(Stdio::null())
        .output()
        .ok()?;
    output
        .status
        .success()
        .then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
