//! `git.latest` for a work tree that exists.

use std::collections::HashSet;

use super::latest::{Latest, Reset, retrack};
use super::revision::{Kind, Refs, Revision, short};
use super::{Progress, sentences};
use crate::modules::git::{Git, Remote};
use crate::prelude::*;

pub struct Update {
    wanted: Revision,
    pub head: Option<String>,
    /// The commit of the branch that is to follow the remote. `None` if it has none yet.
    base: Option<String>,
    switch: Option<Switch>,
    /// There are uncommitted changes that the switch will not discard.
    dirty: bool,
    is_fetched: bool,
    new_tags: Vec<String>,
    stale_tags: Vec<String>,
    stale_submodules: bool,
}

struct Switch {
    branch: String,
    exists: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Move {
    Stay,
    Forward,
    HardReset,
}

impl Update {
    pub fn check(
        state: &Latest,
        git: &Git,
        remote: &Remote,
        wanted: Revision,
        refs: &Refs,
    ) -> Result<Check<Self>> {
        let update = Self::read(state, git, wanted, refs)?;
        let (target, wanted) = (&state.checkout.target, &update.wanted);
        let is_there = wanted.is(&update.head);
        if update.dirty && is_there && update.switch.is_none() {
            if state.force_reset != Reset::Always {
                let advice = ", but with uncommitted changes. Set 'force_reset' to True to purge uncommitted changes.";
                return Ok(Check::satisfied(state.up_to_date() + advice));
            }
            let comment = format!(
                "{target} is up-to-date, but with uncommitted changes. Since 'force_reset' is set to True, these local \
                 changes would be reset. To only reset when there are changes in the remote repository, set \
                 'force_reset' to 'remote-changes'."
            );
            return Ok(Check::needs(
                update,
                comment,
                dict! {"forced update" => true},
            ));
        }
        if update.dirty && update.switch.is_some() {
            let branch = git.branch()?.unwrap_or_else(|| "HEAD".into());
            bail!(
                "Local branch '{branch}' has uncommitted changes. Set 'force_checkout' to True to discard them and proceed."
            );
        }
        if wanted.kind == Kind::Tag
            && state.force_reset == Reset::Never
            && let Some(own) = git
                .commit(&format!("refs/tags/{}", state.rev))?
                .filter(|own| *own != wanted.commit)
        {
            bail!(
                "'{}' is a tag, but the remote SHA1 for this tag ({}) doesn't match the local SHA1 ({}). Set \
                 'force_reset' to True to force this update.",
                state.rev,
                short(&wanted.commit),
                short(&own)
            );
        }
        let (actions, changes) = update.preview(state, git, remote)?;
        Ok(match &update.head {
            _ if !actions.is_empty() => Check::needs(update, sentences(&actions), changes),
            Some(head) if !is_there => Check::satisfied(format!(
                "{} is already present and local HEAD ({}) does not match, but update_head=False. HEAD has not been updated locally.",
                wanted.label.replace("remote HEAD", "Remote head"),
                short(head)
            )),
            _ => Check::satisfied(state.up_to_date()),
        })
    }

    fn read(state: &Latest, git: &Git, wanted: Revision, refs: &Refs) -> Result<Self> {
        let (branches, tags) = (git.names("refs/heads/")?, git.names("refs/tags/")?);
        let (head, current) = (git.commit("HEAD")?, git.branch()?);
        let switch = (state.branch.clone())
            .filter(|branch| Some(branch) != current.as_ref())
            .map(|branch| Switch {
                exists: branches.contains(&branch),
                branch,
            });
        let base = match &switch {
            Some(Switch {
                branch,
                exists: true,
            }) => git.commit(&format!("refs/heads/{branch}"))?,
            Some(_) => Some(wanted.commit.clone()),
            None => head.clone(),
        };
        let known: HashSet<_> = tags.iter().map(String::as_str).collect();
        let new_tags = (refs.keys())
            .filter(|name| state.follows_tag(name) && !name.ends_with("^{}"))
            .filter_map(|name| name.strip_prefix("refs/tags/"))
            .filter(|tag| !known.contains(tag));
        let stale_tags = tags
            .iter()
            .filter(|tag| state.sync_tags && !refs.contains_key(&format!("refs/tags/{tag}")));
        Ok(Self {
            dirty: !(switch.is_some() && state.force_checkout) && git.is_dirty()?,
            is_fetched: wanted.is_fetched(git, &state.rev)?,
            new_tags: new_tags.map(str::to_owned).collect(),
            stale_tags: stale_tags.cloned().collect(),
            stale_submodules: state.submodules && git.has_stale_submodules()?,
            wanted,
            head,
            base,
            switch,
        })
    }

