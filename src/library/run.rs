//! A job under way: its events, its end, and the ways to stop it.

use std::collections::{HashSet, VecDeque};
use std::convert::Infallible;
use std::fmt;
use std::sync::Arc;

use rsalt_value::Args;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::cancelling::CancelWatch;
use super::orchestrate::Orchestration;
use super::{Event, Summary};
use crate::fleet::{self, Control, Running, Services};
use crate::jobs::{Returner, Store};
use crate::model::{self, Config, Policy, Work};
use crate::remarks;
use crate::secrets::JobSecrets;

/// A reader on another thread is then woken once for a burst of events.
const READER_BACKLOG: usize = 64;

/// A job under way.
///
/// Hosts wait once some hundreds of events are unread, so read on with [`Run::next`], call
/// [`Run::finish`], or drop it. A job whose `Run` is dropped goes on, and is recorded.
pub struct Run {
    job: model::Job,
    events: mpsc::Receiver<model::Event>,
    /// One event of the fleet can be two of ours.
    due: VecDeque<Event>,
    summary: Summary,
    secrets: Arc<JobSecrets>,
    canceller: Canceller,
    /// Whether it goes on without this process.
    pub(crate) is_submitted: bool,
}

/// Stops a job, from any task. None of its methods waits: the job's events say how it ends.
#[derive(Clone)]
pub struct Canceller {
    pub(super) control: Control,
    /// A rollout also stops by itself, so `control` does not tell.
    pub(super) asked: CancellationToken,
    pub(super) terminate: CancellationToken,
}

impl Run {
    pub(super) fn new(
        job: model::Job,
        events: mpsc::Receiver<model::Event>,
        secrets: Arc<JobSecrets>,
        canceller: Canceller,
    ) -> Self {
        Self {
            summary: Summary::new(&job.spec.jid),
            due: VecDeque::new(),
            secrets,
            job,
            events,
            canceller,
            is_submitted: false,
        }
    }

    /// The job's id, as `rsalt-run jobs.report` takes it.
    pub fn jid(&self) -> &str {
        self.job.spec.jid.as_str()
    }

    /// The next event, or `None` after [`Event::JobDone`]. It is safe to use in `select!`.
    pub async fn next(&mut self) -> Option<Event> {
        while self.due.is_empty() {
            let event = self.next_exact().await?;
            self.summary.count(&event);
            self.due.extend(Event::of(&self.job, event, &self.summary));
        }
        self.due.pop_front()
    }

    /// Waits for the job's end, skipping its events.
    pub async fn finish(mut self) -> Summary {
        while let Some(event) = self.next_exact().await {
            self.summary.count(&event);
        }
        self.summary
    }

    /// A handle that stops the job.
    pub fn canceller(&self) -> Canceller {
        self.canceller.clone()
    }

    /// The event before it is made JSON, which Salt's outputters could not print exactly.
    pub(crate) async fn next_exact(&mut self) -> Option<model::Event> {
        loop {
            if let Some(event) = self.secrets.for_operator(self.events.recv().await?) {
                return Some(event);
            }
        }
    }

    /// The event as the host told it, and as [`Self::next_exact`] gives it.
    pub(super) async fn next_with_real(&mut self) -> Option<(model::Event, model::Event)> {
        loop {
            let real = self.events.recv().await?;
            if let Some(shown) = self.secrets.for_operator(real.clone()) {
                return Some((real, shown));
            }
        }
    }

    pub(super) fn for_store(&self, real: model::Event) -> Option<model::Event> {
        self.secrets.for_store(real)
    }

    pub(crate) fn job(&self) -> &model::Job {
        &self.job
    }
}

impl Canceller {
    pub(super) fn of(control: Control) -> Self {
        Self {
            control,
            asked: CancellationToken::new(),
            terminate: CancellationToken::new(),
        }
    }

    /// Starts no more hosts. Those at work run to their end, and the rest end as not connected.
    pub fn cancel(&self) {
        self.asked.cancel();
        self.control.stop_starting();
    }

    /// Also sends SIGTERM to the work on each host, which may leave it half done. A
    /// [shell command](crate::Job::shell) cannot be signalled, so it is abandoned.
    pub fn terminate(&self) {
        self.cancel();
        self.terminate.cancel();
    }

    /// Starts no more hosts, and stops waiting. Hosts at work end as no-return, and their work
    /// goes on: `rsalt-run jobs.collect` gets their results later.
    pub fn abandon(&self) {
        self.control.abandon();
        self.asked.cancel();
    }
}

impl fmt::Debug for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Run")
            .field("jid", &self.jid())
            .finish_non_exhaustive()
    }
}

impl fmt::Debug for Canceller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Canceller").finish_non_exhaustive()
    }
}

