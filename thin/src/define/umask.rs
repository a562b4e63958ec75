//! The `umask` of a state or a command.

use rsalt_value::Value;

use super::Arg;
use crate::error::{Error, Result};

/// Octal digits, whether YAML gave them as text or as a number.
#[derive(Clone, Copy)]
pub struct Umask(pub u32);

impl Arg for Umask {
    fn from_value(value: Value) -> Result<Self> {
        let bits = u32::from_str_radix(&value.to_string(), 8)
            .ok()
            .filter(|bits| *bits <= 0o7777);
        bits.map(Self)
            .ok_or_else(|| Error::new(format!("Invalid umask: {value}")))
    }
}
