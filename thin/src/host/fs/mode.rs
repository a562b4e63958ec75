//! Permission bits and ownership.

use std::fmt;
use std::fs::{Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;
use std::str::FromStr;

use super::At;

/// Permission bits. In a state, `644`, `'0644'` and `'0o644'` are all the octal 644.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mode(u32);

impl Mode {
    pub const PRIVATE: Self = Self(0o600);

    pub const fn new(bits: u32) -> Self {
        Self(bits & 0o7777)
    }

    pub fn of(meta: &Metadata) -> Self {
        Self::new(meta.mode())
    }

    pub fn bits(self) -> u32 {
        self.0
    }

    /// The mode for a folder made to hold a file of this mode: whoever has any right may enter.
    pub fn for_folder(self) -> Self {
        let classes = [0o700, 0o070, 0o007].into_iter();
        let enter = classes.filter(|class| self.0 & class != 0).sum::<u32>() & 0o111;
        Self(self.0 & 0o777 | enter)
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:04o}", self.0)
    }
}

impl FromStr for Mode {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let digits = text.trim().trim_matches(['"', '\'']);
        match u32::from_str_radix(digits.strip_prefix("0o").unwrap_or(digits), 8) {
            Ok(bits) if bits <= 0o7777 => Ok(Self(bits)),
            _ => Err(format!(
                "'{text}' is not a mode; use octal digits, such as '0644'"
            )),
        }
    }
}

/// Owner and mode to give a file. What is `None` stays as it is, or takes the system's default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Perms {
    pub uid: Option<u32>,
    pub gid: Option<u32>,
    pub mode: Option<Mode>,
}

impl Perms {
    pub const KEEP: Self = Self {
        uid: None,
        gid: None,
        mode: None,
    };

    pub fn of(meta: &Metadata) -> Self {
        Self {
            uid: Some(meta.uid()),
            gid: Some(meta.gid()),
            mode: Some(Mode::of(meta)),
        }
    }

    pub fn with_mode(self, mode: Option<Mode>) -> Self {
        Self { mode, ..self }
    }

    /// These, with `fallback` filling the gaps.
    pub fn or(self, fallback: Self) -> Self {
        Self {
            uid: self.uid.or(fallback.uid),
            gid: self.gid.or(fallback.gid),
            mode: self.mode.or(fallback.mode),
        }
    }

    /// The part of these that `meta` lacks. A link has no mode of its own.
    pub fn missing_from(self, meta: &Metadata) -> Self {
        Self {
            uid: self.uid.filter(|&uid| uid != meta.uid()),
            gid: self.gid.filter(|&gid| gid != meta.gid()),
            mode: self
                .mode
                .filter(|&mode| mode != Mode::of(meta) && !meta.is_symlink()),
        }
    }

    /// Changes what is at `path`; if that is a link, the link itself.
    pub(in crate::host) fn apply(self, path: impl AsRef<Path>) -> io::Result<()> {
        let path = path.as_ref();
        let meta = std::fs::symlink_metadata(path).at("examine", path)?;
        let missing = self.missing_from(&meta);
        let old = Mode::of(&meta);
        let new = self.mode.unwrap_or(old);
        let chmod = |bits| {
            std::fs::set_permissions(path, Permissions::from_mode(bits))
                .at("change the mode of", path)
        };
        let new_owner = missing.uid.is_some() || missing.gid.is_some();
        if new_owner {
            // The new group must never hold rights that were meant for the old one.
            if missing.mode.is_some() {
                chmod(old.0 & new.0)?;
            }
            std::os::unix::fs::lchown(path, missing.uid, missing.gid)
                .at("change the owner of", path)?;
        }
        // A change of owner clears the set-ID bits.
        if missing.mode.is_some() || (new_owner && !meta.is_symlink()) {
            chmod(new.0)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_a_mode() {
        for text in ["644", "0644", "0o644", "'0644'", "00644"] {
            assert_eq!(text.parse(), Ok(Mode(0o644)));
        }
        for text in ["u+rw", "648", "17777", ""] {
            assert!(text.parse::<Mode>().is_err(), "{text}");
        }
        assert_eq!(Mode(0o4640).for_folder().to_string(), "0750");
    }
}
