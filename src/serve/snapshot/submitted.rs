//! A worker's snapshot: the tree and the pillar's folders as a job's submitter sent them.

use std::path::Path;
use std::sync::Arc;
use std::{fs, io};

use rsalt_sls::{CallError, Files};
use rsalt_tree::Listing;

use super::{FrozenFile, Place, Tree};
use crate::model::{Roots, SentEnvironment, SentFile, Submitted, mirrored};
use crate::serve::ServeError;

pub(super) fn tree(submitted: &Arc<dyn Submitted>) -> Result<Tree, ServeError> {
    let frozen = |file: SentFile| FrozenFile {
        origin: file.origin.into(),
        size: file.content.size,
        mode: file.mode,
        identity: file.identity,
        digest: file.content.digest,
        place: match file.fault {
            Some(why) => Place::Absent(why),
            None => Place::Sent(Arc::clone(submitted), file.content),
        },
    };
    let listed = |env: SentEnvironment| {
        let files = env.files.into_iter();
        let listing = Listing {
            files: files.map(|(path, file)| (path, frozen(file))).collect(),
            dirs: env.dirs,
            symlinks: env.symlinks,
        };
        (env.name, listing)
    };
    let environments = submitted.tree().map_err(ServeError::Failed)?;
    Ok(Tree {
        environments: environments.into_iter().map(listed).collect(),
        _lease: None,
    })
}

/// A folder of links for each environment. They go with the mirror.
pub(super) fn lay_out(
    environments: &[(String, Listing<FrozenFile>)],
    mirror: &Path,
) -> io::Result<Roots> {
    let mut roots = Roots::new();
    for (name, listing) in environments {
        let root = tempfile::tempdir_in(mirror)?.keep();
        let place = |path: &String| mirrored(&root, path.as_ref());
        (listing.dirs.iter()).try_for_each(|dir| fs::create_dir_all(place(dir)))?;
        for (path, file) in &listing.files {
            if !matches!(file.place, Place::Absent(_)) {
                std::os::unix::fs::symlink(file.place.path()?, place(path))?;
            }
        }
        roots.insert(name.clone(), vec![root]);
    }
    Ok(roots)
}

/// A pillar that did not arrive must fail, and not pass for an empty one.
pub(super) struct Unavailable(pub String);

impl Files for Unavailable {
    fn envs(&self) -> Result<Vec<String>, CallError> {
        Err(CallError::failed(&self.0))
    }

    fn list(&self, _env: &str) -> Result<Vec<String>, CallError> {
        Err(CallError::failed(&self.0))
    }

    fn read(&self, _env: &str, _path: &str) -> Result<Option<Vec<u8>>, CallError> {
        Err(CallError::failed(&self.0))
    }
}
