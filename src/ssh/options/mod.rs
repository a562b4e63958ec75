//! What applies to one host: the roster, then `ssh_options`, then ssh_config, then defaults.

mod algorithms;
mod directive;
mod file;
mod keywords;
mod pattern;
mod route;
mod settings;
mod tokens;

use std::path::Path;

pub use algorithms::is_implemented;
pub use directive::{Directive, from_roster};
pub use file::ConfigFiles;
pub use pattern::{matches_list, matches_wildcard};
pub use route::{Jump, RemoteForward, Route};
pub use settings::{Family, Settings, Strictness};
pub use tokens::Local;

/// Reads a text file however it was saved. A stray byte in a comment does not spoil the rest.
pub fn read_text(path: &Path) -> std::io::Result<String> {
    rsalt_yaml::decode_lossy(&std::fs::read(path)?).map_err(std::io::Error::other)
}
