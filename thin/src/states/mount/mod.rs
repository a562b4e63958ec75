//! Mounts, swap and the fstab.

mod mounted;
mod options;
mod table;

use crate::modules::mount::fstab::{self, FstabEdit, FstabEntry, Outcome, Wanted};
use crate::modules::mount::{self, Mount};
use crate::prelude::*;

pub static STATES: Family<StateFunction> = Family::new(
    "mount",
    &[
        state::<table::Absent>("fstab_absent"),
        state::<table::Present>("fstab_present"),
        state::<mounted::Mounted>("mounted"),
        state::<Swap>("swap"),
        state::<Unmounted>("unmounted"),
    ],
);

/// Records a change of the fstab, and gives the words that end the comment.
fn noted(outcome: Outcome, changes: &Dict) -> Option<&'static str> {
    let (change, words) = match outcome {
        Outcome::Present => return None,
        Outcome::New => ("new", ". Added new entry to the fstab."),
        Outcome::Change => ("update", ". Updated the entry in the fstab."),
    };
    changes.insert("persist", change);
    Some(words)
}

/// Makes sure that nothing is mounted at a path.
#[derive(Arguments)]
pub struct Unmounted {
    name: String,
    /// Only this device.
    device: Option<String>,
    #[arg(default = "/etc/fstab")]
    config: String,
    /// Take it out of the fstab too.
    persist: bool,
    /// Who runs `umount`.
    user: Option<String>,
}

impl Unmounted {
    fn active(&self, run: &Run) -> Result<Option<Mount>> {
        let active = mount::mounted_at(&self.name)?;
        if let (Some(active), Some(device)) = (&active, &self.device)
            && mount::resolve(run, &active.device)? != mount::resolve(run, device)?
        {
            return Ok(None);
        }
        Ok(active)
    }

    /// The end of the comment if the fstab needs no change.
    fn nothing_to_purge(&self) -> Result<Option<String>> {
        if !self.persist {
            return Ok(Some(String::new()));
        }
        let mut entries = fstab::entries(&self.config)?;
        entries.retain(|entry| entry.name == fstab::place(&self.name));
        Ok(match &self.device {
            _ if entries.is_empty() => Some(". fstab entry not found".into()),
            Some(device) if entries.iter().all(|entry| entry.device != *device) => {
                Some(format!(". fstab entry for device {device} not found"))
            }
            _ => None,
        })
    }
}

pub struct Unmounting {
    active: Option<Mount>,
    /// How the comment ends if the fstab stays as it is.
    ending: Option<String>,
}

impl State for Unmounted {
    type Plan = Unmounting;

    fn check(&self, run: &Run) -> Result<Check<Unmounting>> {
        let Self { name, config, .. } = self;
        let (active, ending) = (self.active(run)?, self.nothing_to_purge()?);
        let comment = match (&active, &ending) {
            (Some(_), _) => format!("Mount point {name} is mounted but should not be"),
            (None, None) => format!(
                "Mount point {name} is unmounted but needs to be purged from {config} to be made persistent"
            ),
            (None, Some(ending)) => {
                return Ok(Check::satisfied(format!(
                    "Target was already unmounted{ending}"
                )));
            }
        };
        let plan = Unmounting { active, ending };
        Ok(Check::needs(plan, comment, Dict::new()))
    }

    fn apply(&self, Unmounting { active, ending }: Unmounting, run: &Changer) -> Result<Report> {
        let (changes, is_mounted) = (Dict::new(), active.is_some());
        if is_mounted {
            mount::umount(run, self.name.clone(), None, self.user.clone(), false)?;
            changes.insert("umount", true);
        }
        if ending.is_none() {
            fstab::rm_fstab(
                run,
                self.name.clone(),
                self.device.clone(),
                self.config.clone(),
            )
            .map_err(|error| error.with_changes(changes.clone()))?;
            changes.insert("persist", "purged");
        }
        let how = if is_mounted {
            "successfully"
        } else {
            "already"
        };
        let ending = ending.as_deref().unwrap_or(". Removed target from fstab");
        Ok(Report::new(
            format!("Target was {how} unmounted{ending}"),
            changes,
        ))
    }
}

/// Makes sure that a device or file is used for swap.
#[derive(Arguments)]
#[args(strict)]
pub struct Swap {
    name: String,
    /// Keep it in the fstab. A line that is there keeps its options.
    #[arg(default = true)]
    persist: bool,
    #[arg(default = "/etc/fstab")]
    config: String,
}

pub struct Activation {
    is_active: bool,
    /// `None` if the fstab stays as it is.
    fstab: Option<FstabEdit>,
}

impl Swap {
    fn fstab_edit(&self) -> Result<FstabEdit> {
        let wanted = Wanted {
            entry: FstabEntry::new(&self.name, "none", "swap", &[], 0, 0)?,
            config: &self.config,
            match_on: &["device".into()],
            keep: true,
        };
        wanted.edit()
    }
}

impl State for Swap {
    type Plan = Activation;

    fn check(&self, run: &Run) -> Result<Check<Activation>> {
        let name = &self.name;
        let is_active = mount::swaps()?.get(&mount::resolve(run, name)?).is_some();
        let fstab = self.persist.then(|| self.fstab_edit()).transpose()?;
        let fstab = fstab.filter(|edit| edit.outcome != Outcome::Present);
        let comment = match (is_active, &fstab) {
            (true, None) => return Ok(Check::satisfied(format!("Swap {name} already active"))),
            (true, _) => format!("Swap {name} is set to be added to the fstab and to be activated"),
            (false, _) => format!("Swap {name} is set to be activated"),
        };
        let plan = Activation { is_active, fstab };
        Ok(Check::needs(plan, comment, Dict::new()))
    }

    fn apply(&self, plan: Activation, run: &Changer) -> Result<Report> {
        let name = &self.name;
        let (how, changes) = if plan.is_active {
            ("already active", Dict::new())
        } else {
            let started = mount::swapon(run, name.clone(), None)
                .explain(|| format!("Swap {name} failed to activate"))?;
            ("activated", started.get_dict("stats").unwrap_or_default())
        };
        let kept = plan.fstab.map(|edit| edit.save(run)).transpose();
        let kept = kept.map_err(|error| error.with_changes(changes.clone()))?;
        let ending = kept.and_then(|kept| noted(kept, &changes));
        let ending = ending.unwrap_or_default();
        Ok(Report::new(format!("Swap {name} {how}{ending}"), changes))
    }
}
