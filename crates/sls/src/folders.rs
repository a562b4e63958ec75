//! A tree of files read from folders on this machine.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use rsalt_tree::{Listing, Symlinks};

use crate::{CallError, Files};

/// Each environment is listed once, and only what was listed can be read.
pub struct Folders {
    roots: Vec<(String, Vec<PathBuf>)>,
    listings: Mutex<HashMap<usize, Arc<Listing>>>,
}

impl Folders {
    /// Takes the result of [`rsalt_tree::expand_roots`].
    pub fn new(roots: Vec<(String, Vec<PathBuf>)>) -> Self {
        Self {
            roots,
            listings: Mutex::default(),
        }
    }

    /// Environments that have been listed already.
    pub fn listed(environments: Vec<(String, Listing)>) -> Self {
        let (roots, listings) = (environments.into_iter().enumerate())
            .map(|(place, (env, listing))| ((env, Vec::new()), (place, Arc::new(listing))))
            .unzip();
        Self {
            roots,
            listings: Mutex::new(listings),
        }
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
            let unreadable = |error| {
                CallError::failed(format_args!(
                    "cannot read {}: {error}",
                    found.location.display()
                ))
            };
            std::fs::read(&found.location).map_err(unreadable)
        };
        listing.files.get(path).map(read).transpose()
    }
}

/// Single files, where the name of an environment is the path of a folder.
pub(crate) struct AnyFolder;

impl Files for AnyFolder {
    fn envs(&self) -> Result<Vec<String>, CallError> {
        Ok(Vec::new())
    }

    fn list(&self, _folder: &str) -> Result<Vec<String>, CallError> {
        Ok(Vec::new())
    }

    fn read(&self, folder: &str, path: &str) -> Result<Option<Vec<u8>>, CallError> {
        let file = format!("{folder}/{path}");
        match std::fs::read(&file) {
            Ok(bytes) => Ok(Some(bytes)),
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(CallError::Failed(format!("cannot read {file}: {error}"))),
        }
    }
}
