//! Ordered, shared, mutable data with Python's semantics.
//!
//! ```
//! use rsalt_value::{dict, list};
//!
//! let host = dict! { "id" => "web1", "ports" => list![80, 443] };
//! assert_eq!(host.to_string(), "{'id': 'web1', 'ports': [80, 443]}");
//! ```
//!
//! Lists and dicts may contain themselves. Whatever walks a value stops at [`MAX_DEPTH`], and no
//! container is locked while other code runs.

mod args;
mod compare;
mod convert;
mod de;
mod deferred;
mod dict;
mod entries;
mod error;
mod from_value;
pub mod json;
mod lines;
mod list;
mod object;
mod pretty;
mod release;
mod repr;
mod ser;
mod value;
mod wrap;

pub use args::Args;
pub use dict::Dict;
pub use error::{Error, Result};
pub use from_value::from_value;
pub use indexmap::IndexMap;
pub use lines::{lines, lines_with_ends};
pub use list::List;
pub use object::Object;
pub use pretty::pformat;
pub use repr::{float_repr, is_printable, str_repr};
pub use ser::to_value;
pub use value::Value;
pub use wrap::{Wrapper, is_space, is_word};

/// The deepest nesting that is printed, compared, copied, read or written.
pub const MAX_DEPTH: usize = 200;

/// The most values in one document that is read, and in one value that is taken apart. Shared
/// containers count each time they appear.
pub const MAX_VALUES: usize = 4_000_000;

/// The longest text, in bytes, that one value is turned into. Shared containers can make a small
/// value print exponentially long.
pub const MAX_TEXT: usize = 64 << 20;

/// Builds a [`Dict`]: `dict! { "name" => "vim", "version" => 9 }`.
#[macro_export]
macro_rules! dict {
    (@count $key:expr) => {
        ""
    };
    ($($key:expr => $value:expr),* $(,)?) => {{
        let dict = $crate::Dict::with_capacity(<[&str]>::len(&[$($crate::dict!(@count $key)),*]));
        $(dict.insert($key, $value);)*
        dict
    }};
}

/// Builds a [`List`]: `list![1, "two"]`.
#[macro_export]
macro_rules! list {
    ($($item:expr),* $(,)?) => {
        $crate::List::from_vec(::std::vec![$($crate::Value::from($item)),*])
    };
}
