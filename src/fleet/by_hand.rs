//! A job that is no fan-out, such as an orchestration, with the events and the control of any other.

use std::sync::Arc;

use tokio::sync::mpsc;

use super::{Control, EVENT_BACKLOG, JobRecorder, Running};
use crate::model::{Event, HostResult};

/// The job's claim lasts as long as any clone.
#[derive(Clone)]
pub struct Reporter {
    pub control: Control,
    recorder: Option<Arc<dyn JobRecorder>>,
    events: mpsc::Sender<Event>,
}

impl Running {
    pub fn fed_by_hand(recorder: Option<Arc<dyn JobRecorder>>) -> (Self, Reporter) {
        let ((sender, events), control) = (mpsc::channel(EVENT_BACKLOG), Control::default());
        let reporter = Reporter {
            control: control.clone(),
            recorder,
            events: sender,
        };
        (Self { events, control }, reporter)
    }
}

impl Reporter {
    pub async fn tell(&self, event: Event) {
        self.tell_apart(event.clone(), event).await;
    }

    pub async fn tell_apart(&self, to_reader: Event, to_store: Event) {
        if let Some(recorder) = &self.recorder {
            recorder.note(&to_store).await;
        }
        // The job goes on when nobody listens.
        let _ = self.events.send(to_reader).await;
    }

    /// Ends the job with the result of its one host.
    pub async fn finish(self, to_reader: HostResult, to_store: HostResult) {
        if let Some(recorder) = &self.recorder {
            recorder.keep(Arc::new(to_store), true).await;
        }
        self.tell(Event::HostDone(Arc::new(to_reader))).await;
        self.tell(Event::JobDone).await;
    }
}

impl Control {
    pub fn has_stopped(&self) -> bool {
        self.stop_starting.is_cancelled()
    }

    pub fn is_abandoned(&self) -> bool {
        self.abandon.is_cancelled()
    }

    pub async fn stopped(&self) {
        self.stop_starting.cancelled().await;
    }

    pub async fn abandoned(&self) {
        self.abandon.cancelled().await;
    }
}
