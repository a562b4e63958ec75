//! States, by family. [`crate::registry`] says how to define one.

mod account;
mod archive;
pub mod cmd;
pub mod debconf;
pub mod environ;
pub mod file;
pub mod grains;
mod ini;
pub mod module;
pub mod pkg;
pub mod pkgrepo;
pub mod service;
pub mod test;
mod wait;

use crate::registry::{Family, StateFunction};

#[rustfmt::skip]
pub static FAMILIES: &[&Family<StateFunction>] = &[
    &account::GROUP,
    &account::USER,
    &archive::STATES,
    &cmd::STATES,
    &environ::STATES,
    &grains::STATES,
    &module::STATES,
    &file::STATES,
    &ini::STATES,
    &debconf::STATES,
    &pkg::STATES,
    &pkgrepo::STATES,
    &service::STATES,
    &test::STATES,
];
