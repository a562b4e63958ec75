//! The lead's end of its turns: it offers them, and gives each host the end that its letters tell of.

mod mailbox;
pub(super) mod messages;
mod oversight;
mod relay;
mod zones;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use self::mailbox::Mailroom;
use self::messages::{Course, End, RunTerms, Signal, TurnOrder};
use self::oversight::Overseer;
use self::relay::Relay;
use self::zones::{Sightings, Zones};
use super::batches::Batches;
use super::link::{Link, fit, had_outage_within, persist};
use super::pace::OpenTurn;
use super::parcel::{PackedHost, Parcels};
use crate::fleet::{Control, JobRecorder, RunTurns, TurnEnd, TurnRun, Turns, unanswered};
use crate::jobs::StoreError;
use crate::jobs::cluster::{ClusterStore, Fence, NewRun, NewTurn, TurnState, Which};
use crate::model::{Cause, Config, Ending, Fault, Host, HostResult, Job, Work};
use crate::remarks;
use crate::seal::ClusterKey;
use crate::secrets::JobSecrets;
use crate::serve::grains_cache;
use crate::session::{Emit, Stage};

/// The hosts that it is for may fill every worker.
const TERMINATE: &str = "saltutil.term_job";
/// How long a process that leads no job waits for the store, once it is done or told to give up.
const PARTING: Duration = Duration::from_secs(3);

/// Gives the turns of any run to workers.
pub struct Dispatcher {
    link: Link,
    parcels: Parcels,
    role: Role,
    sightings: Arc<Sightings>,
}

/// The lead that runs are begun under.
#[derive(Clone)]
pub struct Leading {
    pub run: String,
    pub fence: Fence,
    pub lost: CancellationToken,
}

enum Role {
    Lead(Leading),
    /// Someone waits at a terminal, and nobody would adopt the run.
    Submitter,
    /// It asks hosts on behalf of one that is at work.
    Worker,
}

/// What a run's turns and its tasks share.
struct OpenRun {
    link: Link,
    id: String,
    fence: Option<Fence>,
    job: Job,
    control: Control,
    zones: Zones,
    /// How long a zone's worker, or one that runs a raw command, is waited for.
    patience: Duration,
    /// Nothing more can be written or learnt.
    gone: CancellationToken,
}

struct Conducted {
    config: Arc<Config>,
    run: Arc<OpenRun>,
    terms: RunTerms,
    is_urgent: bool,
    adopted: HashMap<String, TurnState>,
    mailroom: Arc<Mailroom>,
    offers: Batches<NewTurn, ()>,
    secrets: Arc<JobSecrets>,
    recorder: Option<Arc<dyn JobRecorder>>,
    _tasks: AbortOnDropHandle<()>,
}

impl Dispatcher {
    /// With no `lead`, the runs are this process's own, and end with it.
    pub fn shared(
        store: Arc<dyn ClusterStore>,
        key: ClusterKey,
        parcels: Parcels,
        lease: Duration,
        lead: Option<Leading>,
    ) -> Arc<dyn Turns> {
        Arc::new(Self {
            link: Link { store, key, lease },
            parcels,
            sightings: Sightings::new(lead.as_ref().is_some_and(|it| it.fence.delivery > 1)),
            role: lead.map_or(Role::Submitter, Role::Lead),
        })
    }

    pub(super) fn of_worker(link: Link, parcels: Parcels) -> Arc<dyn Turns> {
        Arc::new(Self {
            link,
            parcels,
            role: Role::Worker,
            sightings: Sightings::new(false),
        })
    }

    fn lead(&self) -> Option<&Leading> {
        match &self.role {
            Role::Lead(lead) => Some(lead),
            Role::Submitter | Role::Worker => None,
        }
    }

