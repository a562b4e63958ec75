//! Takes back a clone, a move of a checkout, and a setting. Work that was done since is never lost.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::config::Config;
use super::{Git, RunAs};
use crate::host::fs;
use crate::host::resource::Restorable;
use crate::prelude::*;

/// Where a repository's HEAD, branches and tags are, and what they follow.
#[derive(Serialize, Deserialize)]
pub struct Position {
    folder: String,
    user: Option<String>,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct Refs {
    head: Option<String>,
    branch: Option<String>,
    /// Those of remotes are only a cache.
    local: BTreeMap<String, String>,
    settings: BTreeMap<String, Vec<String>>,
    /// The uncommitted changes, in hexadecimal.
    patch: String,
}

fn changed<'a, T: PartialEq>(
    before: &'a BTreeMap<String, T>,
    after: &'a BTreeMap<String, T>,
) -> BTreeSet<&'a String> {
    let names = before.keys().chain(after.keys());
    (names.filter(|name| before.get(*name) != after.get(*name))).collect()
}

impl Position {
    pub fn new(folder: &str, run_as: &RunAs, host: &Host) -> Self {
        Self {
            folder: folder.to_owned(),
            user: run_as.user.clone().or(host.runas().map(str::to_owned)),
        }
    }

    fn config(&self, host: &Host) -> Result<Config> {
        let user = self.user.clone();
        Config::new(host, &RunAs { user }, Some(&self.folder), false)
    }

    fn has(&self, name: &str) -> bool {
        Path::new(&self.folder).join(name).exists()
    }

    /// Otherwise git would find a repository further up.
    fn is_repository(&self) -> bool {
        self.has(".git") || (self.has("HEAD") && self.has("refs"))
    }

    fn patch(git: &Git) -> Result<String> {
        let args = [
            "diff-index",
            "--patch",
            "--binary",
            "--ignore-submodules",
            "HEAD",
        ];
        let output = git.command().args(args).run_bytes()?;
        if !output.succeeded() || output.truncated {
            bail!("Cannot keep the uncommitted changes. {}", output.stderr);
        }
        Ok(hex::encode(output.stdout))
    }

    fn move_back(
        &self,
        git: &Changing<Git>,
        before: &Refs,
        now: &Refs,
        refs: &[&String],
    ) -> Result<()> {
        let moves = self.has(".git") && (&before.head, &before.branch) != (&now.head, &now.branch);
        if let Some(head) = before.head.as_ref().filter(|_| moves) {
            // It stops at a changed, untracked or ignored file that is in the way.
            git.run(&["checkout", "--detach", "--no-overwrite-ignore", head, "--"])?;
        }
        for name in refs {
            match before.local.get(*name) {
                Some(object) => git.run(&["update-ref", name, object])?,
                None => git.run(&["update-ref", "-d", name])?,
            };
        }
        if let Some(branch) = before.branch.as_ref().filter(|_| moves) {
            git.run(&["symbolic-ref", "HEAD", &format!("refs/heads/{branch}")])?;
        }
        if moves && self.has(".gitmodules") {
            git.run(&["submodule", "update", "--no-fetch", "--recursive"])?;
        }
        Ok(())
    }
}

impl fmt::Display for Position {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "the repository {}", self.folder)
    }
}

impl Restorable for Position {
    const KIND: &'static str = "git-position";
    type State = Refs;

    fn read(&self, host: &Host) -> Result<Refs> {
        if !self.is_repository() {
            return Ok(Refs::default());
        }
        let config = self.config(host)?;
        let (git, head) = (&config.git, config.git.commit("HEAD")?);
        let listed = git.read(&["for-each-ref", "--format=%(refname) %(objectname)"])?;
        let local = (listed.lines().filter(|it| !it.starts_with("refs/remotes/")))
            .filter_map(|line| line.split_once(' '))
            .map(|(name, object)| (name.to_owned(), object.to_owned()));
        Ok(Refs {
            branch: git.branch()?,
            local: local.collect(),
            settings: BTreeMap::from_iter(config.matching(r"^(remote|branch)\.", None)?),
            patch: match head.is_some() && self.has(".git") {
                true => Self::patch(git)?,
                false => String::new(),
            },
            head,
        })
    }

    fn restore(
        &self,
        changer: &Changer,
        before: &Refs,
        after: Option<&Refs>,
    ) -> Result<Vec<String>> {
        let (now, config) = (self.read(changer)?, self.config(changer)?);
        let Some(after) = after else {
            let note = format!("The run was killed, so {self} stays as it is");
            return Ok(Vec::from_iter((now != *before).then_some(note)));
        };
        let refs = Vec::from_iter(changed(&before.local, &after.local));
        let is_later = |name: &&String| {
            [before, after]
                .iter()
                .all(|it| it.local.get(*name) != now.local.get(*name))
        };
        let has_moved = now.head != after.head && now.head != before.head;
        if has_moved || refs.iter().any(is_later) {
            return Ok(vec![format!(
                "Commits were made since, so {self} stays as it is"
            )]);
        }
        if before.head.is_none() && after.head.is_some() && self.has(".git") {
            return Ok(vec![format!("It had no commit, so {self} keeps its files")]);
        }
        let git = changer.using(config.git.clone());
        self.move_back(&git, before, &now, &refs)?;
        for key in changed(&before.settings, &after.settings) {
            let values = before.settings.get(key).map_or(&[][..], Vec::as_slice);
            config.restore(changer, key, values)?;
        }
        if !before.patch.is_empty() && after.patch.is_empty() && now.patch != before.patch {
            let command = git.command().args(["apply", "--whitespace=nowarn"]);
            let applied = command.stdin(hex::decode(&before.patch)?).read();
            applied.explain(|| "Cannot bring back the uncommitted changes")?;
        }
        Ok(Vec::new())
    }

