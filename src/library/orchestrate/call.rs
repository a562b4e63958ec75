//! One thing for an orchestration to do, and how it ended.

use std::sync::Arc;

use indexmap::IndexMap;
use rsalt_result::StateResult;
use rsalt_value::{Dict, Value};
use serde::{Deserialize, Serialize};

use crate::model::{Cause, Outcome, OutcomeName};
use crate::serve::Snapshot;

/// A step, or a part of one, such as what a rolling step does before one host.
#[derive(Clone)]
pub(super) struct Call {
    /// These two are the step's.
    pub key: String,
    pub id: String,
    pub part: Option<String>,
    /// For the progress line.
    pub title: String,
    /// Such as `salt.state`.
    pub function: String,
    pub args: Dict,
    pub sls: String,
    pub env: String,
    pub snapshot: Arc<Snapshot>,
    pub is_dry: bool,
    /// What earlier tries did for it does not count.
    pub is_fresh: bool,
    /// It runs although the job is cancelled, since a host would stay out of service.
    pub is_shielded: bool,
    /// Its job is a part of the plan that is made or applied.
    pub is_planned: bool,
    /// It only asks its hosts whether they are as planned.
    pub checks_plan: bool,
    /// Something that it watches has changed.
    pub reacts: bool,
}

/// One value for its three readers. What comes from the store is masked for all of them.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Views {
    /// For later steps.
    pub real: Value,
    pub shown: Value,
    pub stored: Value,
}

pub(super) type View = fn(&Views) -> Value;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct HostEnd {
    #[serde(with = "OutcomeName")]
    pub outcome: Outcome,
    pub cause: Option<Cause>,
    /// The answer, or else the text that says why there is none.
    pub value: Views,
    /// Whether it comes from an earlier try.
    pub is_reused: bool,
}

pub(super) type HostEnds = IndexMap<String, HostEnd>;

#[derive(Clone)]
pub(super) struct Ended {
    pub result: StateResult,
    pub changes: Views,
    pub hosts: HostEnds,
}

impl Call {
    pub fn name(&self) -> String {
        Value::from(self.args.get("name")).to_string()
    }

    /// A part of it that has a job of its own, and no plan.
    pub fn with_part(&self, name: &str) -> Self {
        let whole = self.part.as_ref().map(|part| format!("{part} {name}"));
        Self {
            part: Some(whole.unwrap_or_else(|| name.to_owned())),
            is_planned: false,
            ..self.clone()
        }
    }
}

impl Views {
    pub fn same(value: impl Into<Value>) -> Self {
        let value = value.into();
        Self::of(|_| value.clone())
    }

    /// `make` is called for each reader, with the way to what that reader gets of other values.
    pub fn of(make: impl Fn(View) -> Value) -> Self {
        Self {
            real: make(|it| it.real.clone()),
            shown: make(|it| it.shown.clone()),
            stored: make(|it| it.stored.clone()),
        }
    }
}

impl HostEnd {
    pub fn untouched(why: &str) -> Self {
        Self {
            outcome: Outcome::NotConnected,
            cause: Some(Cause::Untouched),
            value: Views::same(why),
            is_reused: false,
        }
    }

    /// As in Salt, a function that returns `False` has failed.
    pub fn is_ok(&self) -> bool {
        self.outcome == Outcome::Ok && !matches!(self.value.real, Value::Bool(false))
    }

    pub fn is_untouched(&self) -> bool {
        self.cause == Some(Cause::Untouched)
    }
}

impl Ended {
    pub fn new(result: Option<bool>, comment: impl Into<String>) -> Self {
        StateResult::new(result, comment).into()
    }

    pub fn failure(comment: impl ToString) -> Self {
        Self::new(Some(false), comment.to_string())
    }

    pub fn with_changes(mut self, changes: Views) -> Self {
        self.result.changes = changes.shown.clone();
        Self { changes, ..self }
    }
}

impl From<StateResult> for Ended {
    fn from(result: StateResult) -> Self {
        let changes = Views::same(match &result.changes {
            Value::None => Dict::new().into(),
            changes => changes.clone(),
        });
        let hosts = HostEnds::new();
        Self {
            result,
            changes,
            hosts,
        }
    }
}
