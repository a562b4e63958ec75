//! Gives each host its turn, stage by stage.

use std::sync::Arc;

use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use super::delegated::Delegated;
use super::host_run::{Afterwards, HostRun};
use super::rollout::RolloutState;
use super::{Shared, Stop, TurnRun, Turns};
use crate::model::{Event, Host};
use crate::remarks;
use crate::session::Emit;

pub(super) async fn run_all(
    shared: Arc<Shared>,
    hosts: Vec<Host>,
    delegation: Option<(Arc<dyn Turns>, TurnRun)>,
) {
    let ids = Vec::from_iter(hosts.iter().map(|host| host.id.clone()));
    shared.emit(Event::JobStarted { hosts: ids }).await;
    let plan = &shared.job.policy.rollout;
    match shared.handover().and_then(|it| it.stop()) {
        Some(Stop::Starting) => shared.control.stop_starting(),
        Some(Stop::Waiting) => shared.control.abandon(),
        None => {}
    }
    let _deadline = plan.deadline.map(|time| {
        let control = shared.control.clone();
        AbortOnDropHandle::new(tokio::spawn(remarks::inherited(async move {
            tokio::time::sleep(time).await;
            log::warn!("The deadline has passed: no more hosts start, and none is waited for");
            control.abandon();
        })))
    });
    let delegated = match delegation {
        Some((turns, run)) => Some(Delegated::open(&shared, &*turns, run, &hosts).await),
        None => None,
    };
    let rollout = Arc::new(RolloutState::new(plan, hosts.len(), shared.control.clone()));
    let sizes = plan.stages(hosts.len()).unwrap_or(vec![hosts.len()]);
    let mut hosts = hosts.into_iter();
    for (number, &size) in (1..).zip(&sizes) {
        let stage = Vec::from_iter(hosts.by_ref().take(size));
        if number > 1 {
            rollout
                .before_stage(number, sizes.len(), &stage, shared.handover())
                .await;
        }
        match &delegated {
            Some(delegated) => delegated.run_stage(&rollout, stage).await,
            None => run_stage(&shared, &rollout, stage).await,
        }
    }
    if let Some(delegated) = delegated {
        delegated.close().await;
    }
    if let Some(held) = &shared.held {
        held.release(&shared, rollout.stop()).await;
    }
    shared.emit(Event::JobDone).await;
}

async fn run_stage(shared: &Arc<Shared>, rollout: &Arc<RolloutState>, hosts: Vec<Host>) {
    let mut tasks = JoinSet::new();
    for host in hosts {
        let turn = async {
            let place = rollout.take_place().await?;
            Some((place, Arc::clone(&shared.slots).acquire_owned().await.ok()?))
        };
        let turn = shared.control.stop_starting.run_until_cancelled(turn).await;
        let (place, slot) = turn.flatten().unzip();
        let (shared, rollout) = (Arc::clone(shared), Arc::clone(rollout));
        tasks.spawn(async move {
            let id = host.id.clone();
            let turn = HostRun::new(&shared, host).run(slot, |result| rollout.count(result));
            let may_be_at_work = matches!(turn.await, Afterwards::MayBeAtWork);
            rollout.leave_place(place, &id, may_be_at_work);
        });
        while tasks.try_join_next().is_some() {}
    }
    while tasks.join_next().await.is_some() {}
}