    async fn call<'a, T>(
        &self,
        call: impl Fn() -> BoxFuture<'a, Result<T, StoreError>>,
    ) -> Result<T, Fault> {
        let answer = match self.role {
            Role::Submitter => call().await,
            Role::Lead(_) | Role::Worker => persist(call).await,
        };
        answer.map_err(|error| Fault::new(Cause::Config, error.to_string()))
    }

    async fn conduct(&self, asked: TurnRun, hosts: &[Host]) -> Result<Conducted, Fault> {
        let (link, store, job) = (&self.link, &*self.link.store, asked.job);
        let fence = self.lead().map(|lead| &lead.fence);
        let new = NewRun {
            id: match self.lead() {
                Some(lead) => format!("{}/{}", lead.run, job.spec.jid),
                None => format!("{}/{:016x}", job.spec.jid, rand::random::<u64>()),
            },
            jid: Some(job.spec.jid.clone()),
            fit: fit(&link.key),
            sealed: Vec::new(),
        };
        let services = &asked.services;
        let parcel = self
            .parcels
            .freeze(&new.id, &asked.config, &job, hosts, services);
        let parcel =
            (parcel.await).map_err(|error| Fault::new(Cause::Config, error.to_string()))?;
        let begun = self.call(|| store.begin_run(fence, &new)).await?;
        let adopted = self.call(|| store.turns(&new.id, Which::All)).await?;
        let workers = self.call(|| store.workers()).await?;

        let patience = job.policy.reattach_timeout.max(link.lease * 2);
        let (is_after_outage, seen) = (had_outage_within(link.lease), Arc::clone(&self.sightings));
        let zones = Zones::new(hosts, new.fit, &workers, is_after_outage, seen, patience);
        let may_strand =
            matches!(job.work, Work::Raw { .. }) || hosts.iter().any(|host| host.is_controller);
        let run = Arc::new(OpenRun {
            link: link.clone(),
            id: new.id,
            fence: fence.cloned(),
            control: asked.control,
            gone: (self.lead().map(|lead| lead.lost.child_token())).unwrap_or_default(),
            zones,
            patience,
            job,
        });
        // This lead has yet to count the failures that stopped the last one.
        let told = link.open::<Signal>(&[&run.id], &begun.signal);
        let course = told.map_or(Course::Going, |signal| signal.course);
        let mut overseer = Overseer::new(Arc::clone(&run), course, may_strand);
        overseer.signal().await;

        let mailroom = Arc::new(Mailroom::expecting(&adopted));
        let gives_up = matches!(self.role, Role::Submitter);
        let (reader, of_run) = (Arc::clone(&mailroom), Arc::clone(&run));
        let tasks = tokio::spawn(remarks::inherited(async move {
            tokio::select! {
                _ = reader.read_all(&of_run) => {}
                _ = overseer.oversee(gives_up) => {}
                () = of_run.gone.cancelled() => {}
            }
            of_run.gone.cancel();
        }));
        Ok(Conducted {
            terms: RunTerms {
                parcel,
                hosts: hosts.len(),
                keeps_mine: services.mine_store.is_some(),
            },
            is_urgent: matches!(self.role, Role::Worker) || run.job.work.function() == TERMINATE,
            adopted: adopted.into_iter().map(|it| (it.host, it.state)).collect(),
            offers: offers_of(Arc::clone(&run)),
            config: asked.config,
            secrets: asked.services.secrets,
            recorder: asked.services.recorder,
            _tasks: AbortOnDropHandle::new(tasks),
            mailroom,
            run,
        })
    }
}

fn offers_of(run: Arc<OpenRun>) -> Batches<NewTurn, ()> {
    let offer = move |turns: Vec<NewTurn>| {
        let run = Arc::clone(&run);
        async move {
            let offer = || (run.link.store).offer_turns(run.fence.as_ref(), &run.id, &turns);
            run.call(offer).await;
            vec![(); turns.len()]
        }
    };
    Batches::start(|turn| turn.sealed.len(), offer)
}

impl Turns for Dispatcher {
    fn open<'a>(
        &'a self,
        run: TurnRun,
        hosts: &'a [Host],
    ) -> BoxFuture<'a, Result<Arc<dyn RunTurns>, Fault>> {
        async move { Ok(Arc::new(self.conduct(run, hosts).await?) as _) }.boxed()
    }
}

