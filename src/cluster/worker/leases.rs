//! What a worker holds, and how long it can be sure of that.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::cluster::link::{Link, note_outage};
use crate::jobs::StoreError;
use crate::jobs::cluster::Fence;

/// How long others get to renew what lapsed while the store was away.
const LONGEST_TRUCE: Duration = Duration::from_secs(2);

/// It is renewed until it is dropped.
pub(super) struct Lease {
    pub fence: Fence,
    pub lost: CancellationToken,
    /// Counted from before the store was asked, so it passes before the store's own count does.
    sure_until: Mutex<Instant>,
}

pub(super) struct Leases {
    link: Link,
    held: Mutex<HashMap<Fence, Weak<Lease>>>,
    contact: Mutex<Contact>,
}

struct Contact {
    /// The database's time, and ours then.
    clock: (Timestamp, Instant),
    renewed: Instant,
    truce_until: Instant,
}

impl Lease {
    pub fn is_sure(&self) -> bool {
        Instant::now() < *self.sure_until.lock() && !self.lost.is_cancelled()
    }
}

impl Leases {
    pub fn new(link: Link, time: Timestamp) -> Self {
        let now = Instant::now();
        let contact = Contact {
            clock: (time, now),
            renewed: now,
            truce_until: now,
        };
        Self {
            link,
            held: Mutex::default(),
            contact: Mutex::new(contact),
        }
    }

    pub fn interval(&self) -> Duration {
        self.link.lease / 4
    }

    /// `asked` is when the store was asked for it.
    pub fn hold(&self, fence: &Fence, asked: Instant) -> Arc<Lease> {
        let lease = Arc::new(Lease {
            fence: fence.clone(),
            lost: CancellationToken::new(),
            sure_until: Mutex::new(asked + self.link.lease),
        });
        (self.held.lock()).insert(fence.clone(), Arc::downgrade(&lease));
        lease
    }

    pub async fn renew(&self) -> Result<(), StoreError> {
        let asked = Instant::now();
        let fences = {
            let mut held = self.held.lock();
            held.retain(|_, lease| lease.strong_count() > 0);
            Vec::from_iter(held.keys().cloned())
        };
        if !fences.is_empty() {
            let lost = self.link.store.renew(&fences, self.link.lease).await?;
            let mut held = self.held.lock();
            for lease in lost.iter().filter_map(|it| held.remove(it)?.upgrade()) {
                lease.lost.cancel();
            }
            for lease in fences.iter().filter_map(|it| held.get(it)?.upgrade()) {
                *lease.sure_until.lock() = asked + self.link.lease;
            }
        }
        Ok(())
    }

    /// The store has renewed all that was held at `asked`, and told its time.
    pub fn heard(&self, asked: Instant, time: Timestamp) {
        let (mut contact, now) = (self.contact.lock(), Instant::now());
        if self.may_have_lapsed(&contact) {
            note_outage();
            contact.truce_until = now + self.link.lease.min(LONGEST_TRUCE);
        }
        (contact.clock, contact.renewed) = ((time, now), asked);
    }

    /// Not while a lapse may be the store's doing: a living worker is to keep what it has.
    pub fn may_take(&self) -> bool {
        let contact = self.contact.lock();
        !self.may_have_lapsed(&contact) && Instant::now() >= contact.truce_until
    }

    /// By the database's clock.
    pub fn now(&self) -> Timestamp {
        let (time, then) = self.contact.lock().clock;
        time.saturating_add(then.elapsed()).unwrap_or(time)
    }

    /// Another worker may have renewed one interval before this one did.
    fn may_have_lapsed(&self, contact: &Contact) -> bool {
        contact.renewed.elapsed() > self.link.lease - self.interval()
    }
}
