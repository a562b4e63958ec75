//! `transport: openssh`: the system's `ssh`, for what only it can do.
//!
//! A master connection logs in, so that a failed login is told apart from a failed command.
//! Each command is then another `ssh` that borrows the master.

mod command;
mod diagnosis;
mod login;

use std::ffi::OsString;
use std::process::Stdio;
use std::sync::Arc;

use tokio::process::Command;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::client::FLUSH_WAIT;
use super::error::{ConnectError, Result};
pub use command::{Reader, Writer, start_here};
pub use login::LoginRequest;

/// How to call `ssh` for one host.
struct Invocation {
    options: Vec<OsString>,
    host: String,
}

impl Invocation {
    /// `first` wins over the host's options.
    fn command(&self, first: &[&str]) -> Command {
        let mut ssh = Command::new("ssh");
        ssh.args(first).args(&self.options).args(["--", &self.host]);
        ssh.stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        ssh
    }

    async fn master_is_up(&self) -> bool {
        self.command(&["-O", "check"])
            .status()
            .await
            .is_ok_and(|status| status.success())
    }
}

pub struct Connection {
    ssh: Arc<Invocation>,
    /// Holds the control socket, unless the master is the user's own and outlives us.
    own_master: Option<tempfile::TempDir>,
    commands: TaskTracker,
    severed: CancellationToken,
}

impl Connection {
    pub fn exec(&self, command: &str, pty: bool) -> Result<(Writer, Reader)> {
        // Should the master be gone, `false` keeps ssh from logging in afresh.
        let borrow = [
            "-oControlMaster=no",
            "-oProxyCommand=false",
            "-oClearAllForwardings=yes",
            "-oLogLevel=QUIET",
        ];
        let plain = [
            "-oRemoteCommand=none",
            "-enone",
            if pty { "-tt" } else { "-T" },
        ];
        let mut ssh = self.ssh.command(&[&borrow[..], &plain[..]].concat());
        command::start(ssh.arg(command), self).map_err(cannot_run)
    }

    pub async fn close(self) {
        self.commands.close();
        let _ = tokio::time::timeout(FLUSH_WAIT, self.commands.wait()).await;
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.severed.cancel();
        // This blocks for a moment, but a task might never run if the program is ending.
        if self.own_master.is_some() {
            let _ = self.ssh.command(&["-O", "exit"]).into_std().status();
        }
    }
}

fn cannot_run(error: std::io::Error) -> ConnectError {
    ConnectError::config(format!("Cannot run ssh: {error}"))
        .hint("`transport: openssh` needs the OpenSSH client on the PATH")
}
