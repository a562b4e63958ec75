//! `salt-call`, the runtime that runs on hosts. This library is not a public interface.

#![cfg_attr(test, allow(clippy::disallowed_methods))]

mod bridge;
mod call;
mod catalog;
mod define;
mod engine;
mod error;
mod host;
#[cfg(test)]
mod layers;
mod modules;
mod prelude;
mod states;

pub use call::main;

/// For the property tests of crontabs.
pub mod crontab {
    pub use crate::modules::cron::Labels;
    pub use crate::modules::cron::job::Job;
    pub use crate::modules::cron::table::{MARKER, Table};
}
