use super::revision::{Kind, Revision, is_hash};
use super::{Checkout, Progress, empty};
use crate::modules::git::{Git, Remote, operand, without_login};
use crate::prelude::*;

const SETTLED: &str = "Already checked out at correct revision";

/// Makes sure that a clone is at a revision, with a detached HEAD.
#[derive(Arguments)]
#[args(strict)]
pub struct Detached {
    #[arg(flatten)]
    checkout: Checkout,
    /// A branch, tag or commit.
    rev: String,
    #[arg(default = "origin")]
    remote: String,
    /// Empty a target that is not a repository.
    force_clone: bool,
    /// Discard uncommitted changes that are in the way.
    force_checkout: bool,
    /// False uses only what the clone already has.
    #[arg(default = true)]
    fetch_remote: bool,
    /// Discard all uncommitted changes.
    hard_reset: bool,
    submodules: bool,
}

#[derive(Default)]
pub struct Plan {
    /// The commit that is checked out until now.
    head: Option<String>,
    clear: bool,
    clone: bool,
    repoint: bool,
    fetch: bool,
    reset: bool,
}

impl Detached {
    fn missing(&self) -> Error {
        Error::new(format!("Revision '{}' does not exist", self.rev))
    }

    /// The commit that the clone has for `rev`.
    fn known(&self, git: &Git) -> Result<Option<String>> {
        let Self { rev, remote, .. } = self;
        let names = [
            format!("refs/remotes/{remote}/{rev}"),
            format!("refs/tags/{rev}"),
        ];
        for name in names.iter().chain(is_hash(rev).then_some(rev)) {
            if let Some(commit) = git.commit(name)? {
                return Ok(Some(commit));
            }
        }
        Ok(None)
    }

    fn needs_fetch(&self, git: &Git, remote: &Remote, known: &Option<String>) -> Result<bool> {
        let is_pinned = known.as_ref().is_some_and(|commit| {
            commit.starts_with(&self.rev.to_lowercase()) && is_hash(&self.rev)
        });
        if is_pinned || !self.fetch_remote {
            return Ok(false);
        }
        let refs = remote
            .refs(git, &[], None)
            .explain(|| "Failed to check remote refs")?;
        Ok(match Revision::find(&self.rev, &self.remote, &refs) {
            Some(wanted) => wanted.kind == Kind::Commit || !wanted.is(known),
            None => false,
        })
    }

    fn carry_out(&self, plan: Plan, run: &Changer, progress: &mut Progress) -> Result<()> {
        let checkout = &self.checkout;
        let (target, remote) = (&checkout.target, checkout.remote(run)?);
        if plan.clear {
            // Nothing is deleted for a repository that cannot be had.
            remote
                .refs(&checkout.run_as.git(run), &[], None)
                .explain(|| "Failed to check remote refs")?;
            empty(run, target)?;
            progress.changes.insert("forced clone", true);
        }
        checkout.tracked(run, plan.clone, || {
            self.check_out(plan, run, &remote, progress)
        })
    }

    fn check_out(
        &self,
        plan: Plan,
        run: &Changer,
        remote: &Remote,
        progress: &mut Progress,
    ) -> Result<()> {
        let (checkout, name) = (&self.checkout, &self.remote);
        let (git, target, old) = (run.using(checkout.git(run)), &checkout.target, plan.head);
        if plan.clone {
            checkout.clone_with(run, remote, &["--origin", name])?;
            progress.did(format!("{} cloned to {target}", checkout.url()));
        }
        if plan.repoint {
            let before = git
                .url(name)?
                .map_or("None".into(), |url| without_login(&url));
            remote.store(&git, name)?;
            progress.did(format!(
                "Remote {name} updated from '{before}' to '{}'",
                checkout.url()
            ));
        }
        let branches = format!("refs/heads/*:refs/remotes/{name}/*");
        if plan.fetch
            && !remote
                .fetch(
                    &git,
                    &["--force", name, &branches, "refs/tags/*:refs/tags/*"],
                )
                .explain(|| "Fetch failed")?
                .is_empty()
        {
            progress.did(format!(
                "Remote {name} was fetched, resulting in updated refs"
            ));
        }
        let commit = self.known(&git)?.ok_or_else(|| self.missing())?;
        if plan.reset {
            git.run(&["reset", "--hard", "HEAD", "--"])?;
            progress.changes.insert("forced update", true);
            progress.did("Repository was reset to HEAD before checking out revision");
        }
        let moves = old.as_ref() != Some(&commit);
        if moves {
            let force = self.force_checkout.then_some("--force");
            git.run(&[&["checkout"], force.as_slice(), &[&commit, "--"]].concat())?;
            progress.did(format!("Commit ID {commit} was checked out at {target}"));
            progress
                .changes
                .insert("HEAD", dict! {"old" => old, "new" => commit});
        }
        if self.submodules {
            remote.update_submodules(&git)?;
            progress.did("Submodules were updated");
        }
        if !moves {
            progress.did(SETTLED);
        }
        Ok(())
    }
}

impl State for Detached {
    type Plan = Plan;

    fn check(&self, run: &Run) -> Result<Check<Plan>> {
        let (checkout, name, target) = (
            &self.checkout,
            operand(&self.remote)?,
            &self.checkout.target,
        );
        if let Some(blocked) = checkout.obstacle(run)? {
            return Ok(blocked);
        }
        if !checkout.is_work_tree() {
            let (comment, clear) = checkout.room(self.force_clone)?;
            let plan = Plan {
                clear,
                clone: true,
                ..Plan::default()
            };
            return Ok(Check::needs(plan, comment, Dict::new())
                .promising(Promise::Directory(target.into())));
        }
        let (git, remote) = (checkout.git(run), checkout.remote(run)?);
        let (dirty, known, head) = (git.is_dirty()?, self.known(&git)?, git.commit("HEAD")?);
        let plan = Plan {
            head: head.clone(),
            repoint: !git.url(name)?.is_some_and(|url| remote.is_at(&url)),
            fetch: self.needs_fetch(&git, &remote, &known)?,
            reset: self.hard_reset && dirty,
            ..Plan::default()
        };
        let changes = Dict::new();
        let comment = match known {
            _ if plan.repoint => format!("Remote {name} would be set to {}", checkout.url()),
            _ if plan.fetch => format!("Repository remote {name} would be fetched"),
            None => return Err(self.missing()),
            _ if plan.reset => format!("Hard reset to HEAD would be performed on {target}"),
            Some(commit) if head.as_ref() != Some(&commit) => {
                changes.insert("HEAD", dict! {"old" => head, "new" => &commit});
                format!("Commit ID {commit} would be checked out at {target}")
            }
            _ if self.submodules && git.has_stale_submodules()? => {
                "Submodules would be updated".into()
            }
            _ => return Ok(Check::satisfied(SETTLED)),
        };
        Ok(Check::needs(plan, comment, changes))
    }

    fn apply(&self, plan: Plan, run: &Changer) -> Result<Report> {
        Progress::track(|progress| self.carry_out(plan, run, progress)).map(Progress::report)
    }
}
