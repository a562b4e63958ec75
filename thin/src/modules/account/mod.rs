//! Users, groups and passwords. Changes go through shadow-utils; where BusyBox is all there is,
//! the files are edited.

mod bare;
mod crypt;
mod database;
pub mod group;
pub mod new_home;
pub mod shadow;
pub mod undo;
pub mod undo_home;
pub mod user;

use crate::host::accounts::Accounts;
use crate::host::process::Output;
use crate::prelude::*;

pub use crypt::{hash_like, sha256_text};

fn has_shadow_utils(host: &Host) -> bool {
    host.which("useradd").is_some()
}

/// The options of a tool.
#[derive(Default)]
struct Options(Vec<String>);

impl Options {
    fn flag(mut self, flag: &str, wanted: bool) -> Self {
        self.0.extend(wanted.then(|| flag.to_owned()));
        self
    }

    fn value(mut self, flag: &str, value: Option<impl ToString>) -> Self {
        if let Some(value) = value {
            self.0.extend([flag.to_owned(), value.to_string()]);
        }
        self
    }

    /// Runs a tool of shadow-utils for the user or group `name`, and fails with its complaint.
    fn run(self, host: &Changer, program: &str, name: &str) -> Result<()> {
        self.attempt(host, program, name)?.or_complaint().map(drop)
    }

    fn attempt(self, host: &Changer, program: &str, name: &str) -> Result<Output> {
        if name.is_empty() || name.starts_with('-') {
            bail!("'{name}' is not a valid name for a user or group");
        }
        let output = host.command(program).as_self().args(self.0).arg(name).run();
        host.forget::<Accounts>();
        output
    }
}

/// Whether accounts may come from a directory such as LDAP, which only `getent` can ask.
pub fn directory_in_use() -> bool {
    let config = std::fs::read_to_string("/etc/nsswitch.conf").unwrap_or_default();
    let lines = config
        .lines()
        .filter_map(|line| line.split('#').next()?.split_once(':'));
    lines
        .filter(|(database, _)| matches!(database.trim(), "passwd" | "group" | "initgroups"))
        .flat_map(|(_, sources)| sources.split_whitespace())
        .any(|source| !matches!(source, "files" | "systemd") && !source.contains(['[', ']']))
}
