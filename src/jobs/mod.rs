//! What is kept of jobs: the store, and the returners that it feeds.

pub mod arguments;
pub mod history;
#[cfg(feature = "mysql")]
mod mysql;
pub mod output;
pub mod plan;
pub mod queries;
mod recorder;
mod report;
mod returner;
mod spec;
pub mod status;
pub mod steps;
mod store;

pub use recorder::Recorder;
pub use report::{listing, report, report_as_text, with_results};
pub use returner::{Returner, ReturnerError};
pub use spec::{changes_nothing, effect_of, is_dry_run, is_state_run, kept_overrides};
pub use store::{Filter, HostLine, Store, StoreError, StoredHost, cluster, open_store};
