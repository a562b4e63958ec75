//! Puts chunks in the order in which Salt runs them: each after its requisites, and among those
//! that are ready, the lowest `order` first. A state that others wait for takes on their `order`.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;

use rsalt_diagnostic::Diagnostics;
use rsalt_value::Value;

use super::link::Graph;
use super::lower::Draft;
use super::{Chunk, cycles};

/// How far behind all others `order: last` stands.
const LAST: i128 = 1_000_000;

pub(super) fn order(mut drafts: Vec<Draft>, graph: &Graph, errors: &mut Diagnostics) -> Vec<Chunk> {
    let default = default_order(&drafts);
    let mut waiting: Vec<_> = graph.steps.iter().map(|step| step.previous.len()).collect();
    let mut ready = BinaryHeap::new();
    for step in (0..waiting.len()).filter(|step| waiting[*step] == 0) {
        ready.push(Reverse(Rank::new(step, graph, &mut drafts, default)));
    }
    let mut sequence = Vec::new();
    let mut dry_runs = 0;
    while let Some(Reverse(Rank { step, .. })) = ready.pop() {
        let chunk = graph.steps[step].chunk;
        if step == chunk {
            sequence.push(chunk);
        } else {
            drafts[chunk].chunk.dry_run_before = Some(sequence.len());
            drafts[chunk].chunk.dry_run_rank = dry_runs;
            dry_runs += 1;
        }
        for (&next, kinds) in &graph.steps[step].next {
            waiting[next] -= kinds.len();
            if waiting[next] == 0 {
                ready.push(Reverse(Rank::new(next, graph, &mut drafts, default)));
            }
        }
    }
    if waiting.iter().any(|count| *count > 0) {
        cycles::report(&drafts, graph, errors);
    }
    sequence.extend((0..drafts.len()).filter(|chunk| waiting[*chunk] > 0));

    let mut positions = vec![0; drafts.len()];
    for (position, chunk) in sequence.into_iter().enumerate() {
        positions[chunk] = position;
    }
    let mut chunks: Vec<_> = positions
        .iter()
        .zip(drafts)
        .map(|(at, draft)| (*at, draft.chunk))
        .collect();
    chunks.sort_unstable_by_key(|(position, _)| *position);
    let renumber = |(_, mut chunk): (usize, Chunk)| {
        chunk
            .requisites
            .iter_mut()
            .for_each(|requisite| requisite.target = positions[requisite.target]);
        chunk
    };
    chunks.into_iter().map(renumber).collect()
}

/// The `order` of a state that has none: behind all that have a number.
fn default_order(drafts: &[Draft]) -> i128 {
    drafts
        .iter()
        .fold(1, |default, draft| match draft.chunk.low.get("order") {
            Some(Value::Int(order)) if order >= default => order.saturating_add(100),
            _ => default,
        })
}

/// A chunk's `order` as a number. A word is replaced by its number in the chunk too.
fn numeric_order(chunk: &Chunk, default: i128) -> f64 {
    let order = match chunk.low.get("order") {
        Some(Value::Int(order)) => return order as f64,
        Some(Value::Float(order)) => return order,
        Some(Value::Bool(order)) => return f64::from(u8::from(order)),
        Some(Value::Str(word)) if &*word == "first" => 0,
        Some(Value::Str(word)) if &*word == "last" => default.saturating_add(LAST),
        _ => default,
    };
    chunk.low.insert("order", Value::Int(order));
    order as f64
}

/// The final `order`: names follow each other, and negative numbers count from the end.
fn settle_order(draft: &mut Draft, default: i128) -> f64 {
    let mut order = numeric_order(&draft.chunk, default);
    let low = &draft.chunk.low;
    if draft.name_order > 0 {
        order += std::mem::take(&mut draft.name_order) as f64 / 10_000.0;
        low.insert("order", order);
    }
    if order < 0.0 {
        order += default.saturating_add(LAST) as f64;
        let is_whole = matches!(low.get("order"), Some(Value::Int(_)));
        low.insert(
            "order",
            if is_whole {
                Value::Int(order as i128)
            } else {
                Value::Float(order)
            },
        );
    }
    order
}

struct Rank {
    /// The step's own order, or that of a step that waits for it, if lower.
    urgency: f64,
    order: f64,
    /// Module, name and function, then the tag, and a chunk before its dry run.
    names: (String, String, usize),
    step: usize,
}

impl Rank {
    fn new(step: usize, graph: &Graph, drafts: &mut [Draft], default: i128) -> Self {
        let chunk = graph.steps[step].chunk;
        let order = settle_order(&mut drafts[chunk], default);
        let mut urgency = order;
        let mut strongest = None;
        for (next, kinds) in &graph.steps[step].next {
            for kind in kinds {
                if strongest <= Some(kind) {
                    strongest = Some(kind);
                    let waiter = &drafts[graph.steps[*next].chunk].chunk;
                    let has_order = waiter.low.get("order").is_some();
                    if has_order {
                        urgency = urgency.min(numeric_order(waiter, default));
                    }
                }
            }
        }
        let chunk = &drafts[chunk].chunk;
        let label = format!("{}{}{}", chunk.state, chunk.name, chunk.fun);
        Self {
            urgency,
            order,
            names: (label, chunk.key().to_string(), step),
            step,
        }
    }
}

impl Ord for Rank {
    fn cmp(&self, other: &Self) -> Ordering {
        self.urgency
            .total_cmp(&other.urgency)
            .then(self.order.total_cmp(&other.order))
            .then_with(|| self.names.cmp(&other.names))
    }
}

impl PartialOrd for Rank {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Rank {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Rank {}
