//! Applies a plan for a user.

use std::sync::Arc;

use rsalt_value::{Dict, dict};

use super::Intent;
use super::retry::supply_secrets;
use crate::api::Server;
use crate::api::access::{Reach, User};
use crate::api::exchange::{Problem, Result};
use crate::api::order;
use crate::jobs::plan;
use crate::library::Job;
use crate::model::{JobSpec, PlanRole, Work};

/// The fields of a job that the plan has settled.
const SETTLED: [&str; 6] = ["tgt", "tgt_type", "expr_form", "fun", "raw_shell", "plan"];

impl Server {
    /// `fields` are those of a job. They set its pace, and give the plan's secrets again.
    pub(in crate::api) async fn apply_plan(
        self: &Arc<Self>,
        user: User,
        mut stored: JobSpec,
        fields: Dict,
    ) -> Result<Dict> {
        if let Some(name) = SETTLED.iter().find(|name| fields.contains_key(name)) {
            return Err(Problem::invalid(format!("the plan has settled `{name}`")));
        }
        let intent = Intent::take(&fields)?;
        // With the jid in it, an idempotency key stands for this plan alone.
        fields.update(&dict! {"tgt" => stored.jid.as_str(), "fun" => &stored.call.function});
        let asked = order::job(&fields)?;
        let receipt = asked.provenance.receipt.clone();
        if let Some(earlier) = self.repeated(&user, receipt.clone()).await? {
            return Ok(earlier.to_dict());
        }
        let (asker, given) = (user.clone(), order::arguments(&fields)?);
        let job = self.blocking(move |server| {
            let ids = plan::read_unused(&server.store, &stored)?.changed;
            supply_secrets(&mut stored.inventory, asked.inventory.clone())?;
            let work = server
                .same_again(&stored, given, None, "rsalt-ssh --apply-plan")?
                .work;
            let job = asked.applying(&stored, work);
            let hosts = server.permitted_hosts(&asker, &job, Some(&ids[..]), &mut None)?;
            Ok((asker.asking_for(job.on(hosts)), ids))
        });
        let started = match job.await {
            Ok((job, ids)) => self.preview_or_launch(&intent, job, &ids).await,
            Err(problem) => Err(problem),
        };
        // Of two requests that come at once with one key, the later finds the plan used.
        match started {
            Ok(reply) => Ok(reply),
            Err(problem) => Ok(self
                .repeated(&user, receipt)
                .await?
                .ok_or(problem)?
                .to_dict()),
        }
    }

    /// A rule that lists arguments need not list the `test` that a plan adds: who may run a job may
    /// plan it, and apply the plan.
    pub(super) fn as_rules_see_it(&self, user: &User, job: &Job) -> Work {
        let mut work = job.work.clone();
        let is_no_more = job.plan_role().is_some_and(|role| {
            // With that setting, the job without `test` would be a dry run.
            role == PlanRole::Makes || !self.controller.config.settings.test
        });
        let is_unlisted = matches!(user.rules.reach(&work), Reach::Within(it) if it.is_empty());
        if is_no_more
            && is_unlisted
            && let Work::Call { args, .. } = &mut work
        {
            args.named.shift_remove("test");
        }
        work
    }
}
