//! What both ends must work out alike about the mine.

use rsalt_tree::Digest;
use rsalt_value::Value;

/// Tells whether an entry of `mine_functions` is still what it was.
pub fn definition_digest(definition: &Value) -> String {
    Digest::of(definition.repr().as_bytes()).to_string()
}
