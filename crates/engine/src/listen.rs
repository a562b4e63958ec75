//! `listen`: reactions that wait until every other state has run.

use rsalt_result::{StateKey, StateResult};
use rsalt_sls::compile::{Chunk, MissingListen, RequisiteKind};

use crate::Step;

/// A step for each state that listens to one that changed. `changed` takes the reaction and
/// the state that it listens to.
pub fn steps(chunks: &[Chunk], run: &[Step], changed: impl Fn(Step, usize) -> bool) -> Vec<Step> {
    let mut due = Vec::new();
    for step in run {
        let Step::Run(index) = *step else { continue };
        let all = chunks[index].requisites.iter();
        let targets = all.filter_map(|it| (it.kind == RequisiteKind::Listen).then_some(it.target));
        if let Some(first) = targets.filter(|it| changed(Step::Listen(index), *it)).min() {
            // Reactions come in the order of the states that say `listen` or `listen_in`.
            let says_it = chunks[index].low.contains_key("listen");
            due.push((if says_it { index } else { first }, index));
        }
    }
    due.sort_unstable();
    Vec::from_iter(due.into_iter().map(|(_, index)| Step::Listen(index)))
}

/// The failure for a target of `listen` that does not exist.
pub fn error(MissingListen { state, name }: &MissingListen) -> (StateKey, StateResult) {
    let key = StateKey {
        module: "Listen_Error".to_owned(),
        id: format!("listen_{name}"),
        name: format!("listen_{state}"),
        function: "Listen_Error".to_owned(),
    };
    let mut result =
        StateResult::failure(format!("Referenced state {state}: {name} does not exist"));
    result.name = Some(format!("listen_{state}:{name}").into());
    (key, result)
}
