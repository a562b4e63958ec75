//! Resolves the names in requisites to chunks, and builds the graph that orders them.

use indexmap::{IndexMap, IndexSet};
use rsalt_diagnostic::{Diagnostic, Diagnostics};
use rsalt_value::Value;

use super::RequisiteKind::{self, *};
use super::extend::explain;
use super::high::{High, Reference};
use super::lower::Draft;
use super::names::NameIndex;
use super::{MissingListen, Requisite, is_disabled};
use crate::Context;
use crate::files::is_pattern;
use crate::limits::MAX_REQUISITE_LINKS;

/// The kinds that order a run. Salt links them in this order, which breaks some ties.
const ORDERING: [RequisiteKind; 10] = [
    Require,
    RequireAny,
    Watch,
    WatchAny,
    Prereq,
    Onfail,
    OnfailAny,
    OnfailAll,
    Onchanges,
    OnchangesAny,
];

/// One step of a run: a chunk, or the dry run of a chunk that a `prereq` names.
#[derive(Default)]
pub(super) struct Step {
    pub chunk: usize,
    /// The steps that wait for this one.
    pub next: IndexMap<usize, Vec<RequisiteKind>>,
    pub previous: Vec<(usize, RequisiteKind)>,
    dry_run: Option<usize>,
}

/// The first steps are the chunks themselves, and the dry runs follow.
pub(super) struct Graph {
    pub steps: Vec<Step>,
}

impl Graph {
    fn connect(&mut self, first: usize, then: usize, kind: RequisiteKind) {
        let kinds = self.steps[first].next.entry(then).or_default();
        if !kinds.contains(&kind) {
            kinds.push(kind);
            self.steps[then].previous.push((first, kind));
        }
    }

    fn add(&mut self, chunk: usize, kind: RequisiteKind, target: usize) {
        let own_dry_run = self.steps[chunk].dry_run;
        if kind == Prereq {
            let dry_run = self.dry_run(target);
            self.connect(dry_run, chunk, Prereq);
            self.connect(chunk, target, Require);
            own_dry_run
                .into_iter()
                .for_each(|own| self.connect(dry_run, own, Prereq));
        } else {
            own_dry_run
                .into_iter()
                .for_each(|own| self.connect(target, own, kind));
            self.connect(target, chunk, kind);
        }
    }

    /// The dry run of a chunk, which waits for all that the chunk itself waits for.
    fn dry_run(&mut self, chunk: usize) -> usize {
        if let Some(step) = self.steps[chunk].dry_run {
            return step;
        }
        let step = self.steps.len();
        self.steps.push(Step {
            chunk,
            ..Step::default()
        });
        self.steps[chunk].dry_run = Some(step);
        for (first, kind) in self.steps[chunk].previous.clone() {
            if kind != Prereq {
                self.connect(first, step, kind);
            }
        }
        step
    }
}

pub(super) fn link(
    high: &High,
    context: &Context,
    drafts: &mut [Draft],
    errors: &mut Diagnostics,
) -> Graph {
    let mut index = NameIndex::new(drafts);
    let steps = (0..drafts.len()).map(|chunk| Step {
        chunk,
        ..Step::default()
    });
    let mut graph = Graph {
        steps: steps.collect(),
    };
    let mut requisites = vec![IndexSet::new(); drafts.len()];
    let kinds: Vec<_> = ORDERING
        .into_iter()
        .filter(|kind| !is_disabled(context, kind.name()))
        .collect();
    // All are counted before any is linked, so that too many are refused at little cost.
    let (mut resolved, mut links) = (Vec::new(), 0);
    for (position, draft) in drafts.iter().enumerate() {
        for &kind in kinds.iter().filter(|_| !draft.references.is_empty()) {
            for reference in draft.references.get(&kind).into_iter().flatten() {
                let targets = resolve(high, &mut index, draft, kind, reference, errors);
                links += targets.len();
                if links > MAX_REQUISITE_LINKS {
                    let message =
                        format!("requisites link more than {MAX_REQUISITE_LINKS} pairs of states");
                    let hint = "let one `test.nop` state require the many, and require that one";
                    errors.push(
                        Diagnostic::error(message)
                            .at(reference.place.location())
                            .hint(hint),
                    );
                    return graph;
                }
                resolved.push((position, kind, targets));
            }
        }
    }
    for (position, kind, targets) in resolved {
        for target in targets {
            graph.add(position, kind, target);
            requisites[position].insert(Requisite { kind, target });
            if kind == Prereq {
                requisites[target].insert(Requisite {
                    kind: Prerequired,
                    target: position,
                });
                drafts[position].chunk.low.insert("__prerequiring__", true);
                drafts[target].chunk.low.insert("__prereq__", true);
            }
        }
    }
    link_listeners(&index, drafts, &mut requisites);
    for (draft, requisites) in drafts.iter_mut().zip(requisites) {
        draft.chunk.requisites = requisites.into_iter().collect();
    }
    graph
}

