//! Starts a job with all that goes around it: its hosts, its connections, its record and its
//! returners.

use std::fmt;
use std::sync::Arc;

use rsalt_value::Dict;
use tokio::runtime::Handle;

use super::cluster::Lead;
use super::masked_record::MaskedRecorder;
use super::orchestrate::Orchestration;
use super::run::{Launch, Returning};
use super::{ControllerBuilder, Error, Hosts, Job, Refusal, Run, inventory, off_thread, settings};
use crate::fleet::{MineHosts, Services};
use crate::jobs::{self, Returner, Store, StoreError};
use crate::model::{self, Config};
use crate::persist::HolderTasks;
use crate::secrets::JobSecrets;
use crate::serve::{Records, Snapshot};
use crate::ssh::{Connector, Prompter};

const LONGEST_NOTE: usize = 1000;

/// One site's means to run jobs: its settings and its job store.
///
/// A clone is cheap, and is the same controller. Any number of jobs may run at once. Each reads
/// the roster, the state tree and the pillar afresh.
#[derive(Clone)]
pub struct Controller {
    pub(crate) config: Arc<Config>,
    /// What flags, a Saltfile or a program laid over the master config to make `config`.
    pub(crate) overrides: Dict,
    pub(crate) store: Option<Store>,
    /// Whether a job opens the store for itself while `store` is `None`.
    pub(crate) opens_store: bool,
    /// With none, whatever would need a question is that host's fault.
    pub(crate) prompter: Option<Arc<dyn Prompter>>,
    /// Where jobs run, if not on the runtime that starts them.
    pub(crate) runtime: Option<Handle>,
    /// Set by a process that stays to hold connections. Without it, jobs only borrow them.
    pub(crate) holders: Option<HolderTasks>,
    /// Set on a worker, for the job that it leads and those that the job starts.
    pub(crate) lead: Option<Arc<Lead>>,
    /// If not, a job that is submitted to the cluster gives no events.
    pub(crate) follows: bool,
}

/// A job that has passed its checks.
pub(super) struct Settled {
    pub job: model::Job,
    pub hosts: Vec<model::Host>,
    pub secrets: Arc<JobSecrets>,
    pub snapshot: Arc<Snapshot>,
    pub mine_hosts: MineHosts,
    pub orchestration: Option<Orchestration>,
}

impl Controller {
    /// Starts from `/etc/salt`, with no setting changed.
    pub fn builder() -> ControllerBuilder {
        ControllerBuilder::default()
    }

    /// Starts the job on the current tokio runtime.
    ///
    /// It returns once the job is in the store, and changes no host before that. The target
    /// chooses among the hosts of the roster or of [`Job::hosts`]. Unlike on the command line, it
    /// is never taken for an address.
    ///
    /// While the store is full, locked or damaged, a shell command or a job that changes nothing
    /// runs with no record. Any other is refused, unless the setting `ssh_unrecorded` is true.
    pub async fn start(&self, job: Job) -> Result<Run, Error> {
        let job = match job.undoes.clone() {
            Some(jid) => {
                let mut controller = self.clone();
                let resolved = off_thread(move || controller.resolve_undo(job, &jid)).await;
                resolved.map_err(Error)?
            }
            None => job,
        };
        let job = if job.plan_to_apply.is_some() || job.plan_role().is_some() {
            let controller = self.clone();
            let checked = off_thread(move || controller.with_its_plan(job)).await;
            checked.map_err(Error)?
        } else {
            job
        };
        // What a lead goes back to came sealed.
        let job = if job.earlier.is_some() && self.lead.is_none() {
            let controller = self.clone();
            let checked = off_thread(move || controller.check_earlier(&job).map(|()| job)).await;
            checked.map_err(Error)?
        } else {
            job
        };
        let mut controller = self.for_job(&job);
        if let Some(inputs) = self.inputs_for(&job) {
            controller.config = Arc::new(inputs.over(&controller.config));
        }
        let job = match job.hosts {
            Hosts::Roster | Hosts::Given(_) if job.orchestrates => {
                self.on_itself(job).map_err(Error)?
            }
            Hosts::Chosen(_) if job.provenance.retry.is_some() => {
                let controller = controller.clone();
                let decided = off_thread(move || controller.decide_for_retry(job)).await;
                decided.map_err(Error)?
            }
            Hosts::Chosen(_) => job,
            Hosts::Roster | Hosts::Given(_) => {
                let controller = self.for_job(&job);
                let chosen = off_thread(move || controller.choose_hosts(job)).await;
                chosen.map_err(Error)?
            }
        };
        controller.launch(job).await.map_err(Error)
    }

