//! States, by family. [`crate::registry`] says how to define one.

pub mod cmd;
pub mod environ;
pub mod grains;
pub mod module;
pub mod test;

use crate::registry::{Family, StateFunction};

#[rustfmt::skip]
pub static FAMILIES: &[&Family<StateFunction>] = &[
    &cmd::STATES,
    &environ::STATES,
    &grains::STATES,
    &module::STATES,
    &test::STATES,
];
