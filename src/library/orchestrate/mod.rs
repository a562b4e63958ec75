//! An orchestration: a job whose one host is the controller, and whose states are steps that start
//! other jobs. It runs on the engine that runs a host's states, on threads of its own.

mod asked;
mod call;
mod check;
mod children;
mod compile;
mod conductor;
mod executor;
mod forecast;
mod host_arguments;
mod host_step;
mod local;
mod memory;
pub(super) mod mine;
mod observer;
mod past;
mod plan_check;
mod request;
mod review;
mod rolling;
mod runner_step;
mod runner_value;
mod slots;
mod undo;
mod verdict;
mod wait;
mod wraps;

use std::sync::Arc;
use std::time::Duration;

use rsalt_value::Args;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

pub(super) use self::asked::Asked;
use self::conductor::Conductor;
pub(crate) use self::forecast::Forecast;
use self::memory::Memory;
pub(crate) use self::request::Form;
use self::request::Request;
use super::{Controller, Hosts, Job, Refusal, inventory};
use crate::fleet::{Running, Services, Stop};
use crate::jobs::Store;
use crate::model::{self, Host, ORCHESTRATE, Work};
use crate::persist::{HolderTasks, Persist};

/// How long a connection waits for a later step.
const HOLD_FOR: Duration = Duration::from_secs(600);

impl Job {
    /// Runs orchestration files, as `rsalt-run state.orchestrate` does. `sls` has commas between
    /// their names. It needs the job store.
    ///
    /// The job has one host, the controller, and its states are the steps. It takes [`Job::pillar`],
    /// [`Job::hosts`], [`Job::plan`], and as [`Job::kwarg`] `test`, `exclude`, `saltenv` and
    /// `pillarenv`. A pace or a safeguard is the default for its steps. A state that is not one of
    /// `salt.*` **changes the machine that this program runs on**.
    ///
    /// ```
    /// let release = rsalt_ssh::Job::orchestrate("release")
    ///     .pillar(serde_json::json!({"version": "1.4.2"}));
    /// ```
    pub fn orchestrate(sls: impl Into<String>) -> Self {
        let (function, args) = (ORCHESTRATE.to_owned(), Args::new().arg(sls.into()));
        Self::orchestration(Work::Call { function, args })
    }

    /// By its function, which anyone can type.
    pub(crate) fn is_orchestration(&self) -> bool {
        match (&self.work, &self.earlier) {
            (Work::Collect, Some(earlier)) => earlier.is_orchestration(),
            (work, _) => work.function().starts_with(ORCHESTRATE),
        }
    }

    pub(crate) fn orchestration(work: Work) -> Self {
        let mut job = Self::new("*", work.function());
        (job.work, job.orchestrates) = (work, true);
        job
    }
}

impl Controller {
    /// Makes the controller the job's host. Hosts that it was given are for its steps.
    pub(crate) fn on_itself(&self, mut job: Job) -> Result<Job, Refusal> {
        if let Hosts::Given(hosts) = std::mem::replace(&mut job.hosts, Hosts::Roster) {
            job.inventory = Some(inventory(hosts)?);
        }
        Ok(job.on(vec![Host::controller(&self.config)]))
    }
}

/// An orchestration that has been checked, and may be stored.
pub(super) struct Orchestration {
    controller: Controller,
    /// Its steps take their defaults from it.
    asked: Job,
    /// `None` for a collection.
    request: Option<Request>,
}

impl Orchestration {
    /// It blocks.
    pub fn of(controller: &Controller, job: Job) -> Result<Self, Refusal> {
        if !job.chosen().iter().all(|host| host.is_controller) {
            return Err(Refusal::job(
                "an orchestration takes no target. Run it with: rsalt-run state.orchestrate",
            ));
        }
        if !controller.keeps_jobs() {
            return Err(Refusal::NoStore);
        }
        let request = match &job.work {
            Work::Collect => None,
            work => Some(Request::read(work, &controller.config).map_err(Refusal::job)?),
        };
        if let (Some(_), Some(retry)) = (&request, &job.provenance.retry) {
            undo::check_not_undone(controller, &retry.family)?;
        }
        Ok(Self {
            controller: controller.clone(),
            asked: job,
            request,
        })
    }

    /// `terminate` asks for the work on hosts to be signalled.
    pub fn start(
        mut self,
        job: model::Job,
        store: Store,
        services: &Services,
        terminate: CancellationToken,
    ) -> Running {
        let (running, reporter) = Running::fed_by_hand(services.recorder.clone());
        let handover = services.recorder.as_ref().and_then(|it| it.handover());
        match handover.and_then(|it| it.stop()) {
            Some(Stop::Starting) => reporter.control.stop_starting(),
            Some(Stop::Waiting) => reporter.control.abandon(),
            None => {}
        }
        let runtime = Handle::current();
        let controller = &mut self.controller;
        // What a step or a template reads of other jobs decides what runs.
        let store = store.strict();
        (controller.store, controller.runtime) = (Some(store.clone()), Some(runtime.clone()));
        // On the cluster, a host's next step may well go to another worker.
        let holds_connections =
            !Persist::is_wanted(&controller.config) && controller.lead.is_none();
        let own_holders = holds_connections.then(|| {
            let config = controller.config.with("ssh_persist", HOLD_FOR.as_secs());
            controller.config = Arc::new(config);
            let holders = HolderTasks::private(job.spec.family().as_str());
            controller.holders.insert(holders).clone()
        });
        let conductor = Conductor {
            host: (self.asked.chosen().first().cloned())
                .unwrap_or_else(|| Host::controller(&self.controller.config)),
            memory: Memory::new(
                self.controller.lead.clone(),
                runtime.clone(),
                job.spec.jid.clone(),
            ),
            controller: self.controller,
            asked: self.asked,
            secrets: Arc::clone(&services.secrets),
            snapshot: Arc::clone(&services.snapshot),
            inheritance: services.secrets.of_arguments().clone().into(),
            remarks: Default::default(),
            next_lines: Default::default(),
            job,
            store,
            runtime,
            reporter,
            terminate,
        };
        tokio::spawn(crate::remarks::inherited(
            conductor.see_through(self.request, own_holders),
        ));
        running
    }
}
