//! The paths of ssh_config, as both its readers need them.

use std::path::{Path, PathBuf};
use std::process::Command;

/// The classes of glob(3), which Salt's globs lack.
const CLASSES: [(&str, &str); 6] = [
    ("[:alnum:]", "a-zA-Z0-9"),
    ("[:alpha:]", "a-zA-Z"),
    ("[:digit:]", "0-9"),
    ("[:lower:]", "a-z"),
    ("[:upper:]", "A-Z"),
    ("[:xdigit:]", "a-fA-F0-9"),
];

/// The files that a word of an `Include` names. A relative one starts at `base`.
pub fn files(pattern: &str, base: &Path, home: &Path) -> Vec<PathBuf> {
    let spelt_out = |text: String, (class, range): &(&str, &str)| text.replace(class, range);
    let pattern = CLASSES.iter().fold(pattern.to_owned(), spelt_out);
    let (mut plain, mut letters) = (String::new(), pattern.chars());
    while let Some(letter) = letters.next() {
        match (letter == '\\').then(|| letters.next()).flatten() {
            Some(wild @ ('*' | '?' | '[')) => plain.extend(['[', wild, ']']),
            escaped => plain.push(escaped.unwrap_or(letter)),
        }
    }
    rsalt_pattern::files(&base.join(expand_home(&plain, home)))
}

/// With `~` or `~user` replaced.
pub fn expand_home(path: &str, home: &Path) -> PathBuf {
    let Some(tail) = path.strip_prefix('~') else {
        return path.into();
    };
    let (user, rest) = tail.split_once('/').unwrap_or((tail, ""));
    let home = match user {
        "" => Some(home.to_owned()),
        _ => home_of(user),
    };
    home.map_or_else(
        || path.into(),
        |home| home.join(rest.trim_start_matches('/')),
    )
}

/// A static program cannot ask NSS itself.
fn home_of(user: &str) -> Option<PathBuf> {
    let entry = Command::new("getent")
        .args(["passwd", "--", user])
        .output()
        .ok()?;
    Some(
        String::from_utf8(entry.stdout)
            .ok()?
            .split(':')
            .nth(5)?
            .into(),
    )
}

/// With each `${NAME}` replaced, and `between` applied to the rest. `fault` makes an error of a
/// complaint.
pub fn expand_variables<E>(
    mut text: &str,
    between: impl Fn(&str) -> Result<String, E>,
    fault: impl Fn(String) -> E,
) -> Result<String, E> {
    let mut expanded = String::new();
    while let Some((before, after)) = text.split_once("${") {
        let unclosed = || fault("has an unclosed `${`".to_owned());
        let (name, after) = after.split_once('}').ok_or_else(unclosed)?;
        let unset = |_| fault(format!("uses ${{{name}}}, which is not set"));
        expanded += &(between(before)? + &std::env::var(name).map_err(unset)?);
        text = after;
    }
    Ok(expanded + &between(text)?)
}
