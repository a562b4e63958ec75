//! The plan of an orchestration: those of its steps, one after the other.

use indexmap::IndexSet;
use rsalt_result::{NoUndo, Unpredictable};

use super::grouping::error_text;
use crate::jobs::Store;
use crate::jobs::steps::{StoredStep, StoredSteps};
use crate::jobs::store::Result;
use crate::model::{
    ChangeDetail, JobSpec, Plan, PlanNotice, PlanRole, PlannedChange, WATCHED_STEP,
};

const CHANGED_TWICE: &str =
    "More than one step changes it. Each step's changes are shown as if no other had run";
const MAY_RUN: &str = "It runs only if its requisites call for it, and is then held to no dry run.";

pub fn read(store: &Store, job: &JobSpec) -> Result<Plan> {
    let (mut plan, own) = (Plan::default(), store.hosts(&job.jid)?);
    let controller = Vec::from_iter(own.iter().map(|host| host.id.clone()));
    let (mut changed, mut unchanged) = (IndexSet::new(), IndexSet::new());
    let (mut by_states, mut twice) = (IndexSet::new(), IndexSet::new());
    let mut children = store.children(&job.jid)?;
    children.retain(|child| child.provenance.plan == Some(PlanRole::Makes));
    for step in StoredSteps::of(store, &job.jid)?.steps {
        let is_its = |child: &&JobSpec| {
            (child.provenance.parent.as_ref()).is_some_and(|it| it.step == step.listed.key)
        };
        let mut entry = entry_of(&step, &controller);
        if let Some(child) = children.iter().find(is_its) {
            let mut part = super::read(store, child)?;
            part.changes.retain(|it| it.id != WATCHED_STEP);
            let of_step = |change| PlannedChange {
                step: Some(step.listed.label.id.clone()),
                ..change
            };
            entry
                .details
                .retain(|it| it.path.iter().any(|name| name.ends_with("_each")));
            if !entry.details.is_empty() {
                entry.comment = Some("Each host is wrapped in these:".to_owned());
                plan.changes.push(entry);
            }
            plan.changes.extend(part.changes.into_iter().map(of_step));
            plan.failures.extend(part.failures.into_iter().map(of_step));
            plan.errors.extend(part.errors);
            add_new(&mut plan.unreachable, part.unreachable);
            add_new(&mut plan.warnings, part.warnings);
            changed.extend(part.changed.iter().cloned());
            if !child.is_on_controller {
                unchanged.extend(part.unchanged);
                twice.extend(
                    part.changed
                        .into_iter()
                        .filter(|it| !by_states.insert(it.clone())),
                );
            }
            continue;
        }
        let Some(result) = step.result else { continue };
        if result.failed() {
            if entry.hosts.is_empty() {
                entry.hosts.clone_from(&controller);
            }
            entry.comment = Some(result.comment);
            plan.failures.push(entry);
        } else if result.result.is_none() || result.was_held_back || result.skips_watch {
            let is_certain = result.result.is_none();
            changed.extend(entry.hosts.iter().filter(|_| is_certain).cloned());
            entry.comment = Some(if is_certain {
                result.comment
            } else {
                MAY_RUN.to_owned()
            });
            let (no_undo, why) = match entry.function.as_str() {
                "salt.function" | "salt.runner" | "salt.parallel_runners" => {
                    (Some(NoUndo::Function), Unpredictable::Function)
                }
                _ => (None, Unpredictable::DependsOnEarlier),
            };
            entry.cannot_be_undone = no_undo.map(|it| it.as_str().to_owned());
            entry.cannot_be_predicted = Some(why.as_str().to_owned());
            plan.changes.push(entry);
        }
    }
    for host in &own {
        match store.result(host)? {
            Some(done) if done.value.as_dict().is_some() => {}
            done => plan.errors.push(PlanNotice {
                message: done.map_or("It has not ended".to_owned(), |it| error_text(&it.value)),
                hosts: controller.clone(),
            }),
        }
    }
    if !twice.is_empty() && !super::is_undo(job) {
        let (message, hosts) = (CHANGED_TWICE.to_owned(), Vec::from_iter(twice));
        plan.warnings.push(PlanNotice { message, hosts });
    }
    if changed.is_empty() {
        plan.changes.clear();
    }
    plan.unchanged = unchanged.difference(&changed).cloned().collect();
    plan.changed = changed.into_iter().collect();
    Ok(plan)
}

/// The step itself, with its arguments.
fn entry_of(step: &StoredStep, controller: &[String]) -> PlannedChange {
    let label = step.listed.label.clone();
    let arguments = step.listed.planned.iter().flat_map(|it| &it.arguments);
    let detail = |(name, text): &(String, String)| ChangeDetail {
        path: vec![name.clone()],
        text: text.clone(),
        is_diff: false,
    };
    PlannedChange {
        step: None,
        function: label.function,
        id: label.id,
        name: label.name,
        comment: None,
        details: arguments.map(detail).collect(),
        cannot_be_undone: None,
        cannot_be_predicted: None,
        hosts: step.hosts.clone().unwrap_or_else(|| controller.to_vec()),
    }
}

fn add_new(all: &mut Vec<PlanNotice>, notices: Vec<PlanNotice>) {
    for notice in notices {
        match all.iter_mut().find(|it| it.message == notice.message) {
            Some(known) => {
                let hosts =
                    IndexSet::<String>::from_iter(known.hosts.drain(..).chain(notice.hosts));
                known.hosts.extend(hosts);
            }
            None => all.push(notice),
        }
    }
}
