//! A tree of files read from folders on this machine.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use rsalt_tree::{Listing, Symlinks};

use crate::{CallError, Files, ReadOnce};

/// Each environment is listed once, and only what was listed can be read.
pub struct Folders {
    roots: Vec<(String, Vec<PathBuf>)>,
    listings: Mutex<HashMap<usize, Arc<Listing>>>,
    /// Without it, a file is read anew each time.
    disk: Option<Arc<ReadOnce>>,
}

impl Folders {
    /// Takes the result of [`rsalt_tree::expand_roots`].
    pub fn new(roots: Vec<(String, Vec<PathBuf>)>) -> Self {
        Self {
            roots,
            listings: Mutex::default(),
            disk: None,
        }
    }

    /// Lists and reads the folders now, so that later edits are not seen.
    pub fn frozen(roots: Vec<(String, Vec<PathBuf>)>, disk: &Arc<ReadOnce>) -> Self {
        let folders = Self {
            disk: Some(Arc::clone(disk)),
            ..Self::new(roots)
        };
        // An environment that cannot be listed fails when it is used.
        for listing in (folders.roots.iter()).flat_map(|(env, _)| folders.listing(env)) {
            disk.read_ahead(listing.files.values().map(|found| found.location.clone()));
        }
        folders
    }

    fn listing(&self, env: &str) -> Result<Arc<Listing>, CallError> {
        let place = |env: &str| self.roots.iter().position(|(name, _)| name == env);
        let Some(place) = place(env).or_else(|| place("__env__")) else {
            return Ok(Arc::default());
        };
        let mut listings = self.listings.lock();
        if let Some(listing) = listings.get(&place) {
            return Ok(Arc::clone(listing));
        }
        let listing = rsalt_tree::scan(&self.roots[place].1, Symlinks::Follow, &|_| false);
        let listing = Arc::new(listing.map_err(CallError::failed)?);
        listings.insert(place, Arc::clone(&listing));
        Ok(listing)
    }
}

impl Files for Folders {
    fn envs(&self) -> Result<Vec<String>, CallError> {
        Ok(self.roots.iter().map(|(name, _)| name.clone()).collect())
    }

    fn list(&self, env: &str) -> Result<Vec<String>, CallError> {
        Ok(self.listing(env)?.files.keys().cloned().collect())
    }

    fn read(&self, env: &str, path: &str) -> Result<Option<Vec<u8>>, CallError> {
        let listing = self.listing(env)?;
        let read = |found: &rsalt_tree::Found| {
            let unreadable =
                |cause: String| format!("cannot read {}: {cause}", found.location.display());
            match &self.disk {
                Some(disk) => (disk.read(&found.location)?)
                    .ok_or_else(|| unreadable("it was removed during the job".to_owned())),
                None => {
                    std::fs::read(&found.location).map_err(|error| unreadable(error.to_string()))
                }
            }
        };
        let bytes = listing.files.get(path).map(read).transpose();
        bytes.map_err(CallError::Failed)
    }
}

/// Single files, where the name of an environment is the path of a folder.
pub(crate) struct AnyFolder(pub Arc<ReadOnce>);

impl Files for AnyFolder {
    fn envs(&self) -> Result<Vec<String>, CallError> {
        Ok(Vec::new())
    }

    fn list(&self, _folder: &str) -> Result<Vec<String>, CallError> {
        Ok(Vec::new())
    }

    fn read(&self, folder: &str, path: &str) -> Result<Option<Vec<u8>>, CallError> {
        let file = format!("{folder}/{path}");
        self.0.read(Path::new(&file)).map_err(CallError::Failed)
    }
}
