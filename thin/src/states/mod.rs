//! States, by family. [`crate::registry`] says how to define one.

pub mod cmd;
pub mod test;

use crate::registry::{Family, StateFunction};

#[rustfmt::skip]
pub static FAMILIES: &[&Family<StateFunction>] = &[
    &cmd::STATES,
    &test::STATES,
];