    fn moves_head(&self, state: &Latest) -> bool {
        state.update_head || self.switch.is_some()
    }

    /// Whether the clone moves to a branch that is new to it, with no need to show that this is a
    /// fast-forward. Then `depth` can hold for that branch too.
    fn needs_no_history(&self, state: &Latest, git: &Git) -> Result<bool> {
        let Kind::Branch(tracking) = &self.wanted.kind else {
            return Ok(false);
        };
        let starts_anew = self.switch.as_ref().is_some_and(|switch| !switch.exists);
        Ok((starts_anew || state.force_reset != Reset::Never)
            && git.commit(&format!("refs/remotes/{tracking}"))?.is_none())
    }

    /// How the branch gets to the wanted commit, which must have been fetched.
    fn movement(&self, state: &Latest, git: &Git) -> Result<Move> {
        if !self.moves_head(state) || (self.wanted.is(&self.base) && !self.dirty) {
            return Ok(Move::Stay);
        }
        let is_forward = match &self.base {
            Some(base) => git
                .ask(&["merge-base", "--is-ancestor", base, &self.wanted.commit])?
                .is_some(),
            None => true,
        };
        match state.force_reset {
            _ if is_forward && !self.dirty => Ok(Move::Forward),
            Reset::Never => Err(self.refusal()),
            _ => Ok(Move::HardReset),
        }
    }

    fn refusal(&self) -> Error {
        let to = short(&self.wanted.commit);
        let after = (self.switch.as_ref()).map_or_else(String::new, |switch| {
            format!(" (after checking out local branch '{}')", switch.branch)
        });
        Error::new(match self.base.as_deref().filter(|_| self.dirty) {
            Some(base) => format!(
                "Repository would be updated from {} to {to}{after}, but there are uncommitted changes. Set 'force_reset' \
                 to True (or 'remote-changes') to force this update and discard these changes.",
                short(base)
            ),
            None => format!(
                "Repository would be updated to {to}{after}, but this is not a fast-forward merge. Set 'force_reset' to \
                 True to force this update."
            ),
        })
    }

    fn tag_changes(&self) -> Dict {
        let lists = [
            ("new_tags", &self.new_tags),
            ("deleted_tags", &self.stale_tags),
        ];
        lists
            .into_iter()
            .filter(|(_, tags)| !tags.is_empty())
            .map(|(key, tags)| (key, tags.clone()))
            .collect()
    }

