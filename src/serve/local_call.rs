//! Functions that pillar templates call, such as `cmd.run` and `file.read`. As in Salt they run
//! on the controller: here in a child, the same `salt-call` that hosts get.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rsalt_diagnostic::{Diagnostic, Diagnostics};
use rsalt_sls::pillar::External;
use rsalt_sls::pillar::sharing::Sharer;
use rsalt_sls::{CallError, Context};
use rsalt_value::{Args, Dict, Value, dict};
use rsalt_wire::{LocalCall, LocalResult, LocalWork};

use super::bridge::SitePython;
use super::git;
use super::gpg::Gpg;
use super::sops::Sops;
use super::{Snapshot, make_private_dir};
use crate::bundle::Thin;
use crate::model::{Config, signatures};

pub struct LocalCalls {
    config: Arc<Config>,
    pub(super) gpg: Arc<Gpg>,
    pub(super) sops: Sops,
    pub(super) snapshot: Arc<Snapshot>,
    pub(super) python: Arc<SitePython>,
    program: OnceLock<Result<PathBuf, String>>,
    idle: Mutex<Vec<Helper>>,
}

/// A `salt-call` that takes one call after another.
struct Helper(Child);

/// How far a piece of work has come.
pub enum Progress {
    Done(Value),
    /// A wrapper waits for its host to run this function.
    Waits(Waiting, String, Args),
}

pub struct Waiting(Helper);

impl Helper {
    fn ask(&mut self, call: &impl serde::Serialize) -> io::Result<LocalResult> {
        let pipes = self.0.stdin.as_mut().zip(self.0.stdout.as_mut());
        let (input, output) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
        input.write_all(&rsalt_wire::encode(call).map_err(io::Error::other)?)?;
        rsalt_wire::read_frame(output).map_err(io::Error::other)
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        // It ends when its pipes close.
        drop(self.0.stdout.take());
        let _ = self.0.wait();
    }
}

impl LocalCalls {
    pub fn new(config: Arc<Config>, gpg: Arc<Gpg>, snapshot: &Arc<Snapshot>) -> Self {
        Self {
            python: SitePython::new(&config, snapshot),
            sops: Sops::new(&config),
            config,
            gpg,
            snapshot: Arc::clone(snapshot),
            program: OnceLock::new(),
            idle: Mutex::default(),
        }
    }

    pub fn python(&self) -> Arc<SitePython> {
        Arc::clone(&self.python)
    }

    pub fn call(&self, context: &Context, name: &str, args: Args) -> Result<Value, CallError> {
        if name.starts_with("state.") {
            return Err(CallError::failed(format_args!(
                "a pillar cannot call {name}: it would run on the controller"
            )));
        }
        if self.python.needs().of_function(name, []).is_some() || name == "sdb.get" {
            require_all_grains(context)?;
        }
        let work = LocalWork::Call {
            function: name.to_owned(),
            positional: args.positional,
            named: args.named.into_iter().collect(),
        };
        self.run(context, name, work)
    }

    pub fn has(&self, name: &str) -> bool {
        let ask = || {
            let context = Context {
                opts: self.config.opts().deep_copy(),
                ..Context::default()
            };
            self.run(&context, name, LocalWork::Has(name.to_owned()))
        };
        signatures::functions().contains_key(name) || ask().is_ok_and(|has| has.is_truthy())
    }

    pub fn bridge(&self, context: &Context, task: &str, request: Dict) -> Result<Value, CallError> {
        require_all_grains(context)?;
        let name = request.get_str("name").unwrap_or_default();
        self.run(
            context,
            &name,
            LocalWork::Bridge {
                task: task.to_owned(),
                request,
            },
        )
    }

