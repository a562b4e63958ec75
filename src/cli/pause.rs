//! `--pause`: the question between stages.

use std::sync::Arc;

use futures_util::FutureExt;
use tokio::sync::{mpsc, oneshot};

use super::run::listed;
use crate::model::{Pause, Stage};
use crate::ssh::Prompter;

/// A stage that waits for the operator.
pub struct Question {
    pub stage: Stage,
    answer: oneshot::Sender<bool>,
}

/// The questions go to whoever shows the job, so that each follows the answers of its hosts.
pub fn channel() -> (Pause, mpsc::Receiver<Question>) {
    let (sender, questions) = mpsc::channel(1);
    let pause = move |stage| {
        let sender = sender.clone();
        let asked = async move {
            let (answer, answered) = oneshot::channel();
            sender.send(Question { stage, answer }).await.is_ok() && answered.await == Ok(true)
        };
        asked.boxed()
    };
    (Arc::new(pause), questions)
}

impl Question {
    /// Asks on a thread of its own, once `written` has returned.
    pub fn ask(self, prompter: Arc<dyn Prompter>, written: impl FnOnce() + Send + 'static) {
        let Self { stage, answer } = self;
        let question = format!(
            "So far {} ok, {} not. Go on with stage {} of {}, on {}?",
            stage.ok,
            stage.not_ok,
            stage.number,
            stage.total,
            listed(&stage.hosts)
        );
        tokio::task::spawn_blocking(move || {
            written();
            // A deadline or a signal may stop the job meanwhile.
            let goes_on = prompter.confirm_while(&question, &|| !answer.is_closed());
            let _ = answer.send(goes_on);
        });
    }
}
