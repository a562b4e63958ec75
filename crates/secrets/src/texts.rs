//! Tells quickly that large data has nothing of some secrets in it.

use std::collections::HashSet;

use rsalt_value::Value;

use super::set::bytes_of;
use super::{Mask, Secrets, texts_of};

/// It ends a word, a line and a block of base64, also where line ends are passed over.
const BETWEEN: &[u8] = b"\n\0\n";

/// Each text, bytes and whole number of some data.
pub struct Texts {
    each: HashSet<Vec<u8>>,
    joined: Vec<u8>,
}

impl Texts {
    pub fn of(data: &Value) -> Self {
        let texts = texts_of(data);
        let each = HashSet::from_iter(texts.iter().filter_map(bytes_of).map(Vec::from));
        let joined = Vec::from_iter(each.iter().map(Vec::as_slice)).join(BETWEEN);
        Self { each, joined }
    }

    /// It errs towards yes.
    pub fn may_hold(&self, secrets: &Secrets) -> bool {
        secrets.iter().any(|secret| self.each.contains(secret))
            || !Mask::new([secrets]).places(&self.joined, false).is_empty()
    }
}
