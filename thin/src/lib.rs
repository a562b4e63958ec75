//! `salt-call`, the runtime that runs on hosts. This library is not a public interface.

pub mod bridge;
pub mod call;
pub mod catalog;
pub mod engine;
pub mod error;
pub mod host;
pub mod modules;
pub mod prelude;
pub mod registry;
pub mod states;