    fn moved(&self, host: &Host, before: &Refs, after: &Refs, left: &Refs) -> Result<Vec<String>> {
        let now = self.read(host)?;
        let (refs, settings) = (
            changed(&now.local, &left.local),
            changed(&now.settings, &left.settings),
        );
        Ok(self.named_if(
            (&now.head, &now.branch) != (&left.head, &left.branch)
                || !refs.is_disjoint(&changed(&before.local, &after.local))
                || !settings.is_disjoint(&changed(&before.settings, &after.settings)),
        ))
    }
}

/// A repository that is cloned or made, in a folder that is missing or empty.
#[derive(Serialize, Deserialize)]
pub struct NewRepository {
    position: Position,
    /// How many of its parents were missing too. `None` if the folder itself was there.
    new_parents: Option<usize>,
}

impl NewRepository {
    pub fn new(position: Position) -> Self {
        let folder = Path::new(&position.folder);
        Self {
            new_parents: (!folder.exists()).then(|| fs::path::missing_parents(folder)),
            position,
        }
    }

    fn has_own_files(&self, host: &Host) -> Result<bool> {
        let args = [
            "status",
            "--porcelain",
            "--ignored",
            "--untracked-files=normal",
        ];
        let git = self.position.config(host)?.git;
        Ok(self.position.has(".git") && !git.read(&args)?.is_empty())
    }
}

impl fmt::Display for NewRepository {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.position.fmt(formatter)
    }
}

impl Restorable for NewRepository {
    const KIND: &'static str = "git-repository";
    const COVERS_RESTORE: bool = false;
    type State = Option<Refs>;

    fn read(&self, host: &Host) -> Result<Self::State> {
        let is_there = self.position.is_repository();
        is_there.then(|| self.position.read(host)).transpose()
    }

    fn restore(
        &self,
        changer: &Changer,
        before: &Self::State,
        after: Option<&Self::State>,
    ) -> Result<Vec<String>> {
        let (None, Some(now)) = (before, self.read(changer)?) else {
            return Ok(Vec::new());
        };
        let Some(Some(made)) = after else {
            return Ok(vec![format!(
                "The run was killed, so {self} stays as it is"
            )]);
        };
        if (&now.head, &now.local) != (&made.head, &made.local) || self.has_own_files(changer)? {
            return Ok(vec![format!("It holds later work, so {self} stays")]);
        }
        let folder = Path::new(&self.position.folder);
        if let Some(parents) = self.new_parents {
            changer.remove(folder)?;
            if let Some(parent) = folder.parent().filter(|_| parents > 0) {
                changer.remove_if_empty(parent, parents - 1)?;
            }
        } else {
            for entry in fs::walk(folder, Some(1))? {
                changer.remove(entry.path)?;
            }
        }
        Ok(Vec::new())
    }

    /// Later work keeps the repository, and need not hold up the rest of an undo.
    fn moved(
        &self,
        _: &Host,
        _: &Self::State,
        _: &Self::State,
        _: &Self::State,
    ) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
}

/// One key of a repository's settings, or of a user's.
#[derive(Serialize, Deserialize)]
pub struct Setting {
    key: String,
    folder: Option<String>,
    user: Option<String>,
}

impl Setting {
    pub(super) fn new(git: &Git, key: &str) -> Self {
        Self {
            key: key.to_owned(),
            folder: git.folder.as_ref().map(fs::path::show),
            user: git.user.clone().or(git.host.runas().map(str::to_owned)),
        }
    }

    fn config(&self, host: &Host) -> Result<Config> {
        let (user, folder) = (self.user.clone(), self.folder.as_deref());
        Config::new(host, &RunAs { user }, folder, folder.is_none())
    }
}

/// The middle of a key may be an address with a login.
impl fmt::Display for Setting {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.key.rsplit('.').next().unwrap_or_default();
        write!(formatter, "git's setting {name}")
    }
}

impl Restorable for Setting {
    const KIND: &'static str = "git-setting";
    type State = Vec<String>;

    fn read(&self, host: &Host) -> Result<Self::State> {
        self.config(host)?.values(&self.key)
    }

    fn restore(
        &self,
        changer: &Changer,
        before: &Self::State,
        _: Option<&Self::State>,
    ) -> Result<Vec<String>> {
        self.config(changer)?.restore(changer, &self.key, before)?;
        Ok(Vec::new())
    }
}

impl Config {
    fn restore(&self, changer: &Changer, key: &str, values: &[String]) -> Result<()> {
        match values {
            _ if self.values(key)? == values => Ok(()),
            [] => self.unset(changer, key, None),
            _ => self.set(changer, key, values, false),
        }
    }
}
