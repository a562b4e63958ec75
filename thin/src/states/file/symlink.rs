use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::host::Replacement;
use crate::host::fs::{self, Perms, path};
use crate::modules::file::args::{AbsPath, NewFolderMode};
use crate::modules::file::ownership::{Owner, Ownership, group_name, user_name};
use crate::prelude::*;

/// Makes a symbolic link.
#[derive(Arguments)]
#[args(ignores(follow_symlinks, win_owner, win_perms, win_deny_perms, win_inheritance))]
pub struct Symlink {
    name: AbsPath,
    /// What the link points to.
    target: String,
    /// Remove a file or directory that is in the way.
    force: bool,
    /// Move what is in the way to this path, or to this name beside it.
    backupname: Option<String>,
    makedirs: bool,
    #[arg(flatten)]
    ownership: Ownership,
    /// The mode of the directories that `makedirs` makes.
    mode: Option<NewFolderMode>,
    /// Replace a file that is in the way. A link is always replaced in one step.
    atomic: bool,
    /// Fail rather than copy what is in the way to another file system.
    disallow_copy_and_unlink: bool,
    /// Keep the owner and group of an existing link, unless they are given.
    inherit_user_and_group: bool,
}

pub struct Plan {
    owner: Owner,
    step: Step,
}

enum Step {
    Chown,
    Link,
    RemoveAndLink,
    MoveAndLink(PathBuf),
}

fn pair(ownership: &Ownership) -> String {
    format!(
        "{}:{}",
        Value::from(ownership.user.clone()),
        Value::from(ownership.group.clone())
    )
}

impl Symlink {
    /// The link itself, even if its name ends in a slash.
    fn path(&self) -> &Path {
        self.name.path().components().as_path()
    }

    fn owner(&self, current: Option<&Ownership>, run: &Run) -> Result<Owner> {
        let mut wanted = self.ownership.clone();
        if let Some(current) = current.filter(|_| self.inherit_user_and_group).cloned() {
            wanted = Ownership {
                user: wanted.user.or(current.user),
                group: wanted.group.or(current.group),
            };
        }
        let owner = wanted.or_defaults(run)?.resolve(run, None)?;
        let is_promised = |name: &Value| {
            [Promise::User, Promise::Group]
                .iter()
                .any(|kind| run.promised(&kind(name.to_string())))
        };
        let unknown = owner
            .unknown()
            .into_iter()
            .filter(|(_, name)| !is_promised(name));
        match &unknown
            .map(|(kind, name)| format!("{kind} {name} does not exist"))
            .collect::<Vec<_>>()[..]
        {
            [] => Ok(owner),
            [only] => bail!("{only}"),
            both => bail!("{}.", both.join(". ")),
        }
    }

    fn backup_path(&self, backup: &str) -> Result<PathBuf> {
        if backup.contains('/') && !backup.starts_with('/') {
            bail!("Backupname must be an absolute path or a file name: {backup}");
        }
        let backup = self.path().with_file_name(backup);
        // A killed run may have left the new link there.
        let is_new_link = backup
            .read_link()
            .is_ok_and(|it| it == Path::new(&self.target));
        if !self.force && !is_new_link && fs::lstat(&backup)?.is_some() {
            let (name, target, backup) = (&self.name, &self.target, backup.display());
            bail!(
                "Symlink & backup dest exists and Force not set. {name} -> {target} - backup: {backup}"
            );
        }
        fs::check_move(self.path(), &backup)?;
        if !is_new_link {
            fs::check_link(self.path(), self.target.as_ref(), &backup)?;
        }
        Ok(backup)
    }

    fn back_up(&self, host: &Changer, backup: &Path, owner: &Owner) -> std::io::Result<()> {
        let link = self.path();
        let target = self.target.as_ref();
        let new = Replacement::Link {
            target,
            owner: owner.perms,
        };
        if host.back_up_and_replace(link, backup, new)? {
            return Ok(());
        }
        let rename = || host.rename(link, backup);
        match fs::lstat(backup)? {
            _ if !self.disallow_copy_and_unlink => host.move_over(link, backup),
            Some(_) => host.displacing(backup, rename),
            None => rename(),
        }
    }
}

impl State for Symlink {
    type Plan = Plan;

