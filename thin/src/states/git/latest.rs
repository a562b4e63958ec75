//! `git.latest`: its arguments, the first clone, and bare repositories.

use std::path::Path;

use super::revision::{Kind, Refs, Revision};
use super::update::Update;
use super::{Checkout, Progress, empty, sentences};
use crate::modules::git::{Git, Remote, operand, without_login};
use crate::prelude::*;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reset {
    Never,
    Always,
    OnRemoteChanges,
}

impl Arg for Reset {
    fn from_value(value: Value) -> Result<Self> {
        match (value.as_bool(), value.as_str()) {
            (Some(true), _) => Ok(Self::Always),
            (Some(false), _) => Ok(Self::Never),
            (_, Some("remote-changes")) => Ok(Self::OnRemoteChanges),
            _ => bail!("'force_reset' must be one of True, False, or 'remote-changes'"),
        }
    }
}

/// Makes sure that a clone exists and is at a revision of its remote.
#[derive(Arguments)]
#[args(strict)]
pub struct Latest {
    #[arg(flatten)]
    pub(super) checkout: Checkout,
    /// A branch, tag or commit.
    #[arg(default = "HEAD")]
    pub rev: String,
    /// The local branch. By default, the one that is checked out.
    pub branch: Option<String>,
    /// False fetches, and leaves the checkout where it is.
    #[arg(default = true)]
    pub update_head: bool,
    /// Discard uncommitted changes to switch branches.
    pub force_checkout: bool,
    /// Empty a target that is not a repository.
    force_clone: bool,
    /// Accept a remote branch that was rewritten.
    force_fetch: bool,
    /// Discard local commits and changes. `remote-changes` does so only if the remote moved.
    #[arg(default = false)]
    pub force_reset: Reset,
    pub submodules: bool,
    bare: bool,
    mirror: bool,
    #[arg(default = "origin")]
    pub remote: String,
    #[arg(default = true)]
    pub fetch_tags: bool,
    /// Delete the tags that the remote lacks.
    #[arg(default = true)]
    pub sync_tags: bool,
    pub depth: Option<u32>,
    #[arg(default = "*")]
    refspec_branch: String,
    #[arg(default = "*")]
    pub refspec_tag: String,
}

pub struct Plan {
    remote: Remote,
    work: Work,
}

enum Work {
    Clone {
        wanted: Option<Revision>,
        clear: bool,
    },
    /// With the commit of HEAD until now.
    FetchBare(Option<String>),
    Update(Box<Update>),
}

impl Latest {
    fn is_bare(&self) -> bool {
        self.bare || self.mirror
    }

    pub(super) fn up_to_date(&self) -> String {
        format!("Repository {} is up-to-date", self.checkout.target)
    }

    /// `None` for a bare clone, and for an empty remote.
    fn wanted(&self, refs: &Refs) -> Result<Option<Revision>> {
        let wanted = Revision::find(&self.rev, &self.remote, refs).filter(|_| !self.is_bare());
        if self.depth.is_some()
            && !wanted
                .as_ref()
                .is_some_and(|it| matches!(it.kind, Kind::Branch(_) | Kind::Tag))
        {
            bail!(
                "When 'depth' is used, 'rev' must be set to the name of a branch or tag on the remote repository"
            );
        }
        if wanted.is_none() && self.rev != "HEAD" {
            bail!(
                "No revision matching '{}' exists in the remote repository",
                self.rev
            );
        }
        Ok(wanted)
    }

    fn check_bare(&self, git: &Git, remote: &Remote, refs: &Refs) -> Result<Check<Work>> {
        let listed = git.read(&["for-each-ref", "--format=%(objectname) %(refname)"])?;
        let own: std::collections::HashSet<_> = listed.lines().collect();
        let is_held = |(name, object): (&String, &String)| {
            let tracking =
                name.replacen("refs/heads/", &format!("refs/remotes/{}/", self.remote), 1);
            let is_followed =
                self.mirror || name.starts_with("refs/heads/") || self.follows_tag(name);
            !is_followed
                || name == "HEAD"
                || name.ends_with("^{}")
                || [name, &tracking]
                    .iter()
                    .any(|name| own.contains(format!("{object} {name}").as_str()))
        };
        if refs.iter().all(is_held) && git.url(&self.remote)?.is_some_and(|url| remote.is_at(&url))
        {
            return Ok(Check::satisfied(self.up_to_date()));
        }
        let (work, target) = (Work::FetchBare(git.commit("HEAD")?), &self.checkout.target);
        let comment = format!("Bare repository at {target} would be fetched");
        Ok(Check::needs(work, comment, Dict::new()))
    }

