//! What a worker has in place of the folders of a job's submitter.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Component, Path, PathBuf};

use rsalt_tree::Digest;
use rsalt_value::Value;
use serde::{Deserialize, Serialize};

use super::Host;

/// What can fail is fetched on the first call, which blocks.
pub trait Submitted: Send + Sync {
    /// The name of its blob.
    fn name(&self) -> [u8; 32];
    fn summary(&self) -> &SiteSummary;
    fn roster(&self) -> Result<Vec<Host>, String>;
    fn tree(&self) -> Result<Vec<SentEnvironment>, String>;
    /// Where this machine keeps a file of the tree.
    fn fetch(&self, content: SentContent) -> io::Result<PathBuf>;
    /// The folder in memory under which the pillar's sources have the paths that they had.
    fn mirror(&self) -> &Path;
    fn fill_mirror(&self) -> Result<(), String>;
    /// That setting, with the mirror's paths.
    fn ext_pillar(&self) -> Option<Value>;
}

/// What is known of a submitter's site with nothing more fetched.
#[derive(Default, Serialize, Deserialize)]
pub struct SiteSummary {
    /// Its id as an orchestration's host.
    pub controller: String,
    /// Whether its tree has Python modules.
    pub has_modules: bool,
    /// `extension_modules` and `module_dirs`.
    pub module_folders: Vec<PathBuf>,
    pub bundle: Option<SentContent>,
    /// By environment: the commit, and whether the checkout had changes of its own.
    pub versions: BTreeMap<String, (String, bool)>,
    /// What the `git` pillar gave, for each way that the job may ask.
    pub checkouts: BTreeMap<String, Result<Vec<PillarCheckout>, String>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct PillarCheckout {
    pub env: String,
    pub folder: PathBuf,
    /// A mounted repository has no top file of its own, and only lends its files.
    pub is_mounted: bool,
}

#[derive(Serialize, Deserialize)]
pub struct SentEnvironment {
    pub name: String,
    pub files: BTreeMap<String, SentFile>,
    pub dirs: BTreeSet<String>,
    pub symlinks: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
pub struct SentFile {
    pub origin: String,
    pub mode: u32,
    /// Its device and inode.
    pub identity: (u64, u64),
    pub content: SentContent,
    /// Why its content stayed behind.
    pub fault: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SentContent {
    pub digest: Digest,
    pub size: u64,
}

/// Where an absolute path of the submitter's is in a mirror. No `..` leads out of that.
pub fn mirrored(mirror: &Path, path: &Path) -> PathBuf {
    let mut inside = PathBuf::new();
    for part in path.components() {
        match part {
            Component::Normal(name) => inside.push(name),
            Component::ParentDir => drop(inside.pop()),
            _ => {}
        }
    }
    mirror.join(inside)
}
