//! Gives each host its turn.

use std::sync::Arc;

use tokio::task::JoinSet;

use super::Shared;
use super::host_run::{Afterwards, HostRun};
use super::rollout::RolloutState;
use crate::model::{Event, Host};
use crate::session::Emit;

pub(super) async fn run_all(shared: Arc<Shared>, hosts: Vec<Host>) {
    let ids = hosts.iter().map(|host| host.id.clone()).collect();
    shared.emit(Event::JobStarted { hosts: ids }).await;
    let (plan, control) = (&shared.job.policy.rollout, &shared.control);
    let rollout = Arc::new(RolloutState::new(plan, hosts.len(), control.clone()));
    let mut tasks = JoinSet::new();
    for host in hosts {
        let turn = async {
            let place = rollout.take_place().await?;
            Some((place, Arc::clone(&shared.slots).acquire_owned().await.ok()?))
        };
        let turn = control.stop_starting.run_until_cancelled(turn).await;
        let (place, slot) = turn.flatten().unzip();
        let (shared, rollout) = (Arc::clone(&shared), Arc::clone(&rollout));
        tasks.spawn(async move {
            let id = host.id.clone();
            let turn = HostRun::new(&shared, host).run(slot, |result| rollout.count(result));
            match turn.await {
                Afterwards::MayBeAtWork => rollout.lose_place(place, &id),
                Afterwards::Idle => rollout.free_place(place),
            }
        });
        while tasks.try_join_next().is_some() {}
    }
    while tasks.join_next().await.is_some() {}
    shared.emit(Event::JobDone).await;
}
