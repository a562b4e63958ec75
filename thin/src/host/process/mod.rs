//! The one way to run a program.
//!
//! A child gets no descriptor of ours, reads nothing unless it is given input, and speaks in the
//! C locale. A run ends when the command exits, even if it leaves a daemon holding its pipes.
//! Each command leads a process group of its own.

#![allow(clippy::disallowed_methods, reason = "the lowest layer")]

mod capture;
mod environment;
mod flow;
mod launch;

pub(super) use environment::{Environment, search};
pub use flow::{Flowed, Source};

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rsalt_wire::Streaming;

use super::{Change, Changer, Host};
use crate::error::{Error, Result};

/// Of each stream, this many bytes are kept.
const DEFAULT_OUTPUT_LIMIT: usize = 16 << 20;

#[must_use]
pub struct Command {
    host: Host,
    /// `None` for a query.
    changer: Option<Changer>,
    program: OsString,
    args: Vec<OsString>,
    cwd: Option<PathBuf>,
    env: Vec<(OsString, OsString)>,
    clean_env: bool,
    keep_locale: bool,
    prepend_path: Option<String>,
    user: Option<String>,
    group: Option<String>,
    umask: Option<u32>,
    stdin: Input,
    stdout: Option<File>,
    merge_stderr: bool,
    timeout: Option<Duration>,
    output_limit: usize,
    streaming: Streaming,
    is_latin1: bool,
}

enum Input {
    Nothing,
    Bytes(Vec<u8>),
    File(File),
    Flowing(Source),
}

#[derive(Clone, Debug)]
pub struct Output<Text = String> {
    pub pid: u32,
    /// The exit status, or minus the signal that ended the command.
    pub code: i32,
    /// As printed, with its final newline.
    pub stdout: Text,
    pub stderr: String,
    pub timed_out: bool,
    /// The command printed more than the limit, and the rest was dropped.
    pub truncated: bool,
}

impl<Text> Output<Text> {
    pub fn succeeded(&self) -> bool {
        self.code == 0 && !self.timed_out
    }
}

impl Output {
    /// The stdout of a command that succeeded. Otherwise its complaint is the whole error.
    pub fn or_complaint(self) -> Result<String> {
        match self.succeeded() {
            true => Ok(self.stdout),
            false => Err(Error::new(self.complaint())),
        }
    }

    /// What the command said went wrong: its stderr, or else its stdout.
    pub fn complaint(&self) -> &str {
        match self.stderr.trim() {
            "" => self.stdout.trim(),
            stderr => stderr,
        }
    }
}

impl Host {
    /// A query: a program, by path or from `PATH`. It runs as the `runas` of the current state.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        Command {
            host: self.clone(),
            changer: None,
            program: program.as_ref().to_owned(),
            args: Vec::new(),
            cwd: None,
            env: Vec::new(),
            clean_env: false,
            keep_locale: false,
            prepend_path: None,
            user: self.scope.runas.clone(),
            group: None,
            umask: None,
            stdin: Input::Nothing,
            stdout: None,
            merge_stderr: false,
            timeout: None,
            output_limit: DEFAULT_OUTPUT_LIMIT,
            streaming: Streaming::Off,
            is_latin1: false,
        }
    }

    /// A command line that the user wrote. Pass anything else to [`Host::command`] as arguments.
    pub fn shell(&self, script: &str) -> Command {
        self.command(self.default_shell()).args(["-c", script])
    }

    /// The `shell` grain, as in Salt.
    pub fn default_shell(&self) -> String {
        self.grain_text("shell")
            .unwrap_or_else(|| "/bin/sh".to_owned())
    }
}

impl Command {
    /// Marks the command as one that changes the host.
    pub fn changing(mut self, changer: &Changer) -> Self {
        self.changer = Some(changer.scoped(|host| host));
        self
    }

