//! Takes back a new home. What was written into it since stays.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::host::fs::{self, hash::Algorithm};
use crate::host::resource::{REMOVED, Restorable};
use crate::prelude::*;

const FOLDER: &str = "folder";

#[derive(Serialize, Deserialize)]
pub struct NewHome {
    pub(super) path: PathBuf,
    pub(super) skeleton: PathBuf,
    /// How many of its parents were missing too.
    pub(super) new_parents: usize,
}

/// What each path below a folder holds.
type Contents = BTreeMap<PathBuf, String>;

fn summary(path: &Path) -> Result<Option<String>> {
    Ok(match fs::lstat(path)? {
        Some(meta) if meta.is_dir() => Some(FOLDER.to_owned()),
        Some(meta) if meta.is_symlink() => Some(format!("-> {}", path.read_link()?.display())),
        Some(meta) if meta.is_file() => Some(Algorithm::SHA256.of_file(path)?),
        _ => None,
    })
}

impl NewHome {
    /// Only the paths that the skeleton has, since a home may have grown large.
    fn contents(&self, root: &Path) -> Result<Contents> {
        let mut contents = Contents::new();
        let skeleton = fs::path::realpath(&self.skeleton);
        for entry in fs::walk(&skeleton, None)? {
            let name = entry.path.strip_prefix(&skeleton)?;
            // The user may have put a link in the place of a folder.
            let parent = name.parent().filter(|it| !it.as_os_str().is_empty());
            if parent.is_none_or(|parent| contents.get(parent).is_some_and(|it| it == FOLDER)) {
                contents.extend(summary(&root.join(name))?.map(|it| (name.to_owned(), it)));
            }
        }
        Ok(contents)
    }
}

impl fmt::Display for NewHome {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.display().fmt(formatter)
    }
}

impl Restorable for NewHome {
    const KIND: &'static str = "new-home";
    const COVERS_RESTORE: bool = false;
    type State = Option<Contents>;

    fn read(&self, _: &Host) -> Result<Self::State> {
        let is_there = fs::lstat(&self.path)?.is_some_and(|meta| meta.is_dir());
        is_there.then(|| self.contents(&self.path)).transpose()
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
        let made = match after {
            Some(after) => after.clone().unwrap_or_default(),
            None => self.contents(&self.skeleton)?,
        };
        for (name, content) in now.iter().rev() {
            let path = self.path.join(name);
            if made.get(name) == Some(content) && content == FOLDER {
                changer.remove_if_empty(&path, 0)?;
            } else if made.get(name) == Some(content) {
                changer.remove(&path)?;
            }
        }
        let is_gone = changer.remove_if_empty(&self.path, self.new_parents)?;
        let note = format!("{self} stays, with the files that were written into it since");
        Ok(Vec::from_iter((!is_gone).then_some(note)))
    }

    fn fate(&self, _: &Self::State, _: Option<&Self::State>) -> String {
        REMOVED.to_owned()
    }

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
