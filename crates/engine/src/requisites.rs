//! Whether a state runs, given how its requisites ended.

use indexmap::IndexSet;
use rsalt_result::StateResult;
use rsalt_sls::compile::{Chunk, Requisite, RequisiteKind};

pub enum Verdict {
    /// With the watched states that changed.
    Run { triggers: Vec<usize> },
    /// One of the requisites failed.
    Blocked(String),
    /// There is no cause to run.
    Idle(&'static str),
}

/// `outcomes` pairs each requisite with its target's result: for `prereq`, that of the dry run.
/// `is_owed` picks the targets that changed in an earlier try, and still wait for this reaction.
pub fn judge(
    chunks: &[Chunk],
    outcomes: &[(Requisite, &StateResult)],
    is_owed: impl Fn(usize) -> bool,
) -> Verdict {
    use RequisiteKind::{
        Onchanges, OnchangesAny, Onfail, OnfailAll, OnfailAny, Prereq, Prerequired, Require,
        RequireAny, Watch, WatchAny,
    };
    // What most states come to: all that they require has gone well.
    if (outcomes.iter()).all(|(it, state)| it.kind == Require && !state.failed()) {
        let triggers = Vec::new();
        return Verdict::Run { triggers };
    }
    let of = |kinds: &[RequisiteKind]| -> Vec<&StateResult> {
        let chosen = outcomes
            .iter()
            .filter(|(requisite, _)| kinds.contains(&requisite.kind));
        chosen.map(|(_, state)| *state).collect()
    };
    let any = |results: &[&StateResult], test: fn(&StateResult) -> bool| {
        results.iter().any(|it| test(it))
    };
    let succeeded = |state: &StateResult| state.result == Some(true);

    // In an `_any` list, only a state that really ran makes up for a failed one.
    let none_came_through = |results: Vec<&StateResult>| {
        any(&results, StateResult::failed) && !any(&results, |it| !it.was_held_back && !it.failed())
    };
    if any(
        &of(&[Require, Watch, Prereq, Prerequired]),
        StateResult::failed,
    ) || none_came_through(of(&[RequireAny]))
        || none_came_through(of(&[WatchAny]))
    {
        return Verdict::Blocked(blame(chunks, outcomes));
    }

    let rehearsed = of(&[Prereq]);
    if !rehearsed.is_empty() && rehearsed.iter().all(|state| succeeded(state)) {
        return Verdict::Idle("No changes detected");
    }
    // In a dry run, a state that would change something might fail, so its handlers are shown.
    let none_failed = |results: Vec<&StateResult>| {
        any(&results, succeeded)
            && !any(&results, |it| !it.was_held_back && it.result != Some(true))
    };
    if none_failed(of(&[Onfail]))
        || none_failed(of(&[OnfailAny]))
        || any(&of(&[OnfailAll]), succeeded)
    {
        return Verdict::Idle("State was not run because onfail req did not change");
    }
    let changed = |kinds: [RequisiteKind; 2]| -> Vec<usize> {
        let chosen = outcomes.iter().filter(|(it, state)| {
            kinds.contains(&it.kind) && !state.failed() && (state.changed() || is_owed(it.target))
        });
        chosen.map(|(it, _)| it.target).collect()
    };
    let awaited = [Onchanges, OnchangesAny];
    if !of(&awaited).is_empty() && changed(awaited).is_empty() {
        return Verdict::Idle("State was not run because none of the onchanges reqs changed");
    }

    Verdict::Run {
        triggers: changed([Watch, WatchAny]),
    }
}

fn blame(chunks: &[Chunk], outcomes: &[(Requisite, &StateResult)]) -> String {
    let failed = outcomes.iter().filter(|(_, state)| state.failed());
    let names: IndexSet<_> = failed
        .map(|(requisite, _)| &chunks[requisite.target])
        .map(|chunk| format!("{}.{}", chunk.sls, chunk.id))
        .collect();
    format!(
        "One or more requisite failed: {}",
        Vec::from_iter(names).join(", ")
    )
}
