//! The steps that a run takes through its states.

use std::collections::HashSet;

use rsalt_sls::compile::{Chunk, Requisite, RequisiteKind};

/// Each holds the index of a state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    /// A dry run of the target of a `prereq`.
    Rehearse(usize),
    Run(usize),
    /// The reaction to `listen`, after all other steps.
    Listen(usize),
}

impl Step {
    pub fn state(self) -> usize {
        let (Self::Rehearse(state) | Self::Run(state) | Self::Listen(state)) = self;
        state
    }

    /// Those of its state's requisites that the step waits for.
    pub(crate) fn requisites(self, chunks: &[Chunk]) -> impl Iterator<Item = Requisite> {
        use RequisiteKind::{Listen, Prerequired};
        let all = chunks[self.state()].requisites.iter().copied();
        all.filter(move |requisite| {
            !matches!(
                (self, requisite.kind),
                (Self::Listen(_), _) | (_, Listen) | (Self::Rehearse(_), Prerequired)
            )
        })
    }
}

/// For all states, or with `only` for that ID and what it depends on.
pub fn steps(chunks: &[Chunk], only: Option<&str>) -> Vec<Step> {
    let mut placed = Vec::new();
    for (index, chunk) in chunks.iter().enumerate() {
        placed.push(((index, usize::MAX), Step::Run(index)));
        if let Some(before) = chunk.dry_run_before {
            placed.push(((before, chunk.dry_run_rank), Step::Rehearse(index)));
        }
    }
    placed.sort_by_key(|(place, _)| *place);
    let needed = only.map(|id| needed_by(chunks, id));
    let steps = placed.into_iter().map(|(_, step)| step);
    Vec::from_iter(steps.filter(|step| needed.as_ref().is_none_or(|it| it.contains(step))))
}

fn needed_by(chunks: &[Chunk], id: &str) -> HashSet<Step> {
    let chosen = (0..chunks.len()).filter(|index| chunks[*index].id == id);
    let (mut queue, mut needed) = (Vec::from_iter(chosen.map(Step::Run)), HashSet::new());
    while let Some(step) = queue.pop() {
        if needed.insert(step) {
            queue.extend(step.requisites(chunks).map(|it| match it.kind {
                RequisiteKind::Prereq => Step::Rehearse(it.target),
                _ => Step::Run(it.target),
            }));
        }
    }
    needed
}
