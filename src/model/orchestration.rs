//! How an orchestration and its child jobs know of each other. The names of the fields and variants
//! here are part of the store's format.

use rsalt_wire::{Jid, StateLabel};
use serde::{Deserialize, Serialize};

use super::{JobSpec, Provenance};

/// What the function of every orchestration starts with, as in Salt's job cache.
pub const ORCHESTRATE: &str = "runner.state.orchestrate";

/// The step that started a job.
#[derive(Clone, Serialize, Deserialize)]
pub struct Parent {
    pub jid: Jid,
    /// The step's key in the orchestration's result.
    pub step: String,
    pub id: String,
    /// Which of the step's jobs it is, if the step has several.
    pub part: Option<String>,
}

/// What an orchestration tells beside its steps' starts and ends.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Milestone {
    /// Its steps, in the order in which they are taken.
    Compiled(Vec<StateLabel>),
    ChildStarted {
        child: Jid,
        step: String,
    },
}

impl JobSpec {
    /// Its one host is then the controller, and its states are its steps.
    pub fn is_orchestration(&self) -> bool {
        self.call.function.starts_with(ORCHESTRATE)
    }
}

impl Provenance {
    /// A child is asked for by whoever asked for its parent.
    pub fn for_child(&self, parent: Parent) -> Self {
        Self {
            parent: Some(parent),
            retry: None,
            undo_of: None,
            plan: None,
            receipt: None,
            ..self.clone()
        }
    }
}
