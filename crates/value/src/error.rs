use std::fmt::{self, Display};

use crate::MAX_DEPTH;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong with a value and, for a nested one, in which field.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub struct Error {
    message: String,
    path: String,
}

impl Error {
    pub fn new(message: impl Display) -> Self {
        Self {
            message: message.to_string(),
            path: String::new(),
        }
    }

    pub fn message(&self) -> &str {
        &self.message
    }

    /// The field at fault, such as `users[2].name`; empty for the value itself.
    pub fn path(&self) -> &str {
        &self.path
    }

    pub(crate) fn too_deep() -> Self {
        Self::new(format!(
            "the data contains itself or is nested more than {MAX_DEPTH} levels deep"
        ))
    }

    pub(crate) fn inside(mut self, step: impl Display) -> Self {
        let dot = if self.path.is_empty() || self.path.starts_with('[') {
            ""
        } else {
            "."
        };
        self.path = format!("{step}{dot}{}", self.path);
        self
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.path.is_empty() {
            write!(f, "`{}`: ", self.path)?;
        }
        f.write_str(&self.message)
    }
}

impl From<String> for Error {
    fn from(message: String) -> Self {
        Self::new(message)
    }
}

impl From<&str> for Error {
    fn from(message: &str) -> Self {
        Self::new(message)
    }
}

impl serde::ser::Error for Error {
    fn custom<T: Display>(message: T) -> Self {
        Self::new(message)
    }
}

impl serde::de::Error for Error {
    fn custom<T: Display>(message: T) -> Self {
        Self::new(message)
    }
}
