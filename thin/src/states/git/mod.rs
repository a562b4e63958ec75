//! The `git` states.

mod config;
mod detached;
mod latest;
mod present;
mod revision;
mod update;

use std::path::Path;

use crate::host::fs;
use crate::modules::git::undo::{NewRepository, Position};
use crate::modules::git::{Access, Git, Remote, RunAs, without_login};
use crate::prelude::*;

pub static STATES: Family<StateFunction> = Family::new(
    "git",
    &[
        state::<present::Cloned>("cloned"),
        state::<config::Set>("config_set"),
        state::<config::Unset>("config_unset"),
        state::<detached::Detached>("detached"),
        state::<latest::Latest>("latest"),
        state::<present::Present>("present"),
    ],
);

/// A repository, and where its clone goes.
#[derive(Arguments)]
struct Checkout {
    /// The address of the repository.
    name: String,
    target: String,
    #[arg(flatten)]
    run_as: RunAs,
    #[arg(flatten)]
    access: Access,
}

impl Checkout {
    fn git(&self, host: &Host) -> Git {
        self.run_as.git_in(host, &self.target)
    }

    fn remote(&self, host: &Host) -> Result<Remote> {
        self.access.to(&self.run_as.git(host), &self.name)
    }

    /// The address, fit to be shown.
    fn url(&self) -> String {
        without_login(&self.name)
    }

    fn as_new(&self) -> Dict {
        dict! {"new" => format!("{} => {}", self.url(), self.target)}
    }

    fn would_clone(&self) -> String {
        format!(
            "Repository {} would be cloned to {}",
            self.url(),
            self.target
        )
    }

    fn is_work_tree(&self) -> bool {
        Path::new(&self.target).join(".git").exists()
    }

    /// Fails for a bad target. The answer is a check if git cannot run yet.
    fn obstacle<Plan>(&self, run: &Run) -> Result<Option<Check<Plan>>> {
        let target = &self.target;
        if !target.starts_with('/') {
            bail!("target '{target}' is not an absolute path");
        }
        if Path::new(target).is_file() {
            bail!("Target '{target}' exists and is a regular file, cannot proceed");
        }
        let is_awaited =
            |key: &&String| !Path::new(key).exists() && run.promised(&Promise::File(key.into()));
        let ready = match self.access.identity.iter().find(is_awaited) {
            Some(key) => Err(Error::new(format!("identity '{key}' does not exist."))),
            None => self.run_as.git(run).is_ready(),
        };
        Ok(ready.err().map(|error| {
            Check::blocked(error, self.would_clone(), self.as_new())
                .promising(Promise::Directory(target.into()))
        }))
    }

    /// What a dry run says of a clone, and whether the target must be emptied for it.
    fn room(&self, force: bool) -> Result<(String, bool)> {
        let target = &self.target;
        if !has_entries(target)? {
            return Ok((self.would_clone(), false));
        }
        if !force {
            bail!(
                "Target '{target}' exists, is non-empty and is not a git repository. Set the 'force_clone' option \
                 to True to remove this directory's contents and proceed with cloning the remote repository"
            );
        }
        let comment = format!(
            "Target directory {target} exists. Since force_clone=True, the contents of {target} would be deleted, \
             and {} would be cloned into this directory.",
            self.url()
        );
        Ok((comment, true))
    }

    /// Runs work on the clone that is there, or with `is_new`, work that makes it.
    fn tracked<T>(
        &self,
        host: &Changer,
        is_new: bool,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let position = Position::new(&self.target, &self.run_as, host);
        match is_new {
            true => host.tracked(&NewRepository::new(position), work),
            false => host.tracked(&position, work),
        }
    }

    fn clone_with(&self, host: &Changer, remote: &Remote, options: &[&str]) -> Result<()> {
        remote
            .clone_to(&host.using(self.run_as.git(host)), &self.target, options)
            .explain(|| "Clone failed")
    }
}

fn has_entries(folder: &str) -> Result<bool> {
    Ok(Path::new(folder).is_dir()
        && std::fs::read_dir(folder)
            .explain(|| folder)?
            .next()
            .is_some())
}

fn empty(host: &Changer, folder: &str) -> Result<()> {
    if fs::path::realpath(folder).parent().is_none() {
        bail!("Refusing to empty {folder}: it is the root");
    }
    for entry in std::fs::read_dir(folder).explain(|| folder)? {
        host.remove(entry?.path())?;
    }
    Ok(())
}

fn sentences(parts: &[String]) -> String {
    parts.join(". ") + if parts.len() > 1 { "." } else { "" }
}

/// What a state has done so far.
#[derive(Default)]
struct Progress {
    steps: Vec<String>,
    changes: Dict,
}

impl Progress {
    fn did(&mut self, step: impl Into<String>) {
        self.steps.push(step.into());
    }

    /// Runs the work, whose error then tells what was done before it.
    fn track(work: impl FnOnce(&mut Self) -> Result<()>) -> Result<Self> {
        let mut progress = Self::default();
        match work(&mut progress) {
            Ok(()) => Ok(progress),
            Err(mut error) => {
                if !progress.steps.is_empty() {
                    error.message +=
                        &format!("\n\nChanges already made: {}", sentences(&progress.steps));
                }
                Err(error.with_changes(progress.changes))
            }
        }
    }

    fn report(self) -> Report {
        Report::new(sentences(&self.steps), self.changes)
    }
}
