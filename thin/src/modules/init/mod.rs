//! The host's services, under systemd, OpenRC or SysV init scripts.

mod diagnosis;
mod scripts;
pub mod starts;
pub mod systemd;
pub mod undo;

use std::path::Path;
use std::time::SystemTime;

use crate::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    Running,
    /// Starting, stopping, or waiting to be restarted: neither up, nor going to stay down.
    InBetween,
    Stopped,
}

/// Whether a service starts at boot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Boot {
    Enabled,
    Disabled,
    /// There is nothing to switch: a unit without an `[Install]` section, say.
    Fixed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Start,
    Stop,
    Restart,
    Reload,
    ForceReload,
}

impl Verb {
    fn word(self) -> &'static str {
        match self {
            Self::Start => "start",
            Self::Stop => "stop",
            Self::Restart => "restart",
            Self::Reload => "reload",
            Self::ForceReload => "force-reload",
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Status {
    pub exists: bool,
    pub activity: Activity,
    /// Its definition on disk is newer than the one that the init system has read.
    pub stale: bool,
}

/// An init system. Its errors are the tool's own words.
pub trait Init: Sync {
    fn status(&self, host: &Host, name: &str) -> Result<Status>;

    fn boot(&self, host: &Host, name: &str) -> Result<Boot>;

    fn act(&self, service: &Changing<Service>, verb: Verb) -> Result<()>;

    fn set_boot(&self, service: &Changing<Service>, enabled: bool) -> Result<()>;

    /// Every service, by name.
    fn all(&self, host: &Host) -> Result<Vec<String>>;

    fn with_boot(&self, host: &Host, boot: Boot) -> Result<Vec<String>> {
        keep(self.all(host)?, |name| Ok(self.boot(host, name)? == boot))
    }

    fn running(&self, host: &Host) -> Result<Vec<String>> {
        keep(self.all(host)?, |name| {
            Ok(self.status(host, name)?.activity == Activity::Running)
        })
    }

    /// The last lines that a service has logged since then.
    fn log(&self, host: &Host, name: &str, since: SystemTime) -> Vec<String>;

    /// The command that starts it, if that is known.
    fn command_line(&self, _host: &Host, _name: &str) -> String {
        String::new()
    }
}

fn keep(names: Vec<String>, test: impl Fn(&str) -> Result<bool>) -> Result<Vec<String>> {
    names
        .into_iter()
        .filter_map(|name| test(&name).map(|kept| kept.then_some(name)).transpose())
        .collect()
}

pub fn detect(host: &Host) -> &'static dyn Init {
    if systemd::is_booted() {
        &systemd::Systemd
    } else if host.which("rc-service").is_some() && Path::new("/etc/runlevels").is_dir() {
        &scripts::Scripts::OpenRc
    } else if is_offline(host) {
        &systemd::Systemd
    } else {
        &scripts::Scripts::SysV
    }
}

/// systemd is installed, and no init system runs: a chroot, or an image that is being built.
/// Services can be enabled there, but not started.
pub fn is_offline(host: &Host) -> bool {
    let other_init_runs = ["/run/openrc", "/run/initctl"]
        .iter()
        .any(|sign| Path::new(sign).exists());
    !systemd::is_booted() && !other_init_runs && host.which("systemctl").is_some()
}

/// How a service is to be handled.
#[derive(Arguments, Default)]
#[args(ignores(timeout), unsupported(root))]
pub struct Handling {
    /// Where systemd does not run: the service is up if a process's command line matches this.
    pub sig: Option<String>,
    /// systemd: do not wait for the job to end.
    pub no_block: bool,
    /// systemd: unmask the service first.
    pub unmask: bool,
    /// systemd: lift a mask that lasts until the next boot first.
    pub unmask_runtime: bool,
    /// OpenRC: the runlevels to enable it in, or to disable it in.
    pub runlevels: Words,
}

pub struct Service<'a> {
    pub host: &'a Host,
    pub name: &'a str,
    pub handling: &'a Handling,
    init: &'static dyn Init,
}

impl<'a> Service<'a> {
    pub fn new(host: &'a Host, name: &'a str, handling: &'a Handling) -> Result<Self> {
        if name.is_empty() || name.starts_with(['-', '.']) || name.contains(['/', '\n', '\0']) {
            bail!("{name:?} is not the name of a service");
        }
        Ok(Self {
            host,
            name,
            handling,
            init: detect(host),
        })
    }

    pub fn status(&self) -> Result<Status> {
        let mut status = self.init.status(self.host, self.name)?;
        if let Some(signature) = self
            .handling
            .sig
            .as_deref()
            .filter(|_| !systemd::is_booted())
        {
            status.activity = if some_process_matches(signature)? {
                Activity::Running
            } else {
                Activity::Stopped
            };
        }
        Ok(status)
    }

    pub fn is_running(&self) -> Result<bool> {
        Ok(self.status()?.activity == Activity::Running)
    }

    /// Whether it is a job that is meant to exit, and has done so with success.
    pub fn has_run_once(&self) -> bool {
        systemd::is_booted() && systemd::is_finished_oneshot(self.host, self.name)
    }

    pub fn boot(&self) -> Result<Boot> {
        self.init.boot(self.host, self.name)
    }

    /// `problem`, and what the host can tell of its cause.
    pub fn diagnosed(&self, problem: &str, since: SystemTime) -> Error {
        let log = self.init.log(self.host, self.name, since);
        Error::new(diagnosis::explain(problem, &log, || {
            self.init.command_line(self.host, self.name)
        }))
    }
}

impl Changing<'_, Service<'_>> {
    /// Makes the init system read the service's definition again, if that has changed.
    pub fn catch_up(&self) -> Result<()> {
        if systemd::is_booted() && self.status()?.stale {
            systemd::reload_units(self.changer)?;
        }
        Ok(())
    }

    /// A failure comes with the service's log, and with the holder of a port that it wanted.
    pub fn act(&self, verb: Verb) -> Result<()> {
        if verb != Verb::Stop {
            self.unmask_if_asked()?;
        }
        self.catch_up()?;
        let (starts, asked) = (&self.host.job().starts, SystemTime::now());
        starts.forget(self.name);
        let activity = undo::ServiceActivity {
            name: self.name.to_owned(),
            signature: self.handling.sig.clone(),
        };
        (self
            .changer
            .tracked(&activity, || self.init.act(self, verb)))
        .map_err(|error| self.diagnosed(&error.message, asked))?;
        match verb {
            Verb::Stop => Ok(()),
            _ => starts.note(self, asked),
        }
    }

    pub fn set_boot(&self, enabled: bool) -> Result<()> {
        if enabled {
            self.unmask_if_asked()?;
        }
        self.catch_up()?;
        let boot = undo::ServiceBoot(self.name.to_owned());
        (self.changer).tracked(&boot, || self.init.set_boot(self, enabled))
    }

    fn unmask_if_asked(&self) -> Result<()> {
        for (asked, runtime) in [
            (self.handling.unmask, false),
            (self.handling.unmask_runtime, true),
        ] {
            if asked && systemd::is_masked(self.name, runtime) {
                systemd::set_masked(self.changer, self.name, runtime, false)?;
            }
        }
        Ok(())
    }
}

/// Our own process is left out: its command line may hold the very pattern.
fn some_process_matches(signature: &str) -> Result<bool> {
    let signature = rsalt_pattern::regex(signature).explain(|| "Invalid value for 'sig'")?;
    for pid in diagnosis::pids().filter(|pid| *pid != std::process::id()) {
        if signature.is_match(&diagnosis::command_line(pid))? {
            return Ok(true);
        }
    }
    Ok(false)
}
