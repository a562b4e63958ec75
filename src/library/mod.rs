//! The public library, through which the commands and the HTTP server also run their jobs.
//!
//! What is `pub` here and named in `lib.rs` is promised to every later release.

pub(crate) mod again;
mod builder;
mod cancelling;
mod choose;
pub(crate) mod cluster;
pub(crate) mod cluster_status;
mod controller;
pub(crate) mod elsewhere;
mod error;
mod event;
pub(crate) mod history;
mod host;
mod job;
mod job_rollout;
pub(crate) mod manage;
mod masked_record;
pub(crate) mod orchestrate;
pub(crate) mod plan;
mod record;
mod run;
pub(crate) mod runners;
pub(crate) mod settings;
mod shared_store;
mod take_back;
pub(crate) mod undo;
pub(crate) mod unrecorded_test;
pub(crate) mod upkeep;

pub use builder::ControllerBuilder;
pub use controller::Controller;
pub(crate) use error::Refusal;
pub use error::{Error, ErrorKind};
pub use event::{Event, HostSummary, OutputLine, State, Summary};
pub use host::Host;
use host::inventory;
use job::Hosts;
pub use job::{Job, Target};
pub use run::{Canceller, Run};

/// Runs work that reads files or the store, away from the threads that serve connections.
pub(crate) async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(done) => done,
        Err(error) => match error.try_into_panic() {
            Ok(panic) => std::panic::resume_unwind(panic),
            // The runtime is shutting down, and this task goes with it.
            Err(_) => std::future::pending().await,
        },
    }
}

fn from_json(value: serde_json::Value) -> rsalt_value::Value {
    use serde_json::Value as Json;
    match value {
        Json::Null => ().into(),
        Json::Bool(flag) => flag.into(),
        Json::Number(number) => number
            .as_i128()
            .map_or_else(|| number.as_f64().into(), Into::into),
        Json::String(text) => text.into(),
        Json::Array(items) => items.into_iter().map(from_json).collect(),
        Json::Object(entries) => {
            let entries = entries.into_iter().map(|(key, it)| (key, from_json(it)));
            rsalt_value::Dict::from_iter(entries).into()
        }
    }
}

fn to_json(value: &rsalt_value::Value) -> serde_json::Value {
    serde_json::to_value(rsalt_output::as_json_data(value))
        .unwrap_or_else(|error| format!("the value cannot be given as JSON: {error}").into())
}
