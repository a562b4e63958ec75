//! Cancels and collects a job for a user, whichever process started it.

use std::sync::Arc;
use std::time::Duration;

use rsalt_value::Dict;

use super::Started;
use super::retry::supply_secrets;
use crate::api::access::User;
use crate::api::exchange::{Problem, Result};
use crate::api::{Server, order};
use crate::jobs::StoreError;
use crate::jobs::status::Overview;
use crate::library::again::{self, Lookup};
use crate::model::{Cancellation, JobSpec};

/// How long a job of this server goes on while its cancellation waits for a locked store.
const STORE_PATIENCE: Duration = Duration::from_millis(500);

impl Server {
    pub(in crate::api) async fn cancel(
        self: &Arc<Self>,
        user: &User,
        job: JobSpec,
        terminates: bool,
    ) -> Result<()> {
        self.check_may_steer(user, &job).await?;
        let jid = job.jid.clone();
        self.blocking(move |it| Ok(Overview::of(&it.store, job)?.check_can_cancel(terminates)?))
            .await?;
        let ours = self.running.jobs.lock().get(&jid).cloned();
        let asked = Cancellation::now(&user.name, terminates);
        let storing = self.store.request_cancel(jid, asked);
        let Some((Some(canceller), _)) = ours else {
            return Ok(storing.await?);
        };
        // It is stopped even if the store is full.
        let _ = tokio::time::timeout(STORE_PATIENCE, storing).await;
        match terminates {
            true => canceller.terminate(),
            false => canceller.cancel(),
        }
        Ok(())
    }

    /// `fields` give the passwords of the job's own hosts again.
    pub(in crate::api) async fn collect_for(
        self: &Arc<Self>,
        user: &User,
        mut stored: JobSpec,
        fields: Dict,
    ) -> Result<Started> {
        order::only(&fields, &["hosts"], "a field")?;
        self.check_may_steer(user, &stored).await?;
        supply_secrets(&mut stored.inventory, order::inventory(&fields)?)?;
        self.check_reached_alike(&stored, "rsalt-run jobs.collect")?;
        let collection = self.blocking(
            move |Self {
                      store, controller, ..
                  }| {
                if store.is_claimed(&stored.jid) {
                    return Err(StoreError::Claimed(stored.jid).into());
                }
                let ids = again::worth_asking(store, &stored)?;
                if ids.is_empty() && stored.ended.is_some() {
                    return Err(Problem::conflict(format!(
                        "no host holds a result of job {} that the store lacks",
                        stored.jid
                    )));
                }
                Ok(controller.collection_from(&stored, &ids, Lookup::Listed)?)
            },
        );
        self.launch(collection.await?).await
    }

    /// A job is its owner's to steer, and theirs who could have started it.
    pub(super) async fn check_may_steer(
        self: &Arc<Self>,
        user: &User,
        job: &JobSpec,
    ) -> Result<()> {
        if user.owns(job) {
            return Ok(());
        }
        let (user, job) = (user.clone(), job.clone());
        self.blocking(move |server| server.check_could_have_run(&user, &job))
            .await
    }
}
