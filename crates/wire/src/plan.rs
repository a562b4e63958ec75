//! What a host remembers of a plan, by way of the job store. These names are part of that store's
//! format.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// What a state run has to do with a plan.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum PlanStep {
    /// It is a dry run, whose reply is to carry a [`HostPlan`].
    Make,
    /// It may change the host only if all is still as it was reviewed.
    Apply(Box<HostPlan>),
}

/// One host's share of a plan. Its seals are keyed, and the key never leaves the host, so they
/// do not help to guess a secret.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct HostPlan {
    /// Random, so that the seals of two plans cannot be compared.
    pub nonce: String,
    /// Tells whether a host has the key that made the seals.
    pub key_seal: String,
    /// The fingerprint. The states are in the order of the run.
    pub parts: Vec<PlanPart>,
    /// The version to install of each package.
    pub packages: BTreeMap<String, String>,
    pub marks: Vec<StateMarks>,
    /// What the reviewer should know of the plan as a whole.
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PlanPart {
    pub kind: PartKind,
    /// For people. It may be masked.
    pub name: String,
    /// The seal of what tells this part from the others.
    pub id: String,
    pub seal: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum PartKind {
    /// A compiled state, with its arguments.
    State,
    /// A file of the state tree that a state names, or a module of the site.
    Source,
    /// What a state renders, downloads or takes from the pillar.
    Content,
    /// What the dry run said of a state that is not yet as it should be.
    Prediction,
}

/// The words of `rsalt_result::Marks`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StateMarks {
    pub run_number: i64,
    pub no_undo: Option<String>,
    pub unpredictable: Option<String>,
}

impl HostPlan {
    /// All the text in it that may quote a secret.
    pub fn texts_mut(&mut self) -> impl Iterator<Item = &mut String> {
        let names = self.parts.iter_mut().map(|part| &mut part.name);
        names.chain(&mut self.warnings)
    }
}
