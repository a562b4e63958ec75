//! The one error type of functions and states. Its text is what the operator reads.

use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};

use rsalt_value::Dict;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The work was tried, and failed.
    Failed,
    /// The arguments are wrong.
    Invalid,
    /// There is no such function.
    Unknown,
    /// It takes the Python bridge, which cannot start.
    NoBridge,
}

/// Any [`std::error::Error`] converts into this, so `?` works on all of them. Add what was being
/// done with [`Explain::explain`]: "Permission denied" alone helps nobody.
#[derive(Clone, Debug)]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
    /// What a state had changed before it failed.
    pub changes: Option<Dict>,
}

impl Error {
    pub fn new(message: impl Into<String>) -> Self {
        Self::of_kind(ErrorKind::Failed, message)
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::of_kind(ErrorKind::Invalid, message)
    }

    pub fn of_kind(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            changes: None,
        }
    }

    pub fn with_changes(mut self, changes: Dict) -> Self {
        self.changes = Some(changes);
        self
    }
}

impl Display for Error {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl<E: std::error::Error> From<E> for Error {
    fn from(cause: E) -> Self {
        Self::new(cause.to_string())
    }
}

pub trait Explain<T> {
    /// Puts `what: ` before the cause.
    fn explain<S: Display>(self, what: impl FnOnce() -> S) -> Result<T>;
}

impl<T, E: Into<Error>> Explain<T> for Result<T, E> {
    fn explain<S: Display>(self, what: impl FnOnce() -> S) -> Result<T> {
        self.map_err(|cause| {
            let mut error = cause.into();
            error.message = format!("{}: {}", what(), error.message);
            error
        })
    }
}

/// Turns a panic into an error, so that a bug of ours spoils one result and no more.
pub fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let literal = panic.downcast_ref::<&str>().copied();
        let cause = literal.or(panic.downcast_ref::<String>().map(String::as_str));
        let cause = cause.unwrap_or("no cause was given");
        Err(Error::new(format!(
            "salt-call has a bug, please report it: {cause}"
        )))
    })
}

/// Returns an [`Error`] with a formatted message.
macro_rules! bail {
    ($($format:tt)*) => {
        return Err($crate::error::Error::new(format!($($format)*)))
    };
}
pub(crate) use bail;
