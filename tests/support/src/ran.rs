//! What a finished command left behind.

use std::fmt;
use std::io::{BufReader, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};
use std::thread;

/// The exit code and output of a command. `Display` shows all three, for assertion messages.
#[derive(Debug, Clone)]
pub struct Ran {
    /// The exit code, or 128 plus the signal that ended it.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    /// Runs a command to its end with nothing on stdin.
    #[track_caller]
    pub fn of(command: &mut Command) -> Self {
        Self::with_input(command, b"")
    }

    /// Runs a command to its end with `input` on stdin.
    #[track_caller]
    pub fn with_input(command: &mut Command, input: &[u8]) -> Self {
        match piped(command).spawn() {
            Ok(child) => Self::finish(child, input),
            Err(error) => panic!("cannot start {:?}: {error}", command.get_program()),
        }
    }

    /// Runs a command such as `script`. Each time its stdout ends in `cue`, `react` gives the keys
    /// to type.
    pub fn typing(command: &mut Command, cue: &str, mut react: impl FnMut() -> String) -> Self {
        let mut child = piped(command).spawn().expect("start the command");
        let mut keyboard = child.stdin.take().expect("a pipe");
        let mut screen = Vec::new();
        for byte in BufReader::new(child.stdout.take().expect("a pipe")).bytes() {
            screen.push(byte.expect("read the screen"));
            if screen.ends_with(cue.as_bytes()) {
                keyboard.write_all(react().as_bytes()).expect("type");
            }
        }
        Self {
            stdout: String::from_utf8(screen).expect("the screen is UTF-8"),
            ..Self::finish(child, b"")
        }
    }

    pub(crate) fn finish(mut child: Child, input: &[u8]) -> Self {
        let stdin = child.stdin.take();
        let output = thread::scope(|scope| {
            if let Some(mut stdin) = stdin.filter(|_| !input.is_empty()) {
                // A command may exit without reading.
                scope.spawn(move || stdin.write_all(input).ok());
            }
            child.wait_with_output().expect("wait for the command")
        });
        let signal = output.status.signal().unwrap_or_default();
        Self {
            code: output.status.code().unwrap_or(128 + signal),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }

    /// Asserts the exit code.
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "unexpected {self}");
        self
    }

    /// Asserts exit code 0.
    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    /// Stdout as one JSON document.
    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        match serde_json::from_str(&self.stdout) {
            Ok(value) => value,
            Err(error) => panic!("stdout is not JSON ({error}): {self}"),
        }
    }
}

impl fmt::Display for Ran {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            code,
            stdout,
            stderr,
        } = self;
        write!(
            f,
            "exit code {code}\n--- stdout\n{stdout}\n--- stderr\n{stderr}"
        )
    }
}

pub(crate) fn piped(command: &mut Command) -> &mut Command {
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
}
