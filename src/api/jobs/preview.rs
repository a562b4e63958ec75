//! Says which hosts a request would touch, and holds the real request to them.

use std::collections::HashSet;
use std::sync::Arc;

use rsalt_tree::Digest;
use rsalt_value::{Dict, Value, dict};

use crate::api::Server;
use crate::api::access::User;
use crate::api::exchange::{Problem, Result};
use crate::api::order::{flag, typed};
use crate::jobs::effect_of;
use crate::library::{Job, settings};
use crate::model::{Cause, Effect};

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

    /// Fails if the job's hosts are not those that the user saw.
    pub fn check(&self, job: &Job) -> Result<()> {
        let ids = reached(job);
        match &self.expected {
            Some(expected) if *expected != seal(&ids) => Err(Problem::conflict(format!(
                "the hosts are no longer those of the preview (there are now {}), so nothing has started; preview it again",
                ids.len()
            ))),
            _ => Ok(()),
        }
    }
}

impl Server {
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
        intent.check(&job)?;
        match (intent.is_preview, job.chosen().is_empty()) {
            (true, _) => self.preview(&job, meant),
            (false, true) => Ok(dict! {"jid" => (), "minions" => Vec::<Value>::new()}),
            (false, false) => Ok(self.launch(job).await?.to_dict()),
        }
    }

    pub(super) fn preview(&self, job: &Job, meant: &[String]) -> Result<Dict> {
        let today = &self.controller.config;
        let own = job.inputs().map(|inputs| inputs.over(today));
        let config = own.as_ref().unwrap_or(today);
        settings::policy(config, job)?;
        let ids = reached(job);
        let of_steps = match (&job.earlier, job.is_orchestration()) {
            (Some(stored), true) if job.provenance.retry.is_none() && !meant.is_empty() => {
                Some(meant.to_vec())
            }
            (Some(stored), true) if !ids.is_empty() => {
                Some(self.controller.hosts_of_steps(stored, job)?)
            }
            _ => None,
        };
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
            "minions" => of_steps.map_or_else(|| Value::from_iter(ids.iter().copied()), Value::from),
            "expect" => seal(&ids),
            "dry_run" => job.makes_plan() || effect_of(&job.work, config) == Effect::DryRun,
            "subset" => subset.map(|share| share.of(ids.len()).min(ids.len())),
            "untouched" => Vec::<Value>::new(),
            "left_out" => Vec::<Value>::new(),
            "not_in_roster" => missing,
            "ruled_out" => ruled_out,
        })
    }
}

fn reached(job: &Job) -> Vec<&str> {
    let hosts = job.chosen().iter().filter(|host| host.ruled_out.is_none());
    hosts.map(|host| host.id.as_str()).collect()
}

fn seal(ids: &[&str]) -> String {
    let mut ids = ids.to_vec();
    ids.sort_unstable();
    Digest::of(ids.join("\0").as_bytes()).to_string()
}
