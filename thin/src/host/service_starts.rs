//! The services that a job has started.

use std::time::{Instant, SystemTime};

use parking_lot::Mutex;
use rsalt_value::Value;

#[derive(Default)]
pub struct Starts(pub Mutex<Vec<Start>>);

/// The latest start, restart or reload of one service.
pub struct Start {
    pub name: String,
    pub signature: Option<String>,
    pub state: [Option<Value>; 3],
    /// A `service` state wants it to stay up. `service.start` may also start a job that ends.
    pub must_stay: bool,
    pub asked: SystemTime,
    pub answered: SystemTime,
    pub since: Instant,
    /// How often systemd had restarted it after a crash.
    pub restarts: u32,
}
