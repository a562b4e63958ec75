//! The states that only want a repository to exist.

use std::path::Path;

use super::{Checkout, empty, has_entries, sentences};
use crate::modules::git::undo::{NewRepository, Position};
use crate::modules::git::{RunAs, operand};
use crate::prelude::*;

/// Makes sure that a folder is a repository.
#[derive(Arguments)]
#[args(strict)]
pub struct Present {
    name: String,
    /// Empty a folder that is not a repository.
    force: bool,
    #[arg(default = true)]
    bare: bool,
    template: Option<String>,
    separate_git_dir: Option<String>,
    /// As for `git init --shared`.
    shared: Option<String>,
    #[arg(flatten)]
    run_as: RunAs,
}

impl Present {
    fn noun(&self) -> &'static str {
        if self.bare {
            "bare repository"
        } else {
            "repository"
        }
    }

    fn changes(&self, clear: bool) -> Dict {
        let changes = dict! {"new" => &self.name};
        changes.extend(clear.then_some(("forced init", true)));
        changes
    }
}

impl State for Present {
    /// Whether the folder must be emptied.
    type Plan = bool;

    fn check(&self, _run: &Run) -> Result<Check<bool>> {
        let (name, noun) = (&self.name, self.noun());
        if !name.starts_with('/') {
            bail!("'{name}' is not an absolute path");
        }
        if Path::new(name)
            .join(if self.bare { "HEAD" } else { ".git" })
            .exists()
        {
            return Ok(Check::satisfied(""));
        }
        let clear = has_entries(name)?;
        let comment = match (clear, self.force) {
            (false, _) => format!("New {noun} would be created"),
            (true, true) => format!(
                "Target directory {name} exists. Since force=True, the contents of {name} would be deleted, and a \
                 {noun} would be initialized in its place."
            ),
            (true, false) => bail!(
                "Target '{name}' exists, is non-empty, and is not a git repository. Set the 'force' option to True \
                 to remove this directory's contents and proceed with initializing a repository"
            ),
        };
        Ok(Check::needs(clear, comment, self.changes(clear))
            .promising(Promise::Directory(name.into())))
    }

    fn apply(&self, clear: bool, run: &Changer) -> Result<Report> {
        let git = run.using(self.run_as.git(run));
        git.is_ready()?;
        if clear {
            empty(run, &self.name)?;
        }
        let shared = self.shared.as_ref().map(|shared| shared.to_lowercase());
        let options = [
            ("template", &self.template),
            ("separate-git-dir", &self.separate_git_dir),
            ("shared", &shared),
        ];
        let init = git
            .command()
            .arg("init")
            .args(self.bare.then_some("--bare"))
            .args(
                options
                    .iter()
                    .filter_map(|(name, value)| Some(format!("--{name}={}", value.as_ref()?))),
            )
            .arg(&self.name);
        let key = NewRepository::new(Position::new(&self.name, &self.run_as, run));
        match self.separate_git_dir {
            Some(_) => init.read()?,
            None => run.tracked(&key, || init.read())?,
        };
        let mut steps = vec![format!("Initialized {} in {}", self.noun(), self.name)];
        steps.extend(
            self.template
                .iter()
                .map(|folder| format!("Template directory set to {folder}")),
        );
        steps.extend(
            self.separate_git_dir
                .iter()
                .map(|folder| format!("Gitdir set to {folder}")),
        );
        Ok(Report::new(sentences(&steps), self.changes(clear)))
    }
}

/// Makes sure that a clone exists and is on a branch. It does not update it.
#[derive(Arguments)]
#[args(strict)]
pub struct Cloned {
    #[arg(flatten)]
    checkout: Checkout,
    branch: Option<String>,
}

pub enum Step {
    Clone,
    Switch { old: String, new: String },
}

impl Cloned {
    fn destination(&self) -> String {
        let branch = self
            .branch
            .as_ref()
            .map(|branch| format!(" with branch '{branch}'"));
        format!("{}{}", self.checkout.target, branch.unwrap_or_default())
    }
}

impl State for Cloned {
    type Plan = Step;

    fn check(&self, run: &Run) -> Result<Check<Step>> {
        let (checkout, target) = (&self.checkout, &self.checkout.target);
        if let Some(blocked) = checkout.obstacle(run)? {
            return Ok(blocked);
        }
        if !has_entries(target)? {
            let comment = format!(
                "{} would be cloned to {}",
                checkout.url(),
                self.destination()
            );
            return Ok(Check::needs(Step::Clone, comment, checkout.as_new())
                .promising(Promise::Directory(target.into())));
        }
        if !checkout.is_work_tree() {
            bail!("Target '{target}' exists, is non-empty and is not a git repository");
        }
        let exists = format!("Repository already exists at {target}");
        let Some(new) = self.branch.clone() else {
            return Ok(Check::satisfied(exists));
        };
        let old = checkout
            .git(run)
            .read(&["rev-parse", "--abbrev-ref", "HEAD"])?;
        if old == operand(&new)? {
            return Ok(Check::satisfied(format!(
                "{exists} and is checked out to branch '{new}'"
            )));
        }
        let (comment, changes) = (
            format!("Branch would be changed to '{new}'"),
            dict! {"branch" => dict! {"old" => &old, "new" => &new}},
        );
        Ok(Check::needs(Step::Switch { old, new }, comment, changes))
    }

    fn apply(&self, step: Step, run: &Changer) -> Result<Report> {
        let checkout = &self.checkout;
        let Step::Switch { old, new } = step else {
            let options: Vec<_> = self
                .branch
                .iter()
                .flat_map(|branch| ["--branch", branch])
                .collect();
            let remote = checkout.remote(run)?;
            checkout.tracked(run, true, || checkout.clone_with(run, &remote, &options))?;
            return Ok(Report::new(
                format!("{} cloned to {}", checkout.url(), self.destination()),
                checkout.as_new(),
            ));
        };
        let switch = || run.using(checkout.git(run)).run(&["checkout", &new, "--"]);
        (checkout.tracked(run, false, switch))
            .explain(|| format!("Failed to change branch to '{new}'"))?;
        Ok(Report::new(
            format!("Branch changed to '{new}'"),
            dict! {"branch" => dict! {"old" => old, "new" => &new}},
        ))
    }
}
