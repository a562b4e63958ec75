//! Why a file or a function could not be had.

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CallError {
    /// There is no function of this name.
    #[error("'{0}' is not available.")]
    Unknown(String),
    #[error("{0}")]
    Failed(String),
}

impl CallError {
    pub fn failed(cause: impl ToString) -> Self {
        Self::Failed(cause.to_string())
    }
}
