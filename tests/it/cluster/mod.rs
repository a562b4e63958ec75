//! A store that many machines share, and the workers on it.

mod store;
mod team;
