//! A lead's ear for its follower: stops, and the answers to a pause.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::{mpsc, watch};
use tokio::time::{sleep, timeout};

use super::journal::Journal;
use super::messages::{News, Word};
use super::steer::silence_of_the_gone;
use crate::cluster::spacing;
use crate::fleet::Stop;
use crate::jobs::cluster::{Mailbox, Topic};
use crate::library::Canceller;
use crate::model::{Pause, Stage};

/// Each letter of a turn wakes it too.
const BETWEEN_LOOKS: Duration = Duration::from_millis(100);
const UNANSWERED: &str = "nobody to ask";

pub(super) struct Listener {
    journal: Arc<Journal>,
    heard: watch::Sender<Heard>,
}

#[derive(Default)]
struct Heard {
    words: i64,
    stops: Vec<Word>,
    answers: HashMap<usize, bool>,
    /// How many looks in a row found nothing. An outage has none, so it is not taken for silence.
    empty_looks: u32,
}

impl Listener {
    /// With all that was said to earlier leads.
    pub async fn start(journal: Arc<Journal>) -> Option<Self> {
        let heard = watch::Sender::default();
        let listener = Self { journal, heard };
        listener.catch_up().await?;
        Some(listener)
    }

    pub fn stop(&self) -> Option<Stop> {
        let stop = |word: &Word| match word {
            Word::Abandon => Stop::Waiting,
            _ => Stop::Starting,
        };
        self.heard.borrow().stops.iter().map(stop).max()
    }

    /// Until the lead is lost.
    pub async fn obey(&self, canceller: &Canceller) -> Option<()> {
        let Journal { link, run, .. } = &*self.journal;
        let mut news = link.store.watch(Topic::Mail(run.clone(), Mailbox::ToLead));
        loop {
            for word in self.heard.borrow().stops.iter() {
                match word {
                    Word::Abandon => canceller.abandon(),
                    Word::Terminate => canceller.terminate(),
                    _ => canceller.cancel(),
                }
            }
            if timeout(link.poll(), news.changed()).await.is_err() {
                self.heard.send_modify(|heard| heard.empty_looks += 1);
            }
            self.catch_up().await?;
            sleep(BETWEEN_LOOKS.max(spacing())).await;
        }
    }

    async fn catch_up(&self) -> Option<()> {
        let Journal { link, run, .. } = &*self.journal;
        loop {
            let number = self.heard.borrow().words + 1;
            let asking = || link.store.answer_to(run, number);
            let Some(sealed) = self.journal.call(asking).await? else {
                return Some(());
            };
            // It stands in the place of a word that may have stopped the job.
            let word = link.open(&[run, &number.to_string()], &sealed);
            let word = word.unwrap_or_else(|error| {
                log::warn!("No more hosts start, since a word from the job's submitter cannot be read: {error}");
                Word::Cancel
            });
            self.heard.send_modify(|heard| {
                (heard.words, heard.empty_looks) = (number, 0);
                match word {
                    Word::Asking => {}
                    Word::Answer { stage, goes_on } => drop(heard.answers.insert(stage, goes_on)),
                    stop if !heard.stops.contains(&stop) => heard.stops.push(stop),
                    _ => {}
                }
            });
        }
    }

    pub fn pause(self: &Arc<Self>, outbox: mpsc::UnboundedSender<News>) -> Pause {
        let listener = Arc::clone(self);
        Arc::new(move |stage| {
            let (listener, outbox) = (Arc::clone(&listener), outbox.clone());
            async move { listener.ask(stage, &outbox).await }.boxed()
        })
    }

    async fn ask(&self, stage: Stage, outbox: &mpsc::UnboundedSender<News>) -> bool {
        let (journal, number) = (&self.journal, stage.number);
        if journal.memo(UNANSWERED).await != Some(number.to_string()) {
            if !self.heard.borrow().answers.contains_key(&number) {
                let _ = outbox.send(News::Question {
                    number,
                    total: stage.total,
                    hosts: stage.hosts,
                    ok: stage.ok,
                    not_ok: stage.not_ok,
                });
            }
            self.heard.send_modify(|heard| heard.empty_looks = 0);
            let silence = silence_of_the_gone(journal.link.lease);
            let is_settled = |heard: &Heard| {
                heard.answers.contains_key(&number)
                    || journal.link.poll() * heard.empty_looks > silence
            };
            let _ = self.heard.subscribe().wait_for(is_settled).await;
            let answer = self.heard.borrow().answers.get(&number).copied();
            if let Some(goes_on) = answer {
                return goes_on;
            }
            (journal.recall(UNANSWERED.to_owned(), Some(number.to_string()))).await;
        }
        log::warn!("Nobody is left to ask, so stage {} is the last", number - 1);
        false
    }
}
