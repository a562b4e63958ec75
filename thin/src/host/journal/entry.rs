//! The lines of a journal. They are stored, so a change to them needs a new version of the folder.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use rsalt_value::Dict;
use rsalt_wire::Jid;
use serde::{Deserialize, Serialize};

use super::node::Node;
use crate::host::resource::{Reading, Resource};

/// Where in the journal the entry that begins a step stands.
pub type StepId = u64;

/// A digest of a state's key, which is the same in a job and in its retries.
pub type StateId = String;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    Head {
        is_required: bool,
    },
    State(StateId, Label),
    Reaction(Reaction),
    /// Those that other entries hold, for the undo to mask.
    Secrets(Vec<String>),
    /// This many bytes follow the line.
    Content(u64),
    /// Files are about to change.
    Files {
        state: StateId,
        time: i64,
        before: Vec<(Name, Option<Node>)>,
        /// Below these, paths that are not in `before` may appear.
        open_trees: Vec<Name>,
    },
    /// Only the paths that differ.
    FilesChanged(StepId, Vec<(Name, Option<Node>)>),
    /// Paths that a later command of the job changed again, as the job left them.
    FilesLeft(Vec<(Name, Option<Node>)>),
    /// A hidden folder, which only a kill leaves behind.
    Draft(Name),
    Resource {
        state: StateId,
        resource: Resource,
        before: Reading,
    },
    ResourceChanged(StepId, Reading),
    ResourceLeft(Resource, Reading),
    NotUndoable {
        state: StateId,
        reason: String,
        /// It is a command that ran because another state changed.
        is_reaction: bool,
    },
    /// An undo has begun to take a step back.
    Restoring(StepId, i64),
    Restored {
        step: StepId,
        by: Jid,
        /// These paths are still to be restored.
        except: Vec<Name>,
        /// What had to stay for good.
        notes: Vec<String>,
    },
    /// An undo has fired the reactions to all that was restored so far.
    Finished(Jid),
}

/// A state as reports name it. It holds no secret.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Label {
    pub module: String,
    pub function: String,
    pub id: String,
    pub name: String,
    pub sls: String,
}

impl Label {
    /// Under `no_log`, all that the state's ID does not show.
    pub fn hides(&self, name: &str) -> bool {
        self.name == rsalt_secrets::MASK && !self.id.contains(name)
    }
}

/// A state that reacts to others, with all that it takes to run it with no tree.
#[derive(Clone, Serialize, Deserialize)]
pub struct Reaction {
    pub state: StateId,
    pub triggers: Vec<StateId>,
    /// Reactions fire in the order of this.
    pub order: usize,
    pub has_fired: bool,
    pub module: String,
    pub function: String,
    pub id: String,
    pub sls: String,
    pub env: String,
    pub arguments: Dict,
    /// The text of its `salt://` script.
    pub script: Option<String>,
}

/// A path or the name of an attribute, which need not be UTF-8.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "Spelling", into = "Spelling")]
pub struct Name(pub PathBuf);

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Spelling {
    Text(String),
    Bytes(Vec<u8>),
}

impl From<Spelling> for Name {
    fn from(spelling: Spelling) -> Self {
        Self(match spelling {
            Spelling::Text(text) => text.into(),
            Spelling::Bytes(bytes) => OsString::from_vec(bytes).into(),
        })
    }
}

impl From<Name> for Spelling {
    fn from(name: Name) -> Self {
        match name.0.into_os_string().into_string() {
            Ok(text) => Self::Text(text),
            Err(raw) => Self::Bytes(raw.into_vec()),
        }
    }
}
