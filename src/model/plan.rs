//! A dry run of many hosts, by change. `jobs/plan` makes it, and `output/plan` shows it.

use std::time::Duration;

use rsalt_wire::Jid;
use serde::{Deserialize, Serialize};

/// How long after its start a plan may be applied.
pub const PLAN_LIFE: Duration = Duration::from_secs(7 * 24 * 3600);

/// What a job has to do with a plan. The names are part of the store's format.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum PlanRole {
    /// It is the plan's dry run.
    Makes,
    /// It applies this plan, or is a retry of the job that did.
    Applies(Jid),
}

/// What a job would change: each different change once, with its hosts. Secrets are masked.
///
/// As JSON it is what `rsalt-ssh --plan --out json` prints.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Plan {
    /// The id of the dry run, by which the plan is applied.
    pub jid: String,
    /// Such as `state.apply`.
    pub function: String,
    /// Its positional arguments, such as the SLS files.
    pub arguments: Vec<String>,
    /// The target expression.
    pub target: String,
    /// The time from which it can no longer be applied, as RFC 3339.
    pub expires: String,
    /// The job that used it.
    pub applied_by: Option<String>,
    /// In the order of the run.
    pub changes: Vec<PlannedChange>,
    /// The states that failed in the dry run.
    pub failures: Vec<PlannedChange>,
    /// The hosts with a change to make. Applying the plan touches no other.
    pub changed: Vec<String>,
    /// The hosts on which every state is as it should be.
    pub unchanged: Vec<String>,
    /// Why hosts that answered have no plan, such as a tree that does not compile.
    pub errors: Vec<PlanNotice>,
    /// The hosts that gave no answer, by a cause such as `timeout`.
    pub unreachable: Vec<PlanNotice>,
    /// What a reviewer should know, such as that a template reads the clock.
    pub warnings: Vec<PlanNotice>,
}

/// What one state would do, on the hosts where it would do the same.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PlannedChange {
    /// In the plan of an orchestration, the ID of its step.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub step: Option<String>,
    /// Such as `file.managed`.
    pub function: String,
    /// The state's ID.
    pub id: String,
    /// The state's `name`.
    pub name: String,
    /// The state's own words, unless the details say it all.
    pub comment: Option<String>,
    /// The state's predicted changes.
    pub details: Vec<ChangeDetail>,
    /// Why `--undo` could not take it back, as a word such as `command`.
    pub cannot_be_undone: Option<String>,
    /// Why the real run may do something else, as a word such as `depends-on-earlier`.
    pub cannot_be_predicted: Option<String>,
    /// In the roster's order.
    pub hosts: Vec<String>,
}

/// One entry of a state's changes.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ChangeDetail {
    /// The keys that lead to it, such as `["nginx"]` or `["/etc/app/a.conf", "diff"]`.
    pub path: Vec<String>,
    /// Its value. One with an old and a new value reads `old -> new`.
    pub text: String,
    /// Whether `text` is a diff's lines. Its context is kept only if all the hosts share it.
    pub is_diff: bool,
}

/// Something that holds for several hosts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PlanNotice {
    /// What it is.
    pub message: String,
    /// In the roster's order.
    pub hosts: Vec<String>,
}

impl Plan {
    /// Whether every host answered, and no state failed.
    pub fn is_complete(&self) -> bool {
        self.failures.is_empty() && self.errors.is_empty() && self.unreachable.is_empty()
    }

    /// The hosts of which it is not known what would change.
    pub(crate) fn unplanned(&self) -> Vec<String> {
        let notices = self.errors.iter().chain(&self.unreachable);
        notices.flat_map(|it| it.hosts.clone()).collect()
    }
}
