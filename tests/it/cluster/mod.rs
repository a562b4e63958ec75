//! A store that many machines share, and the workers on it.

mod orchestration;
mod parcel;
pub mod rollout;
mod status;
mod store;
mod storm;
mod team;
pub mod worker;
