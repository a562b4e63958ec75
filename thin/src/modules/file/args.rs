//! The types of the arguments that file functions and states have in common.

use std::fmt;
use std::ops::Deref;
use std::path::Path;

use rsalt_pattern::Regex;

use crate::host::fs::{Mode, WantedMode};
use crate::prelude::*;

/// A path in which `~` and `~user` are expanded. With `ABSOLUTE`, any other kind is refused.
#[derive(Clone, Debug)]
pub struct HostPath<const ABSOLUTE: bool>(String);

pub type AnyPath = HostPath<false>;
pub type AbsPath = HostPath<true>;

impl<const ABSOLUTE: bool> HostPath<ABSOLUTE> {
    pub fn path(&self) -> &Path {
        Path::new(&self.0)
    }
}

impl<const ABSOLUTE: bool> Arg for HostPath<ABSOLUTE> {
    fn from_value(value: Value) -> Result<Self> {
        let path = expand_home(&String::from_value(value)?);
        if ABSOLUTE && !path.starts_with('/') {
            bail!("Specified file {path} is not an absolute path");
        }
        Ok(Self(path))
    }
}

impl<const ABSOLUTE: bool> Deref for HostPath<ABSOLUTE> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl<const ABSOLUTE: bool> AsRef<Path> for HostPath<ABSOLUTE> {
    fn as_ref(&self) -> &Path {
        self.path()
    }
}

impl<const ABSOLUTE: bool> fmt::Display for HostPath<ABSOLUTE> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl<const ABSOLUTE: bool> From<&HostPath<ABSOLUTE>> for Value {
    fn from(path: &HostPath<ABSOLUTE>) -> Self {
        Self::from(&path.0)
    }
}

pub fn expand_home(path: &str) -> String {
    let Some(rest) = path.strip_prefix('~') else {
        return path.to_owned();
    };
    let (user, rest) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let home = if user.is_empty() {
        std::env::var("HOME").ok()
    } else {
        let passwd = std::fs::read_to_string("/etc/passwd").unwrap_or_default();
        let record = passwd
            .lines()
            .find(|line| line.split(':').next() == Some(user));
        record
            .and_then(|line| line.split(':').nth(5))
            .map(str::to_owned)
    };
    match home {
        Some(home) if rest.is_empty() => home,
        Some(home) => format!("{}{rest}", home.trim_end_matches('/')),
        None => path.to_owned(),
    }
}

impl Arg for WantedMode {
    fn from_value(value: Value) -> Result<Self> {
        String::from_value(value)?.parse().map_err(Error::invalid)
    }
}

/// The mode of directories that are made, where clauses start from what the umask gives.
#[derive(Clone, Copy)]
pub struct NewFolderMode(pub Mode);

impl Arg for NewFolderMode {
    fn from_value(value: Value) -> Result<Self> {
        Ok(Self(WantedMode::from_value(value)?.for_new_folder()))
    }
}

impl From<Mode> for Value {
    fn from(mode: Mode) -> Self {
        mode.to_string().into()
    }
}

/// A mode, or `keep` for that of the source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FileMode {
    Given(WantedMode),
    Keep,
}

impl Arg for FileMode {
    fn from_value(value: Value) -> Result<Self> {
        match value.as_str() {
            Some(text) if text.eq_ignore_ascii_case("keep") => Ok(Self::Keep),
            _ => WantedMode::from_value(value).map(Self::Given),
        }
    }
}

/// Text for which False and the empty string, like null, mean none.
#[derive(Clone, Debug, Default)]
pub struct OptionalText(pub Option<String>);

impl Arg for OptionalText {
    const ABSENT: Option<&'static str> = Some("None");

    fn from_value(value: Value) -> Result<Self> {
        Ok(Self(
            value
                .is_truthy()
                .then(|| String::from_value(value))
                .transpose()?,
        ))
    }
}

impl OptionalText {
    pub fn get(&self) -> Option<&str> {
        self.0.as_deref()
    }
}

/// Globs, or regular expressions after `E@`, for paths below a folder.
#[derive(Default)]
pub struct PathPatterns {
    globs: Vec<String>,
    regexes: Vec<Regex>,
}

impl Arg for PathPatterns {
    const ABSENT: Option<&'static str> = Some("None");

    fn from_value(value: Value) -> Result<Self> {
        let mut patterns = Self::default();
        let given = if value.is_truthy() {
            Vec::<String>::from_value(value)?
        } else {
            Vec::new()
        };
        for text in given {
            match text.strip_prefix("E@") {
                Some(regex) => patterns.regexes.push(rsalt_pattern::regex(regex)?),
                None => patterns.globs.push(text),
            }
        }
        Ok(patterns)
    }
}

impl PathPatterns {
    pub fn is_empty(&self) -> bool {
        self.globs.is_empty() && self.regexes.is_empty()
    }

    pub fn matches(&self, path: &str) -> Result<bool> {
        for regex in &self.regexes {
            if regex.is_match(path)? {
                return Ok(true);
            }
        }
        Ok(self
            .globs
            .iter()
            .any(|glob| rsalt_pattern::glob(glob, path)))
    }
}