    pub(super) fn follows_tag(&self, full_name: &str) -> bool {
        let matches = |tag| rsalt_pattern::glob(&self.refspec_tag, tag);
        self.fetch_tags
            && self.depth.is_none()
            && full_name.strip_prefix("refs/tags/").is_some_and(matches)
    }

    pub(super) fn point_at(
        &self,
        git: &Changing<Git>,
        remote: &Remote,
        progress: &mut Progress,
    ) -> Result<()> {
        let (name, url, stored) = (&self.remote, self.checkout.url(), git.url(&self.remote)?);
        if stored.as_ref().is_some_and(|stored| remote.is_at(stored)) {
            return Ok(());
        }
        remote.store(git, name)?;
        match stored {
            Some(old) => progress.did(format!(
                "Remote '{name}' changed from {} to {url}",
                without_login(&old)
            )),
            None => {
                progress.did(format!("Remote '{name}' set to {url}"));
                progress.changes.insert("new", format!("{url} => {name}"));
            }
        }
        Ok(())
    }

    /// Says whether a ref was updated.
    pub(super) fn fetch(
        &self,
        git: &Changing<Git>,
        remote: &Remote,
        wanted: Option<&Revision>,
        needs_no_history: bool,
    ) -> Result<bool> {
        let (name, rev) = (&self.remote, &self.rev);
        let branches =
            |pattern: &str| format!("refs/heads/{pattern}:refs/remotes/{name}/{pattern}");
        let tags = |pattern: &str| format!("+refs/tags/{pattern}:refs/tags/{pattern}");
        let refspecs = match wanted.map(|wanted| &wanted.kind) {
            _ if self.mirror => Vec::new(),
            // Other refs would bring in the history that `depth` leaves out.
            Some(Kind::Tag) if self.depth.is_some() => vec![tags(rev)],
            Some(_) if self.depth.is_some() => vec![branches(rev)],
            _ if self.fetch_tags => vec![branches(&self.refspec_branch), tags(&self.refspec_tag)],
            _ => vec![format!("+{}", branches(&self.refspec_branch))],
        };
        let depth = self.depth.filter(|_| needs_no_history);
        let depth = depth.map(|depth| format!("--depth={depth}"));
        let args = self
            .force_fetch
            .then_some("--force")
            .into_iter()
            .chain(depth.as_deref())
            .chain([name.as_str()])
            .chain(refspecs.iter().map(String::as_str));
        match remote.fetch(git, &args.collect::<Vec<_>>()) {
            Ok(updates) => Ok(!updates.is_empty()),
            Err(error) => bail!(
                "Fetch failed. Set 'force_fetch' to True to force the fetch if the failure was due to not being \
                 able to fast-forward. Output of the fetch command follows:\n\n{error}"
            ),
        }
    }

    fn clone_anew(
        &self,
        host: &Changer,
        remote: &Remote,
        wanted: Option<Revision>,
        progress: &mut Progress,
    ) -> Result<()> {
        let depth = self.depth.map(|depth| depth.to_string());
        let (mut options, manner) = match (self.mirror, self.bare) {
            (true, _) => (vec!["--mirror"], " as mirror"),
            (_, true) => (vec!["--bare"], " as bare repository"),
            _ => (vec![], ""),
        };
        if self.remote != "origin" {
            options.extend(["--origin", &self.remote]);
        }
        if let Some(depth) = &depth {
            options.extend(["--depth", depth, "--branch", &self.rev]);
        }
        self.checkout.clone_with(host, remote, &options)?;
        progress.changes.update(&self.checkout.as_new());
        progress.did(format!(
            "{} cloned to {}{manner}",
            self.checkout.url(),
            self.checkout.target
        ));
        let Some(wanted) = wanted else { return Ok(()) };
        let git = host.using(self.checkout.git(host));
        if let Some(branch) = &self.branch
            && !git.names("refs/heads/")?.contains(branch)
        {
            git.run(&["checkout", "-b", branch, wanted.start(), "--"])?;
            progress.did(format!(
                "Branch '{branch}' checked out, with {} as a starting point",
                wanted.label
            ));
        }
        if !wanted.is(&git.commit("HEAD")?) {
            git.run(&["reset", "--hard", &wanted.commit, "--"])?;
            progress.did(format!("Repository was reset to {}", wanted.label));
        }
        retrack(self, &git, &wanted, progress)?;
        if self.submodules {
            remote.update_submodules(&git)?;
        }
        Ok(())
    }
}

