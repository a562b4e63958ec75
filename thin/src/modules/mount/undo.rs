//! Takes back a mount, and the use of swap.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{mount, mounted_at, swapoff, swapon, swaps, umount};
use crate::host::probe;
use crate::host::resource::Restorable;
use crate::prelude::*;

/// To unmount one of these deletes its files.
const IN_MEMORY: [&str; 2] = ["tmpfs", "ramfs"];

#[derive(Serialize, Deserialize)]
pub struct MountPoint(pub(super) String);

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Mounted {
    device: String,
    fstype: String,
    /// The folder of the device that shows here.
    root: String,
    opts: Vec<String>,
}

impl fmt::Display for MountPoint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "the mount at {}", self.0)
    }
}

impl Restorable for MountPoint {
    const KIND: &'static str = "mount";
    type State = Option<Mounted>;

    fn read(&self, _: &Host) -> Result<Self::State> {
        Ok(mounted_at(&self.0)?.map(|found| {
            let own = (found.superopts.into_iter()).filter(|it| it != "rw" && it != "ro");
            Mounted {
                device: found.device,
                fstype: found.fstype,
                root: found.root,
                opts: found.opts.into_iter().chain(own).collect(),
            }
        }))
    }

    fn restore(
        &self,
        changer: &Changer,
        before: &Self::State,
        _: Option<&Self::State>,
    ) -> Result<Vec<String>> {
        let name = &self.0;
        let is_earlier = |now: &Mounted| {
            (before.as_ref()).is_some_and(|it| (&it.device, &it.root) == (&now.device, &now.root))
        };
        if let Some(now) = self.read(changer)?.filter(|now| !is_earlier(now)) {
            let is_only_copy = IN_MEMORY.contains(&now.fstype.as_str()) && now.root == "/";
            if is_only_copy && !probe::names(name).is_empty() {
                return Ok(vec![format!("It holds files in memory, so {self} stays")]);
            }
            umount(changer, name.clone(), None, None, false)?;
        }
        let (now, mut left) = (self.read(changer)?, Vec::new());
        // Of a bind mount, the kernel does not tell the source.
        let is_known = |it: &&Mounted| now.is_some() || it.root == "/";
        if let Some(old) = before.as_ref().filter(|_| now != *before).filter(is_known) {
            let mut opts = old.opts.clone();
            opts.extend(now.is_some().then(|| "remount".to_owned()));
            opts.extend((old.root != "/" && old.fstype != "btrfs").then(|| "bind".to_owned()));
            let (device, fstype) = (Some(old.device.clone()), Some(old.fstype.clone()));
            mount(
                changer,
                name.clone(),
                device,
                false,
                fstype,
                Words(opts),
                None,
            )?;
            if now.is_none() && IN_MEMORY.contains(&old.fstype.as_str()) {
                left.push(format!("Any files that {self} held in memory are gone"));
            }
        }
        if self.read(changer)? != *before {
            left.push(format!("Could not make {self} as it was"));
        }
        Ok(left)
    }
}

/// A device or a file, by its real path.
#[derive(Serialize, Deserialize)]
pub struct Swap(pub(super) String);

impl fmt::Display for Swap {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "swap on {}", self.0)
    }
}

impl Restorable for Swap {
    const KIND: &'static str = "swap";
    /// The priority, where 0 or more. The kernel hands out the others.
    type State = Option<i32>;

    fn read(&self, _: &Host) -> Result<Self::State> {
        let priority = swaps()?.get(&self.0).and_then(|it| it.get("priority"));
        Ok(priority.map(|it| it.to_string().parse().unwrap_or(-1).max(-1)))
    }

    fn restore(
        &self,
        changer: &Changer,
        before: &Self::State,
        _: Option<&Self::State>,
    ) -> Result<Vec<String>> {
        match before {
            Some(_) => drop(swapon(
                changer,
                self.0.clone(),
                before.filter(|it| *it >= 0),
            )?),
            None => _ = swapoff(changer, self.0.clone())?,
        }
        Ok(Vec::new())
    }
}
