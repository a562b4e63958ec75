//! Reads the cluster key from `cluster_key_file`. No message shows any of the file.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use super::ClusterKey;
use crate::config::paths;
use crate::model::Config;

/// Room for any encoding and for blank lines.
const LONGEST_FILE: u64 = 4096;
const MAKE: &str = "(umask 077; openssl rand -hex 32 > FILE)";

#[derive(Clone, Debug, thiserror::Error)]
pub enum KeyError {
    #[error(
        "the cluster needs a key. Make one with `{MAKE}`, copy it to every submitter and worker, \
         and name it as `cluster_key_file` in the master config"
    )]
    NotSet,
    #[error("cannot read the cluster key {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: String },
    #[error(
        "the cluster key {0} has the mode {mode:04o}, so others can read or replace it. \
         Run: chmod 600 {0}", path.display()
    )]
    Exposed { path: PathBuf, mode: u32 },
    #[error(
        "the cluster key {} must hold 64 hex digits, as from `openssl rand -hex 32`, but {found}",
        path.display()
    )]
    Malformed { path: PathBuf, found: String },
}

impl ClusterKey {
    /// `None` without `cluster_key_file`. It blocks.
    pub fn of(config: &Config) -> Result<Option<Self>, KeyError> {
        Self::file(config).as_deref().map(read).transpose()
    }

    /// A relative path starts at the config's folder, since a service has no working directory.
    pub fn file(config: &Config) -> Option<PathBuf> {
        let path = config.settings.cluster_key_file.as_ref()?;
        Some(config.config_dir.join(paths::expand_home(path)))
    }

    pub fn required(config: &Config) -> Result<Self, KeyError> {
        Self::of(config)?.ok_or(KeyError::NotSet)
    }
}

fn read(path: &Path) -> Result<ClusterKey, KeyError> {
    let (bytes, mode) = content(path).map_err(|error| KeyError::Unreadable {
        path: path.to_owned(),
        cause: error.to_string(),
    })?;
    let path = path.to_owned();
    if mode & 0o077 != 0 {
        return Err(KeyError::Exposed { path, mode });
    }
    let key = digits(&bytes).map_err(|found| KeyError::Malformed { path, found })?;
    Ok(ClusterKey::from_bytes(key))
}

fn content(path: &Path) -> io::Result<(Vec<u8>, u32)> {
    let mut options = File::options();
    let file = (options.read(true).custom_flags(libc::O_NONBLOCK)).open(path)?;
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a file"));
    }
    let mut bytes = Vec::new();
    file.take(LONGEST_FILE).read_to_end(&mut bytes)?;
    Ok((bytes, metadata.mode() & 0o7777))
}

fn digits(bytes: &[u8]) -> Result<[u8; 32], String> {
    let text = rsalt_yaml::decode(bytes).or(Err("it is not text"))?;
    let digits = String::from_iter(text.split_whitespace());
    if !digits.chars().all(|it| it.is_ascii_hexdigit()) {
        return Err("it has other characters".to_owned());
    }
    let mut key = [0; 32];
    hex::decode_to_slice(&digits, &mut key).map_err(|_| format!("it has {}", digits.len()))?;
    Ok(key)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    fn saved(bytes: impl AsRef<[u8]>, mode: u32) -> Result<String, String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        std::fs::set_permissions(&file, PermissionsExt::from_mode(mode)).unwrap();
        let key = read(file.path()).map_err(|error| error.to_string())?;
        Ok(key.fingerprint())
    }

    #[test]
    fn a_key_is_the_same_however_it_was_saved() {
        let (digits, right) = ("ab".repeat(32), ClusterKey::from_bytes([0xab; 32]));
        let marked = format!("\u{feff}{digits}\r\n");
        let utf16 = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let wrapped = format!("\n {}\n{}\n\n", &digits[..60], &digits[60..]);
        let texts = [digits.to_uppercase(), marked, wrapped, digits];
        for bytes in texts.map(String::into_bytes).into_iter().chain([utf16]) {
            assert_eq!(saved(bytes, 0o600), Ok(right.fingerprint()));
        }
    }

    #[test]
    fn a_bad_key_is_refused_without_being_shown() {
        let digits = "ab".repeat(32);
        let cases = [
            (digits.as_str(), 0o644, "has the mode 0644"),
            (&digits, 0o640, "Run: chmod 600"),
            (&digits[1..], 0o600, "but it has 63"),
            ("", 0o600, "but it has 0"),
            ("abababab==", 0o600, "but it has other characters"),
        ];
        for (text, mode, why) in cases {
            let message = saved(text, mode).unwrap_err();
            assert!(
                message.contains(why) && !message.contains("abababab"),
                "{message}"
            );
        }
    }
}
