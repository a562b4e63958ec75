//! An agentless SSH orchestrator that runs Salt state trees.
//!
//! A [`Controller`] starts a [`Job`], and gives a [`Run`]: its [`Event`]s as they happen, then a
//! [`Summary`]. The hosts come from the roster, or from memory. It all runs on the caller's tokio
//! runtime, prints nothing, and logs through the `log` crate.
//!
//! ```
//! use rsalt_ssh::{Controller, Event, Host, Job, Outcome, Target};
//! use serde_json::json;
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! # let site = folder.path().to_str().unwrap();
//! # let port = std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
//! let controller = Controller::builder()
//!     .config_dir(site)
//! #   .setting("root_dir", site)
//! #   .setting("ssh_priv", format!("{site}/key"))
//! #   .setting("ssh_config_file", "/dev/null")
//!     .setting("ssh_retries", 0)
//!     .open()
//!     .await?;
//!
//! let job = Job::new(Target::group("web"), "state.apply")
//!     .pillar(json!({"version": "1.4.2"}))
//!     .hosts([Host::new("web1").address("127.0.0.1").port(port).group("web")]);
//! let mut run = controller.start(job).await?;
//! while let Some(event) = run.next().await {
//!     match event {
//!         Event::StateDone { host, state, outcome, .. } => {
//!             println!("{host}: {} {}", state.id, outcome.as_str());
//!         }
//!         Event::HostNotConnected { host, message, .. } => println!("{host}: {message}"),
//!         _ => {}
//!     }
//! }
//!
//! // Nothing listens on that port.
//! let summary = run.finish().await;
//! assert_eq!(summary.hosts["web1"].outcome, Outcome::NotConnected);
//! assert_eq!(summary.hosts["web1"].cause.as_deref(), Some("refused"));
//! # Ok(())
//! # }
//! ```

#![warn(missing_docs)]
// Parts of the store and the library serve only the HTTP server or the returner.
#![cfg_attr(
    not(all(feature = "api", feature = "mysql")),
    allow(dead_code, unused_imports)
)]

#[cfg(feature = "api")]
mod api;
mod bundle;
/// The entry points of the programs. They are no part of the library's promise.
#[doc(hidden)]
pub mod cli;
mod cluster;
mod config;
mod fleet;
mod jobs;
mod library;
mod model;
mod output;
mod persist;
mod remarks;
mod roster;
mod seal;
mod secrets;
mod serve;
mod session;
mod ssh;
mod tree_check;

pub use library::{
    Canceller, Controller, ControllerBuilder, Error, ErrorKind, Event, Host, HostSummary, Job,
    OutputLine, Run, State, Summary, Target,
};
pub use model::{
    ChangeDetail, Outcome, Plan, PlanNotice, PlannedChange, Stage, StateCounts, StateOutcome,
};

#[cfg(fuzzing)]
#[doc(hidden)]
pub mod fuzzing {
    pub use crate::session::fuzzing::host_output;
    pub use crate::ssh::fuzzing::ssh_config;
}
