//! A follower's words to the lead: its cancellation, and the answers of whoever a pause asks.

use std::convert::Infallible;
use std::time::Duration;

use tokio::sync::{mpsc, watch};
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;

use super::messages::Word;
use crate::cluster::{Link, persist};
use crate::library::Canceller;
use crate::model::{Pause, Stage};

/// How many signs of life in a row may be missing before a lead takes it that nobody is asked.
const MISSED_SIGNS: u32 = 4;

fn sign_of_life_every(lease: Duration) -> Duration {
    (lease / 2).max(Duration::from_secs(1))
}

pub(super) fn silence_of_the_gone(lease: Duration) -> Duration {
    sign_of_life_every(lease) * MISSED_SIGNS
}

pub(super) struct Steering {
    words: mpsc::UnboundedSender<Word>,
    /// Whether a word that stops the job is in the store.
    has_stopped: watch::Receiver<bool>,
    /// The stage that was last asked about.
    question: Option<(usize, AbortOnDropHandle<()>)>,
    lease: Duration,
    _task: AbortOnDropHandle<()>,
}

impl Steering {
    /// It has a task of its own, so that a stop does not wait for the job's reader.
    pub fn start(link: Link, run: String, canceller: Canceller) -> Self {
        let (words, mut due) = mpsc::unbounded_channel();
        let (stopped, has_stopped) = watch::channel(false);
        let (lease, stops) = (link.lease, words.clone());
        let posting = async move {
            for number in 1i64.. {
                let word = due.recv().await?;
                let sealed = link.seal(&[&run, &number.to_string()], &word).ok()?;
                let post = || link.store.answer(&run, number, &sealed);
                persist(post).await.ok()?;
                if matches!(word, Word::Cancel | Word::Terminate | Word::Abandon) {
                    stopped.send_replace(true);
                }
            }
            Some(())
        };
        let task = tokio::spawn(async move {
            let on = async |token: &tokio_util::sync::CancellationToken, word| {
                token.cancelled().await;
                let _ = stops.send(word);
            };
            tokio::join!(
                biased;
                // Before the cancellation that comes with it, which alone would start a take-back.
                on(&canceller.control.abandon, Word::Abandon),
                on(&canceller.terminate, Word::Terminate),
                on(&canceller.asked, Word::Cancel),
                posting,
            );
        });
        Self {
            words,
            has_stopped,
            question: None,
            lease,
            _task: AbortOnDropHandle::new(task),
        }
    }

    pub fn has_stopped(&self) -> bool {
        *self.has_stopped.borrow()
    }

    /// A new lead may ask again what is being asked, or has been answered.
    pub fn ask(&mut self, pause: Pause, stage: Stage) {
        let number = stage.number;
        if (self.question.as_ref()).is_some_and(|(last, _)| *last >= number) {
            return;
        }
        let (words, every) = (self.words.clone(), sign_of_life_every(self.lease));
        let asking = async move {
            // In a task, so that a program's callback that panics only stops the rollout.
            let answer = AbortOnDropHandle::new(tokio::spawn(async move { pause(stage).await }));
            let goes_on = tokio::select! {
                answer = answer => answer.unwrap_or(false),
                never = keep_asking(&words, every) => match never {},
            };
            let stage = number;
            let _ = words.send(Word::Answer { stage, goes_on });
        };
        self.question = Some((number, AbortOnDropHandle::new(tokio::spawn(asking))));
    }
}

async fn keep_asking(words: &mpsc::UnboundedSender<Word>, every: Duration) -> Infallible {
    loop {
        sleep(every).await;
        let _ = words.send(Word::Asking);
    }
}