    /// What is to be done, in words and as changes. No words mean nothing.
    fn preview(&self, state: &Latest, git: &Git, remote: &Remote) -> Result<(Vec<String>, Dict)> {
        let (wanted, name, changes) = (&self.wanted, &state.remote, self.tag_changes());
        let mut actions = Vec::new();
        if !git.url(name)?.is_some_and(|url| remote.is_at(&url)) {
            actions.push(format!(
                "Remote '{name}' would be set to {}",
                state.checkout.url()
            ));
        }
        if !self.stale_tags.is_empty() {
            actions.push(format!(
                "The following tags would be removed from the local checkout: {}",
                self.stale_tags.join(", ")
            ));
        }
        if !self.is_fetched || !self.new_tags.is_empty() {
            actions.push(format!("Remote '{name}' would be fetched"));
        }
        if self.dirty && self.moves_head(state) && state.force_reset == Reset::Never {
            return Err(self.refusal());
        }
        let verb = match self
            .is_fetched
            .then(|| self.movement(state, git))
            .transpose()?
        {
            Some(Move::HardReset) => "hard-reset",
            Some(_) => "fast-forwarded",
            None => "updated",
        };
        let (moves, to) = (
            self.moves_head(state) && !wanted.is(&self.head),
            short(&wanted.commit),
        );
        if moves {
            changes.insert(
                "revision",
                dict! {"old" => self.head.clone(), "new" => &wanted.commit},
            );
        }
        actions.extend(match &self.switch {
            Some(Switch {
                branch,
                exists: true,
            }) => Some(format!(
                "Branch '{branch}' would be checked out and {verb} to {to}"
            )),
            Some(Switch { branch, .. }) => Some(format!(
                "New branch '{branch}' would be checked out, with {} as a starting point",
                wanted.label
            )),
            None => moves.then(|| {
                format!(
                    "Repository would be {verb} from {} to {to}",
                    short(self.head.as_deref().unwrap_or("None"))
                )
            }),
        });
        if let Some(branch) = state.branch.clone().or(git.branch()?)
            && let Some((_, effect)) = wanted.retracking(git.upstream(&branch)?.as_deref())
        {
            actions.push(format!("Tracking branch would be {effect}"));
        }
        if self.stale_submodules {
            actions.push("Submodules would be updated".into());
            changes.insert("submodules", "updated");
        }
        Ok((actions, changes))
    }

    pub(super) fn apply(
        &self,
        state: &Latest,
        git: &Changing<Git>,
        remote: &Remote,
        progress: &mut Progress,
    ) -> Result<()> {
        let (wanted, url) = (&self.wanted, state.checkout.url());
        state.point_at(git, remote, progress)?;
        if (!self.is_fetched || !self.new_tags.is_empty())
            && state.fetch(
                git,
                remote,
                Some(wanted),
                self.needs_no_history(state, git)?,
            )?
        {
            progress.did(format!("{url} was fetched, resulting in updated refs"));
        }
        for tag in &self.stale_tags {
            git.run(&["update-ref", "-d", &format!("refs/tags/{tag}")])?;
        }
        if !self.stale_tags.is_empty() {
            progress.did(format!(
                "The following tags were removed from the local checkout: {}",
                self.stale_tags.join(", ")
            ));
        }
        progress.changes.update(&self.tag_changes());
        if git.commit(&wanted.commit)?.is_none() {
            bail!(
                "Fetch did not successfully retrieve rev '{}' from {url}",
                state.rev
            );
        }
        let movement = self.movement(state, git)?;
        if let Some(Switch { branch, exists }) = &self.switch {
            let mut args = vec!["checkout"];
            args.extend(state.force_checkout.then_some("--force"));
            args.extend(if *exists {
                vec![branch.as_str(), "--"]
            } else {
                vec!["-b", branch, wanted.start(), "--"]
            });
            git.run(&args)?;
            progress.did(if *exists {
                format!("'{branch}' was checked out")
            } else {
                format!(
                    "New branch '{branch}' was checked out, with {} as a starting point",
                    wanted.label
                )
            });
        }
        if movement == Move::HardReset {
            git.run(&["reset", "--hard", &wanted.commit, "--"])?;
            progress.changes.insert("forced update", true);
            if self.dirty {
                progress.did("Uncommitted changes were discarded");
            }
            progress.did(format!("Repository was hard-reset to {}", wanted.label));
        }
        retrack(state, git, wanted, progress)?;
        if movement == Move::Forward {
            // Unlike a reset, this stops at an untracked file that is in the way.
            remote.run(git, &["merge", "--ff-only", &wanted.commit])?;
            progress.did(match wanted.kind {
                Kind::Head | Kind::Branch(_) => {
                    format!("Repository was fast-forwarded to {}", wanted.label)
                }
                Kind::Tag | Kind::Commit => {
                    format!("Repository was reset to {} (fast-forward)", state.rev)
                }
            });
        }
        if state.submodules {
            remote.update_submodules(git)?;
        }
        if self.stale_submodules {
            progress.changes.insert("submodules", "updated");
        }
        Ok(())
    }
}
