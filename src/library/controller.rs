//! Starts a job with all that goes around it: its hosts, its connections, its record and its
//! returners.

use std::fmt;
use std::sync::Arc;

use rsalt_value::Dict;
use tokio::runtime::Handle;

use super::masked_record::MaskedRecorder;
use super::orchestrate::Orchestration;
use super::run::{Launch, Returning};
use super::{ControllerBuilder, Error, Hosts, Job, Refusal, Run, inventory, off_thread, settings};
use crate::fleet::Services;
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
        let mut controller = self.clone();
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
        let job = if job.earlier.is_some() {
            let controller = self.clone();
            let checked = off_thread(move || controller.check_earlier(&job).map(|()| job)).await;
            checked.map_err(Error)?
        } else {
            job
        };
        if let Some(inputs) = self.inputs_for(&job) {
            controller.config = Arc::new(inputs.over(&self.config));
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
                let controller = self.clone();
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
        let spec = self.describe(&job, &hosts, &safeguards);
        let settled = model::Job {
            caption: jobs::history::caption::for_host(&spec),
            spec,
            reviewed: job.reviewed,
            work: job.work,
            feed: job.feed,
            policy,
        };
        let returner = Returner::wanted_by(&self.config)?;
        if returner.is_some() && !self.keeps_jobs() {
            return Err(Refusal::NoStore);
        }
        let recorder = self.record(&settled, &hosts).await?;
        let store = recorder.as_ref().map(|it| it.store().clone());
        let returning = returner.zip(recorder.as_ref());
        let returning =
            returning.map(|(returner, it)| Returning::start(returner, it.store().clone()));
        let inventory = job.inventory;
        let targets = Vec::from_iter(hosts.iter().cloned().map(Arc::new));
        let controller = self.clone();
        let health = settled.policy.safeguards.health.as_ref();
        let secrets = JobSecrets::new(&self.config, &settled.work, &hosts)
            .with_feed(&self.config, &settled.feed)
            .with_command(&self.config, health.map(|it| it.command.as_str()))
            .with_inherited(job.secrets);
        let secrets = Arc::new(secrets);
        let prompter = self.prompter.clone().map(|it| secrets.listening_to(it));
        let connector = Connector::new(Arc::clone(&self.config), prompter);
        // Hosts that a request made up must not answer for the roster's.
        let is_made_up = inventory.is_some() && settled.spec.provenance.owner.is_some();
        let keeper = recorder.as_ref().filter(|_| !is_made_up);
        let mine_store = keeper.map(|it| it.store().clone() as _);
        let snapshot = job.snapshot.unwrap_or_else(|| Snapshot::new(&self.config));
        if let Some(recorder) = &recorder {
            recorder.follow(&snapshot);
        }
        let services = Services {
            connector: Arc::new(connector.with_targets(targets.clone())),
            recorder: recorder.map(|recorder| MaskedRecorder::around(recorder, &secrets)),
            secrets,
            holders: self.holders.clone(),
            take_back: self.take_back(&settled, &targets),
            mine_store,
            turns: None,
            snapshot,
            mine_hosts: Arc::new(move || match controller.hosts_in(inventory.as_ref()) {
                Ok(hosts) => Ok(hosts),
                // A host reads this, and the full form quotes the roster.
                Err(Refusal::Config(fault) | Refusal::Job(fault)) => Err(fault.summary()),
                Err(other) => Err(other.to_string()),
            }),
        };
        let launch = Launch {
            config: Arc::clone(&self.config),
            job: settled,
            targets,
            services,
            returning,
            store,
            orchestration,
        };
        let _on_its_runtime = self.runtime.as_ref().map(Handle::enter);
        Ok(launch.run(hosts))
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
