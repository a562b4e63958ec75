//! Names an orchestration's steps, and tells of each as it starts and ends.

use std::collections::HashMap;

use rsalt_engine::{Observer, Step, Turn};
use rsalt_result::{RunResult, StateKey, StateResult};
use rsalt_sls::Chunk;
use rsalt_tree::Digest;
use rsalt_value::Value;
use rsalt_wire::{Progress, StateLabel};

use super::conductor::Conductor;
use super::executor::Steps;
use super::review;
use crate::model::ListedStep;

/// A step is known by its module and ID, so that a retry finds it after its arguments were mended.
/// Only the steps of one `names` list need more.
pub(super) fn list(conductor: &Conductor, chunks: &[Chunk]) -> Vec<ListedStep> {
    let mask = |text: &str| conductor.secrets.for_log(text);
    let mut namesakes = HashMap::<_, usize>::new();
    for chunk in chunks {
        *namesakes.entry((&chunk.state, &chunk.id)).or_default() += 1;
    }
    let mut taken = HashMap::<String, usize>::new();
    let step = |(number, chunk): (usize, &Chunk)| {
        let (id, name) = (mask(&chunk.id), mask(&chunk.name.to_string()));
        let own_name = (namesakes[&(&chunk.state, &chunk.id)] > 1).then_some(&chunk.name);
        let words = vec![
            Value::from(&chunk.state),
            Value::from(&chunk.id),
            own_name.into(),
        ];
        let identity = conductor.secrets.without_secrets(&words.into()).repr();
        // Two may differ only in a secret.
        let place = taken.entry(identity.clone()).or_default();
        *place += 1;
        let digest = Digest::of(format!("{identity}{place}").as_bytes());
        ListedStep {
            key: hex::encode(&digest.0[..12]),
            planned: review::planned(conductor, chunk),
            label: StateLabel {
                id,
                name,
                function: chunk.function(),
                sls: chunk.sls.clone(),
                number,
                total: chunks.len(),
            },
        }
    };
    chunks.iter().enumerate().map(step).collect()
}

pub(super) struct StepObserver<'a> {
    steps: &'a Steps<'a>,
    stored_changes: HashMap<StateKey, Value>,
}

impl<'a> StepObserver<'a> {
    pub fn new(steps: &'a Steps<'a>) -> Self {
        let stored_changes = HashMap::new();
        Self {
            steps,
            stored_changes,
        }
    }

    pub fn as_stored(&mut self, run: &RunResult) -> RunResult {
        let mut stored = run.clone();
        for (key, changes) in self.stored_changes.drain() {
            if let Some(state) = stored.states.get_mut(&key) {
                state.changes = changes;
            }
        }
        stored
    }

    fn label(&self, turn: &Turn) -> StateLabel {
        let listed = self.steps.listed;
        let own = listed[turn.step.state()].label.clone();
        match turn.step {
            Step::Listen(state) => StateLabel {
                id: format!("listener_{}", own.id),
                number: listed.len() + state,
                ..own
            },
            Step::Run(_) | Step::Rehearse(_) => own,
        }
    }
}

impl Observer for StepObserver<'_> {
    fn started(&mut self, turn: &Turn) {
        let conductor = self.steps.conductor;
        conductor.tell(conductor.progress(Progress::StateStarted(self.label(turn))));
    }

    fn finished(&mut self, turn: Turn, result: StateResult) -> (StateKey, StateResult) {
        let conductor = self.steps.conductor;
        let event = |result: &StateResult| {
            let (state, report) = (self.label(&turn), result.to_dict().into());
            conductor.progress(Progress::StateFinished { state, report })
        };
        let mut stored = result.clone();
        if let Some(ended) = self.steps.trail.lock().ended.get(&turn.step) {
            stored.changes = ended.changes.stored.clone();
        }
        let telling = conductor
            .reporter
            .tell_apart(event(&result), event(&stored));
        conductor.runtime.block_on(telling);
        self.stored_changes.insert(turn.key.clone(), stored.changes);
        (turn.key, result)
    }

    /// A step that is not repeated keeps its changes, so nothing is owed.
    fn is_owed(&self, _step: Step, _trigger: usize) -> bool {
        false
    }
}
