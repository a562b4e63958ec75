//! What the `user` and `group` of `archive.extracted` apply to.

use std::path::{Path, PathBuf};

use crate::host::fs::{self, path};
use crate::modules::archive::Listing;
use crate::modules::file::ownership::Owner;
use crate::prelude::*;

pub enum Owned {
    Nothing,
    /// Not what else their folders hold.
    Members {
        root: PathBuf,
        names: Vec<PathBuf>,
    },
    /// That of `enforce_ownership_on`.
    Tree(PathBuf),
}

impl Owned {
    pub fn members(root: &Path, listing: &Listing) -> Self {
        Self::Members {
            root: root.to_owned(),
            names: listing.0.iter().map(|(name, _)| name.clone()).collect(),
        }
    }

    /// Those that lack the owner. No link is followed out of the target.
    pub fn lacking(&self, owner: &Owner) -> Result<Vec<PathBuf>> {
        let (root, paths): (_, Vec<_>) = match self {
            Self::Nothing => return Ok(Vec::new()),
            Self::Members { root, names } => (
                path::realpath(root),
                names.iter().map(|name| root.join(name)).collect(),
            ),
            Self::Tree(top) if top.is_symlink() => (path::location(top), vec![top.clone()]),
            Self::Tree(top) => {
                let below = fs::walk(top, None)?.into_iter().map(|entry| entry.path);
                (
                    path::realpath(top),
                    [top.clone()].into_iter().chain(below).collect(),
                )
            }
        };
        let mut lacking = Vec::new();
        for path in paths {
            if fs::lstat(&path)?.is_some_and(|meta| !owner.drift(&meta).is_empty())
                && path::location(&path).starts_with(&root)
            {
                lacking.push(path);
            }
        }
        Ok(lacking)
    }

    pub fn hand_over(&self, host: &Changer, owner: &Owner, changes: &Dict) -> Result<()> {
        for path in self.lacking(owner)? {
            host.set_perms(path, owner.perms)?;
            changes.insert("updated ownership", true);
        }
        Ok(())
    }
}
