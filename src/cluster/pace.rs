//! How often this process calls the store. A small rollout wants haste. A large job wants few calls,
//! and has other hosts to get on with while some wait.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

const SHORTEST: Duration = Duration::from_millis(10);
const FOR_EACH_TURN: Duration = Duration::from_micros(500);
const LONGEST: Duration = Duration::from_millis(250);

static OPEN_TURNS: AtomicU32 = AtomicU32::new(0);

/// Counts for as long as it lives, at either end of a turn.
pub(super) struct OpenTurn(());

impl OpenTurn {
    pub fn count() -> Self {
        OPEN_TURNS.fetch_add(1, Ordering::Relaxed);
        Self(())
    }
}

impl Drop for OpenTurn {
    fn drop(&mut self) {
        OPEN_TURNS.fetch_sub(1, Ordering::Relaxed);
    }
}

/// From the start of one call to the next of its kind.
pub fn spacing() -> Duration {
    (FOR_EACH_TURN * OPEN_TURNS.load(Ordering::Relaxed)).clamp(SHORTEST, LONGEST)
}
