//! Execution functions, by family. [`crate::define`] says how to define one.

pub mod access_undo;
pub mod account;
pub mod alternatives;
mod alternatives_undo;
pub mod apache;
pub mod archive;
pub mod cmd;
mod config_line;
pub mod cp;
pub mod cron;
pub mod debconf;
pub mod disk;
pub mod environ;
pub mod file;
pub mod git;
pub mod grains;
pub mod hosts;
pub mod http;
pub mod ini;
pub mod init;
pub mod jobs;
pub mod kmod;
pub mod locale;
pub mod mine;
pub mod mount;
pub mod mysql;
pub mod network;
pub mod pip;
pub mod pkg;
pub mod postgres;
pub mod ps;
pub mod resources;
pub mod saltutil;
pub mod sdb;
pub mod service;
mod settings;
pub mod ssh;
pub mod status;
mod sync;
pub mod sysctl;
pub mod system;
pub mod test;
pub mod timezone;

use crate::define::{Family, Function};

#[rustfmt::skip]
pub static FAMILIES: &[&Family<Function>] = &[
    &account::group::FUNCTIONS,
    &account::shadow::FUNCTIONS,
    &account::user::FUNCTIONS,
    &archive::FUNCTIONS,
    &cmd::FUNCTIONS,
    &file::CHANGES,
    &file::EDITS,
    &file::QUERIES,
    &ini::FUNCTIONS,
    &cp::FUNCTIONS,
    &saltutil::FUNCTIONS,
    &jobs::FUNCTIONS,
    &sync::FUNCTIONS,
    &system::FUNCTIONS,
    &disk::FUNCTIONS,
    &environ::FUNCTIONS,
    &grains::FUNCTIONS,
    &mine::FUNCTIONS,
    &debconf::FUNCTIONS,
    &pkg::FUNCTIONS,
    &service::FUNCTIONS,
    &network::FUNCTIONS,
    &network::lookups::DIG,
    &network::lookups::DNSUTIL,
    &ps::FUNCTIONS,
    &status::FUNCTIONS,
    &cron::FUNCTIONS,
    &ssh::FUNCTIONS,
    &alternatives::FUNCTIONS,
    &hosts::FUNCTIONS,
    &http::FUNCTIONS,
    &kmod::FUNCTIONS,
    &locale::FUNCTIONS,
    &mount::FUNCTIONS,
    &sysctl::FUNCTIONS,
    &timezone::FUNCTIONS,
    &apache::FUNCTIONS,
    &git::FUNCTIONS,
    &mysql::FUNCTIONS,
    &pip::FUNCTIONS,
    &postgres::FUNCTIONS,
    &sdb::FUNCTIONS,
    &test::FUNCTIONS,
];
