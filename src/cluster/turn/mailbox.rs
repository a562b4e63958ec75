//! Reads a run's mailbox, and sorts its letters by host.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio::time::{Instant, sleep_until, timeout};

use super::OpenRun;
use crate::cluster::pace::spacing;
use crate::jobs::cluster::{Letter, Mailbox, OfferedTurn, Topic};

const PAGE: usize = 2048;
const LARGE_PAGE: usize = 1 << 20;
/// The bytes of letters that may wait for a slow reader. The rest wait in the store.
const BACKLOG: usize = 32 << 20;
/// Past this many bytes, what has been read is deleted, but for last letters. A command's output
/// has no other bound.
const KEPT_FOR_A_SUCCESSOR: usize = 64 << 20;

type Mail = (Letter, Option<OwnedSemaphorePermit>);

pub(super) struct Mailroom(Mutex<HashMap<String, Route>>);

struct Route {
    sender: mpsc::UnboundedSender<Mail>,
    /// Of an adopted turn that the schedule has not come to.
    unclaimed: Option<mpsc::UnboundedReceiver<Mail>>,
}

pub(super) struct Inbox<'a> {
    mailroom: &'a Mailroom,
    host: &'a str,
    letters: mpsc::UnboundedReceiver<Mail>,
}

impl Mailroom {
    pub fn expecting(adopted: &[OfferedTurn]) -> Self {
        let route = |turn: &OfferedTurn| {
            let (sender, letters) = mpsc::unbounded_channel();
            let unclaimed = Some(letters);
            (turn.host.clone(), Route { sender, unclaimed })
        };
        Self(Mutex::new(adopted.iter().map(route).collect()))
    }

    pub fn inbox<'a>(&'a self, host: &'a str) -> Inbox<'a> {
        let mut routes = self.0.lock();
        let kept = routes.get_mut(host).and_then(|it| it.unclaimed.take());
        let letters = kept.unwrap_or_else(|| {
            let ((sender, letters), unclaimed) = (mpsc::unbounded_channel(), None);
            routes.insert(host.to_owned(), Route { sender, unclaimed });
            letters
        });
        Inbox {
            mailroom: self,
            host,
            letters,
        }
    }

    /// Until the run is gone.
    pub async fn read_all(&self, run: &OpenRun) -> Option<Infallible> {
        let (store, id) = (&*run.link.store, run.id.as_str());
        let mut news = store.watch(Topic::Mail(run.id.clone(), Mailbox::ToLead));
        let backlog = Arc::new(Semaphore::new(BACKLOG));
        let (mut last, mut undeleted) = (0, 0);
        loop {
            let began = Instant::now();
            news.mark_unchanged();
            let letters = (run.call(|| store.letters(id, Mailbox::ToLead, last, PAGE))).await?;
            let (has_more, read_before) = (!letters.is_empty(), last);
            // A page may have been cut short by its size, and then more letters wait.
            let bytes: usize = letters.iter().map(|it| it.sealed.len()).sum();
            let is_behind = letters.len() == PAGE || bytes >= LARGE_PAGE;
            for letter in letters {
                last = letter.number;
                undeleted += if letter.is_last {
                    0
                } else {
                    letter.sealed.len()
                };
                self.deliver(letter, &backlog).await;
            }
            if undeleted > KEPT_FOR_A_SUCCESSOR {
                (run.call(|| store.delete_letters(id, Mailbox::ToLead, read_before))).await?;
                undeleted = 0;
            }
            if !has_more {
                let _ = timeout(run.link.poll(), news.changed()).await;
            }
            if !is_behind {
                sleep_until(began + spacing()).await;
            }
        }
    }

    async fn deliver(&self, letter: Letter, backlog: &Arc<Semaphore>) {
        let route = |route: &Route| (route.sender.clone(), route.unclaimed.is_none());
        let host = letter.host.as_deref().unwrap_or_default();
        let Some((sender, is_read)) = self.0.lock().get(host).map(route) else {
            return;
        };
        // Letters that nobody reads yet must not keep back those that would let the schedule go on.
        let weight = if is_read { letter.sealed.len() } else { 0 };
        let room = Arc::clone(backlog).acquire_many_owned(weight.min(BACKLOG) as u32);
        let _ = sender.send((letter, room.await.ok()));
    }
}

impl Inbox<'_> {
    pub async fn next(&mut self) -> Option<Letter> {
        Some(self.letters.recv().await?.0)
    }
}

impl Drop for Inbox<'_> {
    fn drop(&mut self) {
        self.mailroom.0.lock().remove(self.host);
    }
}
