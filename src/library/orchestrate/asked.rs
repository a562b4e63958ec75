//! What a lead needs to know of an orchestration, beyond the job that it was sent.

use std::time::Duration;

use rsalt_value::Dict;
use serde::{Deserialize, Serialize};

use super::Orchestration;
use crate::library::{Controller, Job, Refusal};
use crate::model::{self, Caution, Host, Pace, Share, TargetKind};
use crate::roster::Target;

/// The defaults of its steps. They may hold secrets.
#[derive(Clone, Serialize, Deserialize)]
pub(in crate::library) struct Asked {
    target: (String, String, String),
    /// The pace and the safeguards, as settings.
    settings: Dict,
    subset: Option<Share>,
    retries: Option<u32>,
    login_timeout: Option<Duration>,
    inventory: Option<Dict>,
    streams: bool,
    repeats_unknown: bool,
}

impl Orchestration {
    pub fn for_lead(&self) -> Asked {
        let (job, target) = (&self.asked, self.asked.target.clone());
        let settings = job.pace.to_dict();
        settings.update(&job.caution.to_dict());
        Asked {
            target: (
                target.kind.as_str().to_owned(),
                target.expression,
                target.delimiter,
            ),
            settings,
            subset: job.pace.clone().take_subset().unwrap_or_default(),
            retries: job.retries,
            login_timeout: job.login_timeout,
            inventory: job.inventory.clone(),
            streams: job.streams,
            repeats_unknown: job.repeats_unknown,
        }
    }

    /// Its submitter has made the checks that need the store.
    pub fn led(
        controller: &Controller,
        job: &model::Job,
        hosts: &[Host],
        asked: Asked,
    ) -> Result<Self, Refusal> {
        let (kind, expression, delimiter) = asked.target;
        let target = Target {
            kind: TargetKind::named(&kind).unwrap_or(TargetKind::Glob),
            expression,
            delimiter,
        };
        let mut pace = Pace::of(&asked.settings);
        asked
            .subset
            .into_iter()
            .for_each(|it| pace.set_subset(Ok(it)));
        let whole = Job {
            target,
            pace,
            caution: Caution::of(&asked.settings),
            retries: asked.retries,
            login_timeout: asked.login_timeout,
            inventory: asked.inventory,
            streams: asked.streams,
            repeats_unknown: asked.repeats_unknown,
            ..Job::orchestration(job.work.clone())
        };
        let hosts = hosts.iter().map(|it| controller.itself_as(&it.id));
        Self::of(controller, whole.on(hosts.collect()))
    }
}
