//! Bundles what happens in one turn into letters.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use log::Level;
use parking_lot::Mutex;
use rsalt_wire::Progress;
use tokio::sync::Notify;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::Site;
use crate::cluster::turn::messages::{End, Remark, TurnLetter};
use crate::jobs::cluster::{Fence, Post};
use crate::model::Event;
use crate::secrets::JobSecrets;

/// How long news waits for more. A quick turn is one letter.
const LINGER: Duration = Duration::from_millis(100);
/// The same for news that nobody is waiting for.
const LINGER_AT_START: Duration = Duration::from_millis(500);
/// The bytes of output that may wait for a letter, before the host is kept waiting.
const MOST_OUTPUT: usize = 2 << 20;
/// After that long the store is taken to be down, and lines give way so that the host can finish.
const LONGEST_STALL: Duration = Duration::from_secs(2);

pub(super) struct Outbox {
    host: String,
    /// From when the run is thawed.
    pub secrets: OnceLock<Arc<JobSecrets>>,
    draft: Mutex<Draft>,
    has_news: Notify,
    has_room: Notify,
    has_ended: CancellationToken,
}

#[derive(Default)]
struct Draft {
    letter: TurnLetter,
    output: usize,
    is_stalled: bool,
}

/// The turn is no longer this worker's.
pub(super) struct Lost;

impl Outbox {
    pub fn new(host: String) -> Self {
        Self {
            host,
            secrets: OnceLock::new(),
            draft: Mutex::default(),
            has_news: Notify::new(),
            has_room: Notify::new(),
            has_ended: CancellationToken::new(),
        }
    }

    pub async fn add(&self, mut event: Event) {
        let secrets = self.secrets.get();
        let mut weight = 0;
        match &mut event {
            Event::Progress { progress, .. } => match progress {
                // They stay here. A letter takes along those that stand in it.
                Progress::Secrets(_) => return drop(secrets.map(|it| it.for_store(event))),
                Progress::Output(printed) => weight = printed.weight(),
                _ => {}
            },
            Event::HostRetrying { cause, .. } => *cause = self.masked(cause),
            _ => {}
        }
        if weight == 0 || self.room_for_output().await {
            self.write(|draft| {
                draft.output += weight;
                draft.letter.events.push(event);
            });
        }
    }

    pub fn remark(&self, level: Level, text: &str) {
        let (is_error, text) = (level == Level::Error, self.masked(text));
        self.write(|draft| draft.letter.remarks.push(Remark { is_error, text }));
    }

    pub fn end(&self, end: End) {
        self.write(|draft| draft.letter.end = Some(end));
        self.has_ended.cancel();
    }

    /// Returns once the last letter is safe in the store.
    pub async fn send_all(&self, site: &Site, run: &str, fence: &Fence) -> Result<(), Lost> {
        for serial in 1.. {
            let letter = self.next_letter().await;
            let is_last = letter.end.is_some();
            let sealed = site.link.seal(&[run, &self.host], &letter);
            drop(letter);
            let sealed = sealed.map_err(|error| {
                log::error!("{}: a letter cannot be sent: {error}", self.host);
                Lost
            })?;
            let post = Post {
                fence: fence.clone(),
                serial,
                sealed,
                is_last,
            };
            if site.posts.ask(post).await != Some(true) {
                return Err(Lost);
            }
            if is_last {
                break;
            }
        }
        Ok(())
    }

    async fn next_letter(&self) -> TurnLetter {
        while self.draft.lock().is_empty() {
            self.has_news.notified().await;
        }
        let is_full = || self.draft.lock().output >= MOST_OUTPUT;
        if !is_full() {
            let _ = timeout(LINGER, self.has_ended.cancelled()).await;
        }
        let more = async {
            while self.draft.lock().only_tells_of_start() {
                self.has_news.notified().await;
            }
        };
        let _ = timeout(LINGER_AT_START - LINGER, more).await;
        let mut letter = std::mem::take(&mut *self.draft.lock()).letter;
        self.has_room.notify_waiters();
        if let Some(secrets) = self.secrets.get() {
            let result = match &letter.end {
                Some(End::Ran { result, .. }) => Some(Event::HostDone(Arc::clone(result))),
                _ => None,
            };
            letter.secrets = secrets.found_in(&self.host, letter.events.iter().chain(&result));
        }
        letter
    }

    async fn room_for_output(&self) -> bool {
        let room = self.has_room.notified();
        let (is_full, is_stalled) = {
            let draft = self.draft.lock();
            (draft.output >= MOST_OUTPUT, draft.is_stalled)
        };
        let has_room = !is_full || (!is_stalled && timeout(LONGEST_STALL, room).await.is_ok());
        self.draft.lock().is_stalled = !has_room;
        has_room
    }

    fn masked(&self, text: &str) -> String {
        (self.secrets.get()).map_or_else(|| text.to_owned(), |it| it.for_log(text))
    }

    fn write(&self, add: impl FnOnce(&mut Draft)) {
        add(&mut self.draft.lock());
        self.has_news.notify_one();
    }
}

impl Draft {
    fn is_empty(&self) -> bool {
        self.letter.events.is_empty() && self.letter.remarks.is_empty() && self.letter.end.is_none()
    }

    fn only_tells_of_start(&self) -> bool {
        self.letter.end.is_none() && matches!(self.letter.events[..], [Event::HostStarted { .. }])
    }
}

impl Drop for Outbox {
    fn drop(&mut self) {
        self.secrets.get().inspect(|it| it.forget(&self.host));
    }
}
