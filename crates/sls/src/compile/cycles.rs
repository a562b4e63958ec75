//! Finds requisites that go in a circle.

use rsalt_diagnostic::{Diagnostic, Diagnostics};
use rsalt_value::{Value, dict};

use super::RequisiteKind;
use super::high::Origin;
use super::link::Graph;
use super::lower::Draft;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mark {
    New,
    /// With its place on the path.
    OnPath(usize),
    Done,
}

/// Searches depth first, in the order of writing, so that the first cycle is the one that Salt
/// names. Later ones are reported if they are among other states.
pub(super) fn report(drafts: &[Draft], graph: &Graph, errors: &mut Diagnostics) {
    let steps = &graph.steps;
    let mut marks = vec![Mark::New; steps.len()];
    let mut is_reported = vec![false; drafts.len()];
    for start in 0..steps.len() {
        if marks[start] != Mark::New {
            continue;
        }
        marks[start] = Mark::OnPath(0);
        // Each step, with how many of its edges were followed.
        let mut path = vec![(start, 0)];
        while let Some((step, followed)) = path.last_mut() {
            let Some((&next, _)) = steps[*step].next.get_index(*followed) else {
                marks[*step] = Mark::Done;
                path.pop();
                continue;
            };
            *followed += 1;
            match marks[next] {
                Mark::Done => {}
                Mark::New => {
                    marks[next] = Mark::OnPath(path.len());
                    path.push((next, 0));
                }
                Mark::OnPath(entry) => {
                    let mut edges = Vec::new();
                    for (step, followed) in path.drain(entry..).rev() {
                        marks[step] = Mark::Done;
                        let edge = steps[step].next.get_index(followed - 1);
                        edges.extend(edge.map(|(waiter, kinds)| (steps[*waiter].chunk, kinds[0])));
                    }
                    if edges.iter().any(|(chunk, _)| is_reported[*chunk]) {
                        continue;
                    }
                    let mut cycle = Vec::new();
                    for (chunk, kind) in edges {
                        is_reported[chunk] = true;
                        cycle.push((&drafts[chunk], kind));
                    }
                    errors.report(|| describe(&cycle));
                }
            }
        }
    }
}

/// Each state of the cycle waits for the next one, for the reason given with it.
fn describe(cycle: &[(&Draft, RequisiteKind)]) -> Diagnostic {
    const SHOWN: usize = 20;
    let label = |draft: &Draft| format!("{}: {}", draft.chunk.state, draft.chunk.id);
    let mut path: Vec<_> = cycle
        .iter()
        .take(SHOWN)
        .map(|(draft, _)| label(draft))
        .collect();
    path.extend((cycle.len() > SHOWN).then(|| format!("{} more", cycle.len() - SHOWN)));
    path.push(label(cycle[0].0));
    let mut fault = Diagnostic::error(format!(
        "Recursive requisites were found: {}",
        path.join(" -> ")
    ));
    for (index, &(draft, kind)) in cycle.iter().enumerate().take(SHOWN) {
        let other = cycle[(index + 1) % cycle.len()].0;
        // The target of a `prereq` waits for the state that declares it.
        let (holder, kind, target) = match draft.references.contains_key(&kind) {
            true => (draft, kind, other),
            false => (other, RequisiteKind::Prereq, draft),
        };
        let references = holder.references.get(&kind).map_or(&[][..], Vec::as_slice);
        let names_target =
            |name: Value| name == target.chunk.name || name.as_str() == Some(&target.chunk.id);
        let reference = references
            .iter()
            .find(|item| names_target(item.parts().1))
            .or(references.first());
        let location = reference.and_then(|reference| reference.place.location());
        let at = location
            .as_ref()
            .map(|at| format!(" at {}:{}", at.file, at.line))
            .unwrap_or_default();
        fault.notes.push(format!(
            "`{}` has `{}` on `{}`{at}",
            label(holder),
            kind.name(),
            label(target)
        ));
        fault.location = fault.location.or(location.map(Box::new));
    }
    let files = Vec::from_iter(cycle.iter().map(|(draft, _)| &*draft.declaration.origin));
    let mut pairs = files.iter().zip(files.iter().cycle().skip(1));
    if let Some((one, other)) = pairs.find(|(a, b)| includes(a, b) && includes(b, a)) {
        let (one, other) = (&one.sls, &other.sls);
        fault = fault
            .note(format!("`{one}` and `{other}` include each other"))
            .hint("move what both need to a third file, and include that from each");
    }
    fault.returned_as(in_salts_words(cycle))
}

/// Itself, or by way of the files through which `inner` was reached.
fn includes(outer: &Origin, inner: &Origin) -> bool {
    let mut own = outer.includes.get().into_iter().flatten();
    let is_above = |sls: &String| inner.included_from.contains(sls);
    outer.sls != inner.sls
        && (is_above(&outer.sls) || own.any(|sls| *sls == inner.sls || is_above(sls)))
}

fn in_salts_words(cycle: &[(&Draft, RequisiteKind)]) -> String {
    let label = |Draft { chunk, .. }: &Draft| {
        let label = dict! {"SLS" => &chunk.sls, "ID" => &chunk.id};
        if chunk.name.as_str() != Some(chunk.id.as_str()) {
            label.insert("NAME", chunk.name.clone());
        }
        Value::from(label).repr()
    };
    let edges = cycle
        .iter()
        .enumerate()
        .rev()
        .map(|(index, &(draft, kind))| {
            let awaited = cycle[(index + 1) % cycle.len()].0;
            let kind = match kind {
                RequisiteKind::Require if !draft.references.contains_key(&kind) => {
                    RequisiteKind::Prereq
                }
                kind => kind,
            };
            format!("({}, '{}', {})", label(draft), kind.name(), label(awaited))
        });
    let edges = Vec::from_iter(edges).join(", ");
    format!("Recursive requisites were found: {edges}")
}
