//! Whether a state runs, given how its requisites ended.

use indexmap::IndexSet;
use rsalt_sls::compile::{Requisite, RequisiteKind};

use super::entry::Entry;
use super::task::Tasks;

pub enum Verdict {
    /// With the watched states that changed.
    Run { triggers: Vec<usize> },
    /// One of the requisites failed.
    Blocked(Entry),
    /// There is no cause to run.
    Idle(Entry),
}

/// `outcomes` pairs each requisite with its target's entry: for `prereq`, that of the dry run.
/// `is_owed` picks the targets that changed in an earlier try, and still wait for this reaction.
pub fn judge(
    tasks: &Tasks,
    outcomes: &[(Requisite, &Entry)],
    is_owed: impl Fn(usize) -> bool,
) -> Verdict {
    use RequisiteKind::{
        Onchanges, OnchangesAny, Onfail, OnfailAll, OnfailAny, Prereq, Prerequired, Require,
        RequireAny, Watch, WatchAny,
    };
    let of = |kinds: &[RequisiteKind]| -> Vec<&Entry> {
        let chosen = outcomes
            .iter()
            .filter(|(requisite, _)| kinds.contains(&requisite.kind));
        chosen.map(|(_, entry)| *entry).collect()
    };
    let any = |entries: &[&Entry], test: fn(&Entry) -> bool| entries.iter().any(|it| test(it));
    let succeeded = |entry: &Entry| entry.result == Some(true);

    // In an `_any` list, only a state that really ran makes up for a failed one.
    let none_came_through = |entries: Vec<&Entry>| {
        any(&entries, Entry::failed) && !any(&entries, |it| it.ran && !it.failed())
    };
    if any(&of(&[Require, Watch, Prereq, Prerequired]), Entry::failed)
        || none_came_through(of(&[RequireAny]))
        || none_came_through(of(&[WatchAny]))
    {
        return Verdict::Blocked(Entry::not_run(false, blame(tasks, outcomes)));
    }

    let idle = |comment| Verdict::Idle(Entry::not_run(true, comment));
    let rehearsed = of(&[Prereq]);
    if !rehearsed.is_empty() && rehearsed.iter().all(|entry| succeeded(entry)) {
        return idle("No changes detected");
    }
    // In a dry run, a state that would change something might fail, so its handlers are shown.
    let none_failed = |entries: Vec<&Entry>| {
        any(&entries, succeeded) && !any(&entries, |it| it.ran && it.result != Some(true))
    };
    if none_failed(of(&[Onfail]))
        || none_failed(of(&[OnfailAny]))
        || any(&of(&[OnfailAll]), succeeded)
    {
        return idle("State was not run because onfail req did not change");
    }
    let changed = |kinds: [RequisiteKind; 2]| -> Vec<usize> {
        let chosen = outcomes.iter().filter(|(it, entry)| {
            kinds.contains(&it.kind) && !entry.failed() && (entry.changed() || is_owed(it.target))
        });
        chosen.map(|(it, _)| it.target).collect()
    };
    let awaited = [Onchanges, OnchangesAny];
    if !of(&awaited).is_empty() && changed(awaited).is_empty() {
        return idle("State was not run because none of the onchanges reqs changed");
    }

    Verdict::Run {
        triggers: changed([Watch, WatchAny]),
    }
}

fn blame(tasks: &Tasks, outcomes: &[(Requisite, &Entry)]) -> String {
    let failed = outcomes.iter().filter(|(_, entry)| entry.failed());
    let names: IndexSet<_> = failed
        .map(|(requisite, _)| tasks[requisite.target].chunk)
        .map(|chunk| format!("{}.{}", chunk.sls, chunk.id))
        .collect();
    format!(
        "One or more requisite failed: {}",
        Vec::from_iter(names).join(", ")
    )
}
