//! Gathers what many turns ask of the store into few calls.

use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep_until};
use tokio_util::task::AbortOnDropHandle;

use super::pace::spacing;

const MOST_ITEMS: usize = 4096;
const MOST_BYTES: usize = 8 << 20;

pub(super) struct Batches<T, R> {
    asked: mpsc::UnboundedSender<(T, oneshot::Sender<R>)>,
    _task: AbortOnDropHandle<()>,
}

impl<T: Send + 'static, R: Send + 'static> Batches<T, R> {
    /// `call` gives an answer for each item, in order, or none at all.
    pub fn start<F>(bytes_of: fn(&T) -> usize, call: impl Fn(Vec<T>) -> F + Send + 'static) -> Self
    where
        F: Future<Output = Vec<R>> + Send,
    {
        let (asked, mut queue) = mpsc::unbounded_channel::<(T, oneshot::Sender<R>)>();
        let task = tokio::spawn(async move {
            while let Some(first) = queue.recv().await {
                let began = Instant::now();
                let mut bytes = bytes_of(&first.0);
                let mut batch = vec![first];
                while batch.len() < MOST_ITEMS
                    && bytes < MOST_BYTES
                    && let Ok(more) = queue.try_recv()
                {
                    bytes += bytes_of(&more.0);
                    batch.push(more);
                }
                batch.retain(|(_, asker)| !asker.is_closed());
                let (items, askers): (Vec<_>, Vec<_>) = batch.into_iter().unzip();
                // What did not fit has waited already.
                let is_full = items.len() == MOST_ITEMS || bytes >= MOST_BYTES;
                if !items.is_empty() {
                    for (asker, answer) in askers.into_iter().zip(call(items).await) {
                        let _ = asker.send(answer);
                    }
                }
                if !is_full {
                    sleep_until(began + spacing()).await;
                }
            }
        });
        Self {
            asked,
            _task: AbortOnDropHandle::new(task),
        }
    }

    /// The call that answers begins after this is asked.
    pub async fn ask(&self, item: T) -> Option<R> {
        let (asker, answer) = oneshot::channel();
        self.asked.send((item, asker)).ok()?;
        answer.await.ok()
    }
}

#[cfg(test)]
mod tests {
    use futures_util::future::join_all;

    use super::*;

    #[tokio::test]
    async fn those_who_ask_together_share_a_call_up_to_its_size() {
        let batches = Batches::start(
            |_| MOST_BYTES / 4,
            |items: Vec<usize>| async move { Vec::from_iter(items.iter().map(|it| (*it, items.len()))) },
        );
        let answers = join_all((0..6).map(|item| batches.ask(item))).await;
        let expected = [(0, 4), (1, 4), (2, 4), (3, 4), (4, 2), (5, 2)];
        assert_eq!(answers, expected.map(Some));
    }
}