    fn start<T>(mut self, launch: fn(Self) -> Result<T>) -> Result<T> {
        let Some(changer) = self.changer.take() else {
            return launch(self);
        };
        let (program, args) = (self.program.clone(), self.args.clone());
        let change = Change::Run {
            program: &program,
            args: &args,
        };
        changer.make(change, || launch(self))
    }

    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.args.push(arg.as_ref().to_owned());
        self
    }

    pub fn args<S: AsRef<OsStr>>(mut self, args: impl IntoIterator<Item = S>) -> Self {
        self.args
            .extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    /// The default is the home of the user that it runs as, or else `/`.
    pub fn cwd(mut self, dir: impl AsRef<Path>) -> Self {
        self.cwd = Some(dir.as_ref().to_owned());
        self
    }

    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.env
            .push((name.as_ref().to_owned(), value.as_ref().to_owned()));
        self
    }

    /// Start from an empty environment.
    pub fn clean_env(mut self, clean: bool) -> Self {
        self.clean_env = clean;
        self
    }

    pub fn keep_locale(mut self, keep: bool) -> Self {
        self.keep_locale = keep;
        self
    }

    pub fn prepend_path(mut self, dirs: Option<&str>) -> Self {
        self.prepend_path = dirs.filter(|dirs| !dirs.is_empty()).map(str::to_owned);
        self
    }

    /// Run as this user, with the user's groups and login environment. `None` changes nothing.
    pub fn runas(mut self, user: Option<&str>) -> Self {
        if let Some(user) = user.filter(|user| !user.is_empty()) {
            self.user = Some(user.to_owned());
        }
        self
    }

    /// Disregard the current state's `runas`.
    #[expect(
        clippy::wrong_self_convention,
        reason = "names a user, and converts nothing"
    )]
    pub fn as_self(mut self) -> Self {
        self.user = None;
        self
    }

    pub fn group(mut self, group: Option<&str>) -> Self {
        self.group = group.filter(|group| !group.is_empty()).map(str::to_owned);
        self
    }

    pub fn umask(mut self, umask: Option<u32>) -> Self {
        self.umask = umask;
        self
    }

    pub fn stdin(mut self, input: impl Into<Vec<u8>>) -> Self {
        self.stdin = Input::Bytes(input.into());
        self
    }

    pub fn stdin_from(mut self, file: File) -> Self {
        self.stdin = Input::File(file);
        self
    }

    pub fn stdin_flowing(mut self, source: Source) -> Self {
        self.stdin = Input::Flowing(source);
        self
    }

    /// For output of any size.
    pub fn stdout_to(mut self, file: File) -> Self {
        self.stdout = Some(file);
        self
    }

    /// Send stderr to the same place as stdout.
    pub fn merge_stderr(mut self, merge: bool) -> Self {
        self.merge_stderr = merge;
        self
    }

    /// After this long, the command and its process group are killed.
    pub fn timeout(mut self, timeout: Option<Duration>) -> Self {
        self.timeout = timeout.filter(|timeout| !timeout.is_zero());
        self
    }

    pub fn output_limit(mut self, bytes: usize) -> Self {
        self.output_limit = bytes;
        self
    }

    /// Sends the controller its lines while it runs.
    pub fn streamed(mut self, streaming: Streaming, is_latin1: bool) -> Self {
        (self.streaming, self.is_latin1) = (streaming, is_latin1);
        self
    }

    /// Fails only if the command cannot be started. Bytes that are not UTF-8 become U+FFFD.
    pub fn run(self) -> Result<Output> {
        let output = self.run_bytes()?;
        Ok(Output {
            stdout: lossy(output.stdout),
            pid: output.pid,
            code: output.code,
            stderr: output.stderr,
            timed_out: output.timed_out,
            truncated: output.truncated,
        })
    }

    pub fn run_bytes(self) -> Result<Output<Vec<u8>>> {
        self.start(capture::run)
    }

    /// The whole stdout of a command that must succeed. The error names the program and quotes
    /// its complaint, but not its arguments.
    pub fn read(self) -> Result<String> {
        let program = self.program.to_string_lossy().into_owned();
        let output = self.run()?;
        let problem = if output.timed_out {
            "timed out".to_owned()
        } else if output.code != 0 {
            format!("failed with status {}: {}", output.code, output.complaint())
        } else if output.truncated {
            "printed too much".to_owned()
        } else {
            return Ok(output.stdout);
        };
        Err(Error::new(format!("{program} {problem}")))
    }

    /// Starts the command in a session of its own, and returns its pid at once.
    pub fn spawn(self) -> Result<u32> {
        self.start(capture::detach)
    }
}

fn lossy(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes)
        .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
}