/// Corrects the tracking branch of the branch that is checked out.
pub(super) fn retrack(
    state: &Latest,
    git: &Changing<Git>,
    wanted: &Revision,
    progress: &mut Progress,
) -> Result<()> {
    if let Some(branch) = git.branch()?
        && let Some((option, effect)) = wanted.retracking(git.upstream(&branch)?.as_deref())
    {
        if let Kind::Branch(tracking) = &wanted.kind
            && !is_followed(git, &state.remote, tracking)?
        {
            git.run(&["remote", "set-branches", "--add", &state.remote, &state.rev])?;
        }
        git.run(&["branch", &option])?;
        progress.did(format!("Tracking branch was {effect}"));
    }
    Ok(())
}

/// A shallow clone follows only the branch that it was made from, and git tracks no other.
fn is_followed(git: &Git, remote: &str, tracking: &str) -> Result<bool> {
    let refspecs = git.ask(&["config", "--get-all", &format!("remote.{remote}.fetch")])?;
    let refspecs = refspecs.unwrap_or_default();
    let mut destinations = refspecs.lines().filter_map(|it| it.split_once(':'));
    let name = format!("refs/remotes/{tracking}");
    Ok(destinations.any(|(_, pattern)| rsalt_pattern::glob(pattern, &name)))
}

impl State for Latest {
    type Plan = Plan;

    fn check(&self, run: &Run) -> Result<Check<Plan>> {
        let (checkout, target) = (&self.checkout, Path::new(&self.checkout.target));
        for name in [&self.rev, &self.remote].into_iter().chain(&self.branch) {
            operand(name)?;
        }
        if self.is_bare() && self.rev != "HEAD" {
            bail!("'rev' is not compatible with the 'mirror' and 'bare' arguments");
        }
        if let Some(blocked) = checkout.obstacle(run)? {
            return Ok(blocked);
        }
        let (git, remote) = (checkout.git(run), checkout.remote(run)?);
        let refs = remote
            .refs(&checkout.run_as.git(run), &[], None)
            .explain(|| "Failed to check remote refs")?;
        let wanted = self.wanted(&refs)?;
        let check = if self.is_bare() && target.join("refs").is_dir() {
            self.check_bare(&git, &remote, &refs)?
        } else if self.is_bare() || !checkout.is_work_tree() {
            let ((comment, clear), changes) = (checkout.room(self.force_clone)?, checkout.as_new());
            if clear {
                changes.insert("forced clone", true);
            }
            Check::needs(Work::Clone { wanted, clear }, comment, changes)
                .promising(Promise::Directory(target.into()))
        } else if let Some(wanted) = wanted {
            Update::check(self, &git, &remote, wanted, &refs)?
                .map(|update| Work::Update(Box::new(update)))
        } else if git.commit("HEAD")?.is_some() {
            bail!(
                "Remote repository is empty, cannot update from a non-empty to an empty repository"
            );
        } else {
            Check::satisfied(self.up_to_date())
        };
        Ok(check.map(|work| Plan { remote, work }))
    }

    fn apply(&self, Plan { remote, work }: Plan, run: &Changer) -> Result<Report> {
        let git = run.using(self.checkout.git(run));
        let (old, is_new) = match &work {
            Work::Clone { .. } => (None, true),
            Work::FetchBare(head) => (head.clone(), false),
            Work::Update(update) => (update.head.clone(), false),
        };
        let progress = Progress::track(|progress| match work {
            Work::Clone { wanted, clear } => {
                if clear {
                    empty(run, &self.checkout.target)?;
                    progress.changes.insert("forced clone", true);
                }
                (self.checkout).tracked(run, true, || {
                    self.clone_anew(run, &remote, wanted, progress)
                })
            }
            Work::FetchBare(_) => self.checkout.tracked(run, false, || {
                self.point_at(&git, &remote, progress)?;
                let outcome = if self.fetch(&git, &remote, None, false)? {
                    ", resulting in updated refs"
                } else {
                    ""
                };
                progress.did(format!(
                    "Bare repository at {} was fetched{outcome}",
                    self.checkout.target
                ));
                Ok(())
            }),
            Work::Update(update) => {
                (self.checkout).tracked(run, false, || update.apply(self, &git, &remote, progress))
            }
        })?;
        let new = git.commit("HEAD")?;
        if new != old {
            progress
                .changes
                .insert("revision", dict! {"old" => old, "new" => new});
        } else if !is_new {
            let steps = if progress.steps.is_empty() {
                String::new()
            } else {
                format!("\n\nChanges made: {}", sentences(&progress.steps))
            };
            return Ok(Report::new(self.up_to_date() + &steps, progress.changes));
        }
        Ok(progress.report())
    }
}
