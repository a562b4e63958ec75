//! Mounts, swap and the fstab.

mod mounted;
mod options;
mod table;

use crate::modules::mount;
use crate::modules::mount::fstab::{self, Entry, Outcome, Wanted};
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
    fn is_mounted(&self, run: &Run) -> Result<bool> {
        Ok(match (mount::mounted_at(&self.name)?, &self.device) {
            (Some(active), Some(device)) => {
                mount::resolve(run, &active.device)? == mount::resolve(run, device)?
            }
            (active, _) => active.is_some(),
        })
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

impl State for Unmounted {
    /// Whether it is mounted.
    type Plan = bool;

    fn check(&self, run: &Run) -> Result<Check<bool>> {
        let Self { name, config, .. } = self;
        if self.is_mounted(run)? {
            return Ok(Check::needs(
                true,
                format!("Mount point {name} is mounted but should not be"),
                Dict::new(),
            ));
        }
        Ok(match self.nothing_to_purge()? {
            Some(ending) => Check::satisfied(format!("Target was already unmounted{ending}")),
            None => Check::needs(
                false,
                format!(
                    "Mount point {name} is unmounted but needs to be purged from {config} to be made persistent"
                ),
                Dict::new(),
            ),
        })
    }

    fn apply(&self, is_mounted: bool, run: &Changer) -> Result<Report> {
        let (changes, ending) = (Dict::new(), self.nothing_to_purge()?);
        if is_mounted {
            mount::umount(run, self.name.clone(), None, self.user.clone(), false)?;
            changes.insert("umount", true);
        }
        if ending.is_none() {
            fstab::rm_fstab(self.name.clone(), self.device.clone(), self.config.clone())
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

impl Swap {
    fn in_fstab(&self, action: impl FnOnce(&Wanted) -> Result<Outcome>) -> Result<Outcome> {
        if !self.persist {
            return Ok(Outcome::Present);
        }
        let entry = Entry::new(&self.name, "none", "swap", &[], 0, 0)?;
        action(&Wanted {
            entry,
            config: &self.config,
            match_on: &["device".into()],
            keep: true,
        })
    }
}

impl State for Swap {
    type Plan = ();

    fn check(&self, run: &Run) -> Result<Check<()>> {
        let name = &self.name;
        let is_active = mount::swaps()?.get(&mount::resolve(run, name)?).is_some();
        let comment = match (is_active, self.in_fstab(|wanted| wanted.compare())?) {
            (true, Outcome::Present) => {
                return Ok(Check::satisfied(format!("Swap {name} already active")));
            }
            (true, _) => format!("Swap {name} is set to be added to the fstab and to be activated"),
            (false, _) => format!("Swap {name} is set to be activated"),
        };
        Ok(Check::needs((), comment, Dict::new()))
    }

    fn apply(&self, (): (), run: &Changer) -> Result<Report> {
        let name = &self.name;
        let started = mount::swapon(run, name.clone(), None)
            .explain(|| format!("Swap {name} failed to activate"))?;
        let is_new = started.get("new").is_some_and(|new| new.is_truthy());
        let changes = started
            .get_dict("stats")
            .filter(|_| is_new)
            .unwrap_or_default();
        let kept = self
            .in_fstab(|wanted| wanted.store())
            .map_err(|error| error.with_changes(changes.clone()))?;
        let ending = noted(kept, &changes).unwrap_or_default();
        let how = if is_new {
            "activated"
        } else {
            "already active"
        };
        Ok(Report::new(format!("Swap {name} {how}{ending}"), changes))
    }
}
