//! Disposable SSH hosts, a site that points the binaries at them, and the twin-host harness.
//!
//! This is test code: whatever cannot be set up panics with the cause. `docs/testing.md` is
//! the manual.

mod gpg;
mod host;
mod machine;
mod paths;
mod postgres;
mod ran;
mod salt;
mod site;
pub mod twin;

pub use gpg::Gpg;
pub use host::{Host, HostBuilder, Kind, PASSWORD};
pub use machine::Machine;
pub use paths::{client_key, program, repository, test_home};
pub use postgres::{Postgres, PostgresBuilder};
pub use ran::Ran;
pub use salt::Salt;
pub use site::Site;
