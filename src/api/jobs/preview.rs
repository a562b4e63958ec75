//! Says which hosts a request would touch, and holds the real request to them.

use std::collections::HashSet;
use std::sync::Arc;

use indexmap::IndexSet;
use rsalt_tree::Digest;
use rsalt_value::{Dict, Value, dict};

use crate::api::Server;
use crate::api::access::User;
use crate::api::exchange::{Problem, Result};
use crate::api::order::{flag, typed};
use crate::jobs::effect_of;
use crate::library::orchestrate::Forecast;
use crate::library::{Job, settings};
use crate::model::{Cause, Effect, JobSpec, ORCHESTRATE_UNDO};

/// What a request's `preview` and `expect` ask for.
#[derive(Clone, Default)]
pub struct Intent {
    pub is_preview: bool,
    expected: Option<String>,
}

impl Intent {
    /// Takes its fields out, so that code which does not heed them refuses them as unknown.
    pub fn take(fields: &Dict) -> Result<Self> {
        let text = |value: &Value| value.as_str().map(str::to_owned);
        let intent = Self {
            is_preview: flag(fields, "preview")?,
            expected: typed(fields, "expect", "the text that a preview gave", text)?,
        };
        fields.remove("preview");
        fields.remove("expect");
        if intent.is_preview {
            // The job that an earlier request started is no answer to a preview.
            fields.remove("idempotency_key");
        }
        Ok(intent)
    }
}

impl Server {
    /// Fails if the job's hosts are not those that the user saw. It blocks.
    pub(super) fn check_expected(
        &self,
        intent: &Intent,
        job: &Job,
        meant: &[String],
    ) -> Result<()> {
        let Some(expected) = &intent.expected else {
            return Ok(());
        };
        let reached = self.reached(job, meant)?;
        match *expected == seal(&reached) {
            true => Ok(()),
            false => Err(Problem::conflict(format!(
                "the hosts are no longer those of the preview (there are now {}), so nothing has started; preview it again",
                reached.hosts.len()
            ))),
        }
    }

    /// For an orchestration, the hosts of its steps.
    fn reached(&self, job: &Job, meant: &[String]) -> Result<Forecast> {
        let own = job.chosen().iter().filter(|host| host.ruled_out.is_none());
        let own = IndexSet::<String>::from_iter(own.map(|host| host.id.clone()));
        let (controller, is_retry) = (&self.controller, job.provenance.retry.is_some());
        let of_steps = |retried: Option<&JobSpec>| -> Result<Forecast> {
            let mut forecast = controller.forecast(job, retried)?;
            // Whatever else it reaches, it runs on the controller.
            if forecast.hosts.is_empty() {
                forecast.hosts.clone_from(&own);
            }
            Ok(forecast)
        };
        let is_undo = job.work.function() == ORCHESTRATE_UNDO;
        let hosts = match &job.earlier {
            _ if !job.is_orchestration() || own.is_empty() => own.clone(),
            Some(stored) if is_undo && is_retry => match &stored.provenance.undo_of {
                Some(undone) => return Ok(controller.forecast_of_undo(&self.store.job(undone)?)?),
                None => own.clone(),
            },
            Some(stored) if is_retry => return of_steps(Some(stored)),
            Some(_) if !meant.is_empty() => meant.iter().cloned().collect(),
            Some(stored) => return Ok(controller.forecast_of_undo(stored)?),
            None if job.makes_plan() => own.clone(),
            None => return of_steps(None),
        };
        Ok(Forecast {
            hosts,
            ..Forecast::default()
        })
    }

    pub(in crate::api) async fn preview_new(
        self: &Arc<Self>,
        user: User,
        job: Job,
    ) -> Result<Dict> {
        self.blocking(move |server| server.preview(&server.prepare(&user, job, &mut None)?, &[]))
            .await
    }

    /// The preview, or the job that was started, or neither if it has no hosts. `meant` are the
    /// hosts that were looked for in the roster.
    pub(in crate::api) async fn preview_or_launch(
        self: &Arc<Self>,
        intent: &Intent,
        job: Job,
        meant: &[String],
    ) -> Result<Dict> {
        let (intent, meant) = (intent.clone(), meant.to_vec());
        let checked = self.blocking(move |server| {
            server.check_expected(&intent, &job, &meant)?;
            let preview = intent.is_preview.then(|| server.preview(&job, &meant));
            Ok((preview.transpose()?, job))
        });
        match checked.await? {
            (Some(preview), _) => Ok(preview),
            (None, job) if job.chosen().is_empty() => {
                Ok(dict! {"jid" => (), "minions" => Vec::<Value>::new()})
            }
            (None, job) => Ok(self.launch(job).await?.to_dict()),
        }
    }

    pub(super) fn preview(&self, job: &Job, meant: &[String]) -> Result<Dict> {
        let today = &self.controller.config;
        self.controller.check_earlier(job)?;
        let own = self.controller.inputs_for(job).map(|it| it.over(today));
        let config = own.as_ref().unwrap_or(today);
        settings::policy(config, job)?;
        let reached = self.reached(job, meant)?;
        let ids = &reached.hosts;
        let subset = job.pace.clone().take_subset();
        let subset = subset.map_err(Problem::invalid)?;

        let found = HashSet::<_>::from_iter(job.chosen().iter().map(|host| &host.id));
        let mut missing = Vec::from_iter(
            meant
                .iter()
                .filter(|id| !found.contains(id) && !job.is_orchestration())
                .cloned(),
        );
        let ruled_out = Dict::new();
        for host in job.chosen() {
            match &host.ruled_out {
                Some(fault) if fault.cause == Cause::NotInRoster => missing.push(host.id.clone()),
                fault => ruled_out.extend(fault.as_ref().map(|it| (&host.id, &it.message))),
            }
        }
        Ok(dict! {
            "minions" => Value::from_iter(ids),
            "open_steps" => Value::from_iter(&reached.open_steps),
            "expect" => seal(&reached),
            "dry_run" => job.makes_plan() || effect_of(&job.work, config) == Effect::DryRun,
            "subset" => subset.map(|share| share.of(ids.len()).min(ids.len())),
            "untouched" => Vec::<Value>::new(),
            "left_out" => Vec::<Value>::new(),
            "not_in_roster" => missing,
            "ruled_out" => ruled_out,
        })
    }
}

fn seal(reached: &Forecast) -> String {
    let all = reached.hosts.iter().chain(&reached.open_steps);
    let mut names = Vec::from_iter(all.map(String::as_str));
    names.sort_unstable();
    Digest::of(names.join("\0").as_bytes()).to_string()
}
