//! All that `salt-call` needs from outside its host. The controller answers over the wire;
//! with `--local`, the host's own `file_roots` and `pillar_roots` do.

use std::any::Any;
use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rsalt_tree::modules::SiteModules;
use rsalt_tree::{Digest, FileEntry, Lookup, Manifest};
use rsalt_value::{Args, Dict, Value};
use rsalt_wire::{
    Answer, CallId, Claims, Jid, Journaling, MineQuery, PillarQuery, PlanStep, Progress, Question,
    Streaming,
};

#[derive(Clone, Debug, thiserror::Error)]
pub enum LinkError {
    /// The pillar failed to render, with one message for each fault.
    #[error("Pillar failed to render with the following messages:\n{}", .0.join("\n"))]
    Pillar(Vec<String>),
    /// Another state run holds the lock. The text names it, in Salt's words.
    #[error("{0}")]
    Busy(String),
    #[error("{0}")]
    Failed(String),
}

impl LinkError {
    pub fn failed(cause: impl ToString) -> Self {
        Self::Failed(cause.to_string())
    }
}

/// The job that this process runs.
#[derive(Clone)]
pub struct Call {
    /// The roster id.
    pub id: String,
    pub jid: Jid,
    /// The first job of those that this one tries again, or else `jid`. `None` if it can have no
    /// retry.
    pub family: Option<Jid>,
    pub plan: Option<PlanStep>,
    /// The settings that templates see as `opts`.
    pub opts: Dict,
    /// The roster's grains, which win over the host's own.
    pub grains: Dict,
    /// A private folder that survives a reboot. It may not exist yet: see
    /// [`Link::persistent_dir`].
    pub state_dir: PathBuf,
    pub modules: SiteModules,
    /// The controller's bundle of Salt.
    pub bundle: Option<Digest>,
    /// Whether this is work for a pillar, so that `grains` are all of another machine's.
    pub on_controller: bool,
    pub journal: Journaling,
    pub streaming: Streaming,
    pub has_stdin: bool,
    pub is_stdin_open: bool,
}

impl Call {
    /// A job that no controller sent.
    pub fn local(id: String, opts: Dict, grains: Dict, state_dir: PathBuf) -> Self {
        Self {
            id,
            jid: Jid::now(),
            family: None,
            plan: None,
            opts,
            grains,
            state_dir,
            modules: SiteModules::default(),
            bundle: None,
            on_controller: false,
            journal: Journaling::On,
            streaming: Streaming::Off,
            has_stdin: false,
            is_stdin_open: false,
        }
    }
}

#[derive(Clone, Copy)]
pub struct LockRequest {
    /// Wait for the turn, whoever holds the lock.
    pub queue: bool,
    /// Other runs wait for a dry run, rather than fail on it.
    pub is_dry: bool,
}

/// Holds the host's state lock until it is dropped.
pub type StateLock = Box<dyn Any + Send>;

/// What a link has only if a controller is at its other end.
pub trait Controller {
    fn ask(&self, question: Question) -> Result<Answer, LinkError>;

    /// All by which the controller can compile the job as far as the host has come.
    fn claims(&self) -> Claims;

    /// A value as it may be stored.
    fn without_secrets(&self, value: &Value) -> Value;
}

/// The files over [`rsalt_tree::LARGE_FILE`] that come from a controller. `path` is in its tree, and
/// `place` on the host.
pub trait LargeFiles {
    fn is_at(&self, entry: &FileEntry, place: &Path) -> bool;

    fn head(&self, path: &str, entry: &FileEntry, len: u64) -> Result<Vec<u8>, LinkError>;

    /// As [`Link::fetch`], but only what the file at `place` lacks is sent.
    fn fetch_for(&self, path: &str, entry: &FileEntry, place: &Path) -> Result<PathBuf, LinkError>;

    /// The file has been written to `place`, so the cache need not keep it.
    fn note_place(&self, entry: &FileEntry, place: &Path);
}

/// A file of the tree as `(env, path)`, and where a state copies it.
pub type Destination = ((String, String), PathBuf);

/// What a run will do with its sources, each known as `(env, path)`.
#[derive(Default)]
pub struct SourceUses {
    pub destinations: HashMap<(String, String), Vec<PathBuf>>,
    /// The files and folders that are read in any other way.
    pub read: BTreeSet<(String, String)>,
    /// Nothing will be copied.
    pub is_dry: bool,
}

