//! Commands for the login shell, with no shim.

use std::future::pending;

use bytes::Bytes;
use rsalt_value::dict;
use rsalt_wire::Reply;

use super::command::after_hook;
use super::{Setback, Stage, Trail};
use crate::model::{Cause, Host};
use crate::ssh::{Channel, Connection, Exit, Output};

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
    trail: &Trail,
) -> Result<Reply, Setback> {
    let line = after_hook(host, command);
    trail.enter(Stage::Sent);
    let channel = connection.exec(&line, host.tty).await.inspect_err(|_| {
        trail.enter(Stage::Unsent);
    })?;
    raw_reply(channel).await
}

/// The result of a raw command that has started.
pub async fn raw_reply(channel: Channel) -> Result<Reply, Setback> {
    let Captured {
        stdout,
        stderr,
        retcode,
    } = capture(channel, Bytes::new()).await?;
    Ok(Reply {
        value: dict! {"stdout" => stdout, "stderr" => stderr, "retcode" => retcode}.into(),
        retcode,
        outputter: None,
        warnings: Vec::new(),
        grains: None,
    })
}

/// Feeds `input` to a command, and gathers its output until it ends.
pub async fn capture(channel: Channel, input: Bytes) -> Result<Captured, Setback> {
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
            match reader.next().await.ok_or_else(Setback::link_lost)? {
                Output::Stdout(bytes) => stdout.extend_from_slice(&bytes),
                Output::Stderr(bytes) => stderr.extend_from_slice(&bytes),
                Output::Exit(Exit::Code(code)) => break i32::try_from(code).unwrap_or(SIGNALLED),
                Output::Exit(Exit::Signal(_)) => break SIGNALLED,
            }
            if stdout.len() + stderr.len() > MAX_OUTPUT {
                let message = "the command printed over 64 MiB, so its connection was closed; send the output to a file on the host";
                return Err(Setback::lasting(Cause::Protocol, message));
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
