//! Single lines of the fstab.

use crate::modules::mount;
use crate::modules::mount::fstab::{self, FstabEdit, FstabEntry, Outcome, Wanted};
use crate::prelude::*;

/// A device as `mount_by` wants it written.
fn spelled(run: &Host, device: &str, mount_by: Option<&str>) -> Result<String> {
    let tag = match mount_by {
        Some("device") => return mount::resolve(run, device),
        Some(tag) if !device.starts_with(&format!("{}=", tag.to_uppercase())) => tag.to_uppercase(),
        _ => return Ok(device.to_owned()),
    };
    let found = run
        .command("blkid")
        .args([
            "-o",
            "value",
            "-s",
            &tag,
            "--",
            &mount::resolve(run, device)?,
        ])
        .run()?;
    match found.stdout.trim() {
        "" => bail!(
            "Device {device} cannot be converted to {}",
            tag.to_lowercase()
        ),
        value => Ok(format!("{tag}={value}")),
    }
}

/// Makes sure that the fstab has an entry.
#[derive(Arguments)]
#[args(strict, ignores(fs_mount))]
pub struct Present {
    /// The device.
    name: String,
    /// The mount point.
    fs_file: String,
    fs_vfstype: String,
    fs_mntops: Words,
    #[arg(default = 0)]
    fs_freq: u32,
    #[arg(default = 0)]
    fs_passno: u32,
    /// How the device is written: `device`, `label`, `uuid`, `partlabel` or `partuuid`.
    mount_by: Option<String>,
    #[arg(default = "/etc/fstab")]
    config: String,
    /// Mount a new entry.
    #[arg(default = true)]
    mount: bool,
    /// The fields by which the line is found.
    #[arg(default = "auto")]
    match_on: Vec<String>,
    /// Leave a line that differs.
    not_change: bool,
}

impl Present {
    fn wanted(&self, run: &Host) -> Result<Wanted<'_>> {
        let device = spelled(run, &self.name, self.mount_by.as_deref())?;
        let entry = FstabEntry::new(
            &device,
            &self.fs_file,
            &self.fs_vfstype,
            &self.fs_mntops,
            self.fs_freq,
            self.fs_passno,
        )?;
        Ok(Wanted {
            entry,
            config: &self.config,
            match_on: &self.match_on,
            keep: self.not_change,
        })
    }

    fn mounts(&self) -> bool {
        self.mount && self.fs_vfstype != "swap"
    }
}

impl State for Present {
    type Plan = (FstabEntry, FstabEdit);

    fn check(&self, run: &Run) -> Result<Check<Self::Plan>> {
        let wanted = self.wanted(run)?;
        let (point, config) = (&wanted.entry.name, &self.config);
        let edit = wanted.edit()?;
        let comment = match edit.outcome {
            Outcome::Present => {
                let check = Check::satisfied(format!("{point} entry was already in {config}."));
                return Ok(check.or_in_a_dry_run(format!("{point} entry is already in {config}.")));
            }
            Outcome::New if self.mounts() => format!(
                "{point} entry will be written in {config}.\nWill mount {} on {point}",
                self.name
            ),
            Outcome::New => format!("{point} entry will be written in {config}."),
            Outcome::Change => format!("{point} entry will be updated in {config}."),
        };
        Ok(Check::needs((wanted.entry, edit), comment, Dict::new()))
    }

    fn apply(&self, (entry, edit): Self::Plan, run: &Changer) -> Result<Report> {
        let (outcome, point) = (edit.save(run)?, entry.name);
        let changes = dict! { "persist" => outcome.word() };
        let verb = if outcome == Outcome::New {
            "added"
        } else {
            "updated"
        };
        let mut comment = format!("{point} entry {verb} in {}.", self.config);
        if outcome == Outcome::New && self.mounts() && mount::mounted_at(&point)?.is_none() {
            let (device, fstype, opts) =
                (Some(entry.device), Some(entry.fstype), Words(entry.opts));
            mount::mount(run, point.clone(), device, false, fstype, opts, None)
                .explain(|| format!("{comment}\nError while mounting"))
                .map_err(|error| error.with_changes(changes.clone()))?;
            comment += &format!("\nMounted {} on {point}", self.name);
        }
        Ok(Report::new(comment, changes))
    }
}

/// Makes sure that the fstab lacks an entry.
#[derive(Arguments)]
#[args(strict)]
pub struct Absent {
    /// The device.
    name: String,
    /// The mount point.
    fs_file: String,
    /// How the device is written: `device`, `label`, `uuid`, `partlabel` or `partuuid`.
    mount_by: Option<String>,
    #[arg(default = "/etc/fstab")]
    config: String,
}

impl State for Absent {
    /// The device.
    type Plan = String;

    fn check(&self, run: &Run) -> Result<Check<String>> {
        let (point, config) = (fstab::place(&self.fs_file), &self.config);
        let device = spelled(run, &self.name, self.mount_by.as_deref())?;
        Ok(
            if fstab::entries(config)?
                .iter()
                .any(|entry| entry.name == point && entry.device == device)
            {
                Check::needs(
                    device,
                    format!("{point} entry will be removed from {config}."),
                    Dict::new(),
                )
            } else {
                Check::satisfied(format!("{point} entry is already missing in {config}."))
            },
        )
    }

    fn apply(&self, device: String, run: &Changer) -> Result<Report> {
        let (point, config) = (fstab::place(&self.fs_file), &self.config);
        fstab::rm_fstab(run, point.clone(), Some(device), config.clone())?;
        Ok(Report::new(
            format!("{point} entry removed from {config}."),
            dict! { "persist" => "removed" },
        ))
    }
}
