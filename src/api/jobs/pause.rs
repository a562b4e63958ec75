//! A job that waits between stages until a request lets it go on.

use std::sync::Arc;

use futures_util::FutureExt;
use parking_lot::Mutex;
use rsalt_value::{Dict, dict};
use tokio::sync::oneshot;

use crate::model::{Pause, Stage};

/// The stage that waits, if any.
#[derive(Clone, Default)]
pub struct Gate(Arc<Mutex<Option<Waiting>>>);

struct Waiting {
    stage: Stage,
    go: oneshot::Sender<()>,
}

impl Gate {
    pub fn pause(&self) -> Pause {
        let gate = self.clone();
        Arc::new(move |stage| {
            let (go, opened) = oneshot::channel();
            *gate.0.lock() = Some(Waiting { stage, go });
            opened.map(|opened| opened.is_ok()).boxed()
        })
    }

    pub fn waiting(&self) -> Option<Dict> {
        let waiting = self.0.lock();
        let Waiting { stage, .. } = waiting.as_ref().filter(|it| !it.go.is_closed())?;
        Some(
            dict! {"stage" => stage.number, "stages" => stage.total, "minions" => stage.hosts.clone()},
        )
    }

    /// Only for the stage with this number, so that a repeated request cannot start two.
    pub fn open(&self, number: usize) -> bool {
        let waiting = self.0.lock().take_if(|it| it.stage.number == number);
        waiting.is_some_and(|it| it.go.send(()).is_ok())
    }
}