impl SourceUses {
    /// `None` if the file is needed whatever its destinations hold.
    pub fn destinations_of(&self, env: &str, path: &str) -> Option<&[PathBuf]> {
        let covers = |(its_env, source): &(String, String)| {
            its_env == env && Path::new(path).starts_with(source.trim_matches('/'))
        };
        let known = self.destinations.get(&(env.to_owned(), path.to_owned()));
        (!self.read.iter().any(covers)).then(|| known.map_or(&[][..], Vec::as_slice))
    }
}

pub trait Link: Send + Sync {
    fn call(&self) -> &Call;

    fn controller(&self) -> Option<&dyn Controller> {
        None
    }

    fn large_files(&self) -> Option<&dyn LargeFiles> {
        None
    }

    /// On the controller: has the host that a wrapper works for run a function.
    fn call_for_wrapper(&self, _function: &str, _args: Args) -> Result<Value, LinkError> {
        Err(LinkError::failed("only a wrapper can call its host"))
    }

    /// [`Call::state_dir`], made if it is missing and checked to be ours alone.
    fn persistent_dir(&self) -> Result<PathBuf, LinkError> {
        let dir = &self.call().state_dir;
        super::state_dir::ensure(dir).map_err(LinkError::failed)?;
        Ok(dir.clone())
    }

    /// The `salt://` files, folders and links that the host has been told of so far.
    fn manifest(&self) -> Result<Arc<Manifest>, LinkError>;

    /// A manifest that holds the answer, unless the controller refuses it.
    fn look_up(&self, _lookup: &Lookup) -> Result<Arc<Manifest>, LinkError> {
        self.manifest()
    }

    /// Notes what a template's call gave, by which the controller may learn of more files.
    fn note_answer(&self, _call: CallId, _result: Result<&Value, String>) {}

    /// A local file, not to be changed, with the content of `salt://path`; `None` if there is no
    /// such file.
    fn fetch(&self, env: &str, path: &str) -> Result<Option<PathBuf>, LinkError>;

    /// Brings these `(env, path)` files and folders to the host in one round trip. Paths that do
    /// not exist are passed over.
    fn prefetch(&self, sources: &[(String, String)]) -> Result<(), LinkError>;

    /// As [`Link::prefetch`], less what the destinations of large files hold already. `uses` is
    /// called only if there is such a file.
    fn prefetch_for(
        &self,
        sources: &[(String, String)],
        _uses: &dyn Fn() -> SourceUses,
    ) -> Result<(), LinkError> {
        self.prefetch(sources)
    }

    /// The site's Python files, each under a path such as `modules/ufw.py`. Of two with one
    /// path, the first counts.
    fn module_files(&self, saltenv: &str) -> Result<Vec<(String, PathBuf)>, LinkError>;

    /// The archive that [`Call::bundle`] is the digest of.
    fn take_bundle(&self) -> Result<Vec<u8>, LinkError>;

    fn pillar(&self, grains: &Dict, query: &PillarQuery) -> Result<Dict, LinkError>;

    /// Whether a pillar that the job was sent is empty only because its folder is missing.
    fn lacks_pillar(&self) -> bool {
        false
    }

    /// The plain text of one PGP message from a `salt://` file.
    fn decrypt(&self, armored: &str) -> Result<Value, LinkError>;

    /// Has these values masked in all that the job reports from now on.
    fn mask(&self, _secrets: Vec<Value>) {}

    /// All that the job has had masked so far.
    fn secrets(&self) -> Vec<Value> {
        Vec::new()
    }

    /// With stars for those.
    fn masked_text(&self, text: &str) -> String {
        text.to_owned()
    }

    /// The parts of the text that would be stars.
    fn secrets_in(&self, _text: &str) -> Vec<String> {
        Vec::new()
    }

    /// Has the pillar's texts that this error quotes masked.
    fn mask_pillar_in(&self, _error: &str) {}

    /// A dict from host id to the result of its mine function.
    fn mine(&self, query: &MineQuery) -> Result<Value, LinkError>;

    /// Copies `file` into this host's folder on the controller, as `upload_path`.
    fn push(&self, file: &Path, upload_path: &str) -> Result<(), LinkError>;

    /// Tells the controller how the job is going. It never blocks for long, and never fails.
    fn progress(&self, progress: Progress);

    /// Sends the progress that is being held for a moment, before a change that may end the link.
    fn hurry_progress(&self) {}

    /// Adds a warning to the reply, which the operator sees on stderr.
    fn warn(&self, message: String);

    /// Whether the job runs under `--rollback`, whose timer starts with the state lock.
    fn may_roll_back(&self) -> bool {
        false
    }

    /// Takes the lock that allows one state run per host.
    fn lock_states(&self, request: LockRequest) -> Result<StateLock, LinkError>;
}
