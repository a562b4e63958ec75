//! States, by family. [`crate::define`] says how to define one.

mod account;
mod acl;
pub mod alternatives;
mod apache;
mod archive;
pub mod cmd;
pub mod cron;
pub mod debconf;
pub mod environ;
pub mod file;
mod firewall;
mod git;
pub mod grains;
pub mod host;
mod http;
mod ini;
pub mod kmod;
pub mod locale;
pub mod module;
pub mod mount;
mod mysql;
mod pip;
pub mod pkg;
pub mod pkgrepo;
mod postgres;
pub mod saltutil;
mod service;
pub mod ssh_auth;
pub mod ssh_known_hosts;
pub mod sysctl;
pub mod test;
pub mod timezone;
pub mod until;
mod virtualenv;
mod wait;

use crate::define::{Family, StateFunction};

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
    &cron::STATES,
    &ssh_auth::STATES,
    &ssh_known_hosts::STATES,
    &alternatives::STATES,
    &host::STATES,
    &kmod::STATES,
    &locale::STATES,
    &mount::STATES,
    &sysctl::STATES,
    &timezone::STATES,
    &apache::CONF,
    &apache::MODULE,
    &apache::SITE,
    &git::STATES,
    &mysql::DATABASE,
    &mysql::GRANTS,
    &mysql::QUERY,
    &mysql::USER,
    &pip::STATES,
    &saltutil::STATES,
    &postgres::CLUSTER,
    &postgres::DATABASE,
    &postgres::EXTENSION,
    &postgres::GROUP,
    &postgres::INITDB,
    &postgres::LANGUAGE,
    &postgres::PRIVILEGES,
    &postgres::SCHEMA,
    &postgres::TABLESPACE,
    &postgres::USER,
    &acl::STATES,
    &firewall::FIREWALLD,
    &firewall::IPTABLES,
    &firewall::NFTABLES,
    &http::STATES,
    &until::STATES,
    &virtualenv::STATES,
    &test::STATES,
];

/// Every state, with its full name.
pub fn all() -> impl Iterator<Item = (String, &'static StateFunction)> {
    Family::members_of(FAMILIES).map(|(family, it)| (format!("{family}.{}", it.name), it))
}

pub fn find(family: &str, function: &str) -> Option<&'static StateFunction> {
    Family::find(FAMILIES, family, |it| it.name == function)
}
