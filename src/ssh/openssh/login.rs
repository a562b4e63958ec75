//! Starts the master connection, or finds the user's.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use tokio::process::Command;

use super::diagnosis::diagnose;
use super::{Connection, Invocation, cannot_run};
use crate::model::Host;
use crate::ssh::error::{Cause, ConnectError, Result, printable};
use crate::ssh::link::{Pacing, StderrTail};
use crate::ssh::login::{PasswordGuard, password_withheld};
use crate::ssh::options::Directive;

/// `SSH_ASKPASS`. Secrets reach it in the environment, which only our own user can read. The
/// password goes only to a prompt that names the target, never to a bastion's.
const ASKPASS: &str = r#"#!/bin/sh
case $1 in
"Enter passphrase for key"*) printf '%s\n' "$RSALT_PASSPHRASE" ;;
"$RSALT_LOGIN's password"* | "($RSALT_LOGIN) "*[Pp]assword*)
    [ -n "$RSALT_PASSWORD" ] && mkdir "$0.used" 2>/dev/null && printf '%s\n' "$RSALT_PASSWORD" ;;
*) exit 1 ;;
esac
"#;

pub struct LoginRequest<'a> {
    pub host: &'a Host,
    pub key: Option<&'a Path>,
    pub options: Vec<Directive>,
    pub config_file: Option<&'a Path>,
    pub passwords: &'a PasswordGuard,
    pub pacing: &'a Pacing,
    pub may_prompt: bool,
}

/// The options in force, as `ssh -G` prints them.
struct Effective(HashMap<String, String>);

impl Effective {
    fn get(&self, keyword: &str) -> &str {
        self.0.get(keyword).map_or("", String::as_str)
    }

    fn first_server(&self) -> String {
        let proxy = self
            .0
            .get("proxyjump")
            .or_else(|| self.0.get("proxycommand"))
            .cloned();
        proxy.unwrap_or_else(|| format!("{} port {}", self.get("hostname"), self.get("port")))
    }
}

