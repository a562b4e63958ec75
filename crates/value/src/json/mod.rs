//! JSON as Python's `json` module reads and writes it, `NaN` and `Infinity` included.

mod read;
mod write;

pub use read::parse;
pub(crate) use write::key_text;
pub use write::{DumpOptions, dump, dump_whole, dump_with};
