//! An agentless SSH orchestrator that runs Salt state trees.

mod bundle;
pub mod cli;
mod config;
mod dispatch;
mod fleet;
mod jobs;
mod model;
mod output;
mod resolver;
mod roster;
mod serve;
mod session;
mod ssh;
mod tree_check;

#[cfg(fuzzing)]
pub mod fuzzing {
    pub use crate::session::fuzzing::host_output;
    pub use crate::ssh::fuzzing::ssh_config;
}
