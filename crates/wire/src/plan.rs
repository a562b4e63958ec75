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
    pub new_files: Vec<NewFile>,
    /// What the reviewer should know of the plan as a whole.
    pub warnings: Vec<String>,
    /// It held before an orchestration's first step, and steps have worked on the host since.
    #[serde(default)]
    pub follows_steps: bool,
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

/// The words of `rsalt_result::Marks`, and what else a reviewer needs of a state.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StateMarks {
    pub run_number: i64,
    pub no_undo: Option<String>,
    pub unpredictable: Option<String>,
    /// Those that the dry run does not tell, each with its value.
    pub arguments: Vec<(String, String)>,
}

/// A file that a state would make, for the reviewer.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct NewFile {
    pub run_number: i64,
    /// As in the state's changes.
    pub name: String,
    /// Such as `mode 0640`, or why it has no lines.
    pub facts: Vec<String>,
    pub lines: Vec<String>,
    pub lines_left_out: usize,
}

impl HostPlan {
    /// All the text in it that may quote a secret.
    pub fn texts_mut(&mut self) -> impl Iterator<Item = &mut String> {
        let names = self.parts.iter_mut().map(|part| &mut part.name);
        let files = self.new_files.iter_mut().flat_map(|file| {
            let name = std::iter::once(&mut file.name);
            name.chain(&mut file.facts).chain(&mut file.lines)
        });
        let arguments = self.marks.iter_mut().flat_map(|it| &mut it.arguments);
        let arguments = arguments.map(|(_, value)| value);
        names
            .chain(files)
            .chain(arguments)
            .chain(&mut self.warnings)
    }
}
