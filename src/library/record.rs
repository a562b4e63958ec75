//! A job's description and its way into the store, with the one rule for a store that cannot be used.

use std::sync::Arc;

use super::{Controller, Job, Refusal, off_thread, settings};
use crate::jobs::{self, Recorder, StoreError, changes_nothing, effect_of, kept_overrides};
use crate::model::{
    self, Argument, CallSpec, Caution, Host, Inventory, JobSpec, Provenance, Safeguards, Work,
};
use crate::secrets::passwords_in;

impl Controller {
    /// A collection has the description of the job that it collects.
    pub(super) fn describe(
        &self,
        job: &Job,
        hosts: &[Host],
        safeguards: &Safeguards,
    ) -> Arc<JobSpec> {
        if let (Work::Collect, Some(earlier)) = (&job.work, &job.earlier) {
            return Arc::clone(earlier);
        }
        let overrides = kept_overrides(&self.config, &self.overrides);
        let (pace, effect) = match job.makes_plan() {
            true => (
                job.pace.over(&self.config.settings.pace),
                model::Effect::StateRun,
            ),
            false => (
                settings::pace(&self.config, job),
                effect_of(&job.work, &self.config),
            ),
        };
        overrides.update(&pace.to_dict());
        overrides.update(&Caution::stored(safeguards, effect));
        let secrets_in = |work: &Work| {
            let inherited = &job.secrets;
            [
                &passwords_in(work, hosts)[..],
                &inherited.everywhere,
                &inherited.when_stored,
            ]
            .concat()
        };
        let health = safeguards.health.as_ref().map(|check| {
            Argument::of_command(&check.command, &secrets_in(&Work::shell(&check.command)))
        });
        let call = CallSpec::of(&job.work, &secrets_in(&job.work));
        let usual = JobSpec::new(call, job.user.clone().unwrap_or_else(model::operator));
        Arc::new(JobSpec {
            jid: job.jid.clone().unwrap_or(usual.jid),
            target: job.target.expression.clone(),
            target_type: job.target.kind.as_str().to_owned(),
            is_on_controller: hosts.iter().any(|host| host.is_controller),
            inventory: job.inventory.as_ref().map(Inventory::of),
            overrides,
            health,
            has_stdin: job.feed.stdin.is_some(),
            inputs: self.inputs_for(job).or_else(|| Some(self.own_inputs())),
            provenance: Provenance {
                note: self.note_of(job).map(|note| {
                    Argument::of_command(&note, &passwords_in(&Work::shell(&note), hosts))
                        .shown()
                        .to_string()
                }),
                ..job.provenance.clone()
            },
            ..usual
        })
    }

    /// A retry has the note of its job, and a plan's application that of the plan, unless it is given one.
    pub(super) fn note_of(&self, job: &Job) -> Option<String> {
        let repeated = (job.earlier.as_ref()).filter(|_| job.provenance.undo_of.is_none());
        let inherited = repeated.and_then(|earlier| earlier.provenance.note.as_ref());
        let given = (job.provenance.note.as_ref()).or(self.config.settings.ssh_note.as_ref());
        let note = given.or(inherited)?.trim();
        (!note.is_empty()).then(|| note.to_owned())
    }

    /// `None` if the job is to run with no record.
    pub(super) async fn record(
        &self,
        job: &model::Job,
        hosts: &[Host],
    ) -> Result<Option<Recorder>, Refusal> {
        if let Work::Collect = job.work {
            return Ok(Some(Recorder::resume(
                self.store()?,
                &self.config,
                &job.spec,
            )?));
        }
        match self.begin(job, hosts).await {
            Err(error)
                if error.is_outage()
                    && !job.spec.is_orchestration()
                    && !self.is_seen_only_in_store(&job.spec.provenance) =>
            {
                if !self.may_run_unrecorded(&job.work) {
                    return Err(StoreError::NotRecorded(Box::new(error)).into());
                }
                log::warn!("this job is not recorded: {error}");
                Ok(None)
            }
            begun => Ok(begun?),
        }
    }

    async fn begin(
        &self,
        job: &model::Job,
        hosts: &[Host],
    ) -> Result<Option<Recorder>, StoreError> {
        let store = match &self.store {
            Some(store) => store.clone(),
            None if self.opens_store && self.keeps_jobs() => {
                let config = Arc::clone(&self.config);
                off_thread(move || jobs::open_store(&config)).await?
            }
            None => return Ok(None),
        };
        let ids = hosts.iter().map(|host| host.id.clone()).collect();
        let recorder = Recorder::begin(&store, &self.config, &job.spec, ids).await?;
        recorder.expect(job, Vec::from_iter(hosts)).await?;
        Ok(Some(recorder))
    }

    /// Without the store, the results of these would reach nobody, or the next retry would not
    /// know of them.
    fn is_seen_only_in_store(&self, from: &Provenance) -> bool {
        from.retry.is_some()
            || from.plan.is_some()
            || from.parent.is_some()
            || from.owner.is_some()
            || self.config.settings.ssh_async
    }

    /// A shell command is how an operator mends things, so nothing may stand in its way.
    fn may_run_unrecorded(&self, work: &Work) -> bool {
        matches!(work, Work::Raw { .. })
            || changes_nothing(work, &self.config)
            || self.config.settings.ssh_unrecorded
    }
}
