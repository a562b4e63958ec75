//! Execution functions, by family. [`crate::registry`] says how to define one.

pub mod cmd;
pub mod environ;
pub mod grains;
pub mod mine;
pub mod saltutil;
pub mod sys;
pub mod system;
pub mod test;

use crate::registry::{Family, Function};

#[rustfmt::skip]
pub static FAMILIES: &[&Family<Function>] = &[
    &crate::engine::functions::FUNCTIONS,
    &cmd::FUNCTIONS,
    &saltutil::FUNCTIONS,
    &system::FUNCTIONS,
    &environ::FUNCTIONS,
    &grains::FUNCTIONS,
    &mine::FUNCTIONS,
    &sys::FUNCTIONS,
    &test::FUNCTIONS,
];
