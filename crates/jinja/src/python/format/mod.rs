//! `%` and `str.format`.

mod braces;
mod percent;
mod spec;

pub(super) use braces::format_braces;
pub use percent::percent_format;
pub(super) use percent::{percent_bytes, percent_markup};
