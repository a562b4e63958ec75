use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rsalt_pattern::regex;

use super::{noted, options::IgnoredOptions};
use crate::host::fs::{self, Perms};
use crate::modules::mount::fstab::{self, FstabEntry, Outcome, Wanted};
use crate::modules::mount::{self, Mount};
use crate::prelude::*;

/// Makes sure that a device is mounted. It is remounted when a watched state changes.
#[derive(Arguments)]
#[args(ignores(bind_mount_copy_active_opts))]
pub struct Mounted {
    /// The mount point.
    name: String,
    device: String,
    fstype: String,
    /// Make the mount point.
    mkmnt: bool,
    opts: Words,
    #[arg(default = 0)]
    dump: u32,
    #[arg(default = 0)]
    pass_num: u32,
    #[arg(default = "/etc/fstab")]
    config: String,
    /// Keep it in the fstab.
    #[arg(default = true)]
    persist: bool,
    /// False only sees to the fstab and the mount point.
    #[arg(default = true)]
    mount: bool,
    /// Who runs `mount`.
    user: Option<String>,
    /// The fields by which the fstab's line is found.
    #[arg(default = "auto")]
    match_on: Vec<String>,
    /// Mounted devices that count as the right one.
    device_name_regex: Vec<String>,
    #[arg(flatten)]
    ignored: IgnoredOptions,
}

pub enum Step {
    /// Only the fstab is wrong. Holds what there is to say of the mount.
    Leave(String),
    MakePoint,
    Mount,
    /// Holds the options that differ.
    Remount(String),
    /// Holds the device that is there now.
    Replace(String),
    Refresh,
}

impl Mounted {
    fn wanted(&self) -> Result<Wanted<'_>> {
        let entry = FstabEntry::new(
            &self.device,
            &self.name,
            &self.fstype,
            &self.opts,
            self.dump,
            self.pass_num,
        )?;
        Ok(Wanted {
            entry,
            config: &self.config,
            match_on: &self.match_on,
            keep: false,
        })
    }

    fn has_device(&self, run: &Run, entry: &FstabEntry, active: &Mount) -> Result<bool> {
        for pattern in &self.device_name_regex {
            if regex(pattern)?.matches_start(&active.device)? {
                return Ok(true);
            }
        }
        if entry
            .opts
            .iter()
            .any(|option| option == "bind" || option == "rbind")
        {
            let identity =
                |path: &str| std::fs::metadata(path).map(|meta| (meta.dev(), meta.ino()));
            return Ok(identity(&entry.device)
                .explain(|| format!("Cannot bind {}", entry.device))?
                == identity(&entry.name)?);
        }
        // FUSE devices may be written as `helper#source`.
        let device = mount::resolve(run, entry.device.rsplit('#').next().unwrap_or_default())?;
        let current = mount::resolve(run, &active.device)?;
        let image = std::fs::read_to_string(format!(
            "/sys/dev/block/{}/loop/backing_file",
            active.number
        ));
        let number = fs::stat(&device)?
            .map(|meta| meta.rdev())
            .filter(|number| *number != 0);
        let number = number.map(|number| {
            format!(
                "{}:{}",
                rustix::fs::major(number),
                rustix::fs::minor(number)
            )
        });
        Ok(
            device.trim_end_matches('/') == current.trim_end_matches('/')
                || number.as_ref() == Some(&active.number)
                || image.is_ok_and(|image| image.trim_end() == device),
        )
    }

    /// What must be done about the mount itself, and how a dry run says so.
    fn step(&self, run: &Run, entry: &FstabEntry) -> Result<(Step, String)> {
        let name = &entry.name;
        let leave = |comment: String| (Step::Leave(comment.clone()), comment);
        let Some(active) = mount::mounted_at(name)? else {
            return Ok(match (self.mount, Path::new(name).exists(), self.mkmnt) {
                (true, true, _) => (Step::Mount, format!("{name} would be mounted")),
                (true, false, true) => {
                    (Step::Mount, format!("{name} would be created and mounted"))
                }
                (true, false, false) => (
                    Step::Mount,
                    format!("{name} does not exist and would not be created"),
                ),
                (false, true, _) => (
                    Step::Leave(format!("{name} not mounted")),
                    format!("{name} would not be mounted"),
                ),
                (false, false, true) => (
                    Step::MakePoint,
                    format!("{name} would be created, but not mounted"),
                ),
                (false, false, false) => leave(format!("{name} not present and not mounted")),
            });
        };
        if !self.mount {
            return Ok(leave(String::new()));
        }
        if !self.has_device(run, entry, &active)? {
            let comment = format!(
                "An umount would have been forced because devices do not match.  Watched: {}",
                self.device
            );
            return Ok((Step::Replace(active.device), comment));
        }
        let kept = if self.persist {
            fstab::entries(&self.config)?
        } else {
            Vec::new()
        };
        let earlier = kept
            .into_iter()
            .rfind(|old| old.name == *name)
            .map(|old| old.opts);
        let differing = self
            .ignored
            .differing(run, entry, &earlier.unwrap_or_default(), &active)?
            .join(",");
        if differing.is_empty() {
            return Ok(leave("Target was already mounted".into()));
        }
        let comment = format!("Remount would be forced because options ({differing}) changed");
        Ok((Step::Remount(differing), comment))
    }

    fn carry_out(
        &self,
        step: Step,
        run: &Changer,
        entry: &FstabEntry,
        changes: &Dict,
    ) -> Result<String> {
        let name = &entry.name;
        // Mounts, or remounts what is there.
        let attach = || {
            mount::remount(
                run,
                name.clone(),
                entry.device.clone(),
                self.mkmnt,
                Some(entry.fstype.clone()),
                Words(entry.opts.clone()),
                self.user.clone(),
            )
        };
        let detach = || {
            mount::umount(run, name.clone(), None, self.user.clone(), false)
                .explain(|| format!("Unable to unmount {name}"))
        };
        match step {
            Step::Leave(comment) => return Ok(comment),
            Step::Refresh => {
                return attach()
                    .map(|_| format!("{name} remounted"))
                    .explain(|| format!("{name} failed to remount"));
            }
            Step::MakePoint => {
                run.make_dirs(name, Perms::KEEP)?;
                return Ok(format!("{name} was created, not mounted"));
            }
            Step::Remount(options) => {
                // These cannot take other options while they are mounted.
                if ["nfs", "cvfs", "fuse"]
                    .iter()
                    .any(|kind| self.fstype.starts_with(kind))
                {
                    detach()?;
                    changes.insert(
                        "umount",
                        format!("Forced unmount and mount because options ({options}) changed"),
                    );
                    attach()?;
                } else {
                    attach()?;
                    changes.insert(
                        "umount",
                        format!("Forced remount because options ({options}) changed"),
                    );
                }
                return Ok("Target was already mounted".into());
            }
            Step::Replace(current) => {
                let device = mount::resolve(run, &entry.device)?;
                if device.starts_with("/dev/") && !Path::new(&device).exists() {
                    bail!("{device} does not exist, so {current} stays mounted on {name}");
                }
                detach()?;
                changes.insert("umount", format!("Forced unmount because devices don't match. Wanted: {}, current: {current}", self.device));
                if mount::mounted_at(name)?.is_some() {
                    bail!("Unable to unmount: another mount lay beneath {current}");
                }
            }
            Step::Mount if !self.mkmnt && !Path::new(name).exists() => {
                bail!("Mount directory is not present")
            }
            Step::Mount => {}
        }
        attach()?;
        if mount::mounted_at(name)?.is_none() {
            bail!(
                "mount succeeded, but nothing is mounted on {name}. Is {} there?",
                self.device
            );
        }
        changes.insert("mount", true);
        Ok("Target was successfully mounted".into())
    }
}

