//! Holds the events of states for a moment, so that the store can pack each host's into one row.

use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use tokio::sync::Mutex;
use tokio_util::task::AbortOnDropHandle;

use super::Store;
use super::store::{MOST_PACKED, NewEvent};
use crate::remarks;

/// If the controller dies within it, these events come again only while the host's job runs.
/// The result does not depend on them.
const LONGEST_WAIT: Duration = Duration::from_millis(200);

/// The lock is held until the store has queued what was taken, which keeps each host's order.
pub(super) struct HeldProgress {
    store: Store,
    held: Arc<Mutex<Held>>,
    timer: parking_lot::Mutex<Option<AbortOnDropHandle<()>>>,
}

#[derive(Default)]
struct Held {
    by_host: IndexMap<String, Vec<NewEvent>>,
    has_timer: bool,
}

impl HeldProgress {
    pub fn new(store: &Store) -> Self {
        Self {
            store: store.clone(),
            held: Arc::default(),
            timer: parking_lot::Mutex::default(),
        }
    }

    pub async fn add(&self, host: &str, event: NewEvent) {
        let mut held = self.held.lock().await;
        let events = held.by_host.entry(host.to_owned()).or_default();
        events.push(event);
        if events.len() >= MOST_PACKED {
            self.store.add_progress(std::mem::take(events)).await;
        }
        if !std::mem::replace(&mut held.has_timer, true) {
            let (store, held) = (self.store.clone(), Arc::clone(&self.held));
            let timer = tokio::spawn(remarks::inherited(async move {
                tokio::time::sleep(LONGEST_WAIT).await;
                let mut held = held.lock().await;
                held.release_all(&store).await;
                held.has_timer = false;
            }));
            *self.timer.lock() = Some(AbortOnDropHandle::new(timer));
        }
    }

    /// Before anything else of this host is stored.
    pub async fn release(&self, host: &str) {
        let mut held = self.held.lock().await;
        if let Some(events) = held.by_host.swap_remove(host) {
            self.store.add_progress(events).await;
        }
    }

    pub async fn release_all(&self) {
        self.held.lock().await.release_all(&self.store).await;
    }
}

impl Held {
    async fn release_all(&mut self, store: &Store) {
        for events in std::mem::take(&mut self.by_host).into_values() {
            store.add_progress(events).await;
        }
    }
}
