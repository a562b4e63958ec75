//! An agentless SSH orchestrator that runs Salt state trees.

pub mod bundle;
pub mod fleet;
pub mod model;
pub mod serve;
pub mod session;
pub mod ssh;
