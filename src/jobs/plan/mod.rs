//! Plans in the job store: reading one, and whether it may still be applied. All of this blocks.

mod details;
mod grouping;
mod of_steps;

use std::collections::HashMap;

use jiff::Timestamp;
use rsalt_wire::{HostPlan, Jid};

use self::grouping::Grouping;
use super::store::Result;
use super::{Store, StoreError, check_vouched};
use crate::model::{JobSpec, PLAN_LIFE, Plan, PlanRole};

#[derive(Clone, Debug, thiserror::Error)]
pub enum PlanError {
    #[error("job {0} is not a plan; make one with --plan")]
    NotAPlan(Jid),
    #[error("plan {0} is still being made")]
    Unfinished(Jid),
    #[error("plan {0} has expired, as plans do after 7 days; make a new one")]
    Expired(Jid),
    #[error(
        "plan {plan} was applied by job {by}, and a plan is used once. Make a new one, or finish that job with: rsalt-ssh --retry-failed {by}"
    )]
    Used { plan: Jid, by: Jid },
    #[error("plan {0} only shows what an undo would do; to do it, run --undo without --plan")]
    OfUndo(Jid),
    #[error("plan {plan} is one step of plan {whole}, and is applied only with it")]
    OfStep { plan: Jid, whole: Jid },
}

pub fn read(store: &Store, job: &JobSpec) -> Result<Plan> {
    check_is_plan(job)?;
    let mut grouping = Grouping::new(!is_undo(job));
    let found = if job.is_orchestration() {
        of_steps::read(store, job)?
    } else {
        for host in store.hosts(&job.jid)? {
            grouping.add(&host.id, store.result(&host)?);
        }
        grouping.finish()
    };
    Ok(Plan {
        jid: job.jid.to_string(),
        function: job.call.function.clone(),
        arguments: (job.call.positional.iter().map(|it| it.shown().to_string())).collect(),
        target: job.target.clone(),
        expires: format!("{:.0}", expiry(job)),
        applied_by: store.application(&job.jid)?.map(|it| it.jid.to_string()),
        ..found
    })
}

/// As [`read`], for a plan that may be applied now.
pub fn read_unused(store: &Store, job: &JobSpec) -> Result<Plan> {
    check_unused(store, job)?;
    read(&store.strict(), job)
}

/// The store has the last word on "once".
pub fn check_unused(store: &Store, job: &JobSpec) -> Result<()> {
    check_vouched(job)?;
    check_is_alive(job)?;
    let jid = job.jid.clone();
    if let Some(parent) = &job.provenance.parent {
        let whole = parent.jid.clone();
        return Err(PlanError::OfStep { plan: jid, whole }.into());
    }
    if is_undo(job) {
        return Err(PlanError::OfUndo(jid).into());
    }
    if job.ended.is_none() && store.is_claimed(&jid) {
        return Err(PlanError::Unfinished(jid).into());
    }
    match store.application(&jid)? {
        Some(by) => Err(PlanError::Used {
            plan: jid,
            by: by.jid,
        }
        .into()),
        None => Ok(()),
    }
}

/// What each of these hosts is to be held to.
pub fn of_hosts(
    store: &Store,
    jid: &Jid,
    is_wanted: &dyn Fn(&str) -> bool,
) -> Result<HashMap<String, HostPlan>> {
    let store = store.strict();
    let job = store.job(jid).map_err(|error| match error {
        StoreError::Unknown(jid) => PlanError::Expired(jid).into(),
        other => other,
    })?;
    check_is_alive(&job)?;
    let mut plans = HashMap::new();
    for host in store.hosts(jid)?.iter().filter(|it| is_wanted(&it.id)) {
        let plan = store.result(host)?.and_then(|done| done.plan);
        if let Some(mut plan) = plan {
            // They are for the reviewer alone.
            plan.new_files = Vec::new();
            plans.insert(host.id.clone(), *plan);
        }
    }
    Ok(plans)
}

/// An undo makes its own check of what has moved, so its plan is only a view.
pub fn is_undo(job: &JobSpec) -> bool {
    crate::model::is_undo(&job.call.function)
}

fn check_is_plan(job: &JobSpec) -> Result<(), PlanError> {
    match job.provenance.plan {
        Some(PlanRole::Makes) => Ok(()),
        _ => Err(PlanError::NotAPlan(job.jid.clone())),
    }
}

fn check_is_alive(job: &JobSpec) -> Result<(), PlanError> {
    check_is_plan(job)?;
    match Timestamp::now() < expiry(job) {
        true => Ok(()),
        false => Err(PlanError::Expired(job.jid.clone())),
    }
}

pub fn expiry(job: &JobSpec) -> Timestamp {
    job.started.checked_add(PLAN_LIFE).unwrap_or(Timestamp::MAX)
}