    pub fn ext_pillar(
        &self,
        context: &Context,
        entry: &External,
        sharer: &dyn Sharer,
    ) -> Result<Dict, Diagnostics> {
        if entry.name == "git" {
            return git::pillar(self.snapshot.git(), context, &entry.args, sharer);
        }
        let request = dict! {
            "name" => &entry.name,
            "args" => entry.args.positional.clone(),
            "kwargs" => Dict::from_iter(entry.args.named.clone()),
            "pillar" => &context.pillar,
        };
        match self
            .bridge(context, "ext_pillar", request)
            .map_err(Diagnostic::error)?
        {
            Value::Dict(data) => Ok(data),
            Value::None => Ok(Dict::new()),
            _ => Err(Diagnostic::error("it did not return a dictionary").into()),
        }
    }

    /// `name` is what the work is called in an error.
    pub(super) fn run(
        &self,
        context: &Context,
        name: &str,
        work: LocalWork,
    ) -> Result<Value, CallError> {
        match self.begin(context, name, work)? {
            Progress::Done(value) => Ok(value),
            Progress::Waits(..) => Err(CallError::failed("only a wrapper can call its host")),
        }
    }

    pub fn begin(
        &self,
        context: &Context,
        name: &str,
        work: LocalWork,
    ) -> Result<Progress, CallError> {
        let python = self.python.read();
        let call = LocalCall {
            id: context.id.clone(),
            work,
            opts: context.opts.clone(),
            grains: context.grains.loaded(),
            state_dir: self.config.cachedir.join("local").display().to_string(),
            module_files: python.controller_files.clone(),
            bundle: python.bundle.clone().map(|it| (it.digest, it.file)),
        };
        let idle = self.idle.lock().pop();
        self.advance(idle.map_or_else(|| self.start(), Ok), name, &call)
    }

    pub fn resume(
        &self,
        Waiting(helper): Waiting,
        returned: &Result<Value, String>,
    ) -> Result<Progress, CallError> {
        self.advance(Ok(helper), "the wrapper", returned)
    }

    fn advance(
        &self,
        helper: io::Result<Helper>,
        name: &str,
        message: &impl serde::Serialize,
    ) -> Result<Progress, CallError> {
        let broken = |error: io::Error| {
            CallError::failed(format_args!("cannot run {name} on the controller: {error}"))
        };
        let mut helper = helper.map_err(broken)?;
        let ended = match helper.ask(message).map_err(broken)? {
            LocalResult::Call(function, args) => {
                return Ok(Progress::Waits(Waiting(helper), function, args));
            }
            LocalResult::Value(value) => Ok(Progress::Done(value)),
            LocalResult::Unknown => Err(CallError::Unknown(name.to_owned())),
            LocalResult::Failed(why) => Err(CallError::Failed(why)),
        };
        self.idle.lock().push(helper);
        ended
    }

    fn start(&self) -> io::Result<Helper> {
        let mut command = Command::new(self.program()?);
        command
            .arg("--for-controller")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        command.spawn().map(Helper)
    }

    /// The controller's own `salt-call`. The first call blocks.
    pub fn program(&self) -> io::Result<PathBuf> {
        let unpack = || self.unpack().map_err(|error| error.to_string());
        (self.program.get_or_init(unpack).clone()).map_err(io::Error::other)
    }

    fn unpack(&self) -> io::Result<PathBuf> {
        let thin =
            Thin::embedded().ok_or_else(|| io::Error::other("this needs a controller on Linux"))?;
        let dir = self.config.cachedir.join("local");
        let program = dir.join(format!("salt-call-{}", thin.gzip.digest));
        if !program.is_file() {
            make_private_dir(&dir)?;
            let mut file = tempfile::NamedTempFile::new_in(&dir)?;
            thin.unpack_program(&mut file)?;
            file.as_file()
                .set_permissions(Permissions::from_mode(0o700))?;
            file.as_file().sync_all()?;
            fs::rename(file.into_temp_path(), &program)?;
        }
        Ok(program)
    }
}

/// Python is given every grain. Reading those that the host has not sent makes the pillar start
/// again once it has, and Python must not run twice.
fn require_all_grains(context: &Context) -> Result<(), CallError> {
    if context.grains.deferred_names().is_empty() {
        return Ok(());
    }
    context.grains.shallow_copy().values();
    Err(CallError::failed("the host has not sent all its grains"))
}
