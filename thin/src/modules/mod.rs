//! Execution functions, by family. [`crate::registry`] says how to define one.

pub mod account;
pub mod archive;
pub mod cmd;
pub mod debconf;
pub mod cp;
pub mod environ;
pub mod file;
pub mod grains;
pub mod ini;
pub mod mine;
pub mod pkg;
pub mod saltutil;
pub mod service;
pub mod sys;
pub mod system;
pub mod test;

use crate::registry::{Family, Function};

#[rustfmt::skip]
pub static FAMILIES: &[&Family<Function>] = &[
    &crate::engine::functions::FUNCTIONS,
    &account::group::FUNCTIONS,
    &account::shadow::FUNCTIONS,
    &account::user::FUNCTIONS,
    &archive::FUNCTIONS,
    &crate::engine::verify::FUNCTIONS,
    &cmd::FUNCTIONS,
    &file::CHANGES,
    &file::EDITS,
    &file::QUERIES,
    &ini::FUNCTIONS,
    &cp::FUNCTIONS,
    &saltutil::FUNCTIONS,
    &system::FUNCTIONS,
    &environ::FUNCTIONS,
    &grains::FUNCTIONS,
    &mine::FUNCTIONS,
    &debconf::FUNCTIONS,
    &pkg::FUNCTIONS,
    &service::FUNCTIONS,
    &sys::FUNCTIONS,
    &test::FUNCTIONS,
];
