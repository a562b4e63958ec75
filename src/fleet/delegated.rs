//! A stage whose hosts workers log in to. It adopts what an earlier lead offered before it offers more.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

use super::host_run::HostRun;
use super::rollout::RolloutState;
use super::{RunTurns, Shared, TurnEnd, TurnRun, Turns, capacity, mine};
use crate::model::{Ending, Event, Fault, Host, HostResult, Work};
use crate::remarks;
use crate::session::Emit;

pub(super) struct Delegated {
    shared: Arc<Shared>,
    turns: Result<Arc<dyn RunTurns>, Fault>,
    /// Whether each turn of an earlier lead has ended.
    adopted: HashMap<String, bool>,
    /// One permit for each turn that may be out.
    slots: Arc<Semaphore>,
}

impl Delegated {
    pub async fn open(
        shared: &Arc<Shared>,
        turns: &dyn Turns,
        run: TurnRun,
        hosts: &[Host],
    ) -> Arc<Self> {
        let given = run.config.settings.ssh_max_procs.map(usize::from);
        let turns = turns.open(run, hosts).await;
        let window = turns.as_ref().map_or(1, |turns| turns.window());
        let slots = given.or_else(|| capacity::to_spare_hosts(&shared.job.policy.rollout));
        let slots = slots.unwrap_or(window).clamp(1, Semaphore::MAX_PERMITS);
        Arc::new(Self {
            shared: Arc::clone(shared),
            adopted: turns.as_ref().map(|it| it.adopted()).unwrap_or_default(),
            slots: Arc::new(Semaphore::new(slots)),
            turns,
        })
    }

    pub async fn close(&self) {
        if let Ok(turns) = &self.turns {
            turns.close().await;
        }
    }

    pub async fn run_stage(self: &Arc<Self>, rollout: &Arc<RolloutState>, hosts: Vec<Host>) {
        let (mut at_work, mut ended, mut fresh) = (Vec::new(), Vec::new(), Vec::new());
        for host in hosts {
            match self.adopted.get(&host.id) {
                Some(false) => at_work.push(host),
                Some(true) => ended.push(host),
                None if host.ruled_out.is_none() && self.unreached(&host).is_some() => {
                    ended.push(host)
                }
                None => fresh.push(host),
            }
        }
        let places = Vec::from_iter(at_work.iter().map(|_| rollout.place_if_free()));
        let mut tasks = JoinSet::new();
        for (host, place) in at_work.into_iter().zip(places) {
            let slot = Arc::clone(&self.slots).try_acquire_owned().ok();
            let (this, rollout) = (Arc::clone(self), Arc::clone(rollout));
            tasks.spawn(remarks::inherited(async move {
                let end = this.turn(&host, &rollout).await;
                rollout.leave_place(place, &host.id, end.may_be_at_work);
                drop(slot);
            }));
        }
        self.count_ended(rollout, ended).await;
        let stop = &self.shared.control.stop_starting;
        for host in fresh {
            let turn = async {
                let place = rollout.take_place().await?;
                Some((place, Arc::clone(&self.slots).acquire_owned().await.ok()?))
            };
            let turn = stop.run_until_cancelled(turn).await.flatten();
            let (this, rollout) = (Arc::clone(self), Arc::clone(rollout));
            tasks.spawn(remarks::inherited(async move {
                let is_due = turn.is_some() && host.ruled_out.is_none();
                let (place, slot) = turn.unzip();
                if is_due {
                    let end = this.turn(&host, &rollout).await;
                    rollout.leave_place(place, &host.id, end.may_be_at_work);
                } else {
                    // Neither of these is logged in to.
                    let run = HostRun::new(&this.shared, host);
                    // Boxed, or every turn's task would be as large as a login.
                    Box::pin(run.run(slot, |result| rollout.count(result))).await;
                    rollout.free_place(place);
                }
            }));
            while tasks.try_join_next().is_some() {}
        }
        while tasks.join_next().await.is_some() {}
    }

    /// Their failures may stop the rollout, and some of them still fill a place in the batch.
    async fn count_ended(self: &Arc<Self>, rollout: &Arc<RolloutState>, hosts: Vec<Host>) {
        let mut tasks = JoinSet::new();
        for host in hosts {
            let (this, rollout) = (Arc::clone(self), Arc::clone(rollout));
            tasks.spawn(remarks::inherited(async move {
                let end = this.turn(&host, &rollout).await;
                let result = &end.result;
                let age = Timestamp::now().duration_since(result.started);
                let age = Duration::try_from(age).unwrap_or_default();
                (
                    !end.may_be_at_work,
                    age.saturating_sub(result.duration),
                    host.id,
                )
            }));
        }
        let mut ends = tasks.join_all().await;
        ends.sort();
        for (is_idle, age, host) in ends {
            match is_idle {
                true => rollout.free_place_since(rollout.place_if_free(), age),
                false => rollout.lose_place(rollout.place_if_free(), &host),
            }
        }
    }

    fn unreached(&self, host: &Host) -> Option<Arc<HostResult>> {
        self.shared.handover()?.unreached(&host.id)
    }

    async fn turn(&self, host: &Host, rollout: &RolloutState) -> TurnEnd {
        let shared = &*self.shared;
        let idle = |result| TurnEnd {
            result,
            may_be_at_work: false,
        };
        let earlier = (!self.adopted.contains_key(&host.id)).then(|| self.unreached(host));
        let end = match (earlier.flatten(), &self.turns) {
            (Some(result), _) => idle(result),
            (None, Ok(turns)) => turns.take(host, shared).await,
            (None, Err(fault)) => {
                let ending = match shared.job.work {
                    Work::Collect => Ending::NoReturn(fault.clone()),
                    _ => Ending::NotConnected(fault.clone()),
                };
                idle(Arc::new(HostResult::undialled(&host.id, ending)))
            }
        };
        rollout.count(&end.result);
        if let Some(store) = &shared.mine_store {
            mine::forget_if_key_changed(store.as_ref(), &end.result).await;
        }
        if let Some(recorder) = &shared.recorder {
            // The host has forgotten it, and its letter goes with the run.
            recorder.keep(Arc::clone(&end.result), true).await;
        }
        shared.emit(Event::HostDone(Arc::clone(&end.result))).await;
        end
    }
}
