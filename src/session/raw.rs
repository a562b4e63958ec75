//! Commands for the login shell, with no shim.

use std::future::pending;

use bytes::Bytes;
use rsalt_value::dict;
use rsalt_wire::Reply;

use super::command::after_hook;
use super::{AttemptError, Stage, StageTracker};
use crate::model::{Cause, Host};
use crate::ssh::{Channel, ConnectError, Connection, Exit, Output};

const MAX_OUTPUT: usize = 64 << 20;
/// What OpenSSH's client exits with when a signal ended the command.
const SIGNALLED: i32 = 255;

#[derive(Default)]
pub struct Captured {
    pub stdout: String,
    pub stderr: String,
    pub retcode: i32,
}

/// Runs `-r`. Nothing on the host records it, so once it is sent it is never sent again.
pub async fn run_raw(
    connection: &Connection,
    host: &Host,
    command: &str,
    tracker: &StageTracker,
) -> Result<Reply, AttemptError> {
    let line = after_hook(host, command);
    tracker.enter(Stage::Sent);
    let channel = connection.exec(&line, host.tty).await.inspect_err(|_| {
        tracker.enter(Stage::Unsent);
    })?;
    raw_reply(channel, tracker).await
}

/// The result of a raw command that has started.
pub async fn raw_reply(channel: Channel, tracker: &StageTracker) -> Result<Reply, AttemptError> {
    let captured = capture(channel, Bytes::new()).await;
    if matches!(&captured, Err(error) if error.fault.cause == Cause::AccountExpired) {
        tracker.enter(Stage::Unsent);
    }
    let Captured {
        stdout,
        stderr,
        retcode,
    } = captured?;
    Ok(Reply {
        value: dict! {"stdout" => stdout, "stderr" => stderr, "retcode" => retcode}.into(),
        retcode,
        plan: None,
        details: Vec::new(),
        outputter: None,
        warnings: Vec::new(),
        grains: None,
        journal: None,
        setback: None,
    })
}

/// Feeds `input` to a command, and gathers its output until it ends.
pub async fn capture(channel: Channel, input: Bytes) -> Result<Captured, AttemptError> {
    let (mut writer, mut reader) = channel.split();
    let feed = async {
        // A command may well end without reading.
        if input.is_empty() || writer.write_all(input).await.is_ok() {
            let _ = writer.eof().await;
        }
        pending().await
    };
    let gather = async {
        let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
        let retcode = loop {
            let output = reader.next().await;
            match output.ok_or_else(|| cut_short(&stdout, &stderr))? {
                Output::Stdout(bytes) => stdout.extend_from_slice(&bytes),
                Output::Stderr(bytes) => stderr.extend_from_slice(&bytes),
                Output::Exit(Exit::Code(code)) => break i32::try_from(code).unwrap_or(SIGNALLED),
                Output::Exit(Exit::Signal(_)) => break SIGNALLED,
            }
            if let Some(expired) = password_change(&stdout) {
                return Err(expired.into());
            }
            if stdout.len() + stderr.len() > MAX_OUTPUT {
                let message = "the command printed over 64 MiB, so its connection was closed; send the output to a file on the host";
                return Err(AttemptError::permanent(Cause::Protocol, message));
            }
        };
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Ok(Captured {
            stdout: text(&stdout),
            stderr: text(&stderr),
            retcode,
        })
    };
    tokio::select! {
        captured = gather => captured,
        never = feed => never,
    }
}

/// No exit status came. What the command printed is all that is known of it.
fn cut_short(stdout: &[u8], stderr: &[u8]) -> AttemptError {
    let mut error = AttemptError::link_lost();
    for (name, bytes) in [("stdout", stdout), ("stderr", stderr)] {
        if !bytes.is_empty() {
            let text = String::from_utf8_lossy(bytes);
            error.fault.message += &format!("\nIts {name} until then:\n{}", text.trim_end());
        }
    }
    error
}

/// On a terminal, sshd runs `passwd` in place of the command, and that would wait for ever.
fn password_change(output: &[u8]) -> Option<ConnectError> {
    const SSHD_SAYS: &str = "You must change your password now and login again!";
    const LONGEST: usize = 1024;
    let waits = output.len() < LONGEST && output.trim_ascii_end().ends_with(b":");
    (waits && String::from_utf8_lossy(output).contains(SSHD_SAYS))
        .then(|| ConnectError::from_login_output(output))?
}
