//! The operators, methods and conversions of Python's built-in types.

mod access;
mod format;
mod iteration;
mod methods;
mod numbers;
mod operators;
mod text;

pub(crate) use access::{attribute, hashable, item, slice};
pub use format::percent_format;
pub use iteration::iterate;
pub(crate) use iteration::{Cursor, length, sort_by_keys};
pub(crate) use methods::{call_method, has_method, method_names, update_dict};
pub(crate) use numbers::{Number, parse_int, round, sign, to_float, truncate};
pub(crate) use operators::{Comparison, Operator};
pub(crate) use text::{is_space, is_word, join, repeat, soft_text, to_text};

/// Python's `pprint.pformat`.
pub fn pformat(value: &rsalt_value::Value) -> String {
    rsalt_value::pformat(value, 1)
}
