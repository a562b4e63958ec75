//! What an orchestration's leads keep for each other. Each value is a row of its own, since there
//! may be thousands, and the first that is written under a name stands.

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio_util::sync::CancellationToken;

use super::Lead;
use crate::cluster::{Link, fit};

const PURPOSE: &str = "memory";
/// Hosts' results may be more than a row should hold.
const LARGEST: usize = 16 << 20;
/// A host's reply may nest as deep as the wire allows.
const DEEPEST: usize = 300;

impl Lead {
    pub fn lost(&self) -> CancellationToken {
        self.journal.lost.clone()
    }

    /// In microseconds, by the database's clock.
    pub fn now(&self) -> i64 {
        self.journal.now()
    }

    pub async fn has_worker_for(&self, zone: &str) -> bool {
        let Link { store, key, .. } = &self.journal.link;
        let workers = self.journal.call(|| store.workers()).await;
        (workers.iter().flatten()).any(|it| it.serves(Some(zone), &fit(key)))
    }

    pub async fn recall<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        let (Link { store, key, .. }, run) = (&self.journal.link, &self.journal.run);
        let read = || store.answer_to(run, self.number_of(name));
        let sealed = self.journal.call(read).await??;
        let unread = |why: &dyn std::fmt::Display| {
            log::error!(
                "Job {} cannot read what an earlier lead kept: {why}",
                self.jid
            );
        };
        let plain = key.open(PURPOSE, &[run, name], &sealed);
        let plain = plain.inspect_err(|it| unread(it)).ok()?;
        let value = ciborium::de::from_reader_with_recursion_limit(&plain[..], DEEPEST);
        value.inspect_err(|it| unread(it)).ok()
    }

    /// Gives the value that stands. `None` if there is none, or the lead is lost.
    pub async fn keep<T: Serialize + DeserializeOwned>(&self, name: &str, value: &T) -> Option<T> {
        let journal = &self.journal;
        let (Link { store, key, lease }, run) = (&journal.link, &journal.run);
        let mut plain = Vec::new();
        ciborium::into_writer(value, &mut plain).ok()?;
        if plain.len() > LARGEST {
            return None;
        }
        // A lead that is lost makes up endings. One that holds its fence now has made up none so far.
        let fence = std::slice::from_ref(&journal.fence);
        if !journal
            .call(|| store.renew(fence, *lease))
            .await?
            .is_empty()
        {
            journal.lost.cancel();
            return None;
        }
        let sealed = key.seal(PURPOSE, &[run, name], &plain);
        let write = || store.answer(run, self.number_of(name), &sealed);
        journal.call(write).await?;
        self.recall(name).await
    }

    /// Below zero, since the follower's words count from 1.
    fn number_of(&self, name: &str) -> i64 {
        let digest = self.journal.link.key.mac(PURPOSE, &[name], &[]);
        i64::from_be_bytes(digest.as_chunks().0[0]) | i64::MIN
    }
}
