//! Holds an orchestration to its plan: the same steps, on the same hosts, each with its own plan.

use std::collections::{HashMap, HashSet};

use rsalt_diagnostic::{Diagnostic, Diagnostics};
use rsalt_sls::Chunk;
use rsalt_tree::Digest;
use rsalt_value::Value;
use rsalt_wire::Jid;

use super::conductor::Conductor;
use crate::jobs::StoreError;
use crate::jobs::steps::StoredSteps;
use crate::model::{ListedStep, PlanRole, PlannedStep};

/// The plan that is being applied. Its maps go by the keys of steps.
pub(super) struct Review {
    steps: Vec<ListedStep>,
    pub hosts: HashMap<String, HashSet<String>>,
    pub plans: HashMap<String, Jid>,
}

impl Review {
    pub fn of(Conductor { job, store, .. }: &Conductor) -> Result<Option<Self>, StoreError> {
        let Some(PlanRole::Applies(plan)) = &job.spec.provenance.plan else {
            return Ok(None);
        };
        let stored = StoredSteps::of(store, plan)?.steps;
        let targeted = stored.iter().filter_map(|step| {
            Some((
                step.listed.key.clone(),
                HashSet::from_iter(step.hosts.clone()?),
            ))
        });
        let children = store.children(plan)?.into_iter();
        let plans = children.filter(|child| child.provenance.plan == Some(PlanRole::Makes));
        Ok(Some(Self {
            hosts: targeted.collect(),
            plans: plans
                .filter_map(|it| Some((it.provenance.parent?.step, it.jid)))
                .collect(),
            steps: stored
                .into_iter()
                .map(|it| it.listed)
                .filter(|it| it.planned.is_some())
                .collect(),
        }))
    }
}

/// `None` unless the job makes or applies a plan. A secret is no part of the seal, where it could be
/// guessed from it.
pub(super) fn planned(conductor: &Conductor, chunk: &Chunk) -> Option<PlannedStep> {
    conductor.job.spec.provenance.plan.as_ref()?;
    let low = conductor.secrets.without_secrets(&Value::from(&chunk.low));
    let whole = format!("{} {:?}", low.repr(), chunk.requisites);
    let mut arguments = chunk.arguments().entries();
    arguments.retain(|(name, _)| name.as_str() != Some("name"));
    let shown = |(name, value): (Value, Value)| {
        let text = match name.as_str() {
            Some("pillar") => rsalt_secrets::MASK.to_owned(),
            _ => conductor
                .secrets
                .for_log(&conductor.secrets.without_secrets(&value).to_string()),
        };
        (name.to_string(), text)
    };
    Some(PlannedStep {
        seal: hex::encode(Digest::of(whole.as_bytes()).0),
        arguments: arguments.into_iter().map(shown).collect(),
    })
}

pub(super) fn check_unmoved(
    review: Option<&Review>,
    now: &[ListedStep],
) -> Result<(), Diagnostics> {
    let Some(Review { steps: then, .. }) = review else {
        return Ok(());
    };
    let seal = |step: Option<&ListedStep>| Some(step?.planned.as_ref()?.seal.clone());
    let mut places = 0..now.len().max(then.len());
    let moved = places.find(|place| seal(now.get(*place)) != seal(then.get(*place)));
    match moved.and_then(|place| now.get(place).or(then.get(place))) {
        Some(ListedStep { label, .. }) => Err(Diagnostic::error(format!(
            "The step '{}' is not as it was planned, so no step ran. Make a new plan",
            label.id
        ))
        .into()),
        None => Ok(()),
    }
}
