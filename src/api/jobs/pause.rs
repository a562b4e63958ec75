//! A job that waits between stages until a request lets it go on.

use std::sync::Arc;

use futures_util::FutureExt;
use parking_lot::Mutex;
use rsalt_value::{Dict, dict};
use rsalt_wire::Jid;
use tokio::sync::oneshot;

use super::LOOK_EVERY;
use crate::api::Server;
use crate::api::access::User;
use crate::api::exchange::{Problem, Result};
use crate::jobs::{PausedStage, Store, StoreError};
use crate::library::off_thread;
use crate::model::{JobSpec, Pause, Stage};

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

    fn waiting(&self) -> Option<PausedStage> {
        let waiting = self.0.lock();
        let Waiting { stage, .. } = waiting.as_ref().filter(|it| !it.go.is_closed())?;
        Some(PausedStage {
            number: stage.number,
            total: stage.total,
            hosts: stage.hosts.clone(),
        })
    }

    /// Shows other servers the stage that waits, and heeds their word to start it. It never ends.
    pub async fn share(&self, store: &Store, jid: &Jid) {
        let mut shown = None;
        while store.shared().is_some() {
            tokio::time::sleep(LOOK_EVERY).await;
            let waiting = self.waiting();
            if waiting.is_none() && shown.is_none() {
                continue;
            }
            let (store, jid, stage) = (store.clone(), jid.clone(), waiting.clone());
            let is_news = waiting != shown;
            let looked = off_thread(move || match store.shared() {
                Some(shared) if is_news => shared.set_pause(&jid, stage.as_ref()).map(|()| None),
                shared => shared.map_or(Ok(None), |shared| shared.pause(&jid)),
            });
            // After an outage the next look does it.
            let Ok(found) = looked.await else { continue };
            shown = waiting;
            if let Some((stage, true)) = found {
                self.open(stage.number);
            }
        }
        std::future::pending().await
    }

    /// Only for the stage with this number, so that a repeated request cannot start two.
    fn open(&self, number: usize) -> bool {
        let waiting = self.0.lock().take_if(|it| it.stage.number == number);
        waiting.is_some_and(|it| it.go.send(()).is_ok())
    }
}

impl Server {
    /// The stage that a job of any server waits before. It blocks.
    pub(in crate::api) fn paused_at(&self, jid: &Jid) -> Result<Option<Dict>, StoreError> {
        let gate = self.running.gates.lock().get(jid).cloned();
        let stage = match (gate, self.store.shared()) {
            (Some(gate), _) => gate.waiting(),
            (None, Some(shared)) => (shared.pause(jid)?)
                .filter(|(_, may_start)| !may_start && self.store.is_claimed(jid))
                .map(|(stage, _)| stage),
            (None, None) => None,
        };
        Ok(stage
            .map(|it| dict! {"stage" => it.number, "stages" => it.total, "minions" => it.hosts}))
    }

    pub(in crate::api) async fn go_on(
        self: &Arc<Self>,
        user: &User,
        job: JobSpec,
        stage: usize,
    ) -> Result<()> {
        self.check_may_steer(user, &job).await?;
        self.blocking(move |Self { store, running, .. }| {
            let jid = &job.jid;
            let gate = running.gates.lock().get(jid).cloned();
            let has_opened = match (gate, store.shared()) {
                (Some(gate), _) => gate.open(stage),
                (None, Some(shared)) => store.is_claimed(jid) && shared.end_pause(jid, stage)?,
                (None, None) => false,
            };
            has_opened.then_some(()).ok_or_else(|| {
                Problem::conflict(format!("job {jid} is not waiting before stage {stage}"))
            })
        })
        .await
    }
}
