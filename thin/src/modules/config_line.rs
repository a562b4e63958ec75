//! One line of a system's configuration file.

use super::file::edit::{Edit, terminated};
use crate::prelude::*;

/// Puts `wanted` in place of each line that `is_old`, or else at the end.
pub fn set_line(
    host: &Changer,
    path: &str,
    wanted: &str,
    is_old: impl Fn(&str) -> bool,
) -> Result<()> {
    let file = Edit::open_or_empty(path, None)?;
    let renewed = |line| if is_old(line) { wanted } else { line };
    let mut lines: Vec<&str> = file.old().lines().map(renewed).collect();
    if !lines.contains(&wanted) {
        lines.push(wanted);
    }
    let text = terminated(&lines.join("\n"));
    file.with(text).write_shared(host)
}