    /// With no store and nobody to ask.
    pub(crate) fn new(config: Arc<Config>) -> Self {
        Self {
            config,
            overrides: Dict::new(),
            store: None,
            opens_store: false,
            prompter: None,
            runtime: None,
            holders: None,
            lead: None,
            follows: true,
        }
    }

    /// Opens the job store, unless `job_cache` is off. It blocks.
    pub(crate) fn open_store(&mut self) -> Result<(), StoreError> {
        if self.store.is_none() && self.keeps_jobs() {
            self.store = Some(jobs::open_store(&self.config)?);
        }
        Ok(())
    }

    pub(super) fn keeps_jobs(&self) -> bool {
        self.config.settings.job_cache
    }

    pub(crate) fn store(&self) -> Result<&Store, Refusal> {
        self.store.as_ref().ok_or(Refusal::NoStore)
    }

    /// New each time, since it lists the trees only once.
    pub(crate) fn records(&self) -> Records {
        Records::new(Arc::clone(&self.config))
    }

    /// The hosts of an inventory, or else of the roster. It blocks.
    pub(crate) fn hosts_in(&self, inventory: Option<&Dict>) -> Result<Vec<model::Host>, Refusal> {
        match inventory {
            Some(inventory) => crate::roster::given(&self.config, inventory).map_err(Refusal::Job),
            None => self.records().roster().all().map_err(Refusal::Config),
        }
    }

    fn choose_hosts(&self, mut job: Job) -> Result<Job, Refusal> {
        let given = match std::mem::replace(&mut job.hosts, Hosts::Roster) {
            Hosts::Given(hosts) => Some(inventory(hosts)?),
            Hosts::Roster | Hosts::Chosen(_) => None,
        };
        let all = self.hosts_in(given.as_ref())?;
        let chosen = self.choose(&job.target, all, &|_| true)?;
        if chosen.is_empty() {
            return Err(Refusal::NoHosts);
        }
        job.inventory = given;
        Ok(job.on(chosen))
    }

    async fn launch(&self, mut job: Job) -> Result<Run, Refusal> {
        let policy = settings::policy(&self.config, &job)?;
        if (self.note_of(&job)).is_some_and(|note| note.chars().count() > LONGEST_NOTE) {
            return Err(Refusal::job(format!(
                "a note may have up to {LONGEST_NOTE} characters"
            )));
        }
        settings::pace(&self.config, &job).check_pause(job.ask.as_ref())?;
        settings::check_feed(&job)?;
        let (controller, asked) = (self.clone(), job.is_orchestration().then(|| job.clone()));
        let orchestration = match asked {
            Some(asked) => Some(off_thread(move || Orchestration::of(&controller, asked)).await?),
            None => job.pick_subset().map(|()| None)?,
        };
        let hosts = match std::mem::replace(&mut job.hosts, Hosts::Roster) {
            Hosts::Chosen(hosts) => hosts,
            Hosts::Roster | Hosts::Given(_) => Vec::new(),
        };
        let safeguards = settings::kept_safeguards(&self.config, &job, &policy)?;
        job.provenance.on_cluster = self.is_for_cluster(&job, &hosts);
        let spec = self.describe(&job, &hosts, &safeguards);
        let settled = model::Job {
            caption: jobs::history::caption::for_host(&spec),
            spec,
            reviewed: job.reviewed,
            work: job.work,
            feed: job.feed,
            policy,
        };
        if Returner::wanted_by(&self.config)?.is_some() && !self.keeps_jobs() {
            return Err(Refusal::NoStore);
        }
        let health = settled.policy.safeguards.health.as_ref();
        let secrets = JobSecrets::new(&self.config, &settled.work, &hosts)
            .with_feed(&self.config, &settled.feed)
            .with_command(&self.config, health.map(|it| it.command.as_str()))
            .with_inherited(job.secrets);
        let settled = Settled {
            job: settled,
            hosts,
            secrets: Arc::new(secrets),
            snapshot: job.snapshot.unwrap_or_else(|| self.snapshot()),
            mine_hosts: self.mine_hosts(job.inventory),
            orchestration,
        };
        match self.lead.is_none() && job.provenance.on_cluster {
            true => self.submit(settled).await,
            false => self.conduct(settled).await,
        }
    }

