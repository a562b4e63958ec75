//! Functions that pillar templates call, such as `cmd.run` and `file.read`. As in Salt they run
//! on the controller: here in a child, the same `salt-call` that hosts get.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::{Arc, OnceLock};

use rsalt_sls::pillar::External;
use rsalt_sls::{CallError, Context, Diagnostics, Functions};
use rsalt_value::{Args, Dict, Value};
use rsalt_wire::{LocalCall, LocalResult};

use super::ext_pillar::ExternalPillars;
use super::git::Git;
use super::gpg::Gpg;
use super::make_private_dir;
use crate::bundle::Thin;
use crate::model::Config;

pub struct LocalCalls {
    config: Arc<Config>,
    gpg: Arc<Gpg>,
    external: ExternalPillars,
    program: OnceLock<Result<PathBuf, String>>,
    names: OnceLock<Vec<String>>,
}

impl LocalCalls {
    pub fn new(config: Arc<Config>, gpg: Arc<Gpg>, git: Arc<Git>) -> Self {
        Self {
            config,
            gpg,
            external: ExternalPillars::new(git),
            program: OnceLock::new(),
            names: OnceLock::new(),
        }
    }

    fn run(&self, context: &Context, function: &str, args: Args) -> io::Result<LocalResult> {
        let program = self
            .program
            .get_or_init(|| self.unpack().map_err(|error| error.to_string()));
        let call = LocalCall {
            id: context.id.clone(),
            function: function.to_owned(),
            positional: args.positional,
            named: args.named.into_iter().collect(),
            opts: context.opts.clone(),
            grains: context.grains.loaded(),
            state_dir: self.config.cachedir.join("local").display().to_string(),
        };
        let frame = rsalt_wire::encode(&call).map_err(io::Error::other)?;
        let mut command = Command::new(program.clone().map_err(io::Error::other)?);
        let mut child = command
            .arg("--once")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let sent = child
            .stdin
            .take()
            .map_or(Ok(()), |mut stdin| stdin.write_all(&frame));
        let output = child.wait_with_output()?;
        sent?;
        rsalt_wire::read_frame(&mut output.stdout.as_slice()).map_err(io::Error::other)
    }

    fn unpack(&self) -> io::Result<PathBuf> {
        let thin =
            Thin::embedded().ok_or_else(|| io::Error::other("this needs a controller on Linux"))?;
        let dir = self.config.cachedir.join("local");
        let program = dir.join(format!("salt-call-{}", thin.digest));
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

impl Functions for LocalCalls {
    fn call(&self, context: &Context, name: &str, args: Args) -> Result<Value, CallError> {
        if name.starts_with("state.") {
            return Err(CallError::failed(format_args!(
                "a pillar cannot call {name}: it would run on the controller"
            )));
        }
        let reply = self.run(context, name, args);
        let reply = reply.map_err(|error| {
            CallError::failed(format_args!("cannot run {name} on the controller: {error}"))
        })?;
        match reply {
            LocalResult::Value(value) => Ok(value),
            LocalResult::Unknown => Err(CallError::Unknown(name.to_owned())),
            LocalResult::Failed(why) => Err(CallError::Failed(why)),
        }
    }

    fn names(&self) -> Vec<String> {
        let list = || {
            let names = self
                .call(&Context::default(), "sys.list_functions", Args::new())
                .unwrap_or_default();
            names
                .as_list()
                .into_iter()
                .flat_map(|names| names.to_vec())
                .map(|name| name.to_string())
                .collect()
        };
        self.names.get_or_init(list).clone()
    }

    fn decrypt(&self, armored: &str) -> Result<Value, CallError> {
        self.gpg.decrypt(armored)
    }

    fn ext_pillar(&self, context: &Context, entry: &External) -> Result<Dict, Diagnostics> {
        self.external.compute(context, entry)
    }
}
