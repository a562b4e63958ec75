//! Hands a job that has passed its checks to the cluster: whole, or not at all.

use std::sync::Arc;

use tokio::runtime::Handle;

use super::Access;
use super::follow::Follower;
use super::messages::Order;
use crate::cluster::fit;
use crate::cluster::parcel;
use crate::jobs::Recorder;
use crate::jobs::cluster::{NewJob, NewRun};
use crate::library::controller::Settled;
use crate::library::{Controller, Refusal, Run, off_thread};
use crate::model::Work;

impl Controller {
    pub(in crate::library) async fn submit(&self, settled: Settled) -> Result<Run, Refusal> {
        let (config, job, hosts) = (&self.config, &settled.job, &settled.hosts);
        parcel::check(config, job, hosts)?;
        let Access {
            store,
            link,
            parcels,
        } = self.reach_cluster().await?;
        let (jid, collects) = (job.spec.jid.clone(), matches!(job.work, Work::Collect));
        // It keeps out a second collection until the run does.
        let _claim = match collects {
            true => {
                let (store, jid) = (store.clone(), jid.clone());
                Some(off_thread(move || store.claim(&jid)).await?)
            }
            false => None,
        };
        let id = format!("{jid}-{:016x}", rand::random::<u64>());
        let services = self.services(&settled, Vec::new());
        let frozen = parcels.freeze(&id, config, job, hosts, &services).await;
        let order = Order {
            parcel: frozen?,
            submitted: link.store.now().await?.as_microsecond(),
            is_followed: self.follows,
            pauses: job.policy.rollout.pause.is_some(),
            jid: jid.clone(),
            orchestration: settled.orchestration.as_ref().map(|it| it.for_lead()),
            collects,
        };
        let run = NewRun {
            sealed: link.seal(&[&id], &order).map_err(Refusal::job)?,
            jid: Some(jid),
            fit: fit(&link.key),
            id,
        };
        let ids = Vec::from_iter(hosts.iter().map(|host| host.id.clone()));
        let new = (!collects).then(|| NewJob {
            event: Recorder::first_event(config, &job.spec, ids.clone()),
            job: Arc::clone(&job.spec),
            hosts: ids.clone(),
        });
        if let Err(error) = link.store.submit(&run, new.as_ref()).await {
            if error.is_away() {
                log::warn!(
                    "If the store took the job before it failed, the job will run. To see: rsalt-run jobs.report {}",
                    job.spec.jid
                );
            }
            return Err(error.into());
        }
        let follower = Follower {
            config: Arc::clone(config),
            job: settled.job,
            hosts: ids,
            entries: (settled.hosts.into_iter().map(|it| (it.id.clone(), it))).collect(),
            run: run.id,
            store,
            link,
        };
        let _on_its_runtime = self.runtime.as_ref().map(Handle::enter);
        Ok(follower.start(settled.secrets, self.follows))
    }
}