impl OpenRun {
    /// `None` once the run is no longer this process's.
    async fn call<'a, T>(
        &self,
        call: impl Fn() -> BoxFuture<'a, Result<T, StoreError>>,
    ) -> Option<T> {
        let answer = self.gone.run_until_cancelled(persist(call)).await?;
        answer.inspect_err(|_| self.gone.cancel()).ok()
    }

    fn only_collects(&self) -> bool {
        matches!(self.job.work, Work::Collect)
    }

    fn turn_end(&self, host: &str, end: End) -> TurnEnd {
        let (result, may_be_at_work) = match end {
            End::Ran {
                result,
                may_be_at_work,
            } => (result, may_be_at_work),
            End::Cut {
                fault,
                may_have_run,
            } => {
                // Only the host can say that a job which is being collected never ran.
                let stage = match may_have_run || self.only_collects() {
                    true => Stage::Sent,
                    false => Stage::Unsent,
                };
                let ending = unanswered(&self.job, stage, fault);
                let result = Arc::new(HostResult::undialled(host, ending));
                (result, may_have_run && !self.only_collects())
            }
        };
        TurnEnd {
            result,
            may_be_at_work,
        }
    }
}

fn untouched() -> End {
    let message = "the job was stopped before this host's turn";
    End::unsent(Fault::new(Cause::Untouched, message))
}

fn abandoned() -> End {
    let message = "the controller stopped waiting";
    End::unanswered(Fault::new(Cause::Abandoned, message))
}

impl Conducted {
    async fn follow(&self, host: &Host, emit: &dyn Emit) -> End {
        let run = &*self.run;
        let _open = OpenTurn::count();
        let mut inbox = self.mailroom.inbox(&host.id);
        match self.adopted.get(&host.id) {
            Some(TurnState::Withdrawn) => return abandoned(),
            Some(_) => {}
            None => match self.order(host) {
                Ok(turn) => drop(self.offers.ask(turn).await),
                Err(end) => return *end,
            },
        }
        let mut relay = Relay::new(run, &host.id, &self.secrets, emit);
        while let Some(letter) = inbox.next().await {
            if let Some(end) = relay.pass_on(&letter).await {
                return end;
            }
        }
        abandoned()
    }

    /// Or else how the host ends with no turn.
    fn order(&self, host: &Host) -> Result<NewTurn, Box<End>> {
        let (run, zone) = (&*self.run, host.zone.as_deref());
        if run.control.has_stopped() && !run.only_collects() {
            return Err(untouched().into());
        }
        if let Some(fault) = run.zones.lack(zone) {
            return Err(End::unsent(fault).into());
        }
        let order = TurnOrder {
            run: self.terms,
            host: PackedHost::of(host),
            has_begun: (self.recorder.as_ref()).is_some_and(|it| it.has_begun(&host.id)),
        };
        let sealed = (run.link).seal(&TurnOrder::context(&run.id, &host.id, zone), &order);
        let unfit = |error| Fault::new(Cause::Config, format!("its turn cannot be sent: {error}"));
        Ok(NewTurn {
            host: host.id.clone(),
            zone: host.zone.clone(),
            sealed: sealed.map_err(|error| End::unsent(unfit(error)))?,
            is_urgent: self.is_urgent,
        })
    }
}

impl RunTurns for Conducted {
    fn adopted(&self) -> HashMap<String, bool> {
        let has_ended = |state| matches!(state, TurnState::Finished | TurnState::Withdrawn);
        let adopted = self.adopted.iter();
        (adopted.map(|(host, state)| (host.clone(), has_ended(*state)))).collect()
    }

    fn take<'a>(&'a self, host: &'a Host, emit: &'a dyn Emit) -> BoxFuture<'a, TurnEnd> {
        async move {
            let end = self.run.gone.run_until_cancelled(self.follow(host, emit));
            let end = (self.run).turn_end(&host.id, end.await.unwrap_or_else(abandoned));
            if let Ending::Replied(reply) = &end.result.ending {
                grains_cache::learn(&self.config, host, self.run.job.work.function(), reply);
            }
            end
        }
        .boxed()
    }

    fn window(&self) -> usize {
        self.run.zones.capacity()
    }

    fn close(&self) -> BoxFuture<'_, ()> {
        async move {
            let (run, store) = (&*self.run, &*self.run.link.store);
            match &run.fence {
                Some(fence) => drop(run.call(|| store.end_run(Some(fence), &run.id)).await),
                // One that is left behind is pruned.
                None => drop(timeout(PARTING, store.drop_run(&run.id)).await),
            }
            run.gone.cancel();
        }
        .boxed()
    }
}
