//! Collects the jobs that a server left: an earlier one, or one beside this that has died.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use rsalt_wire::Jid;

use crate::api::Server;
use crate::api::exchange::Problem;
use crate::model::JobSpec;

const LOOK_EVERY: Duration = Duration::from_secs(2);
/// These take longer than a living server needs to claim its jobs again after an outage.
const LOOKS: u32 = 4;

impl Server {
    pub(in crate::api) async fn collect_unsettled(self: &Arc<Self>) {
        let left = self.blocking(|server| Ok(server.unclaimed(server.store.unsettled_api_jobs()?)));
        let left = (left.await).inspect_err(|problem| log::error!("{}", problem.1));
        for job in left.unwrap_or_default() {
            self.collect_or_warn(job).await;
        }
    }

    /// A job that had no controller at several looks in a row is tried, and then ever more seldom.
    pub(in crate::api) async fn collect_orphans(server: Weak<Self>) {
        let mut sightings = HashMap::<Jid, u32>::new();
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            let Some(server) = server.upgrade() else {
                return;
            };
            let left = server.blocking(|server| Ok(server.unclaimed(server.store.unended_jobs()?)));
            let earlier = std::mem::take(&mut sightings);
            for job in left.await.unwrap_or_default() {
                let count = earlier.get(&job.jid).map_or(1, |it| it.saturating_add(1));
                sightings.insert(job.jid.clone(), count);
                if count >= LOOKS && count.is_power_of_two() {
                    server.collect_or_warn(job).await;
                }
            }
        }
    }

    /// The others are a command's, a living server's, or a cluster's.
    fn unclaimed(&self, mut jobs: Vec<JobSpec>) -> Vec<JobSpec> {
        jobs.retain(|job| job.provenance.owner.is_some() && !self.store.is_claimed(&job.jid));
        jobs
    }

    async fn collect_or_warn(self: &Arc<Self>, job: JobSpec) {
        let jid = job.jid.clone();
        if let Err(Problem(_, cause)) = self.collect(job).await {
            log::warn!("job {jid} is not collected: {cause}");
        }
    }
}
