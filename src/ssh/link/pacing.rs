//! Keeps the logins under way at one address below its `MaxStartups`.
//!
//! The limit starts under sshd's default and grows until the server first drops one of ours.
//! From then on it only shrinks.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Semaphore;

const FIRST_LIMIT: usize = 8;

#[derive(Default)]
pub struct Pacing(Mutex<HashMap<String, Arc<Gate>>>);

struct Gate {
    places: Semaphore,
    load: Mutex<Load>,
}

#[derive(Default)]
struct Load {
    limit: usize,
    under_way: usize,
    was_crowded: bool,
    has_dropped: bool,
}

/// The right to be logging in at an address.
pub struct Turn {
    gate: Arc<Gate>,
    dropped: bool,
}

impl Pacing {
    pub async fn turn(&self, address: String) -> Turn {
        let new_gate = || {
            let load = Load {
                limit: FIRST_LIMIT,
                ..Load::default()
            };
            Arc::new(Gate {
                places: Semaphore::new(FIRST_LIMIT),
                load: load.into(),
            })
        };
        let gate = self
            .0
            .lock()
            .entry(address)
            .or_insert_with(new_gate)
            .clone();
        if let Ok(place) = gate.places.acquire().await {
            place.forget();
        }
        let mut load = gate.load.lock();
        load.under_way += 1;
        load.was_crowded |= load.under_way > 1;
        drop(load);
        Turn {
            gate,
            dropped: false,
        }
    }
}

impl Turn {
    /// Records that the server hung up on us. True if our own logins may be the reason.
    pub fn blame_crowding(mut self) -> bool {
        self.dropped = true;
        self.gate.load.lock().was_crowded
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let mut load = self.gate.load.lock();
        load.under_way -= 1;
        load.has_dropped |= self.dropped;
        let freed = match (self.dropped, load.has_dropped) {
            (true, _) if load.limit > 1 => 0,
            (false, false) => 2,
            _ => 1,
        };
        load.limit = load.limit + freed - 1;
        self.gate.places.add_permits(freed);
    }
}
