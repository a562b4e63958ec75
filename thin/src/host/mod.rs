//! The machine that `salt-call` runs on: its facts, files and processes.

pub mod accounts;
pub mod edit_lock;
mod facts;
pub mod fs;
mod grain_layers;
pub mod grains;
pub mod http;
pub mod job_record;
pub mod leftovers;
pub mod link;
mod logind;
pub mod net;
mod private_file;
pub mod probe;
pub mod process;
pub mod procfs;
pub mod services;
pub mod state_dir;
pub mod state_lock;
pub mod usage;
pub mod user_file;

use std::cell::RefCell;
use std::sync::Arc;

use parking_lot::{Mutex, ReentrantMutex};
use rsalt_value::{Dict, Value};
use rsalt_wire::PillarQuery;

pub use facts::Fact;
pub use link::{Link, LinkError};

/// One job's view of its host. A clone is cheap, and shares all that was learnt.
#[derive(Clone)]
pub struct Host {
    common: Arc<Common>,
    scope: Scope,
}

struct Common {
    link: Arc<dyn Link>,
    /// A site's grain may call a function that reads the grains so far.
    grains: ReentrantMutex<RefCell<Option<Dict>>>,
    memory: facts::Memory,
}

/// What a state run, or one state, may set for the calls beneath it.
#[derive(Clone)]
struct Scope {
    opts: Dict,
    saltenv: String,
    pillar: Arc<Pillar>,
    runas: Option<String>,
    shell_by_default: bool,
    needs_whole_output: bool,
    /// The low chunk of the state that is running.
    state: Dict,
}

struct Pillar {
    query: PillarQuery,
    fetched: Mutex<Option<Dict>>,
}

impl Pillar {
    fn new(query: PillarQuery) -> Arc<Self> {
        Arc::new(Self {
            query,
            fetched: Mutex::default(),
        })
    }
}

impl Host {
    /// Reads nothing yet: grains and pillar are read when they are first used.
    pub fn new(link: Arc<dyn Link>) -> Self {
        let opts = link.call().opts.shallow_copy();
        opts.insert("id", link.call().id.as_str());
        let scope = Scope {
            saltenv: opts.get_str("saltenv").unwrap_or_else(|| "base".to_owned()),
            opts,
            pillar: Pillar::new(PillarQuery::default()),
            runas: None,
            shell_by_default: true,
            needs_whole_output: false,
            state: Dict::new(),
        };
        let common = Arc::new(Common {
            link,
            grains: ReentrantMutex::default(),
            memory: facts::Memory::default(),
        });
        Self { common, scope }
    }

    pub fn id(&self) -> &str {
        &self.link().call().id
    }

    pub fn link(&self) -> &dyn Link {
        &*self.common.link
    }

    pub fn opts(&self) -> &Dict {
        &self.scope.opts
    }

    /// A setting, unless it is missing or null.
    pub fn option(&self, name: &str) -> Option<Value> {
        self.opts().get(name).filter(|value| !value.is_none())
    }

    /// The environment of a `salt://` address that names none.
    pub fn saltenv(&self) -> &str {
        &self.scope.saltenv
    }

    pub fn pillar(&self) -> Result<Dict, LinkError> {
        // Before the lock, since a site's grain may read the pillar.
        let (grains, pillar) = (self.grains(), &self.scope.pillar);
        let mut fetched = pillar.fetched.lock();
        match &*fetched {
            Some(data) => Ok(data.clone()),
            None => Ok(fetched
                .insert(self.link().pillar(&grains, &pillar.query)?)
                .clone()),
        }
    }

    /// The next use of the pillar renders it afresh.
    pub fn forget_pillar(&self) {
        *self.scope.pillar.fetched.lock() = None;
    }

    /// Tells the operator something, beside the result. The same words are said only once.
    pub fn warn(&self, message: impl Into<String>) {
        #[derive(Default)]
        struct Said(Mutex<std::collections::HashSet<String>>);

        let message = message.into();
        if self.shared::<Said>().0.lock().insert(message.clone()) {
            self.link().warn(message);
        }
    }

    /// The default of `python_shell`: on for the command line and templates, as in Salt, and off
    /// for a function that a state calls.
    pub fn shell_by_default(&self) -> bool {
        self.scope.shell_by_default
    }

    pub fn with_shell_by_default(mut self, on: bool) -> Self {
        self.scope.shell_by_default = on;
        self
    }

    /// Whether a command's output goes on into a template or an argument, where a cut one would
    /// pass for the whole.
    pub fn needs_whole_output(&self) -> bool {
        self.scope.needs_whole_output
    }

    pub fn with_whole_output(mut self, is_needed: bool) -> Self {
        self.scope.needs_whole_output = is_needed;
        self
    }

    /// `None` keeps the current environment.
    pub fn with_saltenv(mut self, saltenv: Option<&str>) -> Self {
        if let Some(saltenv) = saltenv {
            saltenv.clone_into(&mut self.scope.saltenv);
        }
        self
    }

    pub fn with_option(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.scope.opts = self.scope.opts.shallow_copy();
        self.scope.opts.insert(name, value);
        self
    }

    pub fn with_pillar(mut self, query: PillarQuery) -> Self {
        self.scope.pillar = Pillar::new(query);
        self
    }

    /// Commands run as this user unless they name their own.
    pub fn with_runas(mut self, user: Option<String>) -> Self {
        self.scope.runas = user;
        self
    }

    pub fn with_state(mut self, low: Dict) -> Self {
        self.scope.state = low;
        self.scope.needs_whole_output = false;
        self
    }

    /// An argument of the state that this work is for, unless it is missing or null.
    pub fn state_argument(&self, name: &str) -> Option<Value> {
        self.scope.state.get(name).filter(|value| !value.is_none())
    }

    pub fn runas(&self) -> Option<&str> {
        self.scope.runas.as_deref()
    }
}