impl LoginRequest<'_> {
    pub async fn connect(self) -> Result<Connection> {
        let mut ssh = self.invocation()?;
        let effective = effective_options(&ssh).await?;

        let has_path = !effective.get("controlpath").is_empty();
        let is_up = has_path && ssh.master_is_up().await;
        let persists = has_path
            && effective.get("controlpersist") != "no"
            && effective.get("controlmaster") != "false";
        let private = std::fs::Permissions::from_mode(0o700);
        let folder = tempfile::Builder::new()
            .prefix("rsalt-")
            .permissions(private)
            .tempdir()
            .map_err(cannot_run)?;
        let mut first = vec!["-N".to_owned()];
        if !is_up && !persists {
            let socket = folder
                .path()
                .join("control")
                .to_string_lossy()
                .replace('%', "%%");
            ssh.options.extend(["-S".into(), socket.into()]);
            // Should we die, the master ends by itself.
            first.extend(["-oControlMaster=yes".into(), "-oControlPersist=30".into()]);
        }
        let folder_path = folder.path().to_owned();
        let (own_master, _scratch) = if is_up || persists {
            (None, Some(folder))
        } else {
            (Some(folder), None)
        };
        let connection = Connection {
            ssh: Arc::new(ssh),
            own_master,
            commands: Default::default(),
            severed: Default::default(),
        };
        if !is_up {
            let log_in = || self.log_in(&connection, first.clone(), &effective, &folder_path);
            self.pacing.pace(&effective.first_server(), log_in).await?;
        }
        self.forward_ports(&connection.ssh, &effective).await?;
        Ok(connection)
    }

    fn invocation(&self) -> Result<Invocation> {
        // ssh before 9.6 puts these into a ProxyCommand unchecked.
        let is_special =
            |c: char| c.is_whitespace() || c.is_control() || "'`\"$\\;&<>|(){}*?!#~".contains(c);
        let mut names = self.host.user.iter().chain([&self.host.host]);
        if let Some(name) = names.find(|name| name.starts_with('-') || name.contains(is_special)) {
            return Err(ConnectError::config(format!(
                "{name:?} cannot be passed to ssh as a user or a host"
            )));
        }
        let mut options: Vec<OsString> = Vec::new();
        options.extend(
            self.config_file
                .filter(|file| file.exists())
                .into_iter()
                .flat_map(|file| ["-F".into(), file.into()]),
        );
        options.extend(
            self.key
                .into_iter()
                .flat_map(|key| ["-i".into(), key.into()]),
        );
        options.extend(
            self.options
                .iter()
                .map(|option| format!("-o{}={}", option.spelling, option.text).into()),
        );
        Ok(Invocation {
            options,
            host: self.host.host.trim_matches(['[', ']']).into(),
        })
    }

    async fn log_in(
        &self,
        connection: &Connection,
        mut first: Vec<String>,
        effective: &Effective,
        folder: &Path,
    ) -> Result<()> {
        let Host {
            passwd,
            priv_passwd,
            ..
        } = self.host;
        let seconds = effective
            .get("connecttimeout")
            .parse()
            .unwrap_or(Host::DEFAULT_TIMEOUT.as_secs());
        first.extend([
            format!("-oConnectTimeout={seconds}"),
            "-oNumberOfPasswordPrompts=1".into(),
        ]);
        if effective.get("serveraliveinterval") == "0" && self.host.keepalive.enabled {
            first.push("-oServerAliveInterval=60".into());
        }
        // Many ssh processes cannot share a terminal to ask about keys.
        if effective.get("stricthostkeychecking") == "ask" {
            first.push("-oStrictHostKeyChecking=yes".into());
        }
        let mut trial = None;
        if let Some(password) = passwd {
            trial = self.passwords.admit(effective.get("user"), password).await;
        }
        let password = passwd.as_ref().filter(|_| trial.is_some());
        let has_secrets = password.is_some() || priv_passwd.is_some();
        if password.is_none() {
            first.push("-oPasswordAuthentication=no".into());
        }
        if password.is_none() && (has_secrets || !self.may_prompt) {
            first.push("-oKbdInteractiveAuthentication=no".into());
        }
        if !has_secrets && !self.may_prompt {
            first.push("-oBatchMode=yes".into());
        }
        first.push(
            if log::log_enabled!(log::Level::Debug) {
                "-oLogLevel=VERBOSE"
            } else {
                "-oLogLevel=INFO"
            }
            .into(),
        );

        let mut ssh = connection
            .ssh
            .command(&first.iter().map(String::as_str).collect::<Vec<_>>());
        if has_secrets {
            let name = effective
                .0
                .get("hostkeyalias")
                .map_or(effective.get("hostname"), String::as_str);
            install_askpass(&mut ssh, folder).map_err(cannot_run)?;
            ssh.env("RSALT_LOGIN", format!("{}@{name}", effective.get("user")));
            ssh.envs(password.map(|secret| ("RSALT_PASSWORD", secret.expose())));
            ssh.envs(
                priv_passwd
                    .as_ref()
                    .map(|secret| ("RSALT_PASSPHRASE", secret.expose())),
            );
        }
        // ssh's own timeout ends with the key exchange. An operator at a prompt is given no limit.
        let limit = (has_secrets || !self.may_prompt)
            .then(|| Duration::from_secs(seconds.saturating_mul(2)));
        let outcome = self.run(ssh, limit).await;
        match trial {
            Some(trial) if folder.join("askpass.used").exists() => {
                trial.conclude(outcome.is_ok());
                outcome.map_err(|error| error.transient(false))
            }
            None if passwd.is_some() => outcome.map_err(|mut error| {
                error.message += &format!("\n  {}", password_withheld());
                error
            }),
            _ => outcome,
        }
    }

    async fn forward_ports(&self, ssh: &Invocation, effective: &Effective) -> Result<()> {
        for forward in &self.host.remote_port_forwards {
            match self
                .run(
                    ssh.command(&["-O", "forward", "-R", forward]),
                    Some(Host::DEFAULT_TIMEOUT),
                )
                .await
            {
                Err(error) if effective.get("exitonforwardfailure") == "yes" => return Err(error),
                Err(error) => log::warn!("{}: {error}", self.host.id),
                Ok(()) => {}
            }
        }
        Ok(())
    }

    async fn run(&self, mut ssh: Command, limit: Option<Duration>) -> Result<()> {
        let mut child = ssh
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .map_err(cannot_run)?;
        let complaints = StderrTail::collect(child.stderr.take());
        let Ok(status) = tokio::time::timeout(limit.unwrap_or(Duration::MAX), child.wait()).await
        else {
            return Err(ConnectError::new(
                Cause::Timeout,
                format!("ssh to {} timed out", self.host.host),
            ));
        };
        if status.map_err(cannot_run)?.success() {
            return Ok(());
        }
        let said = complaints.finish().await;
        said.lines()
            .for_each(|line| log::debug!("{}: ssh: {}", self.host.id, printable(line)));
        Err(diagnose(&self.host.host, &said))
    }
}

async fn effective_options(ssh: &Invocation) -> Result<Effective> {
    let output = ssh
        .command(&["-G"])
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .output()
        .await
        .map_err(cannot_run)?;
    if !output.status.success() {
        return Err(ConnectError::config(format!(
            "ssh: {}",
            printable(&String::from_utf8_lossy(&output.stderr))
        )));
    }
    let text = String::from_utf8_lossy(&output.stdout);
    Ok(Effective(
        text.lines()
            .filter_map(|line| line.split_once(' '))
            .map(|(key, value)| (key.into(), value.into()))
            .collect(),
    ))
}

fn install_askpass(ssh: &mut Command, folder: &Path) -> io::Result<()> {
    let script = folder.join("askpass");
    File::options()
        .write(true)
        .create_new(true)
        .mode(0o700)
        .open(&script)?
        .write_all(ASKPASS.as_bytes())?;
    ssh.env("SSH_ASKPASS", script)
        .env("SSH_ASKPASS_REQUIRE", "force");
    Ok(())
}
