//! A state tree that is on this machine.

use std::path::PathBuf;
use std::sync::Arc;

use indexmap::IndexMap;
use rsalt_tree::{Content, Listing, Manifest, Symlinks};

use super::LinkError;

pub struct LocalTree {
    listings: IndexMap<String, Listing>,
    pub manifest: Arc<Manifest>,
}

impl LocalTree {
    /// `roots` has the folders of each environment.
    pub fn scan(roots: Vec<(String, Vec<PathBuf>)>) -> Result<Self, LinkError> {
        let mut listings = IndexMap::new();
        for (env, roots) in roots {
            let listing = rsalt_tree::scan(&roots, Symlinks::Follow, &|_| false);
            listings.insert(env, listing.map_err(LinkError::failed)?);
        }
        let environment = |(env, listing): (&String, &Listing)| {
            listing.environment(env, |_, found| {
                Some(found.entry(Content::Stamped(found.stamp())))
            })
        };
        let manifest = Arc::new(Manifest {
            environments: listings.iter().map(environment).collect(),
            answered: None,
        });
        Ok(Self { listings, manifest })
    }

    pub fn locate(&self, env: &str, path: &str) -> Option<PathBuf> {
        let listing = self.listings.get(&self.manifest.environment(env)?.name)?;
        Some(listing.files.get(path)?.location.clone())
    }
}
