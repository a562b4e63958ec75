//! Every kind of resource that an undo can restore.

use crate::host::resource::Kind;

#[rustfmt::skip]
pub static KINDS: &[Kind] = &[
];