impl State for Mounted {
    type Plan = Step;

    fn check(&self, run: &Run) -> Result<Check<Step>> {
        let wanted = self.wanted()?;
        let name = &wanted.entry.name;
        let kept = self.persist.then(|| wanted.edit()).transpose()?;
        let (step, comment) = self.step(run, &wanted.entry)?;
        let Step::Leave(real) = &step else {
            return Ok(Check::needs(step, comment, Dict::new()));
        };
        let due = match (kept.map(|edit| edit.outcome), self.mount) {
            (None, _) => return Ok(Check::satisfied(real).or_in_a_dry_run(comment)),
            (Some(Outcome::Present), _) => {
                let both = |comment: &str| format!("{comment}. Entry already exists in the fstab.");
                return Ok(Check::satisfied(both(real)).or_in_a_dry_run(both(&comment)));
            }
            (Some(Outcome::New), true) => format!(
                "{name} is mounted, but needs to be written to the fstab in order to be made persistent."
            ),
            (Some(Outcome::New), false) => {
                format!("{name} needs to be written to the fstab in order to be made persistent.")
            }
            (Some(Outcome::Change), true) => {
                format!("{name} is mounted, but its fstab entry must be updated.")
            }
            (Some(Outcome::Change), false) => format!("The {name} fstab entry must be updated."),
        };
        Ok(Check::needs(step, format!("{comment}. {due}"), Dict::new()))
    }

    fn apply(&self, step: Step, run: &Changer) -> Result<Report> {
        // A mount may hang, and the fstab is read again after it.
        crate::host::edit_lock::release_all();
        let (wanted, changes) = (self.wanted()?, Dict::new());
        let persist = self.persist && !matches!(step, Step::Refresh);
        let partly = |error: Error| error.with_changes(changes.clone());
        let mut comment = self
            .carry_out(step, run, &wanted.entry, &changes)
            .map_err(partly)?;
        if persist {
            let stored = wanted.edit().and_then(|edit| edit.save(run));
            comment += noted(stored.map_err(partly)?, &changes)
                .unwrap_or(". Entry already exists in the fstab.");
        }
        Ok(Report::new(comment, changes))
    }

    fn on_watch(&self, _run: &Run) -> Result<Option<Check<Step>>> {
        Ok(self.mount.then(|| {
            Check::needs(
                Step::Refresh,
                format!("{} would be remounted", self.name),
                Dict::new(),
            )
        }))
    }
}
