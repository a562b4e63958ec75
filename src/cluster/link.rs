//! A process's line to the cluster's store: what is sealed on the way, and how an outage is sat out.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::time::{Instant, sleep};

use crate::jobs::StoreError;
use crate::jobs::cluster::{ClusterStore, Fit};
use crate::seal::{ClusterKey, SealError};

pub(super) const RETRY_PAUSE: Duration = Duration::from_millis(200);
/// Failures closer together than this are one outage, which is logged once.
const ONE_OUTAGE: Duration = Duration::from_secs(45);
/// A host's reply may nest as deep as the wire allows, and a letter wraps it.
const DEEPEST: usize = 300;

/// When this process last could not tell what went on in the store.
static LAST_OUTAGE: Mutex<Option<Instant>> = Mutex::new(None);

#[derive(Clone)]
pub struct Link {
    pub store: Arc<dyn ClusterStore>,
    pub key: ClusterKey,
    pub lease: Duration,
}

/// Something that travels sealed, bound to its kind and to a context.
pub trait Sealed: Serialize + DeserializeOwned {
    const PURPOSE: &'static str;
}

#[derive(Debug, thiserror::Error)]
pub enum MessageError {
    #[error(transparent)]
    Seal(#[from] SealError),
    #[error("it is malformed: {0}")]
    Malformed(String),
}

/// Workers and submitters of one version and key work together.
pub fn fit(key: &ClusterKey) -> Fit {
    Fit {
        key: key.fingerprint(),
        version: env!("CARGO_PKG_VERSION").to_owned(),
    }
}

impl Link {
    pub fn seal<T: Sealed>(&self, context: &[&str], message: &T) -> Result<Vec<u8>, MessageError> {
        let mut plain = Vec::new();
        ciborium::into_writer(message, &mut plain).map_err(malformed)?;
        Ok(self.key.seal(T::PURPOSE, context, &plain))
    }

    pub fn open<T: Sealed>(&self, context: &[&str], sealed: &[u8]) -> Result<T, MessageError> {
        let plain = self.key.open(T::PURPOSE, context, sealed)?;
        ciborium::de::from_reader_with_recursion_limit(plain.as_slice(), DEEPEST).map_err(malformed)
    }

    /// How long it may take to notice what no notification told of.
    pub fn poll(&self) -> Duration {
        (self.lease / 4).min(Duration::from_secs(1))
    }
}

fn malformed(cause: impl ToString) -> MessageError {
    MessageError::Malformed(cause.to_string())
}

/// Repeats a call for as long as the store is down.
pub async fn persist<'a, T>(
    call: impl Fn() -> BoxFuture<'a, Result<T, StoreError>>,
) -> Result<T, StoreError> {
    repeat_while(StoreError::is_outage, call).await
}

/// As [`persist`], at a process's start: what waiting cannot mend, such as a wrong password, is an error.
pub async fn await_store<T, F: Future<Output = Result<T, StoreError>>>(
    call: impl Fn() -> F,
) -> Result<T, StoreError> {
    repeat_while(StoreError::is_away, call).await
}

async fn repeat_while<T, F: Future<Output = Result<T, StoreError>>>(
    may_pass: fn(&StoreError) -> bool,
    call: impl Fn() -> F,
) -> Result<T, StoreError> {
    loop {
        match call().await {
            Err(error) if may_pass(&error) => report_outage(&error),
            done => return done,
        }
        sleep(RETRY_PAUSE).await;
    }
}

/// It leaves out a cause that has been told.
pub fn warn_of_outage(error: &StoreError, meaning: &str) {
    match error.is_news() {
        true => log::warn!("{error}\n{meaning}"),
        false => log::warn!("{meaning}"),
    }
}

pub(super) fn report_outage(error: &StoreError) {
    if !had_outage_within(ONE_OUTAGE) {
        let meaning = "No new host starts until the job store is back. Those at work go on";
        crate::remarks::unheard(|| warn_of_outage(error, meaning));
    }
    note_outage();
}

pub(super) fn note_outage() {
    *LAST_OUTAGE.lock() = Some(Instant::now());
}

/// Then others' silence proves nothing: they could not be heard either.
pub(super) fn had_outage_within(time: Duration) -> bool {
    LAST_OUTAGE.lock().is_some_and(|then| then.elapsed() < time)
}
