//! One command, run by an `ssh` process.

use std::io;
use std::process::Stdio;
use std::sync::Arc;

use futures_util::StreamExt;
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, ChildStdin, Command};
use tokio::sync::mpsc;
use tokio_util::io::ReaderStream;

use super::{Connection, Invocation};
use crate::ssh::{Exit, Output};

const CHUNK: usize = 32 << 10;
/// Both the command and `ssh` itself may exit with this.
const AMBIGUOUS_EXIT: u32 = 255;

pub struct Writer(Option<ChildStdin>);

impl Writer {
    pub async fn write_all(&mut self, data: &[u8]) -> io::Result<()> {
        self.0
            .as_mut()
            .ok_or(io::ErrorKind::BrokenPipe)?
            .write_all(data)
            .await
    }

    pub async fn eof(&mut self) -> io::Result<()> {
        self.0
            .take()
            .ok_or(io::ErrorKind::BrokenPipe)?
            .shutdown()
            .await
    }
}

pub struct Reader(mpsc::Receiver<Output>);

#[cfg(fuzzing)]
impl From<mpsc::Receiver<Output>> for Reader {
    fn from(receiver: mpsc::Receiver<Output>) -> Self {
        Self(receiver)
    }
}

impl Reader {
    pub async fn next(&mut self) -> Option<Output> {
        self.0.recv().await
    }
}

pub fn start(ssh: &mut Command, connection: &Connection) -> io::Result<(Writer, Reader)> {
    let (writer, reader, relay) = spawn(ssh, Some(connection.ssh.clone()))?;
    connection
        .commands
        .spawn(connection.severed.clone().run_until_cancelled_owned(relay));
    Ok((writer, reader))
}

/// A program on the controller itself, whose pipes are read as those of `ssh` are.
pub fn start_here(program: &mut Command) -> io::Result<(Writer, Reader)> {
    let (writer, reader, relay) = spawn(program, None)?;
    tokio::spawn(relay);
    Ok((writer, reader))
}

fn spawn(
    program: &mut Command,
    ssh: Option<Arc<Invocation>>,
) -> io::Result<(Writer, Reader, impl Future<Output = Option<()>> + use<>)> {
    // In a group of its own, so that what Ctrl-C does to a job is our decision.
    program
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .process_group(0);
    let mut child = program.kill_on_drop(true).spawn()?;
    let writer = Writer(child.stdin.take());
    let (sender, receiver) = mpsc::channel(2);
    Ok((writer, Reader(receiver), relay(child, ssh, sender)))
}

async fn relay(
    mut child: Child,
    ssh: Option<Arc<Invocation>>,
    sender: mpsc::Sender<Output>,
) -> Option<()> {
    let stdout = ReaderStream::with_capacity(child.stdout.take()?, CHUNK)
        .map(|chunk| chunk.map(Output::Stdout));
    let stderr = ReaderStream::new(child.stderr.take()?).map(|chunk| chunk.map(Output::Stderr));
    let mut both = futures_util::stream::select(stdout, stderr);
    while let Some(output) = both.next().await {
        // With no reader left the command still runs on, to take in what was written.
        let _ = sender.send(output.ok()?).await;
    }
    let code = child.wait().await.ok()?.code()?.unsigned_abs();
    if let Some(ssh) = ssh.filter(|_| code == AMBIGUOUS_EXIT)
        && !ssh.master_is_up().await
    {
        return None;
    }
    sender.send(Output::Exit(Exit::Code(code))).await.ok()
}
