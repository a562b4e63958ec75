//! How an orchestration and its child jobs know of each other. The names of the fields and variants
//! here are part of the store's format.

use rsalt_value::Dict;
use rsalt_wire::{Jid, StateLabel};
use serde::{Deserialize, Serialize};

use super::{Config, Host, JobSpec, Provenance};

/// What the function of every orchestration starts with, as in Salt's job cache.
pub const ORCHESTRATE: &str = "runner.state.orchestrate";
/// The function of the orchestration that undoes another.
pub const ORCHESTRATE_UNDO: &str = "runner.state.orchestrate_undo";
/// The ID of the state that stands in for the steps which a state on the controller watches.
pub const WATCHED_STEP: &str = "a watched step has changed";

/// The step that started a job.
#[derive(Clone, Serialize, Deserialize)]
pub struct Parent {
    pub jid: Jid,
    /// The step's [`ListedStep::key`].
    pub step: String,
    pub id: String,
    /// Which of the step's jobs it is, if the step has several.
    pub part: Option<String>,
}

/// What an orchestration tells beside its steps' starts and ends.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Milestone {
    /// Its steps, in the order in which they are taken.
    Compiled(Vec<ListedStep>),
    /// In a plan: the hosts of the step with this key.
    Targeted {
        step: String,
        hosts: Vec<String>,
    },
    /// While a plan is applied: the step's hosts that were as planned before the first step ran.
    Checked {
        step: String,
        hosts: Vec<String>,
    },
    /// A rolling step begins. `wraps` has its two lists for an undo, if they can be stored.
    Rolling {
        step: String,
        hosts: Vec<String>,
        wraps: Option<Dict>,
    },
    ChildStarted {
        child: Jid,
        step: String,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ListedStep {
    /// The same in each try.
    pub key: String,
    /// Its number is its place in the list. A reaction to `listen` adds the list's length to that.
    pub label: StateLabel,
    pub planned: Option<PlannedStep>,
}

/// A step of a job that makes or applies a plan.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PlannedStep {
    /// A digest of all that its file says.
    pub seal: String,
    /// Masked, for the reviewer.
    pub arguments: Vec<(String, String)>,
}

impl ListedStep {
    pub fn key_of_listener(key: &str) -> String {
        format!("{key} listener")
    }
}

/// On the cluster, the worker with this zone stands for the controller.
pub const CONTROLLER_ZONE: &str = "controller";

impl Host {
    /// The controller itself, under the name that a Salt master gives itself.
    pub fn controller(config: &Config) -> Self {
        let usual = || {
            format!(
                "{}_master",
                rustix::system::uname().nodename().to_string_lossy()
            )
        };
        let submitters = config
            .submitted
            .as_ref()
            .map(|it| it.summary().controller.clone());
        // Under a lead, the worker that takes the turn says where.
        let state_dir = submitters
            .is_none()
            .then(|| config.cachedir.join("local/state"));
        Self {
            is_controller: true,
            host: "localhost".to_owned(),
            zone: Some(CONTROLLER_ZONE.to_owned()),
            state_dir: state_dir.map(|it| it.display().to_string()),
            ..Self::new(
                submitters
                    .or(config.settings.id.clone())
                    .unwrap_or_else(usual),
            )
        }
    }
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

/// Whether the function undoes a job.
pub fn is_undo(function: &str) -> bool {
    matches!(function, "state.undo" | ORCHESTRATE_UNDO)
}
