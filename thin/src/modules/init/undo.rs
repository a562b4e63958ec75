//! Takes back a service's start, stop, enabling and masking.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Activity, Boot, Handling, Service, Verb, scripts, systemd};
use crate::host::resource::{Reading, Resource, Restorable};
use crate::prelude::*;

/// Whether a service runs.
#[derive(Serialize, Deserialize)]
pub struct ServiceActivity {
    pub(super) name: String,
    pub(super) signature: Option<String>,
}

impl ServiceActivity {
    fn remember(&self, host: &Host, was_up: bool) {
        let wanted = (was_up, self.signature.clone());
        (host.job().restored_services.lock()).insert(self.name.clone(), wanted);
    }
}

/// Takes over a start that an earlier undo put off, and did not get to make.
pub fn resume(host: &Host, resource: &Resource, before: &Reading) -> Result<()> {
    if resource.kind == ServiceActivity::KIND {
        ServiceActivity::deserialize(&resource.key)?.remember(host, bool::deserialize(before)?);
    }
    Ok(())
}

fn found_by(signature: Option<String>) -> Handling {
    Handling {
        sig: signature,
        ..Handling::default()
    }
}

impl fmt::Display for ServiceActivity {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "service {}", self.name)
    }
}

impl Restorable for ServiceActivity {
    const KIND: &'static str = "service-activity";
    type State = bool;

    fn read(&self, host: &Host) -> Result<bool> {
        let handling = found_by(self.signature.clone());
        let activity = Service::new(host, &self.name, &handling)?
            .status()?
            .activity;
        Ok(activity != Activity::Stopped)
    }

    /// A start waits for [`start_services`], so that the service reads its earlier configuration.
    fn restore(&self, changer: &Changer, was_up: &bool, _: Option<&bool>) -> Result<Vec<String>> {
        self.remember(changer, *was_up);
        if !was_up && self.read(changer)? {
            let handling = found_by(self.signature.clone());
            let service = Service::new(changer, &self.name, &handling)?;
            changer.using(service).act(Verb::Stop)?;
        }
        Ok(Vec::new())
    }

    fn fate(&self, was_up: &bool, _: Option<&bool>) -> String {
        (if *was_up { "started" } else { "stopped" }).to_owned()
    }

    /// It is either as the job left it, or as it is to be again.
    fn moved(&self, _: &Host, _: &bool, _: &bool, _: &bool) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
}

/// Whether this undo has stopped the service, or taken it away.
pub fn must_stay_down(host: &Host, name: &str) -> bool {
    let unit = systemd::unit(name);
    let is_stopped = (host.job().restored_services.lock().iter())
        .any(|(name, (was_up, _))| systemd::unit(name) == unit && !was_up);
    // Debian masks the units of a package that is removed and not purged.
    is_stopped || systemd::is_masked(name, false)
}

/// A file that is back has its earlier time, so systemd does not notice it.
pub fn reread_units(changer: &Changer, restored: &[PathBuf], is_resumed: bool) -> Result<()> {
    let may_differ = restored.iter().any(|path| systemd::is_unit_path(path))
        || (is_resumed && rustix::process::geteuid().is_root());
    match systemd::is_booted() && may_differ {
        true => systemd::reload_units(changer),
        false => Ok(()),
    }
}

/// Starts the services that had been running. Returns what failed.
pub fn start_services(changer: &Changer) -> Vec<String> {
    let mut failures = Vec::new();
    let services = std::mem::take(&mut *changer.job().restored_services.lock());
    for (name, (was_up, signature)) in services {
        if was_up {
            failures.extend(start(changer, &name, &found_by(signature)).err());
        }
    }
    failures.into_iter().map(|error| error.message).collect()
}

fn start(changer: &Changer, name: &str, handling: &Handling) -> Result<()> {
    let service = changer.using(Service::new(changer, name, handling)?);
    match service.is_running()? {
        true => Ok(()),
        false => service.act(Verb::Start),
    }
}

/// Whether a service starts at boot.
#[derive(Serialize, Deserialize)]
pub struct ServiceBoot(pub(super) String);

#[derive(PartialEq, Serialize, Deserialize)]
pub struct BootState {
    is_enabled: bool,
    /// OpenRC.
    runlevels: Vec<String>,
    /// SysV: it has links to start or to stop it.
    is_registered: bool,
}

impl fmt::Display for ServiceBoot {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "service {} at boot", self.0)
    }
}

impl Restorable for ServiceBoot {
    const KIND: &'static str = "service-boot";
    type State = BootState;

    fn read(&self, host: &Host) -> Result<BootState> {
        let boot = Service::new(host, &self.0, &Handling::default())?.boot()?;
        let is_open_rc = !systemd::is_booted() && Path::new("/etc/runlevels").is_dir();
        Ok(BootState {
            is_enabled: boot == Boot::Enabled,
            runlevels: match is_open_rc {
                true => scripts::runlevels_of(&self.0),
                false => Vec::new(),
            },
            is_registered: scripts::has_links(&self.0),
        })
    }

    fn fate(&self, before: &BootState, _: Option<&BootState>) -> String {
        (if before.is_enabled {
            "enabled"
        } else {
            "disabled"
        })
        .to_owned()
    }

    fn restore(
        &self,
        changer: &Changer,
        before: &BootState,
        _: Option<&BootState>,
    ) -> Result<Vec<String>> {
        let set = |runlevels: Vec<String>, enabled| {
            let handling = Handling {
                runlevels: Words(runlevels),
                ..Handling::default()
            };
            (changer.using(Service::new(changer, &self.0, &handling)?)).set_boot(enabled)
        };
        let now = self.read(changer)?;
        for (from, to, enabled) in [(&now, before, false), (before, &now, true)] {
            for level in from
                .runlevels
                .iter()
                .filter(|it| !to.runlevels.contains(it))
            {
                set(vec![level.clone()], enabled)?;
            }
        }
        if self.read(changer)?.is_enabled != before.is_enabled {
            set(Vec::new(), before.is_enabled)?;
        }
        if now.is_registered && !before.is_registered && changer.which("update-rc.d").is_some() {
            let command = changer.command("update-rc.d");
            command.args(["-f", &self.0, "remove"]).read()?;
        }
        Ok(Vec::new())
    }
}

#[derive(Serialize, Deserialize)]
pub struct ServiceMask {
    pub(super) name: String,
    pub(super) runtime: bool,
}

impl fmt::Display for ServiceMask {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "the mask of service {}", self.name)
    }
}

impl Restorable for ServiceMask {
    const KIND: &'static str = "service-mask";
    type State = bool;

    fn read(&self, _: &Host) -> Result<bool> {
        Ok(systemd::is_masked(&self.name, self.runtime))
    }

    fn restore(&self, changer: &Changer, before: &bool, _: Option<&bool>) -> Result<Vec<String>> {
        if self.read(changer)? != *before {
            systemd::set_masked(changer, &self.name, self.runtime, *before)?;
        }
        Ok(Vec::new())
    }
}
