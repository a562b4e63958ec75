//! An undo's result, in the shape of a state run. It names things and never shows their content,
//! since an undo cannot tell which of a file's old lines were secret.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use indexmap::{IndexMap, IndexSet};
use rsalt_result::{RunResult, StateKey, StateResult};
use rsalt_wire::Jid;

use super::Undone;
use crate::define::Mode;
use crate::host::journal::{History, Label, Restored, StateId};
use crate::prelude::*;

/// Of one state, so many changes or sentences are shown.
const SHOWN: usize = 200;
/// The function in the key of an item for what was not undone.
const NOT_UNDONE: &str = "not_undone";

#[derive(Default)]
struct Item {
    changes: IndexMap<String, String>,
    errors: Vec<String>,
    took: Duration,
}

pub struct Tally<'a> {
    history: &'a History,
    mode: Mode,
    items: IndexMap<StateId, Item>,
    left: IndexMap<StateId, IndexSet<String>>,
    started: jiff::Zoned,
    last: Instant,
    /// The files that were restored or removed.
    pub paths: Vec<PathBuf>,
    pub fired: HashSet<StateId>,
    pub reactions: RunResult,
}

impl<'a> Tally<'a> {
    pub fn new(history: &'a History, mode: Mode) -> Self {
        Self {
            history,
            mode,
            items: IndexMap::new(),
            left: IndexMap::new(),
            started: jiff::Zoned::now(),
            last: Instant::now(),
            paths: Vec::new(),
            fired: HashSet::new(),
            reactions: RunResult::default(),
        }
    }

    pub fn add(&mut self, state: &StateId, restored: Restored) {
        let took = std::mem::replace(&mut self.last, Instant::now()).elapsed();
        self.paths.extend(restored.paths);
        restored
            .left
            .into_iter()
            .for_each(|it| self.leave(state, it));
        if !restored.changes.is_empty() || !restored.errors.is_empty() {
            let item = self.items.entry(state.clone()).or_default();
            item.changes.extend(restored.changes);
            item.errors.extend(restored.errors);
            item.took += took;
        }
    }

    pub fn leave(&mut self, state: &StateId, sentence: String) {
        self.left.entry(state.clone()).or_default().insert(sentence);
    }

    /// An empty `state` is the undo as a whole.
    pub fn fail(&mut self, state: &StateId, error: String) {
        self.items
            .entry(state.clone())
            .or_default()
            .errors
            .push(error);
    }

    pub fn has_items(&self) -> bool {
        !self.items.is_empty()
            || !self.reactions.states.is_empty()
            || !self.history.unanswered.is_empty()
    }

    pub fn close(mut self, jids: &[Jid]) -> Undone {
        let (history, is_dry) = (self.history, self.mode == Mode::Dry);
        for note in &history.not_undoable {
            // A reaction that has fired again has done all that there is to do.
            let is_settled = self.fired.contains(&note.state)
                || (history.undone_by.is_some() && !self.has_items());
            if !(note.is_reaction && is_settled) {
                self.leave(&note.state, note.reason.clone());
            }
        }
        history
            .gaps
            .iter()
            .for_each(|gap| self.leave(&StateId::new(), gap.clone()));

        let jobs = Vec::from_iter(jids.iter().map(Jid::as_str)).join(", ");
        let whole = Label {
            module: "state".to_owned(),
            function: "undo".to_owned(),
            id: "undo".to_owned(),
            name: jobs.clone(),
            sls: String::new(),
        };
        let label =
            |state: &StateId| match (history.labels.get(state), history.reactions.get(state)) {
                (Some(label), _) => label.clone(),
                (None, Some(it)) => Label {
                    module: it.module.clone(),
                    function: it.function.clone(),
                    ..whole.clone()
                },
                (None, None) => whole.clone(),
            };
        let start_time = self.started.strftime("%H:%M:%S.%6f").to_string();
        let mut undone = Undone::default();
        let push = |run: &mut RunResult, label: Label, mut result: StateResult, took: Duration| {
            (result.id, result.name) = (Some(label.id.clone()), Some(label.name.as_str().into()));
            result.sls = Some(label.sls).filter(|sls| !sls.is_empty());
            result.start_time = Some(start_time.clone());
            result.duration = Some((took.as_micros() as f64 / 1000.0).into());
            let Label {
                module,
                function,
                id,
                name,
                ..
            } = label;
            insert(
                run,
                StateKey {
                    module,
                    id,
                    name,
                    function,
                },
                result,
            );
        };
        for (state, item) in &self.items {
            let label = label(state);
            let mut result = match (item.errors.is_empty(), is_dry) {
                (true, true) => StateResult::new(None, "It would be undone"),
                (true, false) => StateResult::new(Some(true), "It was undone"),
                (false, _) => StateResult::failure(shown(item.errors.iter())),
            };
            let changes = Dict::from_iter(
                item.changes
                    .iter()
                    .take(SHOWN)
                    .map(|(name, verb)| (name.as_str(), verb.as_str())),
            );
            if item.changes.len() > SHOWN {
                changes.insert("more", item.changes.len() - SHOWN);
            }
            result.changes = changes.into();
            undone.failed.extend(
                result
                    .failed()
                    .then(|| format!("{}: {}", label.id, result.comment)),
            );
            push(&mut undone.run, label, result, item.took);
        }
        for (key, result) in std::mem::take(&mut self.reactions.states) {
            undone.failed.extend(
                result
                    .failed()
                    .then(|| format!("{}: {}", key.id, result.comment)),
            );
            insert(&mut undone.run, key, result);
        }
        if undone.run.states.is_empty() && (self.left.is_empty() || history.undone_by.is_some()) {
            let comment = match &history.undone_by {
                Some(by) if jids.contains(by) => {
                    format!("Job {jobs} has rolled itself back already")
                }
                Some(by) => format!("Job {jobs} was undone already, by job {by}"),
                None => {
                    format!("No state of job {jobs} changed this host, so there is nothing to undo")
                }
            };
            push(
                &mut undone.run,
                whole.clone(),
                StateResult::new(Some(true), comment),
                Duration::ZERO,
            );
        }
        for (state, sentences) in &self.left {
            let label = Label {
                function: NOT_UNDONE.to_owned(),
                ..label(state)
            };
            let why = shown(sentences.iter());
            undone.not_undone.push(format!("{}: {why}", label.id));
            push(
                &mut undone.run,
                label,
                StateResult::failure(format!("Not undone: {why}")),
                Duration::ZERO,
            );
        }
        undone
    }
}

fn insert(run: &mut RunResult, mut key: StateKey, mut result: StateResult) {
    let number = run.states.len();
    result.run_number = number as i64;
    // Names that are masked may be the same.
    if run.states.contains_key(&key) {
        key.name = format!("{}({number})", key.name);
    }
    run.states.insert(key, result);
}

fn shown<'a>(sentences: impl ExactSizeIterator<Item = &'a String>) -> String {
    let more = sentences.len().saturating_sub(SHOWN);
    let mut lines = Vec::from_iter(sentences.take(SHOWN).cloned());
    lines.extend((more > 0).then(|| format!("And {more} more")));
    lines.join("\n")
}
