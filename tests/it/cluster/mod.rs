//! A store that many machines share, and the workers on it.

pub mod fixtures;
mod orchestration;
mod parcel;
mod rollout;
mod status;
mod store;
mod storm;
mod team;
mod worker;
