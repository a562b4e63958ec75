//! What a `rev` stands for in the remote repository.

use indexmap::IndexMap;

use crate::modules::git::Git;
use crate::prelude::*;

pub type Refs = IndexMap<String, String>;

#[derive(PartialEq, Eq)]
pub enum Kind {
    Head,
    /// Holds the name of the tracking branch.
    Branch(String),
    Tag,
    Commit,
}

pub struct Revision {
    pub kind: Kind,
    /// For [`Kind::Commit`] it may be abbreviated.
    pub commit: String,
    /// For comments.
    pub label: String,
}

pub fn short(commit: &str) -> &str {
    commit.get(..7).unwrap_or(commit)
}

pub fn is_hash(rev: &str) -> bool {
    (4..=64).contains(&rev.len()) && rev.bytes().all(|byte| byte.is_ascii_hexdigit())
}

impl Revision {
    pub fn find(rev: &str, remote: &str, refs: &Refs) -> Option<Self> {
        let tag = || {
            refs.get(&format!("refs/tags/{rev}^{{}}"))
                .or_else(|| refs.get(&format!("refs/tags/{rev}")))
        };
        let (kind, commit, name) = if rev == "HEAD" {
            (Kind::Head, refs.get(rev)?, "remote HEAD".to_owned())
        } else if let Some(commit) = refs.get(&format!("refs/heads/{rev}")) {
            let tracking = format!("{remote}/{rev}");
            (Kind::Branch(tracking.clone()), commit, tracking)
        } else if let Some(commit) = tag() {
            (Kind::Tag, commit, rev.to_owned())
        } else {
            let commit = rev.to_lowercase();
            return is_hash(rev).then(|| Self {
                kind: Kind::Commit,
                label: short(&commit).to_owned(),
                commit,
            });
        };
        Some(Self {
            kind,
            commit: commit.clone(),
            label: format!("{name} ({})", short(commit)),
        })
    }

    pub fn is(&self, commit: &Option<String>) -> bool {
        commit
            .as_ref()
            .is_some_and(|commit| commit.starts_with(&self.commit))
    }

    /// Whether the clone has the commit, under the name that it was asked for by.
    pub fn is_fetched(&self, git: &Git, rev: &str) -> Result<bool> {
        let name = match &self.kind {
            Kind::Branch(tracking) => format!("refs/remotes/{tracking}"),
            Kind::Tag => format!("refs/tags/{rev}"),
            Kind::Head | Kind::Commit => self.commit.clone(),
        };
        Ok(self.is(&git.commit(&name)?))
    }

    /// Where a new branch starts.
    pub fn start(&self) -> &str {
        match &self.kind {
            Kind::Branch(tracking) => tracking,
            _ => &self.commit,
        }
    }

    /// The option of `git branch` that corrects the `current` tracking branch, and what it does.
    pub fn retracking(&self, current: Option<&str>) -> Option<(String, String)> {
        match (&self.kind, current) {
            (Kind::Branch(wanted), _) if current != Some(wanted) => {
                let verb = if current.is_some() { "updated" } else { "set" };
                Some((
                    format!("--set-upstream-to={wanted}"),
                    format!("{verb} to {wanted}"),
                ))
            }
            (Kind::Tag | Kind::Commit, Some(_)) => {
                Some(("--unset-upstream".into(), "unset".into()))
            }
            _ => None,
        }
    }
}
