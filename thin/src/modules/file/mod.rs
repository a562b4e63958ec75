//! `file.*`, and the parts that the file states share with it.

pub mod args;
pub mod backup;
mod change;
mod content;
pub mod edit;
mod find;
pub mod large_source;
pub mod named_copy;
pub mod ownership;
mod query;
pub mod source;
pub mod template;

pub use change::FUNCTIONS as CHANGES;
pub use edit::FUNCTIONS as EDITS;
pub use query::FUNCTIONS as QUERIES;
