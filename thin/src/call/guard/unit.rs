//! The systemd service that runs a guarded job's timer: outside the login, and again after a boot.

#![allow(
    clippy::disallowed_methods,
    reason = "our own files, which end with the job"
)]

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rsalt_tree::Digest;
use rustix::fs::Access;

use crate::error::{Error, Explain, Result};
use crate::host::Host;
use crate::host::guard_record::Terms;

const UNITS: &str = "/etc/systemd/system";
const WANTED: &str = "/etc/systemd/system/multi-user.target.wants";
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Unit {
    name: String,
}

impl Unit {
    /// `None` where we can have none.
    pub fn of(terms: &Terms) -> Option<Self> {
        let id = Digest::of(terms.id.as_bytes()).to_string();
        let name = format!("rsalt-guard-{}-{id:.8}.service", terms.jid);
        let has_systemd = Path::new("/run/systemd/system").is_dir();
        (has_systemd && rustix::process::geteuid().is_root()).then_some(Self { name })
    }

    /// Returns once the timer stands by. After a failure nothing is left of the service.
    pub fn start(&self, host: &Host, folder: &Path) -> Result<()> {
        let systemctl = |verb: &str| {
            let command = host.command("systemctl").args([verb, self.name.as_str()]);
            command.timeout(Some(PATIENCE)).read().map(drop)
        };
        // systemd reads a new unit when it is first named. A reload would also put in force
        // whatever else has been edited on this host.
        let started = self.install(folder).and_then(|()| {
            systemctl("start").inspect_err(|_| {
                let _ = systemctl("stop");
                let _ = systemctl("reset-failed");
            })
        });
        started.inspect_err(|_| self.remove())
    }

    pub fn remove(&self) {
        for folder in [WANTED, UNITS] {
            let _ = fs::remove_file(self.path_in(folder));
        }
        let _ = sync(&[WANTED, UNITS].map(PathBuf::from));
    }

    fn install(&self, folder: &Path) -> Result<()> {
        let is_plain = |text: &&str| !text.contains(|it: char| it.is_control() || it == '\\');
        let place = folder.to_str().filter(is_plain);
        let place = place.ok_or_else(|| Error::new("a unit cannot name the state folder"))?;
        let program = folder.join("salt-call");
        keep_program(&program).explain(|| format!("cannot run {}", program.display()))?;
        // By way of a shell, since SELinux keeps systemd itself from running a file in /var.
        let text = format!(
            "[Unit]\n\
             Description=Undo a job of rsalt-ssh unless it is confirmed\n\
             After=network.target\n\
             ConditionPathExists={place}/salt-call\n\
             \n\
             [Service]\n\
             Type=forking\n\
             WorkingDirectory={place}\n\
             ExecStart=/bin/sh -c 'exec ./salt-call --guard'\n\
             KillMode=process\n\
             Restart=on-failure\n",
            place = place.replace('%', "%%"),
        );
        let file = self.path_in(UNITS);
        let write = || {
            fs::write(&file, text)?;
            fs::create_dir_all(WANTED)?;
            std::os::unix::fs::symlink(&file, self.path_in(WANTED))?;
            let folder = folder.to_owned();
            sync(&[program, folder, file.clone(), WANTED.into(), UNITS.into()])
        };
        write().explain(|| format!("cannot write {}", file.display()))
    }

    fn path_in(&self, folder: &str) -> PathBuf {
        Path::new(folder).join(&self.name)
    }
}

/// The thin's own folder may not outlast a boot, or another job's `--wipe`.
fn keep_program(copy: &Path) -> std::io::Result<()> {
    let linked = std::env::current_exe().and_then(|program| fs::hard_link(program, copy));
    linked.or_else(|_| fs::copy("/proc/self/exe", copy).map(drop))?;
    Ok(rustix::fs::access(copy, Access::EXEC_OK)?)
}

fn sync(paths: &[PathBuf]) -> std::io::Result<()> {
    paths
        .iter()
        .try_for_each(|path| File::open(path)?.sync_all())
}
