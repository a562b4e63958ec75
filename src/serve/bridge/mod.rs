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
use crate::model::{Config, mirrored, signatures};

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
            let folders = self.module_folders().unwrap_or_else(|error| {
                log::warn!("the site's Python modules cannot be listed: {error}");
                Vec::new()
            });
            let own = modules::files(&modules::folders(&folders, ""));
            let wrappers = own.iter().filter(|(path, _)| path.starts_with("wrapper/"));
            Found {
                modules: SiteModules::read(&Vec::from_iter(wrappers.chain(&in_tree).cloned())),
                bundle: Bundle::find(&self.config),
                controller_files: [own, in_tree].concat(),
            }
        })
    }

    fn module_folders(&self) -> Result<Vec<PathBuf>, String> {
        let Some(submitted) = &self.config.submitted else {
            let settings = &self.config.settings;
            let folders = settings
                .extension_modules
                .iter()
                .chain(&settings.module_dirs);
            return Ok(folders.map(PathBuf::from).collect());
        };
        let here = |folder: &PathBuf| {
            submitted.fill_mirror()?;
            Ok(mirrored(submitted.mirror(), folder))
        };
        submitted
            .summary()
            .module_folders
            .iter()
            .map(here)
            .collect()
    }

    fn may_have_modules(&self) -> bool {
        if let Some(submitted) = &self.config.submitted {
            return submitted.summary().has_modules;
        }
        let roots = expand_roots(&self.config.file_roots);
        let roots = Vec::from_iter(roots.into_iter().flat_map(|(_, folders)| folders));
        !backends::is_roots_alone(&self.config) || !modules::folders(&roots, "_").is_empty()
    }

    fn files_in_tree(&self) -> Result<Files, ServeError> {
        // Most trees have no modules, and a ping should not wait for their listing.
        if !self.may_have_modules() {
            return Ok(Vec::new());
        }
        let mut files = BTreeMap::new();
        for (_, listing) in self.snapshot.environments()? {
            for (path, found) in &listing.files {
                if let Some(name) = modules::name_in_tree(path) {
                    let unread = |error| ServeError::Unreadable(format!("{path}: {error}"));
                    let file = found.place.path().map_err(unread)?;
                    files.entry(name.to_owned()).or_insert(file);
                }
            }
        }
        Ok(files.into_iter().collect())
    }
}