/// The chunks that a reference stands for. That there are none is an error.
fn resolve(
    high: &High,
    index: &mut NameIndex,
    draft: &Draft,
    requisite: RequisiteKind,
    reference: &Reference,
    errors: &mut Diagnostics,
) -> Vec<usize> {
    let (kind, name) = reference.parts();
    let kind = kind.split('.').next().unwrap_or_default();
    let within = || {
        format!(
            "in state [{}] in SLS [{}]",
            draft.chunk.name, draft.chunk.sls
        )
    };
    let requisite = requisite.name();
    let name = match &name {
        Value::Str(name) => name,
        Value::None => return Vec::new(),
        _ => {
            errors.report(|| {
                let message = format!(
                    "Requisite [{requisite}: {kind}] {} must have a string as the value",
                    within()
                );
                Diagnostic::error(message)
                    .at(reference.name_location())
                    .hint("put it in quotes")
            });
            return Vec::new();
        }
    };
    let targets = index.find(kind, name).to_vec();
    let may_be_empty = kind == "sls" && is_pattern(name);
    // A state that is declared but has no chunk was malformed, and has its error already.
    let is_malformed = || {
        let declared = high.ids.get(&**name).filter(|_| !errors.is_empty());
        declared.is_some_and(|own| {
            own.states
                .values()
                .all(|state| state.functions().next().is_none())
        })
    };
    if targets.is_empty() && !may_be_empty && !high.incomplete && !is_malformed() {
        errors.report(|| {
            let fault = Diagnostic::error(format!(
                "Referenced state does not exist for requisite [{requisite}: ({kind}: {name})] {}",
                within()
            ))
            .at(reference.name_location());
            match kind {
                "sls" => fault
                    .hint("the SLS must be included, and must declare or include a state")
                    .suggest(name, index.names("sls")),
                _ => explain(fault, high, kind, name, &[]),
            }
        });
    }
    targets
}

fn link_listeners(index: &NameIndex, drafts: &mut [Draft], requisites: &mut [IndexSet<Requisite>]) {
    for (
        position,
        Draft {
            chunk, references, ..
        },
    ) in drafts.iter_mut().enumerate()
    {
        let listeners = (chunk.low.get("listen_in"))
            .map(|list| Reference::all(&list, &chunk.arg_place("listen_in")))
            .unwrap_or_default();
        let heard = references
            .get(&Listen)
            .into_iter()
            .flatten()
            .map(|item| (item, false));
        for (reference, is_inverted) in heard.chain(listeners.iter().map(|item| (item, true))) {
            let (state, name) = reference.parts();
            let name = name.to_string();
            let found = index.exact(&state, &name);
            for &other in found {
                let (listener, target) = if is_inverted {
                    (other, position)
                } else {
                    (position, other)
                };
                requisites[listener].insert(Requisite {
                    kind: Listen,
                    target,
                });
            }
            if found.is_empty() && !is_inverted && reference.written.as_dict().is_some() {
                chunk.missing_listens.push(MissingListen { state, name });
            }
        }
    }
}
