//! The machine that `salt-call` runs on: its facts, files and processes.

pub mod accounts;
mod accumulators;
mod change;
pub mod change_log;
mod changer;
mod changing;
mod dispatch;
pub mod edit_lock;
pub mod fs;
mod grain_layers;
pub mod grains;
pub mod guard_record;
pub mod http;
mod job;
pub mod job_record;
pub mod journal;
pub mod leftovers;
pub mod link;
pub mod local_tree;
pub mod logind;
mod machine;
pub mod net;
mod private_file;
pub mod probe;
pub mod process;
pub mod procfs;
pub mod resource;
pub mod review;
pub mod scratch;
pub mod service_starts;
pub mod shared_lines;
pub mod state_dir;
pub mod state_lock;
mod tree_files;
pub mod unfinished;
pub mod usage;
pub mod user_file;
pub mod word_index;

use std::sync::Arc;

use parking_lot::Mutex;
use rsalt_sls::Context;
use rsalt_sls::bridge::Needs;
use rsalt_value::{Args, Dict, Value};
use rsalt_wire::{PillarQuery, Streaming};

pub use change::Change;
pub use changer::{Changer, Replacement};
pub use changing::Changing;
pub use dispatch::{Dispatch, Return};
pub use grain_layers::StoredGrains;
pub use job::{Job, Promise};
pub use link::{Link, LinkError};
pub use machine::{Fact, Machine};

use crate::error::Result;

/// One job's view of its host. A clone is cheap, and shares all that was learnt.
#[derive(Clone)]
pub struct Host {
    link: Arc<dyn Link>,
    dispatch: &'static dyn Dispatch,
    machine: Arc<Machine>,
    job: Arc<Job>,
    scope: Scope,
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
    /// Whether a user's command ends up in the answer, so that it may be watched.
    shows_output: bool,
    takes_stdin: bool,
    /// The low chunk of the state that is running.
    state: Dict,
    author: Option<Arc<journal::Author>>,
    is_journaled: bool,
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
    pub fn new(link: Arc<dyn Link>, dispatch: &'static dyn Dispatch) -> Self {
        let opts = link.call().opts.shallow_copy();
        opts.insert("id", link.call().id.as_str());
        let scope = Scope {
            saltenv: opts.get_str("saltenv").unwrap_or_else(|| "base".to_owned()),
            opts,
            pillar: Pillar::new(PillarQuery::default()),
            runas: None,
            shell_by_default: true,
            needs_whole_output: false,
            shows_output: false,
            takes_stdin: false,
            state: Dict::new(),
            author: None,
            is_journaled: false,
        };
        Self {
            link,
            dispatch,
            machine: Arc::default(),
            job: Arc::default(),
            scope,
        }
    }

    pub fn id(&self) -> &str {
        &self.link().call().id
    }

    pub fn link(&self) -> &dyn Link {
        &*self.link
    }

    pub fn machine(&self) -> &Machine {
        &self.machine
    }

    pub fn job(&self) -> &Job {
        &self.job
    }

    pub fn dispatch(&self) -> &'static dyn Dispatch {
        self.dispatch
    }

    /// Tells what takes the Python bridge here.
    pub fn needs(&self) -> Needs<'_> {
        Needs::new(&self.link.call().modules, self.dispatch)
    }

    /// Calls an execution function by name.
    pub fn call(&self, name: &str, args: Args) -> Result<Value> {
        Ok(self.call_with_retcode(name, args)?.value)
    }

    pub fn call_with_retcode(&self, name: &str, args: Args) -> Result<Return> {
        self.dispatch.call(self, name, args)
    }

    pub fn has_function(&self, name: &str) -> bool {
        self.dispatch.can_call(self, name)
    }

    /// What a template needs to be rendered here.
    pub fn context(&self) -> Result<Context> {
        Ok(self.dispatch.template_context(self, self.pillar()?))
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
        let message = message.into();
        if self.job.warnings.lock().insert(message.clone()) {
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
        self.scope.shows_output &= !is_needed;
        self.scope.takes_stdin &= !is_needed;
        self
    }

    /// For the job's own function.
    pub fn for_own_call(mut self, function: &str) -> Self {
        self.scope.takes_stdin = self.link.call().has_stdin;
        self.reporting(function)
    }

    /// For a function whose result is reported. What that leaves out is sent only on demand.
    pub fn reporting(mut self, function: &str) -> Self {
        self.scope.shows_output = match function.strip_prefix("cmd.") {
            Some("run" | "run_all" | "shell" | "script" | "exec_code_all") => true,
            Some(_) => self.link.call().streaming == Streaming::Live,
            None => false,
        };
        self
    }

    /// How a user's command is watched here.
    pub fn streaming(&self) -> Streaming {
        let is =
            |name, truth| (self.state_argument(name)).is_some_and(|it| it.is_truthy() == truth);
        let is_hidden = is("no_log", true) || is("show_changes", false) || is("show_diff", false);
        match self.scope.shows_output && !is_hidden {
            true => self.link.call().streaming,
            false => Streaming::Off,
        }
    }

    pub fn takes_stdin(&self) -> bool {
        self.scope.takes_stdin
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

    /// The same job, with other files, grains and pillar.
    pub fn with_link(mut self, link: Arc<dyn Link>) -> Self {
        (self.link, self.machine) = (link, Arc::default());
        self.with_pillar(PillarQuery::default())
    }

    /// Commands run as this user unless they name their own.
    pub fn with_runas(mut self, user: Option<String>) -> Self {
        self.scope.runas = user;
        self
    }

    pub fn with_state(mut self, low: Dict) -> Self {
        self.scope.state = low;
        self.scope.needs_whole_output = false;
        self.scope.shows_output = false;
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
