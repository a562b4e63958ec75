//! A store that many machines share, and the workers on it.

mod status;
mod store;
mod team;
pub mod worker;
