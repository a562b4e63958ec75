//! A job's way into the store, and the one rule for a store that is full, locked or damaged.

use std::sync::Arc;
use std::time::Duration;

use super::{Admission, Controller, Job, Refusal, off_thread};
use crate::fleet::JobRecord;
use crate::jobs::{
    Inputs, JobSpec, Provenance, Recorder, Store, StoreError, StoredJob, changes_nothing,
    kept_overrides,
};
use crate::model::{self, Ending, Host, HostResult, Work};

impl Controller {
    /// `None` if the job is to run with no record.
    pub(super) async fn record(
        &self,
        job: &Job,
        settled: &model::Job,
        hosts: &[Host],
    ) -> Result<Option<Recorder>, Refusal> {
        let provenance = match &job.admission {
            Admission::New(provenance) => provenance,
            Admission::Collect(stored) => {
                return Ok(Some(Recorder::resume(self.store()?, &self.config, stored)?));
            }
        };
        let stored = StoredJob::new(settled, self.spec_of(job, settled), provenance.clone());
        match self.begin(stored, hosts).await {
            Err(error) if error.is_outage() && !self.is_seen_only_in_store(provenance) => {
                if !self.may_run_unrecorded(&settled.work) {
                    return Err(StoreError::NotRecorded(Box::new(error)).into());
                }
                log::warn!("this job is not recorded: {error}");
                Ok(None)
            }
            begun => Ok(begun?),
        }
    }

    async fn begin(&self, job: StoredJob, hosts: &[Host]) -> Result<Option<Recorder>, StoreError> {
        let store = match &self.store {
            Some(store) => store.clone(),
            None if self.opens_store && self.keeps_jobs() => {
                let config = Arc::clone(&self.config);
                off_thread(move || Store::open(&config)).await?
            }
            None => return Ok(None),
        };
        let ids = hosts.iter().map(|host| host.id.clone()).collect();
        let recorder = Recorder::begin(&store, &self.config, job, ids).await?;
        // At once, or a job that stops early would leave these as hosts that a retry may run on.
        for host in hosts {
            if let Some(fault) = &host.ruled_out {
                let result = HostResult {
                    host: host.id.clone(),
                    ending: Ending::NotConnected(fault.clone()),
                    attempts: 0,
                    started: jiff::Timestamp::now(),
                    duration: Duration::ZERO,
                    fetched: Vec::new(),
                };
                recorder.keep(Arc::new(result), false).await;
            }
        }
        Ok(Some(recorder))
    }

    fn spec_of(&self, job: &Job, settled: &model::Job) -> JobSpec {
        let overrides = kept_overrides(&self.config, &self.overrides);
        overrides.update(&job.pace.over(&self.config.settings.pace).to_dict());
        let inputs = job.inputs.clone();
        let inputs = inputs.unwrap_or_else(|| Inputs::of(&self.config));
        JobSpec::new(settled, job.inventory.as_ref(), overrides, inputs)
    }

    /// Without the store, the results of these would reach nobody, or the next retry would not
    /// know of them.
    fn is_seen_only_in_store(&self, from: &Provenance) -> bool {
        from.retry.is_some() || from.owner.is_some() || self.config.settings.ssh_async
    }

    /// A shell command is how an operator mends things, so nothing may stand in its way.
    fn may_run_unrecorded(&self, work: &Work) -> bool {
        matches!(work, Work::Raw { .. })
            || changes_nothing(work, &self.config)
            || self.config.settings.ssh_unrecorded
    }
}
