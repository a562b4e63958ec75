//! Keeps a mistyped password from locking an account across the fleet.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::watch;

use crate::model::Secret;

/// Until one host has accepted a password, at most this many see it.
pub const MOST_REFUSALS: usize = 3;

#[derive(Default)]
struct PasswordStatus {
    proven: bool,
    refusals: usize,
    under_way: usize,
}

type SharedStatus = Arc<watch::Sender<PasswordStatus>>;

/// Each password's standing, by user.
#[derive(Default)]
pub struct PasswordGuard(Mutex<HashMap<(String, Secret), SharedStatus>>);

/// Leave to send a password to one host. Dropped with no verdict, it counts for nothing.
pub struct Trial(SharedStatus);

impl PasswordGuard {
    /// Waits while the first trials are under way. `None` if they all failed.
    pub async fn admit(&self, user: &str, password: &Secret) -> Option<Trial> {
        let standing = self
            .0
            .lock()
            .entry((user.into(), password.clone()))
            .or_default()
            .clone();
        let mut changes = standing.subscribe();
        loop {
            let (mut admitted, mut barred) = (false, false);
            standing.send_if_modified(|standing| {
                admitted =
                    standing.proven || standing.refusals + standing.under_way < MOST_REFUSALS;
                barred = !admitted && standing.under_way == 0;
                standing.under_way += usize::from(admitted);
                false
            });
            if admitted || barred {
                return admitted.then(|| Trial(standing));
            }
            changes.changed().await.ok()?;
        }
    }
}

impl Trial {
    pub fn conclude(self, accepted: bool) {
        self.0.send_modify(|standing| {
            standing.proven |= accepted;
            standing.refusals += usize::from(!accepted);
        });
    }
}

impl Drop for Trial {
    fn drop(&mut self) {
        self.0.send_modify(|standing| standing.under_way -= 1);
    }
}
