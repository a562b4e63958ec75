//! A job in, a stream of events out: fan-out, batches, retry and re-attach.

mod by_hand;
mod capacity;
mod delegated;
mod host_run;
mod mine;
mod open_link;
mod reboot;
mod rollout;
mod schedule;
mod station;
mod take_back;
mod turns;

use std::sync::Arc;

use futures_util::future::BoxFuture;
use tokio::sync::{Semaphore, mpsc};
use tokio_util::sync::CancellationToken;

pub use self::by_hand::Reporter;
pub use self::capacity::capacity_of_machine;
pub use self::host_run::unanswered;
pub use self::mine::{MineAnswer, MineStore, MineUpdate, update_mine};
pub use self::station::{PreFlight, Station, Step, TurnHolder, TurnNote, TurnPast, Unacknowledged};
use self::take_back::HeldResults;
pub use self::take_back::{TakeBack, TakenBack};
pub use self::turns::{Handover, RunTurns, Stop, TurnEnd, TurnRun, Turns};
use crate::bundle::Thins;
use crate::model::{Config, Event, Host, HostResult, Job, Rollback};
use crate::persist::{HolderTasks, Persist};
use crate::remarks;
use crate::secrets::JobSecrets;
use crate::serve::copy::Copying;
use crate::serve::{Server, Snapshot};
use crate::session::{Emit, PreFlightScripts, USUAL_FOLDER};
use crate::ssh::{Connector, PasswordGuard, Priority};

/// How many events may wait for a slow reader before hosts wait too.
const EVENT_BACKLOG: usize = 256;

/// The whole roster, read only if a template calls `mine.get`.
pub type MineHosts = Arc<dyn Fn() -> Result<Vec<Host>, String> + Send + Sync>;

/// What a job needs from its surroundings.
#[derive(Clone)]
pub struct Services {
    pub connector: Arc<Connector>,
    pub recorder: Option<Arc<dyn JobRecorder>>,
    pub snapshot: Arc<Snapshot>,
    pub secrets: Arc<JobSecrets>,
    /// Where connections are held, in a process that outlasts the job.
    pub holders: Option<HolderTasks>,
    /// For a job with [`Rollback::All`].
    pub take_back: Option<TakeBack>,
    pub mine_hosts: MineHosts,
    pub mine_store: Option<Arc<dyn MineStore>>,
    /// With none, this process logs in to the hosts.
    pub turns: Option<Arc<dyn Turns>>,
}

/// Where results are made safe before their hosts may forget them.
pub trait JobRecorder: Send + Sync {
    /// Returns whether the result is stored. If it is not, the host keeps it.
    /// `is_only_copy` says that the host is about to forget it.
    fn keep(&self, result: Arc<HostResult>, is_only_copy: bool) -> BoxFuture<'_, bool>;

    /// Whether an earlier controller of this job saw the work begin on the host.
    fn has_begun(&self, host: &str) -> bool;

    /// Is asked before a host is sent anything. It may wait, and gives why no more hosts may start.
    fn may_start(&self) -> BoxFuture<'_, Result<(), String>> {
        Box::pin(std::future::ready(Ok(())))
    }

    /// Sees every event before the job's reader does.
    fn note<'a>(&'a self, event: &'a Event) -> BoxFuture<'a, ()>;

    /// For a job that a worker leads.
    fn handover(&self) -> Option<&dyn Handover> {
        None
    }
}

/// A job under way. Dropping it does not stop the job: see [`Control`].
pub struct Running {
    events: mpsc::Receiver<Event>,
    control: Control,
}

#[derive(Clone, Default)]
pub struct Control {
    pub stop_starting: CancellationToken,
    pub abandon: CancellationToken,
}

/// What the hosts of one job share.
struct Shared {
    job: Job,
    connector: Arc<Connector>,
    recorder: Option<Arc<dyn JobRecorder>>,
    mine_store: Option<Arc<dyn MineStore>>,
    priority: Priority,
    server: Arc<Server>,
    thins: Arc<Thins>,
    persist: Option<Persist>,
    sudo_passwords: PasswordGuard,
    pre_flight_scripts: PreFlightScripts,
    /// The name of the thin's folder on hosts.
    folder: String,
    /// One permit for each connection that may be open.
    slots: Arc<Semaphore>,
    held: Option<HeldResults>,
    control: Control,
    events: mpsc::Sender<Event>,
}

