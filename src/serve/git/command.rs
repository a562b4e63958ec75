//! Runs `git`. Secrets reach it through its environment, never its command line.

use std::fs::{File, Permissions};
use std::io::{self, Read, Seek, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::{NamedTempFile, TempPath};

use super::remote::Remote;
use crate::config::paths::absolute;

/// A git hook that runs us has these set, for the repository that it belongs to.
const OF_ANOTHER_REPOSITORY: [&str; 8] = [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_DIR",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_QUARANTINE_PATH",
    "GIT_WORK_TREE",
];
const CREDENTIAL_HELPER: &str = r#"!give() { printf 'username=%s\npassword=%s\n' "$RSALT_GIT_USER" "$RSALT_GIT_PASSWORD"; }; give"#;
const ASKPASS: &str = "#!/bin/sh\nprintf '%s\\n' \"$RSALT_GIT_PASSPHRASE\"\n";

pub struct GitCommand {
    command: Command,
    askpass: Option<TempPath>,
}

impl GitCommand {
    pub fn new(git_dir: &Path) -> Self {
        let mut command = Command::new("git");
        for name in OF_ANOTHER_REPOSITORY {
            command.env_remove(name);
        }
        command
            .env("GIT_TERMINAL_PROMPT", "0")
            // Some of its messages are read.
            .env("LANGUAGE", "en")
            .stdin(Stdio::null())
            .arg("--git-dir")
            .arg(git_dir)
            // Housekeeping must end before our lock does.
            .args(["-c", "gc.autoDetach=false"])
            .args(["-c", "maintenance.autoDetach=false"]);
        Self {
            command,
            askpass: None,
        }
    }

    /// Adds a remote's options for getting to its server. `scratch` is a private folder.
    pub fn reaching(mut self, remote: &Remote, scratch: &Path) -> io::Result<Self> {
        let command = &mut self.command;
        if !remote.flag("ssl_verify", true) {
            command.args(["-c", "http.sslVerify=false"]);
        }
        if let Some(proxy) = remote.text("proxy") {
            command.env("http_proxy", &proxy).env("https_proxy", &proxy);
        }
        if let Some(user) = remote
            .text("user")
            .filter(|_| remote.url.starts_with("http"))
        {
            // Only this server gets the login, wherever a redirect leads.
            let server = Vec::from_iter(remote.url.splitn(4, '/').take(3)).join("/");
            if remote.text("password").is_some() {
                command.args(["-c", "credential.helper="]);
            } else {
                // A helper of the operator's may know the password. The name may be a token, so
                // it does not go with `-c`.
                let setting = format!("credential.{server}.username={user}").replace('\'', r"'\''");
                let mut settings = Vec::from_iter(std::env::var("GIT_CONFIG_PARAMETERS"));
                settings.push(format!("'{setting}'"));
                command.env("GIT_CONFIG_PARAMETERS", settings.join(" "));
            }
            let helper = format!("credential.{server}.helper={CREDENTIAL_HELPER}");
            command.args(["-c", &helper]).env("RSALT_GIT_USER", user);
            command.env(
                "RSALT_GIT_PASSWORD",
                remote.text("password").unwrap_or_default(),
            );
        }
        let Some(key) = remote.text("privkey") else {
            return Ok(self);
        };
        let mut ssh = std::env::var("GIT_SSH_COMMAND").unwrap_or_else(|_| "ssh".to_owned());
        ssh.push_str(r#" -i "$RSALT_GIT_KEY" -o IdentitiesOnly=yes"#);
        if let Some(passphrase) = remote.text("passphrase") {
            // Any other question would get the passphrase for its answer.
            ssh.push_str(" -o PreferredAuthentications=publickey -o StrictHostKeyChecking=yes");
            let mut script = NamedTempFile::new_in(scratch)?;
            script.write_all(ASKPASS.as_bytes())?;
            script
                .as_file()
                .set_permissions(Permissions::from_mode(0o700))?;
            command
                .env("SSH_ASKPASS", script.path())
                .env("SSH_ASKPASS_REQUIRE", "force")
                .env("RSALT_GIT_PASSPHRASE", passphrase);
            self.askpass = Some(script.into_temp_path());
        }
        command
            .env("GIT_SSH_COMMAND", ssh)
            .env("RSALT_GIT_KEY", absolute(key));
        Ok(self)
    }

    /// The hash function of a new repository. This wins over the operator's own settings.
    pub fn hashing_with(mut self, function: &str) -> Self {
        self.command.env("GIT_DEFAULT_HASH", function);
        self
    }

    pub fn input(mut self, text: &str) -> io::Result<Self> {
        let mut file = tempfile::tempfile()?;
        file.write_all(text.as_bytes())?;
        file.rewind()?;
        self.command.stdin(file);
        Ok(self)
    }

    /// What it printed, in a file: with no pipe, nothing can block. The error holds git's words.
    pub fn run(mut self, args: &[&str], limit: Duration) -> io::Result<File> {
        let (mut output, mut messages) = (tempfile::tempfile()?, tempfile::tempfile()?);
        let command = (self.command.args(args))
            .stdout(output.try_clone()?)
            .stderr(messages.try_clone()?);
        let mut child = command.spawn().map_err(|error| {
            io::Error::other(format!(
                "cannot run git: {error}; install it on the controller"
            ))
        })?;
        let started = Instant::now();
        let status = loop {
            if let Some(status) = child.try_wait()? {
                break status;
            }
            if started.elapsed() > limit {
                // Unlike a kill, this lets git remove its lock files.
                let pid = rustix::process::Pid::from_child(&child);
                rustix::process::kill_process(pid, rustix::process::Signal::TERM)?;
                child.wait()?;
                return Err(io::Error::other(format!(
                    "git did not finish in {} s (`git_timeout`)",
                    limit.as_secs_f64()
                )));
            }
            let pause = started.elapsed() / 10;
            std::thread::sleep(pause.clamp(Duration::from_micros(200), Duration::from_millis(50)));
        };
        if status.success() {
            return output.rewind().map(|()| output);
        }
        let mut said = Vec::new();
        messages.rewind()?;
        messages.take(2000).read_to_end(&mut said)?;
        let said = String::from_utf8_lossy(&said);
        // General advice follows the first empty line.
        let lines = Vec::from_iter(said.lines().map(str::trim).take_while(|it| !it.is_empty()));
        Err(io::Error::other(match lines.is_empty() {
            true => format!("git failed ({status})"),
            false => lines.join("; "),
        }))
    }
}
