//! Commands for the login shell, with no shim.

use std::future::pending;
use std::sync::Arc;

use bytes::Bytes;
use rsalt_secrets::{PillarRules, long_texts};
use rsalt_value::dict;
use rsalt_wire::{LineCutter, Printed, Progress, Reply, SecretValues, Streaming};
use tokio::time::sleep_until;

use super::command::after_hook;
use super::{AttemptError, Emit, Stage, StageTracker};
use crate::model::{Cause, Event, Host, Input};
use crate::ssh::{Channel, ConnectError, Connection, Exit, Output, Reader, Writer};

const MAX_OUTPUT: usize = 64 << 20;
/// What OpenSSH's client exits with when a signal ended the command.
const SIGNALLED: i32 = 255;

#[derive(Default)]
pub struct Captured {
    pub stdout: String,
    pub stderr: String,
    pub retcode: i32,
}

/// What goes in and out of `-r` while it runs.
pub struct RawCommand<'a> {
    pub host: &'a Host,
    pub stdin: Option<&'a Arc<dyn Input>>,
    pub streaming: Streaming,
    pub events: &'a dyn Emit,
}

impl RawCommand<'_> {
    /// A terminal would alter the input and never end it, so as with ssh there is then none.
    pub fn wants_tty(&self) -> bool {
        self.host.tty && self.stdin.is_none()
    }

    async fn feed(&self, writer: &mut Writer) -> Result<(), AttemptError> {
        let mut offset = 0;
        while let Some(stdin) = self.stdin {
            let piece = Arc::clone(stdin).piece(offset).await.map_err(|error| {
                let message = format!("its input ended after {offset} bytes, since {error}");
                AttemptError::permanent(Cause::Config, message)
            })?;
            offset += piece.len() as u64;
            if piece.is_empty() {
                break;
            }
            self.tell_of_secrets(stdin.as_ref()).await;
            if writer.write_all(piece).await.is_err() {
                // A command may well end without reading.
                return Ok(());
            }
        }
        let _ = writer.eof().await;
        Ok(())
    }

    /// Input that came after the job's start is kept out of the store too.
    async fn tell_of_secrets(&self, stdin: &dyn Input) {
        if let Some(text) = stdin.short_text() {
            let progress = Progress::Secrets(SecretValues {
                everywhere: Vec::new(),
                when_stored: long_texts(&text.into(), &PillarRules::default()),
            });
            let host = self.host.id.clone();
            self.events.emit(Event::Progress { host, progress }).await;
        }
    }

    async fn tell(&self, batches: Vec<Printed>) {
        for progress in batches.into_iter().map(Progress::Output) {
            let host = self.host.id.clone();
            self.events.emit(Event::Progress { host, progress }).await;
        }
    }

    async fn capture(&self, channel: Channel) -> Result<Captured, AttemptError> {
        let (mut writer, mut reader) = channel.split();
        let mut cutter = LineCutter::new(self.streaming);
        let captured = tokio::select! {
            captured = gather(&mut reader, &mut cutter, Some(self)) => captured,
            Err(error) = self.feed(&mut writer) => Err(error),
        };
        self.tell(cutter.finish()).await;
        captured
    }
}

/// Runs `-r`. Nothing on the host records it, so once it is sent it is never sent again.
pub async fn run_raw(
    connection: &Connection,
    raw: &RawCommand<'_>,
    command: &str,
    tracker: &StageTracker,
) -> Result<Reply, AttemptError> {
    let line = after_hook(raw.host, command);
    tracker.enter(Stage::Sent);
    let channel = connection
        .exec(&line, raw.wants_tty())
        .await
        .inspect_err(|_| {
            tracker.enter(Stage::Unsent);
        })?;
    raw_reply(channel, raw, tracker).await
}

/// The result of a raw command that has started.
pub async fn raw_reply(
    channel: Channel,
    raw: &RawCommand<'_>,
    tracker: &StageTracker,
) -> Result<Reply, AttemptError> {
    let captured = raw.capture(channel).await;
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
        divergences: Vec::new(),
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
    let mut unwatched = LineCutter::new(Streaming::Off);
    tokio::select! {
        captured = gather(&mut reader, &mut unwatched, None) => captured,
        never = feed => never,
    }
}

async fn gather(
    reader: &mut Reader,
    cutter: &mut LineCutter,
    watched: Option<&RawCommand<'_>>,
) -> Result<Captured, AttemptError> {
    let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
    let retcode = loop {
        if let Some(raw) = watched {
            raw.tell(cutter.take_due()).await;
        }
        let output = match cutter.due_at() {
            Some(due) => tokio::select! {
                output = reader.next() => output,
                () = sleep_until(due.into()) => continue,
            },
            None => reader.next().await,
        };
        let (bytes, is_stderr) = match output.ok_or_else(|| cut_short(&stdout, &stderr))? {
            Output::Stdout(bytes) => (bytes, false),
            Output::Stderr(bytes) => (bytes, true),
            Output::Exit(Exit::Code(code)) => break i32::try_from(code).unwrap_or(SIGNALLED),
            Output::Exit(Exit::Signal(_)) => break SIGNALLED,
        };
        let kept = if is_stderr { &mut stderr } else { &mut stdout };
        kept.extend_from_slice(&bytes);
        cutter.take_in(is_stderr, &bytes);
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
