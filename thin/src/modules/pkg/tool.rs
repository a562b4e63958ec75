//! Running a package manager, and waiting while another process holds its lock.

use std::ffi::OsStr;
use std::thread;
use std::time::{Duration, Instant};

use super::Options;
use crate::host::edit_lock;
use crate::host::process::Output;
use crate::prelude::*;

/// No question may wait for an answer, and edited configuration files are kept.
const QUIET_ENVIRONMENT: [(&str, &str); 4] = [
    ("DEBIAN_FRONTEND", "noninteractive"),
    ("APT_LISTBUGS_FRONTEND", "none"),
    ("APT_LISTCHANGES_FRONTEND", "none"),
    ("UCF_FORCE_CONFFOLD", "1"),
];

/// What apt, dpkg, zypper, pacman and apk say of a held lock. dnf and yum wait by themselves.
const LOCK_IS_HELD: [&str; 6] = [
    "E: Could not get lock",
    "locked by another process",
    "System management is locked",
    "unable to lock database",
    "Unable to lock database: temporary error",
    "Unable to lock database: Resource temporarily",
];

/// How many lines of a failed package script's output are shown.
const SCRIPT_LINES: usize = 20;

#[derive(Clone, Copy)]
pub struct Tool<'a> {
    pub host: &'a Host,
    pub options: &'a Options,
}

/// A command line that is still being put together.
pub struct ToolCommand<'a> {
    tool: &'a Tool<'a>,
    program: &'static str,
    args: Vec<std::ffi::OsString>,
    fine_codes: &'static [i32],
    /// `None` for a query.
    changer: Option<&'a Changer>,
}

impl Tool<'_> {
    pub fn is_dry_run(&self) -> bool {
        !edit_lock::may_change() && self.host.state_argument("state").is_some()
    }

    pub fn line(&self, program: &'static str) -> ToolCommand<'_> {
        ToolCommand {
            tool: self,
            program,
            args: Vec::new(),
            fine_codes: &[],
            changer: None,
        }
    }
}

impl<'a> ToolCommand<'a> {
    pub fn args<S: AsRef<OsStr>>(mut self, args: impl IntoIterator<Item = S>) -> Self {
        self.args
            .extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    pub fn flag(self, on: bool, flag: &str) -> Self {
        self.args(on.then_some(flag))
    }

    /// Exit codes other than 0 that are no failure.
    pub fn tolerating(mut self, codes: &'static [i32]) -> Self {
        self.fine_codes = codes;
        self
    }

    /// The stdout of a command that must succeed. The error is the tool's own complaint.
    pub fn read(&self) -> Result<String> {
        let output = self.run()?;
        if output.succeeded() || self.fine_codes.contains(&output.code) {
            Ok(output.stdout)
        } else {
            Err(self.failure(&output))
        }
    }

    /// Runs it as a change to the host.
    pub fn apply(mut self, changer: &'a Changer) -> Result<()> {
        self.changer = Some(changer);
        self.read().map(drop)
    }

    pub fn run(&self) -> Result<Output> {
        let Tool { host, options } = self.tool;
        let started = Instant::now();
        let mut pause = Duration::from_millis(200);
        loop {
            let output = self.run_once()?;
            let Some(complaint) = lock_complaint(&output) else {
                return Ok(output);
            };
            let left = options.lock_timeout.saturating_sub(started.elapsed());
            if left.is_zero() {
                let seconds = options.lock_timeout.as_secs();
                bail!(
                    "Gave up on the package manager's lock after {seconds} seconds (lock_timeout): {complaint}"
                );
            }
            host.warn(format!(
                "Waiting for the package manager's lock: {complaint}"
            ));
            thread::sleep(pause.min(left));
            pause = (pause * 2).min(Duration::from_secs(3));
        }
    }

    fn run_once(&self) -> Result<Output> {
        let mut command = self.tool.host.command(self.program).args(&self.args);
        if let Some(changer) = self.changer {
            command = command.changing(changer);
        }
        for (name, value) in self.tool.options.env.entries() {
            command = command.env(name.to_string(), value.to_string());
        }
        for (name, value) in QUIET_ENVIRONMENT {
            command = command.env(name, value);
        }
        // The list of all that a repository has can be large.
        command.output_limit(256 << 20).run()
    }

    pub fn failure(&self, output: &Output) -> Error {
        let mut message = output.complaint().to_owned();
        if message.is_empty() {
            message = format!("{} failed with status {}", self.program, output.code);
        }
        // apt sends what dpkg and the package's scripts say to stdout.
        if ran_dpkg(output) {
            let lines: Vec<&str> = output.stdout.lines().map(str::trim_end).collect();
            let tail = &lines[lines.len().saturating_sub(SCRIPT_LINES)..];
            message = format!("{message}\nThe end of its output:\n{}", tail.join("\n"));
        }
        Error::new(message)
    }
}

fn ran_dpkg(output: &Output) -> bool {
    output.stderr.contains("E: Sub-process")
}

/// A package's script that meets the lock of the very run it is part of would wait for ever.
fn lock_complaint(output: &Output) -> Option<&str> {
    if output.succeeded() || ran_dpkg(output) || output.stderr.contains("Permission denied") {
        return None;
    }
    output
        .stderr
        .lines()
        .find(|line| LOCK_IS_HELD.iter().any(|words| line.contains(words)))
}
