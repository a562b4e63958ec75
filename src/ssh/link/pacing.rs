//! Keeps the logins under way at one server below its `MaxStartups`.
//!
//! The limit starts under sshd's default and grows fast until the server first drops one of ours.
//! From then on each drop lowers it, and it grows slowly.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::Semaphore;

use crate::ssh::error::{Cause, Result};

const FIRST_LIMIT: usize = 8;
const LOGINS_PER_RAISE: usize = 32;
/// How often to try again, without troubling the caller, where we may have been the crowd.
const CROWDED_RETRIES: u64 = 8;
/// Logins that hang must not hold up the rest, so a queue that stands this long gains a place.
const LONGEST_STANDSTILL: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Pacing(Mutex<HashMap<String, Arc<Limiter>>>);

struct Limiter {
    places: Semaphore,
    load: Mutex<Load>,
}

struct Load {
    limit: usize,
    under_way: usize,
    was_crowded: bool,
    /// `None` until the first drop.
    logins_since_drop: Option<usize>,
    last_moved: Instant,
}

/// The right to be logging in at a server.
pub struct Turn {
    limiter: Arc<Limiter>,
    dropped: bool,
}

impl Pacing {
    /// Runs `attempt` when there is room at `server`. Keep the turn until the login is over.
    pub async fn pace<T, F>(&self, server: &str, attempt: impl Fn() -> F) -> Result<(T, Turn)>
    where
        F: Future<Output = Result<T>>,
    {
        let limiter = self
            .0
            .lock()
            .entry(server.into())
            .or_insert_with(Limiter::new)
            .clone();
        let mut retries = 0;
        loop {
            let mut turn = limiter.enter().await;
            let error = match attempt().await {
                Ok(done) => return Ok((done, turn)),
                Err(error) => error,
            };
            turn.dropped = error.cause == Cause::Dropped && error.is_transient();
            if !(turn.dropped && limiter.load.lock().was_crowded && retries < CROWDED_RETRIES) {
                return Err(error);
            }
            drop(turn);
            retries += 1;
            log::debug!("{}; slowing down, in case of MaxStartups", error.message);
            let pause = Duration::from_millis(retries * rand::random_range(10..50));
            tokio::time::sleep(pause).await;
        }
    }
}

impl Limiter {
    fn new() -> Arc<Self> {
        let load = Load {
            limit: FIRST_LIMIT,
            under_way: 0,
            was_crowded: false,
            logins_since_drop: None,
            last_moved: Instant::now(),
        };
        Arc::new(Self {
            places: Semaphore::new(FIRST_LIMIT),
            load: load.into(),
        })
    }

    async fn enter(self: &Arc<Self>) -> Turn {
        let mut waiting = std::pin::pin!(self.places.acquire());
        loop {
            let waited = tokio::time::timeout(LONGEST_STANDSTILL, &mut waiting).await;
            let mut load = self.load.lock();
            if let Ok(Ok(place)) = waited {
                place.forget();
                load.under_way += 1;
                load.was_crowded |= load.under_way > 1;
                load.last_moved = Instant::now();
                return Turn {
                    limiter: self.clone(),
                    dropped: false,
                };
            }
            if load.last_moved.elapsed() >= LONGEST_STANDSTILL {
                load.limit += 1;
                load.last_moved = Instant::now();
                self.places.add_permits(1);
            }
        }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let mut load = self.limiter.load.lock();
        load.under_way -= 1;
        let freed = if self.dropped {
            load.logins_since_drop = Some(0);
            usize::from(load.limit == 1)
        } else {
            load.logins_since_drop = load.logins_since_drop.map(|logins| logins + 1);
            1 + usize::from(
                load.logins_since_drop
                    .is_none_or(|logins| logins % LOGINS_PER_RAISE == 0),
            )
        };
        load.limit = load.limit + freed - 1;
        self.limiter.places.add_permits(freed);
    }
}
