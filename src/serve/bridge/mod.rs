//! What the Python bridge takes from the controller: the site's modules, and a bundle of Salt.

pub mod bundle;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use rsalt_sls::bridge::{Natives, Needs};
use rsalt_sls::pure;
use rsalt_tree::expand_roots;
use rsalt_tree::modules::{self, SiteModules};

use self::bundle::Bundle;
use super::{ServeError, Snapshot, backends};
use crate::model::{Config, signatures};

/// Each file stands under a path such as `modules/ufw.py`.
type Files = Vec<(String, PathBuf)>;

pub struct SitePython {
    config: Arc<Config>,
    snapshot: Arc<Snapshot>,
    found: OnceLock<Found>,
}

pub struct Found {
    pub modules: SiteModules,
    pub bundle: Option<Bundle>,
    /// Those of `extension_modules` and `module_dirs`, and then those of the state tree.
    pub controller_files: Files,
}

/// The controller knows `salt-call` by its names. Arguments are for `salt-call` to judge.
struct NativeNames;

impl Natives for NativeNames {
    fn has_function(&self, name: &str) -> bool {
        signatures::functions().contains_key(name) || pure::find(name).is_some()
    }

    fn has_state(&self, name: &str) -> bool {
        signatures::states().contains_key(name)
    }
}

impl SitePython {
    pub fn new(config: &Arc<Config>, snapshot: &Arc<Snapshot>) -> Arc<Self> {
        Arc::new(Self {
            config: Arc::clone(config),
            snapshot: Arc::clone(snapshot),
            found: OnceLock::new(),
        })
    }

    /// Blocks as [`Self::read`] does.
    pub fn needs(&self) -> Needs<'_> {
        Needs::new(&self.read().modules, &NativeNames)
    }

    pub fn if_read(&self) -> Option<&Found> {
        self.found.get()
    }

    /// The first call reads the modules, so it blocks.
    pub fn read(&self) -> &Found {
        self.found.get_or_init(|| {
            let in_tree = self.files_in_tree().unwrap_or_else(|error| {
                log::warn!("the state tree's Python modules cannot be listed: {error}");
                Vec::new()
            });
            let settings = &self.config.settings;
            let folders = settings
                .extension_modules
                .iter()
                .chain(&settings.module_dirs);
            let folders = Vec::from_iter(folders.map(PathBuf::from));
            let own = modules::files(&modules::folders(&folders, ""));
            let wrappers = own.iter().filter(|(path, _)| path.starts_with("wrapper/"));
            Found {
                modules: SiteModules::read(&Vec::from_iter(wrappers.chain(&in_tree).cloned())),
                bundle: Bundle::find(&self.config),
                controller_files: [own, in_tree].concat(),
            }
        })
    }

    fn files_in_tree(&self) -> Result<Files, ServeError> {
        let roots = expand_roots(&self.config.file_roots);
        let roots = Vec::from_iter(roots.into_iter().flat_map(|(_, folders)| folders));
        // Most trees have no modules, and a ping should not wait for their listing.
        if backends::is_roots_alone(&self.config) && modules::folders(&roots, "_").is_empty() {
            return Ok(Vec::new());
        }
        let mut files = BTreeMap::new();
        for (_, listing) in self.snapshot.environments()? {
            for (path, found) in &listing.files {
                if let Some(name) = modules::name_in_tree(path) {
                    files
                        .entry(name.to_owned())
                        .or_insert(found.location.clone());
                }
            }
        }
        Ok(files.into_iter().collect())
    }
}