/// Starts the job on the current tokio runtime.
pub fn run(config: Arc<Config>, job: Job, hosts: Vec<Host>, services: Services) -> Running {
    run_at(Priority::Main, config, job, hosts, services)
}

fn run_at(
    priority: Priority,
    config: Arc<Config>,
    job: Job,
    hosts: Vec<Host>,
    services: Services,
) -> Running {
    let (events, receiver) = mpsc::channel(EVENT_BACKLOG);
    let control = Control::default();
    let slots = config.settings.ssh_max_procs.map_or_else(
        || capacity::for_job(hosts.len(), &job.policy.rollout),
        usize::from,
    );
    let delegation = services.turns.clone().map(|turns| {
        let run = TurnRun {
            config: Arc::clone(&config),
            job: job.clone(),
            services: services.clone(),
            control: control.clone(),
        };
        (turns, run)
    });
    // The calls that a job makes for its own ends have its services too.
    let is_all_or_nothing = job.policy.safeguards.rollback == Rollback::All;
    let take_back = services.take_back.clone().filter(|_| is_all_or_nothing);
    // These ask for the thin to be handled in a way that a waiting `salt-call` has skipped.
    let thin = job.policy.thin;
    let is_plain = !(thin.wipe || thin.random_dir || thin.reinstall || job.policy.pre_flight);
    let (holders, settings) = (services.holders.clone(), Arc::clone(&config));
    let shared = Shared::new(
        config,
        job,
        hosts.len(),
        services,
        control.clone(),
        priority,
    );
    let persist = || Persist::new(&settings, Arc::clone(&shared.thins), holders);
    let mut shared = Shared {
        persist: is_plain.then(persist).flatten(),
        slots: Arc::new(Semaphore::new(slots.clamp(1, Semaphore::MAX_PERMITS))),
        held: take_back.map(HeldResults::new),
        events,
        ..shared
    };
    tokio::spawn(remarks::inherited(async move {
        if delegation.is_none() {
            shared.pre_flight_scripts = PreFlightScripts::read(&hosts).await;
        }
        schedule::run_all(Arc::new(shared), hosts, delegation).await;
    }));
    Running {
        events: receiver,
        control,
    }
}

fn thin_folder(job: &Job) -> String {
    match job.policy.thin.random_dir {
        true => format!(".salt-{:012x}", rand::random::<u64>() >> 16),
        false => USUAL_FOLDER.to_owned(),
    }
}

impl Running {
    /// `None` follows [`Event::JobDone`].
    pub async fn next(&mut self) -> Option<Event> {
        self.events.recv().await
    }

    pub fn control(&self) -> Control {
        self.control.clone()
    }
}

impl Control {
    /// Hosts that have not been sent the job end as untouched. The others run to their end.
    pub fn stop_starting(&self) {
        self.stop_starting.cancel();
    }

    /// Also stops waiting: hosts at work end as no-return, and their work goes on.
    pub fn abandon(&self) {
        self.stop_starting.cancel();
        self.abandon.cancel();
    }
}

impl Shared {
    /// With no reader of its events, no bound on its connections, and none that it keeps.
    fn new(
        config: Arc<Config>,
        job: Job,
        hosts: usize,
        services: Services,
        control: Control,
        priority: Priority,
    ) -> Self {
        let mine = mine::Gatherer::new(Arc::clone(&config), &job, hosts, services.clone());
        Self {
            persist: None,
            folder: thin_folder(&job),
            thins: Arc::new(Thins::new(&config.cachedir)),
            server: Arc::new(Server::new(
                config,
                &services.snapshot,
                Arc::new(mine),
                services.secrets,
                Copying::of(&job),
            )),
            slots: Arc::new(Semaphore::new(Semaphore::MAX_PERMITS)),
            sudo_passwords: PasswordGuard::default(),
            pre_flight_scripts: PreFlightScripts::default(),
            held: None,
            connector: services.connector,
            recorder: services.recorder,
            mine_store: services.mine_store,
            priority,
            control,
            events: mpsc::channel(1).0,
            job,
        }
    }

    fn handover(&self) -> Option<&dyn Handover> {
        self.recorder.as_ref()?.handover()
    }
}

impl Emit for Shared {
    fn emit(&self, event: Event) -> BoxFuture<'_, ()> {
        Box::pin(async move {
            let event = match &self.held {
                Some(held) => held.filter(event),
                None => event,
            };
            if let Some(recorder) = &self.recorder {
                recorder.note(&event).await;
            }
            // The job goes on when nobody listens.
            let _ = self.events.send(event).await;
        })
    }
}
