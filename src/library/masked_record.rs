//! Stands between a job and its record, so that the store never sees a secret.

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use crate::fleet::JobRecorder;
use crate::jobs::Recorder;
use crate::model::{Event, HostResult};
use crate::secrets::JobSecrets;

pub(super) struct MaskedRecorder {
    recorder: Recorder,
    secrets: Arc<JobSecrets>,
}

impl MaskedRecorder {
    pub fn around(recorder: Recorder, secrets: &Arc<JobSecrets>) -> Arc<dyn JobRecorder> {
        let secrets = Arc::clone(secrets);
        Arc::new(Self { recorder, secrets })
    }
}

impl JobRecorder for MaskedRecorder {
    fn keep(&self, result: Arc<HostResult>, is_only_copy: bool) -> BoxFuture<'_, bool> {
        let result = self.secrets.result_for_store(result);
        self.recorder.keep(result, is_only_copy)
    }

    fn has_begun(&self, host: &str) -> bool {
        self.recorder.has_begun(host)
    }

    fn may_start(&self) -> BoxFuture<'_, Result<(), String>> {
        self.recorder.may_start()
    }

    fn note<'a>(&'a self, event: &'a Event) -> BoxFuture<'a, ()> {
        async move {
            // `keep` has had the result.
            if !matches!(event, Event::HostDone(_))
                && let Some(event) = self.secrets.for_store(event.clone())
            {
                self.recorder.note(&event).await;
            }
        }
        .boxed()
    }
}
