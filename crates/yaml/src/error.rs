use std::fmt;

use crate::Position;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a document cannot be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Error {
    pub message: String,
    pub position: Position,
    /// A second place that explains the first, such as the earlier use of a repeated key.
    pub related: Option<(String, Position)>,
}

impl Error {
    pub(crate) fn new(message: impl Into<String>, position: Position) -> Self {
        Self {
            message: message.into(),
            position,
            related: None,
        }
    }

    pub(crate) fn related(mut self, what: &str, position: Position) -> Self {
        self.related = Some((what.to_owned(), position));
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.position, self.message)?;
        match &self.related {
            Some((what, position)) => write!(f, " ({what} at {position})"),
            None => Ok(()),
        }
    }
}
