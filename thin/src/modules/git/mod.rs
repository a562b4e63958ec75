//! Repositories, through `git`.

pub mod config;
mod functions;
mod logins;
mod remote;
pub mod undo;

pub use functions::FUNCTIONS;
pub use logins::Logins;
pub use remote::{Access, Remote, without_login};

use std::path::{Path, PathBuf};

use crate::host::accounts;
use crate::host::process::Command;
use crate::prelude::*;

#[derive(Arguments)]
#[args(ignores(password, ignore_retcode), unsupported(output_encoding))]
pub struct RunAs {
    /// Who runs `git`.
    pub user: Option<String>,
}

impl RunAs {
    pub fn git(&self, host: &Host) -> Git {
        Git {
            host: host.clone(),
            user: self.user.clone(),
            folder: None,
        }
    }

    pub fn git_in(&self, host: &Host, folder: impl AsRef<Path>) -> Git {
        Git {
            folder: Some(folder.as_ref().to_owned()),
            ..self.git(host)
        }
    }
}

#[derive(Clone)]
pub struct Git {
    host: Host,
    user: Option<String>,
    folder: Option<PathBuf>,
}

impl Git {
    /// Fails if `git` or its user is missing, which an earlier state may put right.
    pub fn is_ready(&self) -> Result<()> {
        if self.host.which("git").is_none() {
            bail!("git is not installed");
        }
        match &self.user {
            Some(user) if accounts::user(&self.host, user)?.is_none() => {
                bail!("User '{user}' is not available")
            }
            _ => Ok(()),
        }
    }

    pub fn command(&self) -> Command {
        let command = (self.host.command("git").runas(self.user.as_deref()))
            .env("GIT_TERMINAL_PROMPT", "0")
            // Otherwise a mere look rewrites the index.
            .env("GIT_OPTIONAL_LOCKS", "0");
        match &self.folder {
            Some(folder) => command.cwd(folder),
            None => command,
        }
    }

    pub fn read(&self, args: &[&str]) -> Result<String> {
        finish(self.command().args(args))
    }

    /// `None` if git says no.
    pub fn ask(&self, args: &[&str]) -> Result<Option<String>> {
        let output = self.command().args(args).run()?;
        Ok(output
            .succeeded()
            .then(|| output.stdout.trim_end().to_owned()))
    }

    /// The commit that a name stands for.
    pub fn commit(&self, rev: &str) -> Result<Option<String>> {
        self.ask(&[
            "rev-parse",
            "--verify",
            "--quiet",
            &format!("{}^{{commit}}", operand(rev)?),
        ])
    }

    /// `None` on a detached HEAD.
    pub fn branch(&self) -> Result<Option<String>> {
        let full = self.ask(&["symbolic-ref", "--quiet", "HEAD"])?;
        Ok(full.map(|full| full.trim_start_matches("refs/heads/").to_owned()))
    }

    /// The names below a prefix such as `refs/tags/`.
    pub fn names(&self, prefix: &str) -> Result<Vec<String>> {
        let listed = self.read(&["for-each-ref", "--format=%(refname)", prefix])?;
        Ok(listed
            .lines()
            .filter_map(|line| line.strip_prefix(prefix))
            .map(str::to_owned)
            .collect())
    }

    pub fn upstream(&self, branch: &str) -> Result<Option<String>> {
        self.ask(&[
            "rev-parse",
            "--abbrev-ref",
            &format!("{}@{{upstream}}", operand(branch)?),
        ])
    }

    pub fn url(&self, remote: &str) -> Result<Option<String>> {
        self.ask(&["config", "--get", &format!("remote.{remote}.url")])
    }

    /// Whether tracked files have uncommitted changes.
    pub fn is_dirty(&self) -> Result<bool> {
        let status = self.read(&[
            "status",
            "--porcelain",
            "--untracked-files=no",
            "--ignore-submodules",
        ])?;
        Ok(!status.is_empty())
    }

    /// Whether a submodule is missing, or at another commit than the recorded one.
    pub fn has_stale_submodules(&self) -> Result<bool> {
        let status = self.read(&["submodule", "status", "--recursive"])?;
        Ok(status.lines().any(|line| line.starts_with(['-', '+'])))
    }
}

impl Changing<'_, Git> {
    pub fn command(&self) -> Command {
        Git::command(self).changing(self.changer)
    }

    pub fn run(&self, args: &[&str]) -> Result<String> {
        finish(self.command().args(args))
    }
}

/// The output of a command that must succeed. The error is git's own text.
fn finish(command: Command) -> Result<String> {
    let output = command.run()?;
    if output.succeeded() && output.truncated {
        bail!("git printed too much");
    }
    Ok(output.or_complaint()?.trim_end().to_owned())
}

/// Refuses a name that git would take for an option.
pub fn operand(name: &str) -> Result<&str> {
    if name.is_empty() || name.starts_with('-') {
        bail!("'{name}' is not a valid name in git");
    }
    Ok(name)
}
