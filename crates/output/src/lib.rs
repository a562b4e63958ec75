//! Salt's outputters: data in, text out. It knows nothing of jobs, hosts or terminals.
//!
//! No control character in the data reaches the text, other than tabs and line ends.

mod color;
mod format;
mod highstate;
mod nested;
mod style;
mod table;
mod text;

pub use color::Color;
pub use format::{Format, UnknownFormat, as_json_data, render};
pub use style::Style;
pub use text::harmless;
