//! YAML read and written as Salt does it, with source positions.
//!
//! Salt reads YAML 1.1 through libyaml, and state trees lean on what that parser accepts. The
//! `serde_yaml` crate is archived, reads YAML 1.2 (`yes` is a string) and drops positions. So this
//! crate stands on `libyaml-safer`, a maintained port of libyaml to safe Rust, and adds Salt's own
//! rules: `0644` is 644, a timestamp stays text, and a repeated key is an error.
//!
//! A document is refused if it passes [`MAX_BYTES`], [`MAX_DEPTH`], [`MAX_ALIASED_WEIGHT`] or
//! [`rsalt_value::MAX_VALUES`].

mod decode;
mod dump;
mod error;
mod events;
mod load;
mod node;
mod scalar;
mod surrogates;
mod timestamp;

pub use decode::{decode, decode_lossy};
pub use dump::{DumpError, DumpOptions, KeyOrder, Style, double_quote, dump, float_text};
pub use error::{Error, Result};
pub use load::{parse, parse_standard};
pub use node::{Kind, Node, Position, Scalar};

/// The largest document, in bytes.
pub const MAX_BYTES: usize = 64 << 20;

/// The deepest nesting of lists and mappings, aliases included.
pub const MAX_DEPTH: usize = 128;

/// How much aliases may add to a document. A node weighs one, plus one per 64 bytes of text.
pub const MAX_ALIASED_WEIGHT: usize = 5_000_000;

/// Reads one document as data. An empty document is `None`.
pub fn load(text: &str) -> Result<rsalt_value::Value> {
    Ok(parse(text)?.to_value())
}