    pub(super) fn snapshot(&self) -> Arc<Snapshot> {
        match &self.lead {
            Some(lead) => Arc::clone(&lead.thawed.snapshot),
            None => Snapshot::new(&self.config),
        }
    }

    fn mine_hosts(&self, inventory: Option<Dict>) -> MineHosts {
        if let Some(lead) = &self.lead {
            return Arc::clone(&lead.thawed.mine_hosts);
        }
        let controller = self.clone();
        Arc::new(move || match controller.hosts_in(inventory.as_ref()) {
            Ok(hosts) => Ok(hosts),
            // A host reads this, and the full form quotes the roster.
            Err(Refusal::Config(fault) | Refusal::Job(fault)) => Err(fault.summary()),
            Err(other) => Err(other.to_string()),
        })
    }

    /// Records the job and runs it in this process. Under a lead, workers log in to its hosts.
    pub(super) async fn conduct(&self, settled: Settled) -> Result<Run, Refusal> {
        let (job, hosts) = (&settled.job, &settled.hosts);
        let returner = Returner::wanted_by(&self.config)?;
        let (recorder, found) = match &self.lead {
            Some(_) if self.store.is_none() => (None, None),
            Some(lead) => Some(lead.record(&self.config, job, hosts).await?).unzip(),
            None => (self.record(job, hosts).await?, None),
        };
        let store = recorder.as_ref().map(|it| it.store().clone());
        let returning = returner.zip(store.clone());
        let returning = returning.map(|(returner, store)| Returning::start(returner, store));
        let targets = Vec::from_iter(hosts.iter().cloned().map(Arc::new));
        let recorder = recorder.map(|recorder| {
            recorder.follow(&settled.snapshot);
            let masked = MaskedRecorder::around(recorder, &settled.secrets);
            match found {
                Some(found) => found.around(masked),
                None => masked,
            }
        });
        // Hosts that a request made up must not answer for the roster's.
        let is_made_up = job.spec.inventory.is_some() && job.spec.provenance.owner.is_some();
        let services = Services {
            recorder,
            take_back: self.take_back(job, &targets),
            mine_store: store.clone().filter(|_| !is_made_up).map(|it| it as _),
            ..self.services(&settled, targets.clone())
        };
        let launch = Launch {
            config: Arc::clone(&self.config),
            job: settled.job,
            targets,
            services,
            returning,
            store,
            orchestration: settled.orchestration,
        };
        let _on_its_runtime = self.runtime.as_ref().map(Handle::enter);
        Ok(launch.run(settled.hosts))
    }

    /// Those that need no record.
    pub(super) fn services(&self, settled: &Settled, targets: Vec<Arc<model::Host>>) -> Services {
        let secrets = Arc::clone(&settled.secrets);
        let prompter = self.prompter.clone().map(|it| secrets.listening_to(it));
        let connector = Connector::new(Arc::clone(&self.config), prompter);
        Services {
            connector: Arc::new(connector.with_targets(targets)),
            recorder: None,
            secrets,
            holders: self.holders.clone(),
            take_back: None,
            mine_store: None,
            turns: self.lead.as_ref().map(|lead| Arc::clone(&lead.turns)),
            snapshot: Arc::clone(&settled.snapshot),
            mine_hosts: Arc::clone(&settled.mine_hosts),
        }
    }
}

/// Its settings may be secret.
impl fmt::Debug for Controller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Controller")
            .field("config_dir", &self.config.config_dir)
            .finish_non_exhaustive()
    }
}
