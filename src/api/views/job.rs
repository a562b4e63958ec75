//! `GET /jobs/JID/summary`: one job, its links to others, and what the user can do with it.

use axum::extract::State;
use rsalt_value::{Args, Dict, Value, dict};

use super::hosts::counted;
use crate::api::Server;
use crate::api::access::{Reach, User};
use crate::api::exchange::{Data, Result};
use crate::api::routes::{Name, Shared, named};
use crate::jobs::status::Overview;
use crate::jobs::{Store, StoreError, is_dry_run, plan};
use crate::library::undo::{UNDO, why_no_journal};
use crate::model::{
    Argument, Caution, HostStatus, Inventory, JobSpec, JobState, Pace, PlanRole, Work,
};

pub async fn show(State(server): Shared, user: User, jid: Name) -> Result<Data> {
    let job = server.visible_job(&user, &named(jid)?).await?;
    let summary = server.blocking(move |server| Ok(server.summary(&user, job)?));
    Ok(Data(summary.await?.into()))
}

/// What a list shows of a job.
pub fn entry(store: &Store, overview: &Overview) -> Result<Dict, StoreError> {
    let Overview { job, state, .. } = overview;
    let (call, from) = (&job.call, &job.provenance);
    let named = call.named.iter();
    let cancelled = overview.cancellation.as_ref().map(
        |it| dict! {"by" => &it.by, "time" => it.time.to_string(), "terminate" => it.terminates},
    );
    let is_plan = from.plan == Some(PlanRole::Makes);
    let applied = match &from.plan {
        Some(PlanRole::Applies(plan)) => Some(plan.as_str()),
        _ => None,
    };
    Ok(dict! {
        "jid" => job.jid.as_str(),
        "function" => &call.function,
        "args" => Value::from_iter(call.positional.iter().map(Argument::shown)),
        "kwargs" => Dict::from_iter(named.map(|(name, it)| (name.as_str(), it.shown()))),
        "target" => &job.target,
        "target_type" => &job.target_type,
        "user" => &job.user,
        "source" => if from.owner.is_some() { "api" } else { "cli" },
        "note" => job.provenance.note.as_ref(),
        "started" => job.started.to_string(),
        "ended" => job.ended.map(|time| time.to_string()),
        "state" => state.as_str(),
        "is_paused" => is_paused(overview),
        "dry_run" => is_dry_run(job),
        "cancelled" => cancelled,
        "counts" => counted(&overview.counts),
        "is_plan" => is_plan,
        "applied_by" => store.application(&job.jid)?.map(|it| it.jid.to_string()),
        "plan_expires" => is_plan.then(|| format!("{:.0}", plan::expiry(job))),
        "applies_plan" => applied,
        "retry_of" => from.retry.as_ref().map(|retry| retry.of.as_str()),
        "undo_of" => from.undo_of.as_ref().map(|jid| jid.as_str()),
        "parent" => from.parent.as_ref().map(|parent| parent.jid.as_str()),
        "is_orchestration" => job.is_orchestration(),
        "children" => store.children(&job.jid)?.len(),
    })
}

/// Whether it stands between two stages, in whichever process.
fn is_paused(
    Overview {
        job, state, counts, ..
    }: &Overview,
) -> bool {
    *state == JobState::Running
        && job
            .overrides
            .get("ssh_pause")
            .is_some_and(|it| it.is_truthy())
        && counts.keys().any(|status| status.has_ended())
        && counts.contains_key(&HostStatus::Waiting)
        && !counts.contains_key(&HostStatus::Running)
}

