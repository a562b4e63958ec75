//! Hard links, pipes and devices.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::{FileType, major, makedev, minor};

use crate::host::Replacement;
use crate::host::fs::{self, Perms, WantedMode, path};
use crate::modules::file::args::{AbsPath, AnyPath, NewFolderMode};
use crate::modules::file::ownership::Ownership;
use crate::prelude::*;

/// Makes `name` another name of the file `target`.
#[derive(Arguments)]
pub struct HardLink {
    name: AbsPath,
    target: AnyPath,
    /// Replace a file that has no other name.
    force: bool,
    makedirs: bool,
    /// Of the directories that are made.
    #[arg(flatten)]
    ownership: Ownership,
    dir_mode: Option<NewFolderMode>,
}

pub enum Linking {
    New,
    Retarget,
    Force,
}

impl State for HardLink {
    type Plan = (Linking, Perms);

    fn check(&self, run: &Run) -> Result<Check<Self::Plan>> {
        let (name, target) = (&self.name, &self.target);
        if !target.path().is_absolute() {
            bail!("Specified target {target} is not an absolute path");
        }
        let creation = format!("Hard link {name} to {target} is set for creation");
        let Some(original) = fs::stat(target)? else {
            let error = Error::new(format!("Target {target} for hard link does not exist"));
            if run.promised(&Promise::File(target.path().into())) {
                return Ok(Check::blocked(error, creation, dict! {"new" => name}));
            }
            return Err(error);
        };
        if original.is_dir() {
            bail!("Unable to hard link from directory {target}");
        }
        let owner = self
            .ownership
            .resolve(run, self.dir_mode.map(|mode| mode.0))?;
        let (linking, comment, changes) = match fs::lstat(name)? {
            None => (Linking::New, creation, dict! {"new" => name}),
            Some(_) if name.path().is_dir() => bail!("Unable to hard link to directory {name}"),
            Some(meta) if (meta.dev(), meta.ino()) == (original.dev(), original.ino()) => {
                let check = Check::satisfied(format!(
                    "Target of hard link {name} is already pointing to {target}"
                ));
                return Ok(check.or_in_a_dry_run(format!(
                    "The hard link {name} is presently targetting {target}"
                )));
            }
            Some(meta) if meta.nlink() > 1 => {
                let comment = format!("Link {name} target is set to be changed to {target}");
                (Linking::Retarget, comment, dict! {"change" => name})
            }
            Some(_) if self.force => {
                let comment = format!(
                    "The file or directory {name} is set for removal to make way for a new hard link targeting {target}"
                );
                (Linking::Force, comment, Dict::new())
            }
            Some(_) => {
                let error = Error::new(format!("File exists where the hard link {name} should be"));
                let preview = Error::new(format!(
                    "File or directory exists where the hard link {name} should be. Did you mean to use force?"
                ));
                return Ok(Check::Blocked {
                    error,
                    preview: preview.into(),
                });
            }
        };
        let check = Check::needs((linking, owner.perms), comment, changes);
        Ok(owner.gate(check.promising(Promise::File(name.path().into()))))
    }

    fn apply(&self, (linking, perms): Self::Plan, host: &Changer) -> Result<Report> {
        let (name, target) = (&self.name, &self.target);
        let folder = path::dirname(name);
        if !Path::new(folder).is_dir() && !self.makedirs {
            bail!("Directory {folder} for hard link is not present");
        }
        host.make_dirs(folder, perms)?;
        host.replace_with(name.path(), Replacement::HardLink(&path::realpath(target)))
            .explain(|| format!("Unable to create new hard link {name} -> {target}"))?;
        let (mut done, changes) = ("Created new", Dict::new());
        match linking {
            Linking::New => {}
            Linking::Retarget => done = "Set target of",
            Linking::Force => {
                drop(changes.insert("forced", "File for hard link was forcibly replaced"))
            }
        }
        changes.insert("new", name);
        Ok(Report::new(
            format!("{done} hard link {name} -> {target}"),
            changes,
        ))
    }
}

/// Makes a device or a named pipe.
#[derive(Arguments)]
#[args(strict)]
pub struct Node {
    name: AbsPath,
    /// `c` for a character device, `b` for a block device, or `p` for a pipe.
    ntype: String,
    #[arg(default = 0)]
    major: u32,
    #[arg(default = 0)]
    minor: u32,
    #[arg(flatten)]
    ownership: Ownership,
    #[arg(default = "0600")]
    mode: WantedMode,
}

pub struct NodePlan {
    /// `None` if the node exists.
    new: Option<FileType>,
    perms: Perms,
    changes: Dict,
}

impl State for Node {
    type Plan = NodePlan;

    fn check(&self, run: &Run) -> Result<Check<NodePlan>> {
        let name = &self.name;
        let (kind, title) = match self.ntype.as_str() {
            "c" => (FileType::CharacterDevice, "Character device"),
            "b" => (FileType::BlockDevice, "Block device"),
            "p" => (FileType::Fifo, "Fifo pipe"),
            other => bail!(
                "Node type unavailable: '{other}'. Available node types are character ('c'), block ('b'), and pipe ('p')"
            ),
        };
        let owner = self
            .ownership
            .resolve(run, Some(self.mode.for_file(name)?))?;
        let perms = owner.perms;
        if fs::lstat(name)?.is_none() {
            let changes = dict! {"new" => format!("{title} {name} created.")};
            let plan = NodePlan {
                new: Some(kind),
                perms,
                changes,
            };
            let check = Check::needs(
                plan,
                format!("{title} {name} is set to be created"),
                Dict::new(),
            );
            return Ok(owner.gate(check.promising(Promise::File(name.path().into()))));
        }
        let Some(meta) =
            fs::stat(name)?.filter(|meta| FileType::from_raw_mode(meta.mode()) == kind)
        else {
            bail!(
                "File {name} exists and is not a {}. Refusing to continue",
                title.to_lowercase()
            );
        };
        let (major, minor) = (major(meta.rdev()), minor(meta.rdev()));
        if kind != FileType::Fifo && (major, minor) != (self.major, self.minor) {
            bail!(
                "{title} {name} exists and has a different major/minor {major}/{minor}. Refusing to continue"
            );
        }
        let changes = owner.drift(&meta);
        if changes.is_empty() {
            return Ok(Check::satisfied(format!(
                "{title} {name} is in the correct state"
            )));
        }
        let plan = NodePlan {
            new: None,
            perms,
            changes: changes.clone(),
        };
        Ok(owner.gate(Check::needs(plan, "", changes)))
    }

    fn apply(
        &self,
        NodePlan {
            new,
            perms,
            changes,
        }: NodePlan,
        host: &Changer,
    ) -> Result<Report> {
        let name = &self.name;
        if let Some(kind) = new {
            let device = makedev(self.major, self.minor);
            host.make_dirs(path::dirname(name), perms.with_mode(None))?;
            host.replace_with(
                name.path(),
                Replacement::Node {
                    kind,
                    device,
                    perms,
                },
            )
            .explain(|| format!("Could not make {name}"))?;
        } else {
            host.set_perms(path::realpath(name), perms)?;
        }
        Ok(Report::new("", changes))
    }
}
