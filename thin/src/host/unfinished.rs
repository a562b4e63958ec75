//! Work of several steps, whose first would pass for all of it: a rule that is set but not saved.
//! A note in the state folder lets the next run finish what a kill or a full disk cut short.

use std::path::PathBuf;

use rsalt_tree::Digest;

use super::fs::Perms;
use super::{Host, scratch};
use crate::error::Result;

const FOLDER: &str = "unfinished-1";

pub struct Unfinished(PathBuf);

impl Unfinished {
    /// `subject` is the same in each run of the state.
    pub fn of(host: &Host, subject: &[&str]) -> Self {
        let name = Digest::of(subject.join("\n").as_bytes()).to_string();
        Self(host.link().call().state_dir.join(FOLDER).join(name))
    }

    pub fn is_noted(&self) -> bool {
        self.0.exists()
    }

    /// The note stays unless `work` succeeds.
    pub fn during<T>(&self, host: &Host, work: impl FnOnce() -> Result<T>) -> Result<T> {
        scratch::make_dirs(host.link().persistent_dir()?.join(FOLDER), Perms::KEEP)?;
        scratch::write(&self.0, b"", Perms::KEEP)?;
        let done = work()?;
        scratch::remove(&self.0)?;
        Ok(done)
    }
}