impl Server {
    fn summary(&self, user: &User, job: JobSpec) -> Result<Dict, StoreError> {
        let store = &self.store;
        let overview = Overview::of(store, job)?;
        let job = &overview.job;
        let is_retry = |it: &&JobSpec| it.provenance.retry.iter().any(|it| it.of == job.jid);
        let family = store.family(job.family())?;
        let retries = family.iter().filter(is_retry).map(|it| it.jid.as_str());
        let mut undos = Vec::new();
        for undo in store.undos(&job.jid)? {
            undos.extend((!is_dry_run(&store.job(&undo)?)).then(|| undo.to_string()));
        }
        let is_plan = job.provenance.plan == Some(PlanRole::Makes);
        let is_idle = !overview.state.has_controller();
        let hosts = match is_idle {
            true => store.hosts(&job.jid)?,
            false => Vec::new(),
        };
        let is_uncollected = |is_open: bool| is_open && !job.call.is_raw();
        let uncollected = hosts.iter().filter(|it| is_uncollected(it.is_open)).count();
        let paused = self.paused_at(&job.jid)?;

        // By the function's name alone: to check each host would read the roster at every look.
        let (may_run, may_undo, may_apply) = match job.is_orchestration() {
            true => [self.check_may_orchestrate(user, &job.call.shown()).is_ok(); 3].into(),
            false => {
                let may_run = user.rules.mentions(&job.call.function);
                let may_apply = may_run && is_plan && allows_for_real(user, job);
                (may_run, user.rules.mentions(UNDO), may_apply)
            }
        };
        let may_steer = may_run || user.owns(job);
        let may_start = is_idle && self.check_client("local_async").is_ok();
        let has_journal = match job.is_orchestration() {
            true => {
                is_idle && (self.controller.hosts_with_journals(job)).is_ok_and(|it| !it.is_empty())
            }
            false => hosts.iter().any(|it| it.journal_at.is_some()),
        };
        let is_undoable = has_journal
            && !is_dry_run(job)
            && (job.is_orchestration() || why_no_journal(job, &self.controller.config).is_none());
        let has_changes = overview.counts.contains_key(&HostStatus::Changed);
        let has_work_left = overview.counts.keys().any(|it| !it.is_ok());
        // Only the command line can give input again.
        let is_retriable = has_work_left && !is_plan && !job.has_stdin;
        let may = dict! {
            "cancel" => may_steer && overview.check_can_cancel(false).is_ok(),
            "continue" => may_steer && paused.is_some(),
            "collect" => may_steer && (uncollected > 0 || overview.state == JobState::Interrupted),
            "retry" => may_start && may_run && is_retriable,
            "undo" => may_start && may_undo && is_undoable,
            "apply" => may_start && may_apply && has_changes && plan::check_unused(store, job).is_ok(),
        };
        let summary = entry(store, &overview)?;
        summary.update(&dict! {
            "retried_by" => Value::from_iter(retries),
            "undone_by" => undos,
            "paused" => paused,
            "rollout" => rollout(job),
            "uncollected" => uncollected,
            "secrets" => secrets(job),
            "may" => may,
        });
        Ok(summary)
    }
}

/// Whether a rule admits the plan's arguments in a real run. A secret one is not known until then.
fn allows_for_real(user: &User, plan: &JobSpec) -> bool {
    let Ok((work, _)) = plan.call.with_secrets(Args::new(), |_| Err(())) else {
        return true;
    };
    [None, Some(false)].into_iter().any(|test| {
        let mut work = work.clone();
        if let Work::Call { args, .. } = &mut work {
            args.named.shift_remove("test");
            args.named
                .extend(test.map(|test| ("test".to_owned(), test.into())));
        }
        !matches!(user.rules.reach(&work), Reach::Within(targets) if targets.is_empty())
    })
}

/// Under the names of a request's fields.
fn rollout(job: &JobSpec) -> Dict {
    let names = Pace::NAMES.iter().chain(&Caution::NAMES);
    let field = |name: &&'static str| {
        let value = job.overrides.get(name).filter(Value::is_truthy)?;
        Some((name.strip_prefix("ssh_")?, value))
    };
    let fields = Dict::from_iter(names.filter_map(field));
    fields.extend(job.health.as_ref().map(|it| ("health", it.shown())));
    fields
}

/// What was not stored, and must be given again.
fn secrets(job: &JobSpec) -> Dict {
    let is_secret = |argument: &Argument| argument.plain().is_none();
    let places = (1_usize..).zip(&job.call.positional);
    let names = job.call.named.iter().filter(|(_, it)| is_secret(it));
    dict! {
        "arg" => Value::from_iter(places.filter(|(_, it)| is_secret(it)).map(|(place, _)| place)),
        "kwarg" => Value::from_iter(names.map(|(name, _)| name.as_str())),
        "hosts" => job.inventory.as_ref().and_then(Inventory::first_secret).is_some(),
        "health" => job.health.as_ref().is_some_and(is_secret),
    }
}
