//! Init systems whose services are scripts in `/etc/init.d`: OpenRC and SysV.

use std::fs;
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::diagnosis::LOG_LINES;
use super::{Activity, Boot, Init, Service, Status, Verb};
use crate::host::probe;
use crate::host::process::Command;
use crate::prelude::*;

const SCRIPTS: &str = "/etc/init.d";
const RUNLEVELS: &str = "/etc/runlevels";

/// How much of the end of a log file is read.
const LOG_BYTES: u64 = 16 << 10;

#[derive(PartialEq, Eq)]
pub enum Scripts {
    OpenRc,
    SysV,
}

fn exists(name: &str) -> bool {
    fs::metadata(Path::new(SCRIPTS).join(name))
        .is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
}

/// The OpenRC runlevels that start a service.
pub(super) fn runlevels_of(name: &str) -> Vec<String> {
    let mut levels = probe::names(RUNLEVELS);
    levels.retain(|level| Path::new(RUNLEVELS).join(level).join(name).is_symlink());
    levels
}

fn has_start_link(name: &str) -> bool {
    let starts = |link: &String| link.starts_with('S') && link.get(3..) == Some(name);
    "S2345"
        .chars()
        .any(|level| probe::names(format!("/etc/rc{level}.d")).iter().any(starts))
}

pub(super) fn has_links(name: &str) -> bool {
    let links = |level| probe::names(format!("/etc/rc{level}.d"));
    ("S0123456".chars().flat_map(links)).any(|link| link.get(3..) == Some(name))
}

impl Scripts {
    /// `service` runs a script in a clean environment, as at boot.
    fn script(&self, host: &Host, name: &str, verb: &str) -> Command {
        match self {
            Self::OpenRc => host.command("rc-service").args([name, verb]),
            Self::SysV if host.which("service").is_some() => {
                host.command("service").args([name, verb])
            }
            Self::SysV => host.command(Path::new(SCRIPTS).join(name)).arg(verb),
        }
    }
}

impl Init for Scripts {
    fn status(&self, host: &Host, name: &str) -> Result<Status> {
        const CRASHED: i32 = 32;
        let exists = exists(name);
        let activity = match exists
            .then(|| self.script(host, name, "status").run())
            .transpose()?
            .map(|it| it.code)
        {
            Some(0) => Activity::Running,
            Some(CRASHED) if *self == Self::OpenRc => Activity::InBetween,
            _ => Activity::Stopped,
        };
        Ok(Status {
            exists,
            activity,
            stale: false,
        })
    }

    fn boot(&self, _host: &Host, name: &str) -> Result<Boot> {
        let enabled = match self {
            Self::OpenRc => !runlevels_of(name).is_empty(),
            Self::SysV => has_start_link(name),
        };
        Ok(if enabled {
            Boot::Enabled
        } else {
            Boot::Disabled
        })
    }

    fn act(&self, service: &Changing<Service>, verb: Verb) -> Result<()> {
        let (host, name) = (service.changer, service.name);
        let word = match verb {
            // OpenRC takes a crashed service for started, and has no forced reload.
            Verb::Start if self.status(host, name)?.activity == Activity::InBetween => "restart",
            Verb::ForceReload if *self == Self::OpenRc => "reload",
            verb => verb.word(),
        };
        let script = self.script(host, name, word).changing(host);
        let output = script.merge_stderr(true).run()?;
        if !output.succeeded() {
            bail!(
                "{}",
                format!("Service {name} failed to {word}\n{}", output.stdout.trim()).trim_end()
            );
        }
        Ok(())
    }

    fn set_boot(&self, service: &Changing<Service>, enabled: bool) -> Result<()> {
        let (host, name, handling) = (service.changer, service.name, service.handling);
        let run = |program, args: &[&str]| host.command(program).args(args).read().map(drop);
        match self {
            Self::OpenRc => {
                let levels = match (handling.runlevels.is_empty(), enabled) {
                    (false, _) => handling.runlevels.to_vec(),
                    (true, true) => vec!["default".to_owned()],
                    (true, false) => runlevels_of(name),
                };
                let verb = if enabled { "add" } else { "del" };
                levels
                    .iter()
                    .try_for_each(|level| run("rc-update", &[verb, name, level]))
            }
            Self::SysV if host.which("update-rc.d").is_some() => {
                run("update-rc.d", &[name, "defaults"])?;
                run(
                    "update-rc.d",
                    &[name, if enabled { "enable" } else { "disable" }],
                )
            }
            Self::SysV if host.which("chkconfig").is_some() => {
                run("chkconfig", &[name, if enabled { "on" } else { "off" }])
            }
            Self::SysV => bail!("This host has neither update-rc.d nor chkconfig"),
        }
    }

    fn all(&self, _host: &Host) -> Result<Vec<String>> {
        Ok(probe::names(SCRIPTS)
            .into_iter()
            .filter(|name| exists(name))
            .collect())
    }

    /// There is no one log, so this reads the files that are named after the service.
    fn log(&self, _host: &Host, name: &str, since: SystemTime) -> Vec<String> {
        let folder = Path::new("/var/log").join(name);
        let mut files: Vec<PathBuf> = probe::names(&folder)
            .iter()
            .map(|file| folder.join(file))
            .collect();
        files.extend(
            ["log", "err"].map(|extension| PathBuf::from(format!("/var/log/{name}.{extension}"))),
        );
        // A file's time comes from a coarser clock than ours.
        let since = since - Duration::from_secs(1);
        let is_fresh =
            |meta: fs::Metadata| meta.is_file() && meta.modified().is_ok_and(|at| at >= since);
        files.retain(|file| {
            !file.to_string_lossy().contains("access") && fs::metadata(file).is_ok_and(is_fresh)
        });
        let lines: Vec<String> = files
            .iter()
            .filter_map(|file| end_of(file).ok())
            .flatten()
            .collect();
        lines[lines.len().saturating_sub(LOG_LINES)..].to_vec()
    }
}

fn end_of(path: &Path) -> std::io::Result<Vec<String>> {
    let mut file = fs::File::open(path)?;
    file.seek(SeekFrom::Start(
        file.metadata()?.len().saturating_sub(LOG_BYTES),
    ))?;
    let mut bytes = Vec::new();
    file.take(LOG_BYTES).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes)
        .lines()
        .map(str::to_owned)
        .collect())
}
