use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

const MAX_LEN: usize = 64;

/// A job's id. It names a folder on hosts, so it holds only letters, digits, `_` and `-`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Jid(String);

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a job id: use 1 to {MAX_LEN} letters, digits, `_` and `-`")]
pub struct InvalidJid(String);

impl Jid {
    /// The UTC time to the microsecond, as in Salt.
    pub fn now() -> Self {
        Self(
            jiff::Timestamp::now()
                .strftime("%Y%m%d%H%M%S%6f")
                .to_string(),
        )
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Jid {
    type Error = InvalidJid;

    fn try_from(text: String) -> Result<Self, InvalidJid> {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
        if (1..=MAX_LEN).contains(&text.len()) && text.bytes().all(is_plain) {
            Ok(Self(text))
        } else {
            Err(InvalidJid(text))
        }
    }
}

impl FromStr for Jid {
    type Err = InvalidJid;

    fn from_str(text: &str) -> Result<Self, InvalidJid> {
        text.to_owned().try_into()
    }
}

impl fmt::Display for Jid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_jid_cannot_leave_its_folder() {
        for text in ["", "..", "a/b", "a b", "a\0", &"1".repeat(65)] {
            assert!(text.parse::<Jid>().is_err(), "{text:?}");
        }
        assert!("20260101120000123456_77".parse::<Jid>().is_ok());
    }
}