/// A job that is in the store, and may start.
pub(super) struct Launch {
    pub config: Arc<Config>,
    pub job: model::Job,
    pub targets: Vec<Arc<model::Host>>,
    pub services: Services,
    pub returning: Option<Returning>,
    /// `None` for a job that has no record.
    pub store: Option<Store>,
    pub orchestration: Option<Orchestration>,
}

impl Launch {
    pub fn run(mut self, hosts: Vec<model::Host>) -> Run {
        let (config, job) = (Arc::clone(&self.config), self.job.clone());
        let terminate = CancellationToken::new();
        let running = match self.orchestration.take().zip(self.store.clone()) {
            Some((steps, store)) => {
                steps.start(job.clone(), store, &self.services, terminate.clone())
            }
            None => fleet::run(config, job.clone(), hosts, self.services.clone()),
        };
        // The job's claim must end with the fleet's work.
        self.services.recorder = None;
        let canceller = Canceller {
            terminate,
            ..Canceller::of(running.control())
        };
        let (reader, events) = mpsc::channel(READER_BACKLOG);
        let secrets = Arc::clone(&self.services.secrets);
        tokio::spawn(remarks::inherited(self.see_through(
            running,
            reader,
            canceller.clone(),
        )));
        Run::new(job, events, secrets, canceller)
    }

    /// Passes events on for as long as someone reads, and tidies up whether or not anyone does.
    async fn see_through(
        self,
        mut running: Running,
        reader: mpsc::Sender<model::Event>,
        canceller: Canceller,
    ) {
        let (mut at_work, mut signals) = (HashSet::new(), JoinSet::new());
        let mut unread = Vec::new();
        let watch = |store| CancelWatch::start(store, &self.job, canceller.clone());
        let watch = self.store.clone().map(watch);
        loop {
            let event = tokio::select! {
                biased;
                () = canceller.terminate.cancelled(), if !at_work.is_empty() => {
                    let ids = std::mem::take(&mut at_work);
                    match self.job.work {
                        Work::Raw { .. } => canceller.abandon(),
                        _ => drop(signals.spawn(remarks::inherited(self.signal(&ids)))),
                    }
                    continue;
                }
                event = running.next() => event,
            };
            match &event {
                Some(model::Event::HostRunning { host }) => drop(at_work.insert(host.clone())),
                Some(model::Event::HostDone(result)) => drop(at_work.remove(&result.host)),
                Some(model::Event::HostHeld { host }) => drop(at_work.remove(host)),
                Some(model::Event::JobDone) => continue,
                _ => {}
            }
            let Some(event) = event else { break };
            // A job that is to be terminated must not wait for its reader.
            tokio::select! {
                biased;
                room = reader.reserve(), if unread.is_empty() => drop(room.map(|it| it.send(event))),
                () = canceller.terminate.cancelled() => unread.push(event),
            }
        }
        if let Some(watch) = watch {
            watch.finish().await;
        }
        for event in unread {
            let _ = reader.send(event).await;
        }
        while signals.join_next().await.is_some() {}
        self.services.connector.close().await;
        if let Some(returning) = self.returning {
            returning.finish().await;
        }
        let _ = reader.send(model::Event::JobDone).await;
    }

    fn signal(&self, ids: &HashSet<String>) -> impl Future<Output = ()> + use<> {
        let hosts = self.targets.iter().filter(|host| ids.contains(&host.id));
        let hosts = hosts.map(|host| model::Host::clone(host)).collect();
        let spec = &self.job.spec;
        let (args, user) = (Args::new().arg(spec.jid.as_str()), spec.user.clone());
        let job = model::Job::internal("saltutil.term_job", args, user, Policy::default());
        let mut running = fleet::run(Arc::clone(&self.config), job, hosts, self.services.clone());
        async move {
            while let Some(event) = running.next().await {
                if let model::Event::HostDone(result) = event
                    && let Some(fault) = result.ending.fault()
                {
                    log::warn!("{}: its job was not signalled: {fault}", result.host);
                }
            }
        }
    }
}

/// Sends results to MySQL as they are stored.
pub(super) struct Returning {
    returner: Arc<Returner>,
    store: Store,
    following: AbortOnDropHandle<Infallible>,
}

impl Returning {
    pub fn start(returner: Returner, store: Store) -> Self {
        let returner = Arc::new(returner);
        let (follower, source) = (Arc::clone(&returner), store.clone());
        let following =
            AbortOnDropHandle::new(tokio::spawn(async move { follower.follow(&source).await }));
        Self {
            returner,
            store,
            following,
        }
    }

    async fn finish(self) {
        drop(self.following);
        if let Err(error) = self.returner.flush(&self.store).await {
            log::warn!(
                "{error}. The results wait in the job store for the next job, or for: rsalt-run jobs.flush"
            );
        }
    }
}
