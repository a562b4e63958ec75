//! The state tree less what is reserved for other hosts. [`scope`] narrows that to a job's files.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rsalt_sls::{CallError, Files};
use rsalt_tree::{Content, Digest, Listing, Manifest, secrets};

use super::access::{Access, Grants, Rules};
use super::{FrozenFile, Place, ServeError, Snapshot};
use crate::model::Config;

/// Larger files are not searched for keys.
pub const READ_UP_TO: u64 = 256 << 10;

pub struct FileServer {
    config: Arc<Config>,
    snapshot: Arc<Snapshot>,
    tree: OnceLock<Result<Tree, ServeError>>,
    views: Mutex<HashMap<Grants, Arc<View>>>,
}

struct Tree {
    rules: Rules,
    facts: HashMap<Digest, Facts>,
}

/// What matters only where hosts get the whole tree.
#[derive(Default)]
struct Facts {
    holds_private_key: bool,
    pgp_messages: Vec<Digest>,
}

/// What one host may ask for.
pub struct View {
    pub manifest: Manifest,
    pub digest: Digest,
    pub sources: HashMap<Digest, Source>,
    pgp_messages: HashSet<Digest>,
}

#[derive(Clone)]
pub struct Source {
    /// As `env:path`.
    pub name: String,
    pub place: Place,
}

impl FileServer {
    pub fn new(config: Arc<Config>, snapshot: &Arc<Snapshot>) -> Self {
        Self {
            config,
            snapshot: Arc::clone(snapshot),
            tree: OnceLock::new(),
            views: Mutex::default(),
        }
    }

    /// The first call reads the tree, so it blocks.
    pub fn view(&self, id: &str) -> Result<Arc<View>, ServeError> {
        let tree = self
            .tree
            .get_or_init(|| Tree::read(&self.config, &self.snapshot))
            .as_ref()
            .map_err(Clone::clone)?;
        let grants = tree.rules.grants(id);
        let mut views = self.views.lock();
        if let Some(view) = views.get(&grants) {
            return Ok(Arc::clone(view));
        }
        let view = Arc::new(tree.view(self.snapshot.environments()?, &grants)?);
        views.insert(grants, Arc::clone(&view));
        Ok(view)
    }
}

impl View {
    pub(super) fn new(
        manifest: Manifest,
        sources: HashMap<Digest, Source>,
        pgp_messages: HashSet<Digest>,
    ) -> Result<Self, ServeError> {
        let frame = rsalt_wire::encode(&manifest).map_err(|error| {
            ServeError::Config(format!("the state tree holds too many files to list: {error}; narrow file_roots, or set gitfs_saltenv_whitelist"))
        })?;
        Ok(Self {
            digest: Digest::of(&frame),
            manifest,
            sources,
            pgp_messages,
        })
    }

    pub fn holds_pgp_message(&self, armored: &str) -> bool {
        self.pgp_messages
            .contains(&secrets::pgp_fingerprint(armored))
    }
}

impl Files for View {
    fn envs(&self) -> Result<Vec<String>, CallError> {
        Ok(self
            .manifest
            .environments
            .iter()
            .map(|env| env.name.clone())
            .collect())
    }

    fn list(&self, env: &str) -> Result<Vec<String>, CallError> {
        let env = self.manifest.environment(env);
        Ok(env
            .iter()
            .flat_map(|env| env.files.keys())
            .cloned()
            .collect())
    }

    fn folders(&self, env: &str) -> Result<BTreeSet<String>, CallError> {
        Ok(self
            .manifest
            .environment(env)
            .map(|env| env.dirs.clone())
            .unwrap_or_default())
    }

    fn read(&self, env: &str, path: &str) -> Result<Option<Vec<u8>>, CallError> {
        let Some(entry) = self.manifest.entry(env, path) else {
            return Ok(None);
        };
        let source = entry.content.key().and_then(|key| self.sources.get(&key));
        let source = source.ok_or_else(|| CallError::failed(withheld(path)))?;
        (source.place.path().and_then(std::fs::read))
            .map(Some)
            .map_err(|error| CallError::failed(format_args!("cannot read salt://{path}: {error}")))
    }
}

pub fn withheld(path: &str) -> String {
    format!("salt://{path} is withheld from this host; see `file_access`")
}

impl Tree {
    fn read(config: &Config, snapshot: &Snapshot) -> Result<Self, ServeError> {
        let environments = snapshot.environments()?;
        let files = environments
            .iter()
            .flat_map(|(_, listing)| listing.files.values());
        // The branches of a repository share most of their files.
        let mut facts = HashMap::new();
        let is_whole_tree = config.settings.file_scope == crate::model::ServedFiles::All;
        for found in files {
            let of = || {
                if is_whole_tree {
                    Facts::of(found)
                } else {
                    Facts::default()
                }
            };
            facts.entry(found.digest).or_insert_with(of);
        }
        Ok(Self {
            rules: Rules::of(config)?,
            facts,
        })
    }

    fn view(
        &self,
        environments: &[(String, Listing<FrozenFile>)],
        grants: &Grants,
    ) -> Result<View, ServeError> {
        // A link is another name for a file, and must not open what its own name closes.
        let files = environments.iter().flat_map(|(_, listing)| &listing.files);
        let denied = files.filter(|(path, _)| self.rules.access(grants, path) == Access::Denied);
        let denied = HashSet::<_>::from_iter(denied.map(|(_, found)| found.identity));

        let mut sources = HashMap::new();
        let mut pgp_messages = HashSet::new();
        let mut manifest = Manifest::default();
        for (env, listing) in environments {
            manifest
                .environments
                .push(listing.environment(env, |path, found| {
                    let facts = self.facts.get(&found.digest)?;
                    match self.rules.access(grants, path) {
                        Access::Granted => {}
                        Access::Open
                            if !facts.holds_private_key && !denied.contains(&found.identity) => {}
                        _ => return Some(found.entry(Content::Withheld)),
                    }
                    let source = || Source {
                        name: format!("{env}:{path}"),
                        place: found.place.clone(),
                    };
                    sources.entry(found.digest).or_insert_with(source);
                    pgp_messages.extend(&facts.pgp_messages);
                    Some(found.entry(Content::Hashed(found.digest)))
                }));
        }
        View::new(manifest, sources, pgp_messages)
    }
}

impl Facts {
    fn of(found: &FrozenFile) -> Self {
        let bytes = (found.size <= READ_UP_TO)
            .then(|| found.place.read().ok())
            .flatten();
        let text = String::from_utf8_lossy(bytes.as_deref().unwrap_or_default());
        Self {
            holds_private_key: rsalt_secrets::holds_private_key(&text),
            pgp_messages: secrets::pgp_messages(&text)
                .map(secrets::pgp_fingerprint)
                .collect(),
        }
    }
}
