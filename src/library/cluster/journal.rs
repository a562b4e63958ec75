//! One worker's hold on a job's lead: its clock, the memos for the next lead, and its letters.

use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::messages::{Bulletin, Memos, News};
use crate::cluster::{Link, persist};
use crate::jobs::StoreError;
use crate::jobs::cluster::{Delivery, Fence, Post};

/// A job that no worker has led for this long starts nothing more. So an order that someone has
/// kept, and puts in the queue again, does nothing.
pub(super) const ORDER_LIFE: Duration = Duration::from_secs(3600);
const SIGN_EVERY: Duration = Duration::from_secs(60);
/// A bulletin of more bytes is split, if it can be.
const LARGEST_LETTER: usize = 8 << 20;

pub(super) struct Journal {
    pub link: Link,
    pub run: String,
    pub fence: Fence,
    /// The lead has gone to another worker. Each method here then gives `None`.
    pub lost: CancellationToken,
    /// One moment, by the database's clock and by ours.
    taken: (i64, Instant),
    memos: Mutex<Memos>,
    serial: AtomicI64,
}

impl Journal {
    pub fn new(link: Link, delivery: &Delivery, lost: CancellationToken) -> Self {
        Self {
            link,
            run: delivery.run.clone(),
            fence: delivery.fence.clone(),
            lost,
            taken: (delivery.taken.as_microsecond(), Instant::now()),
            memos: Mutex::default(),
            serial: AtomicI64::new(0),
        }
    }

    /// Waits out an outage.
    pub async fn call<'a, T>(
        &self,
        call: impl Fn() -> BoxFuture<'a, Result<T, StoreError>>,
    ) -> Option<T> {
        let answer = self.lost.run_until_cancelled(persist(call)).await?;
        answer.inspect_err(|_| self.lost.cancel()).ok()
    }

    pub fn now(&self) -> i64 {
        let passed = i64::try_from(self.taken.1.elapsed().as_micros());
        self.taken.0.saturating_add(passed.unwrap_or(i64::MAX))
    }

    /// How long ago a time of the database's was.
    pub fn since(&self, time: i64) -> Duration {
        Duration::from_micros(self.now().saturating_sub(time).try_into().unwrap_or(0))
    }

    /// Takes in the earlier leads' memos.
    pub async fn inherit(&self) -> Option<Past> {
        let row = self.call(|| self.link.store.run(&self.run)).await??;
        if row.signal.is_empty() {
            return Some(Past::Unled);
        }
        Some(match self.link.open::<Memos>(&[&self.run], &row.signal) {
            Ok(memos) => {
                let written = memos.written;
                *self.memos.lock().await = memos;
                Past::LedUntil(written)
            }
            Err(error) => Past::Unreadable(error.to_string()),
        })
    }

    /// Shows that the job has a lead.
    pub async fn sign(&self) -> Option<()> {
        self.write(&mut *self.memos.lock().await).await
    }

    pub async fn keep_signing(&self) {
        loop {
            sleep(SIGN_EVERY).await;
            if self.sign().await.is_none() {
                return;
            }
        }
    }

    pub async fn memo(&self, name: &str) -> Option<String> {
        self.memos.lock().await.by_name.get(name).cloned()?
    }

    /// The first value that any lead gave this name, once it is in the store.
    pub async fn recall(&self, name: String, value: Option<String>) -> Option<Option<String>> {
        let mut memos = self.memos.lock().await;
        let value = memos.by_name.entry(name).or_insert(value).clone();
        self.write(&mut memos).await.map(|()| value)
    }

    /// Waits for what is left of `time` since any lead began the wait of this name.
    pub async fn wait(&self, name: String, time: Duration) {
        let began = self.recall(name, Some(self.now().to_string())).await;
        let began = began.flatten().and_then(|it| it.parse().ok());
        sleep(time.saturating_sub(began.map_or(Duration::ZERO, |it| self.since(it)))).await;
    }

    async fn write(&self, memos: &mut Memos) -> Option<()> {
        memos.written = self.now();
        let sealed = self.link.seal(&[&self.run], memos).ok()?;
        let store = &self.link.store;
        (self.call(|| store.set_signal(Some(&self.fence), &self.run, &sealed))).await
    }

    /// The last letter ends the lead. Only one task may post.
    pub async fn post(&self, news: Vec<News>, is_last: bool) -> Option<()> {
        let mut parts = vec![Bulletin(news)];
        while let Some(mut part) = parts.pop() {
            let serial = self.serial.fetch_add(1, Ordering::Relaxed) + 1;
            let delivery = self.fence.delivery.to_string();
            let context = [&*self.run, &delivery, &serial.to_string()];
            let sealed = self.link.seal(&context, &part).unwrap_or_default();
            if sealed.len() > LARGEST_LETTER && part.0.len() > 1 {
                let later = Bulletin(part.0.split_off(part.0.len() / 2));
                parts.extend([later, part]);
                continue;
            }
            let post = [Post {
                fence: self.fence.clone(),
                is_last: is_last && parts.is_empty(),
                serial,
                sealed,
            }];
            if self.call(|| self.link.store.post(&post)).await? != [true] {
                self.lost.cancel();
                return None;
            }
        }
        Some(())
    }
}

pub(super) enum Past {
    Unled,
    LedUntil(i64),
    Unreadable(String),
}
