//! Patterns with Python's syntax: `fnmatch` and `re`.

mod files;
mod glob;
mod regex;
mod syntax;
mod template;

pub use files::{existing, files, names_in, paths};
pub use glob::glob;
pub use regex::{Flags, Match, PatternError, Regex};

/// Compiles a regular expression with no flags.
pub fn regex(pattern: &str) -> Result<Regex, PatternError> {
    Regex::with_flags(pattern, Flags::default())
}

/// Python's `re.escape`.
pub fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if "()[]{}?*+-|^$\\.&~# \t\n\r\x0b\x0c".contains(c) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}
