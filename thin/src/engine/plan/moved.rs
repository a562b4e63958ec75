//! Says in words how two fingerprints differ.

use std::collections::HashMap;

use indexmap::IndexSet;
use rsalt_wire::{PartKind, PlanPart};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Strictness {
    Exact,
    /// An earlier try has made some of the changes. Those that are left may look different now,
    /// but there must be no new one.
    Resuming,
    /// Earlier steps of the same plan have changed the host, so no prediction need hold.
    AfterSteps,
}

#[derive(Clone, Copy)]
enum Difference {
    New,
    Changed,
    Gone,
}

pub fn between(reviewed: &[PlanPart], found: &[PlanPart], strictness: Strictness) -> Vec<String> {
    let (before, now) = (seals(reviewed), seals(found));
    let present = found.iter().filter_map(|part| match before.get(&*part.id) {
        None => Some((part, Difference::New)),
        Some(seal) => (*seal != part.seal).then_some((part, Difference::Changed)),
    });
    let gone = reviewed.iter().filter(|it| !now.contains_key(&*it.id));
    let differences = present.chain(gone.map(|part| (part, Difference::Gone)));
    let mut moved: IndexSet<String> = differences
        .filter(|(part, how)| match strictness {
            Strictness::Exact => true,
            Strictness::Resuming => stops_a_retry(part.kind, *how),
            Strictness::AfterSteps => {
                part.kind != PartKind::Prediction && stops_a_retry(part.kind, *how)
            }
        })
        .map(|(part, how)| describe(part, how))
        .collect();
    if !shared_states(reviewed, &now).eq(shared_states(found, &before)) {
        moved.insert("the states run in another order".to_owned());
    }
    moved.into_iter().collect()
}

fn seals(parts: &[PlanPart]) -> HashMap<&str, &str> {
    parts.iter().map(|it| (&*it.id, &*it.seal)).collect()
}

fn shared_states<'a>(
    parts: &'a [PlanPart],
    others: &'a HashMap<&str, &str>,
) -> impl Iterator<Item = &'a str> {
    let states = parts.iter().filter(|part| part.kind == PartKind::State);
    (states.map(|part| &*part.id)).filter(|id| others.contains_key(*id))
}

fn stops_a_retry(kind: PartKind, how: Difference) -> bool {
    matches!(
        (kind, how),
        (PartKind::State, _)
            | (PartKind::Source | PartKind::Content, Difference::Changed)
            | (PartKind::Prediction, Difference::New)
    )
}

fn describe(PlanPart { kind, name, .. }: &PlanPart, how: Difference) -> String {
    use {Difference::*, PartKind::*};
    match (kind, how) {
        (State, New) => format!("the state {name} is new"),
        (State, Changed) => format!("the state {name} has other arguments"),
        (State, Gone) => format!("the state {name} is gone"),
        (Source, New) => format!("{name} is a new source"),
        (Source, Changed) => format!("{name} has changed"),
        (Source, Gone) => format!("{name} is no longer a source"),
        (Content, _) => format!("{name} has other content, or reads other data"),
        (Prediction, New) => format!("{name} would make a change that is not in the plan"),
        (Prediction, Changed) => format!("{name} would make another change than was planned"),
        (Prediction, Gone) => format!("{name} no longer has its change to make"),
    }
}
