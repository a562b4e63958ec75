//! The plain data that all other parts share: settings, hosts, jobs and events.

mod arguments;
mod config;
mod event;
mod host;
mod input;
mod job;
mod orchestration;
mod plan;
mod record;
mod rollout;
mod safeguards;
mod secret_arguments;
mod settings;
pub(crate) mod signatures;
mod spec;
mod status;
mod submitted;
mod target_kind;
mod why;

pub use arguments::RAW;
pub use config::*;
pub use event::*;
pub use host::*;
pub use input::{Feed, Input};
pub use job::*;
pub use orchestration::{
    CONTROLLER_ZONE, ListedStep, Milestone, ORCHESTRATE, ORCHESTRATE_UNDO, Parent, PlannedStep,
    WATCHED_STEP, is_undo,
};
pub use plan::{ChangeDetail, PLAN_LIFE, Plan, PlanNotice, PlanRole, PlannedChange};
pub use record::{HostReturn, OutcomeName, Record};
pub use rollout::*;
pub use rsalt_result::{StateCounts, StateOutcome};
pub use safeguards::*;
pub use secret_arguments::{arguments_of, secrets_in_arguments};
pub use settings::{BadSetting, Caution, Effect, Pace, ServedFiles, Settings, read, units};
pub use spec::*;
pub use status::{Cancellation, HostCounts, HostStatus, JobState};
pub use submitted::*;
pub use target_kind::TargetKind;
pub use why::{CommandOutput, is_own_failure, state_headline, without_middle};