    fn check(&self, run: &Run) -> Result<Check<Plan>> {
        let Self { name, target, .. } = self;
        let meta = fs::lstat(self.path())?;
        let current = match meta.as_ref().filter(|meta| meta.is_symlink()) {
            Some(link) => Some(Ownership {
                user: Some(user_name(run, link.uid())?),
                group: Some(group_name(run, link.gid())?),
            }),
            None => None,
        };
        let owner = self.owner(current.as_ref(), run)?;
        let (step, comment, changes) = match (meta, current) {
            (None, _) => {
                let mut comment = format!("Symlink {name} to {target} is set for creation");
                let folder = self.path().parent().unwrap_or(self.path());
                if !folder.is_dir() && self.makedirs {
                    comment += &format!("\n{} will be created", folder.display());
                } else if !folder.is_dir() {
                    comment += &format!(
                        "\nDirectory {} for symlink is not present",
                        folder.display()
                    );
                }
                (Step::Link, comment, dict! { "new" => name })
            }
            (_, Some(_))
                if path::normpath(&path::show(self.path().read_link()?))
                    != path::normpath(target) =>
            {
                (
                    Step::Link,
                    format!("Link {name} target is set to be changed to {target}"),
                    dict! { "change" => name },
                )
            }
            (Some(meta), Some(current)) => {
                let (present, old, new) = (
                    format!("The symlink {name} is present"),
                    pair(&current),
                    pair(&owner.given),
                );
                if owner.drift(&meta).is_empty() {
                    let comment = format!("Symlink {name} is present and owned by {new}");
                    return Ok(Check::satisfied(comment).or_in_a_dry_run(present));
                }
                let comment = format!(
                    "{present}, but the ownership of the symlink would be changed from {old} to {new}"
                );
                (Step::Chown, comment, dict! { "ownership" => old })
            }
            (Some(meta), None) => {
                let step = match &self.backupname {
                    Some(backup) => Step::MoveAndLink(self.backup_path(backup)?),
                    None if self.force && meta.is_dir() => Step::RemoveAndLink,
                    None if (self.force || self.atomic) && !meta.is_dir() => Step::Link,
                    None => {
                        let kind = if meta.is_dir() { "Directory" } else { "File" };
                        let error =
                            Error::new(format!("{kind} exists where the symlink {name} should be"));
                        let hint = format!(
                            "File or directory exists where the symlink {name} should be. Did you mean to use force?"
                        );
                        return Ok(Check::Blocked {
                            error,
                            preview: Error::new(hint).into(),
                        });
                    }
                };
                let comment = format!(
                    "The file or directory {name} is set for removal to make way for a new symlink targeting {target}"
                );
                (step, comment, Dict::new())
            }
        };
        if !matches!(step, Step::Chown) {
            fs::check_link(self.path(), target.as_ref(), self.path())?;
        }
        if matches!(step, Step::RemoveAndLink) {
            fs::check_removable(self.path())?;
        }
        let check = Check::needs(
            Plan {
                owner: owner.clone(),
                step,
            },
            comment,
            changes,
        );
        Ok(owner
            .gate(check)
            .promising(Promise::File(self.path().into())))
    }

    fn apply(&self, Plan { owner, step }: Plan, host: &Changer) -> Result<Report> {
        let (name, target, link) = (&self.name, &self.target, self.path());
        match &step {
            Step::Chown => {
                host.set_perms(link, owner.perms)?;
                let new = pair(&owner.given);
                return Ok(Report::new(
                    format!("Set ownership of symlink {name} to {new}"),
                    dict! { "ownership" => new },
                ));
            }
            Step::Link | Step::RemoveAndLink => {}
            Step::MoveAndLink(backup) => {
                self.back_up(host, backup, &owner).explain(|| {
                    format!("Unable to rename {name} to backup {}", backup.display())
                })?;
            }
        }
        let folder = link.parent().unwrap_or(link);
        if !folder.is_dir() && !self.makedirs {
            bail!("Directory {} for symlink is not present", folder.display());
        }
        host.make_dirs(folder, owner.perms.with_mode(self.mode.map(|mode| mode.0)))?;
        let linked = match step {
            Step::RemoveAndLink => {
                let (target, owner) = (target.as_ref(), Perms::KEEP);
                host.replace_with(link, Replacement::Link { target, owner })
            }
            Step::MoveAndLink(_) if link.is_symlink() => Ok(()),
            _ => host.symlink(target, link),
        };
        linked.explain(|| format!("Unable to create new symlink {name} -> {target}"))?;
        let changes = dict! { "new" => name };
        host.set_perms(link, owner.perms)
            .map_err(|error| Error::from(error).with_changes(changes.clone()))?;
        Ok(Report::new(
            format!("Created new symlink {name} -> {target}"),
            changes,
        ))
    }
}
