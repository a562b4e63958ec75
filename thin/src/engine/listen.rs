//! `listen`: reactions that wait until every other state has run.

use rsalt_sls::compile::RequisiteKind;
use rsalt_value::{Dict, dict};

use super::task::{Step, Tasks};

/// A step for each state that listens to one that changed. `changed` takes the reaction and
/// the state that it listens to.
pub fn steps(tasks: &Tasks, run: &[Step], changed: impl Fn(Step, usize) -> bool) -> Vec<Step> {
    let mut due = Vec::new();
    for step in run {
        let Step::Run(index) = *step else { continue };
        let chunk = tasks[index].chunk;
        let heard = chunk
            .requisites
            .iter()
            .filter(|it| it.kind == RequisiteKind::Listen);
        if let Some(first) = heard
            .map(|it| it.target)
            .filter(|target| changed(Step::Listen(index), *target))
            .min()
        {
            // Reactions come in the order of the states that say `listen` or `listen_in`.
            due.push((
                if chunk.low.contains_key("listen") {
                    index
                } else {
                    first
                },
                index,
            ));
        }
    }
    due.sort_unstable();
    due.into_iter()
        .map(|(_, index)| Step::Listen(index))
        .collect()
}

/// A tag and a failed entry for each target of `listen` that does not exist.
pub fn errors(tasks: &Tasks, run: &[Step]) -> Vec<(String, Dict)> {
    let missing = run
        .iter()
        .flat_map(|step| &tasks[step.task()].chunk.missing_listens);
    let error = |state: &str, name: &str| {
        let tag = format!("Listen_Error_|-listen_{name}_|-listen_{state}_|-Listen_Error");
        let entry = dict! {
            "comment" => format!("Referenced state {state}: {name} does not exist"),
            "name" => format!("listen_{state}:{name}"),
            "result" => false,
            "changes" => Dict::new(),
        };
        (tag, entry)
    };
    missing
        .map(|target| error(&target.state, &target.name))
        .collect()
}
