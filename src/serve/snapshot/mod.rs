//! The state tree and the pillar's sources as one job sees them. Each is read when the first host
//! needs it, and whatever is edited after that, all hosts get that version.

mod copies;
mod index;
mod place;
mod submitted;

use std::fs::File;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use rsalt_sls::{CallError, Files, Folders, ReadOnce, pillar};
use rsalt_tree::{Content, Digest, FileEntry, Listing, expand_roots};

pub use self::place::Place;
use super::git::Git;
use super::missing_pillar::MissingPillar;
use super::{ServeError, backends, opts};
use crate::model::{Config, Roots};

pub struct Snapshot {
    config: Arc<Config>,
    git: Arc<Git>,
    tree: OnceLock<Result<Tree, ServeError>>,
    pillar: OnceLock<Pillar>,
    laid_out: OnceLock<Result<Roots, String>>,
}

struct Tree {
    environments: Vec<(String, Listing<FrozenFile>)>,
    /// While it is open, no other job removes the copies.
    _lease: Option<File>,
}

/// Held in memory, so that no secret is copied to another disk.
struct Pillar {
    missing: MissingPillar,
    roots: Arc<dyn Files>,
    disk: Arc<ReadOnce>,
}

/// A file of the state tree, as it was when the job first looked.
pub struct FrozenFile {
    /// Where the operator keeps it, and what it was like there.
    pub origin: PathBuf,
    pub size: u64,
    pub mode: u32,
    /// Its device and inode.
    pub identity: (u64, u64),
    /// Of its content; or, if it could not be read, of its identity.
    pub digest: Digest,
    pub place: Place,
}

impl Snapshot {
    pub fn new(config: &Arc<Config>) -> Arc<Self> {
        Arc::new(Self {
            config: Arc::clone(config),
            git: Git::new(config),
            tree: OnceLock::new(),
            pillar: OnceLock::new(),
            laid_out: OnceLock::new(),
        })
    }

    pub fn git(&self) -> &Git {
        &self.git
    }

    /// Each environment of the state tree. The first call blocks.
    pub fn environments(&self) -> Result<&[(String, Listing<FrozenFile>)], ServeError> {
        let read = || {
            if let Some(submitted) = &self.config.submitted {
                return submitted::tree(submitted);
            }
            // One `git pull` brings both, so both are taken at one moment.
            self.pillar();
            copies::freeze(&self.config, || backends::list(&self.config, &self.git))
        };
        let tree = self.tree.get_or_init(read).as_ref().map_err(Clone::clone)?;
        Ok(&tree.environments)
    }

    /// The files of `pillar_roots`. The first call blocks.
    pub fn pillar_roots(&self) -> Arc<dyn Files> {
        Arc::clone(&self.pillar().roots)
    }

    /// Fails if a job that names these environments would read a pillar whose folders are missing.
    pub fn check_pillar_roots(
        &self,
        saltenv: Option<&str>,
        pillarenv: Option<&str>,
    ) -> Result<(), rsalt_diagnostic::Diagnostic> {
        self.pillar()
            .missing
            .check(&self.config, saltenv, pillarenv)
    }

    /// What the external pillars that read folders see of them.
    pub fn pillar_disk(&self) -> Arc<ReadOnce> {
        Arc::clone(&self.pillar().disk)
    }

    /// The state tree for templates that the controller renders, such as a roster. Nothing is
    /// read or fetched until one imports from it.
    pub fn for_templates(self: &Arc<Self>) -> Arc<dyn Files> {
        match backends::is_roots_alone(&self.config) {
            true => Arc::new(Folders::new(expand_roots(&self.config.file_roots))),
            false => self.clone(),
        }
    }

    /// On a worker: the tree as folders, for another process. The first call fetches all of it.
    pub fn laid_out(&self) -> Result<Option<&Roots>, String> {
        let Some(sent) = &self.config.submitted else {
            return Ok(None);
        };
        let lay_out = || {
            sent.fill_mirror()?;
            let environments = self.environments().map_err(|it| it.to_string())?;
            submitted::lay_out(environments, sent.mirror()).map_err(|it| it.to_string())
        };
        self.laid_out
            .get_or_init(lay_out)
            .as_ref()
            .map(Some)
            .map_err(Clone::clone)
    }

    fn pillar(&self) -> &Pillar {
        self.pillar.get_or_init(|| {
            if let Some(Err(why)) = self.config.submitted.as_ref().map(|it| it.fill_mirror()) {
                return Pillar {
                    missing: MissingPillar::default(),
                    roots: Arc::new(submitted::Unavailable(why)),
                    disk: Arc::default(),
                };
            }
            let disk = Arc::new(ReadOnce::default());
            let folders = expand_roots(&self.config.roots_here(&self.config.pillar_roots));
            let roots = Folders::frozen(folders.clone(), &disk);
            pillar::read_ahead(&opts::with_folders_here(&self.config), &folders, &disk);
            Pillar {
                missing: MissingPillar::of(&self.config),
                roots: Arc::new(roots),
                disk,
            }
        })
    }

    fn listing(&self, env: &str) -> Result<Option<&Listing<FrozenFile>>, CallError> {
        let all = self.environments().map_err(CallError::failed)?;
        let named = |env: &str| all.iter().find(|(name, _)| name == env);
        let found = named(env).or_else(|| named(rsalt_tree::ANY_ENV));
        Ok(found.map(|(_, listing)| listing))
    }
}

impl Files for Snapshot {
    fn envs(&self) -> Result<Vec<String>, CallError> {
        let all = self.environments().map_err(CallError::failed)?;
        Ok(all.iter().map(|(name, _)| name.clone()).collect())
    }

    fn list(&self, env: &str) -> Result<Vec<String>, CallError> {
        let listing = self.listing(env)?.into_iter();
        Ok(listing.flat_map(|it| it.files.keys().cloned()).collect())
    }

    fn read(&self, env: &str, path: &str) -> Result<Option<Vec<u8>>, CallError> {
        let file = self.listing(env)?.and_then(|it| it.files.get(path));
        let read = |file: &FrozenFile| {
            file.place.read().map_err(|error| {
                let origin = file.origin.display();
                CallError::failed(format_args!("cannot read {origin}: {error}"))
            })
        };
        file.map(read).transpose()
    }
}

impl FrozenFile {
    pub fn entry(&self, content: Content) -> FileEntry {
        let (size, mode) = (self.size, self.mode);
        FileEntry {
            size,
            mode,
            content,
        }
    }
}
