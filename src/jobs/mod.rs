//! What is kept of jobs: the store, and the returners that it feeds.

pub mod arguments;
pub mod history;
#[cfg(feature = "mysql")]
mod mysql;
pub mod output;
pub mod plan;
mod progress;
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
pub use spec::{
    ROSTER_PATHS, TREE_PATHS, changes_nothing, effect_of, is_dry_run, is_local_path, is_state_run,
    kept_overrides, own_paths,
};
pub use store::{
    Filter, HostLine, PausedStage, SharedStore, Store, StoreError, StoredHost, StoredLogin,
    check_vouched, cluster, open_store, open_store_to_import,
};
