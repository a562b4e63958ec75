//! `ProxyCommand`: SSH over a child's stdin and stdout.

use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::process::{ChildStderr, Command};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::Stream;
use crate::ssh::error::{Cause, ConnectError, Result, printable};

/// How long the command has to pass on our last bytes, or to say why it failed.
const LAST_WORDS: Duration = Duration::from_millis(500);
const MOST_KEPT: usize = 4096;

/// The end of what a command has written to stderr.
pub struct StderrTail {
    text: Arc<parking_lot::Mutex<Vec<u8>>>,
    collector: JoinHandle<()>,
}

impl StderrTail {
    pub fn collect(stderr: Option<ChildStderr>) -> Self {
        let text = Arc::<parking_lot::Mutex<Vec<u8>>>::default();
        let kept = text.clone();
        let collector = tokio::spawn(async move {
            let Some(mut stderr) = stderr else { return };
            let mut chunk = [0; 512];
            while let Ok(count @ 1..) = stderr.read(&mut chunk).await {
                let mut kept = kept.lock();
                kept.extend(&chunk[..count]);
                let excess = kept.len().saturating_sub(MOST_KEPT);
                kept.drain(..excess);
            }
        });
        Self { text, collector }
    }

    pub async fn finish(self) -> String {
        let _ = tokio::time::timeout(LAST_WORDS, self.collector).await;
        String::from_utf8_lossy(&self.text.lock()).into_owned()
    }

    /// Adds what a proxy said to an error that it may explain.
    pub async fn explain(self, mut error: ConnectError) -> ConnectError {
        let said = printable(&self.finish().await);
        if said.is_empty() {
            return error;
        }
        error.message += &format!("; ProxyCommand said: {said}");
        let says = |signs: &[&str]| signs.iter().any(|sign| said.contains(sign));
        // To retry a proxy's refused login could lock the account.
        if says(&["Permission denied", "verification failed"]) {
            return error.transient(false);
        }
        if error.cause == Cause::Dropped && !says(&["Connection closed", "Connection reset"]) {
            return ConnectError::new(Cause::Unreachable, error.message);
        }
        error
    }
}

/// The command is ended soon after `done` is cancelled.
pub fn spawn(command: &str, done: CancellationToken) -> Result<(Stream, StderrTail)> {
    let mut shell = Command::new("/bin/sh");
    shell.arg("-c").arg(format!("exec {command}"));
    shell
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let cannot_run =
        |reason: String| ConnectError::config(format!("Cannot run ProxyCommand: {reason}"));
    let mut child = shell
        .spawn()
        .map_err(|error| cannot_run(error.to_string()))?;
    let pipes = child.stdout.take().zip(child.stdin.take());
    let (stdout, stdin) = pipes.ok_or_else(|| cannot_run("it has no pipes".into()))?;
    let complaints = StderrTail::collect(child.stderr.take());
    tokio::spawn(async move {
        done.cancelled().await;
        if tokio::time::timeout(LAST_WORDS, child.wait())
            .await
            .is_err()
        {
            let _ = child.kill().await;
        }
    });
    Ok((Box::new(tokio::io::join(stdout, stdin)), complaints))
}
