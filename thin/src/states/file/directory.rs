use std::path::{Path, PathBuf};

use super::clean;
use crate::host::Replacement;
use crate::host::fs::{self, Perms, WantedMode, path};
use crate::modules::file::args::{AbsPath, PathPatterns};
use crate::modules::file::ownership::{Owner, Ownership};
use crate::prelude::*;

const RECURSE_TYPES: [&str; 6] = [
    "user",
    "group",
    "mode",
    "ignore_files",
    "ignore_dirs",
    "silent",
];

/// Makes a directory, and keeps its owner and mode and those of what it holds.
#[derive(Arguments)]
#[args(ignores(win_owner, win_perms, win_deny_perms, win_inheritance, win_perms_reset))]
pub struct Directory {
    name: AbsPath,
    #[arg(flatten)]
    ownership: Ownership,
    /// What to enforce below the directory: `user`, `group`, `mode`; with `ignore_files`,
    /// `ignore_dirs` or `silent`.
    recurse: Recursion,
    /// How many levels `recurse` goes down.
    max_depth: Option<usize>,
    #[arg(alias = "mode")]
    dir_mode: Option<WantedMode>,
    /// For the files below. The default is `dir_mode`.
    file_mode: Option<WantedMode>,
    makedirs: bool,
    /// Remove all that the required states do not manage.
    clean: bool,
    /// What `clean` and `recurse` leave alone: globs, or regular expressions after `E@`.
    exclude_pat: PathPatterns,
    /// Change what links lead to, instead of the links.
    follow_symlinks: bool,
    /// Remove a file or link that is in the way.
    force: bool,
    /// Move what is in the way to this path.
    backupname: Option<PathBuf>,
    /// Accept a link to a directory.
    #[arg(default = true)]
    allow_symlink: bool,
    /// Leave the owner and mode of the directory itself alone.
    children_only: bool,
}

struct Recursion(Vec<String>);

impl Arg for Recursion {
    const ABSENT: Option<&'static str> = Some("None");

    fn from_value(value: Value) -> Result<Self> {
        if !value.is_truthy() {
            return Ok(Self(Vec::new()));
        }
        let Some(items) = value.as_list() else {
            bail!("\"recurse\" must be formed as a list of strings")
        };
        let recursion = Self(items.iter().map(|item| item.to_string()).collect());
        if !recursion
            .0
            .iter()
            .all(|item| RECURSE_TYPES.contains(&item.as_str()))
        {
            bail!(
                "Types for \"recurse\" limited to \"{}\".",
                RECURSE_TYPES.join("\", \"")
            );
        }
        if recursion.has("ignore_files") && recursion.has("ignore_dirs") {
            bail!(
                "Must not specify \"recurse\" options \"ignore_files\" and \"ignore_dirs\" at the same time."
            );
        }
        Ok(recursion)
    }
}

impl Recursion {
    fn has(&self, kind: &str) -> bool {
        self.0.iter().any(|item| item == kind)
    }
}

pub enum Plan {
    Make {
        perms: Perms,
        obstacle: Option<&'static str>,
    },
    Correct {
        fixes: Vec<Fix>,
        strays: Vec<PathBuf>,
        found: Dict,
    },
}

pub struct Fix {
    shown: PathBuf,
    path: PathBuf,
    perms: Perms,
    changes: Dict,
}

fn listing(changes: &Dict) -> String {
    let mut comment = "The following files will be changed:\n".to_owned();
    for (path, changes) in changes {
        for (key, value) in changes.as_dict().into_iter().flatten() {
            comment += &format!("{path}: {key} - {value}\n");
        }
    }
    comment
}

/// Such as a killed run may have left in the place of the backup.
fn is_empty_folder(path: &Path) -> bool {
    !path.is_symlink() && path.read_dir().is_ok_and(|mut it| it.next().is_none())
}

impl Directory {
    fn path(&self) -> &Path {
        self.name.path().components().as_path()
    }

    /// The kind of thing that has to go before the directory can be made.
    fn obstacle(&self) -> Result<Option<&'static str>> {
        let (path, name) = (self.path(), self.path().display());
        let kind = match fs::stat(path)? {
            Some(meta) if !meta.is_dir() => "File",
            found
                if path.is_symlink() && (found.is_none() || self.force || !self.allow_symlink) =>
            {
                "Symlink"
            }
            _ => return Ok(None),
        };
        match &self.backupname {
            Some(backup)
                if !self.force && fs::lstat(backup)?.is_some() && !is_empty_folder(backup) =>
            {
                bail!(
                    "File exists where the backup target {} should go",
                    backup.display()
                )
            }
            Some(backup) => Ok(fs::check_move(path, backup).map(|()| Some(kind))?),
            None if !self.force => bail!(
                "Specified location {name} exists and is a {}",
                kind.to_lowercase()
            ),
            None => Ok(Some(kind)),
        }
    }

    fn check_new(&self, perms: Perms, obstacle: Option<&'static str>) -> Check<Plan> {
        let name = self.path();
        let new = dict! { name => dict! { "directory" => "new" } };
        let (changes, mut comment) = (Dict::new(), listing(&new));
        match (obstacle, &self.backupname) {
            (Some(_), Some(backup)) => {
                if self.force && backup.symlink_metadata().is_ok() {
                    let backup = backup.display();
                    changes.insert(
                        "forced",
                        format!("Existing file at backup path {backup} would be removed"),
                    );
                }
                changes.insert(
                    "backup",
                    format!(
                        "{} would be renamed to {}",
                        name.display(),
                        backup.display()
                    ),
                );
                comment = format!(
                    "{} would be backed up and replaced with a new directory",
                    name.display()
                );
            }
            (Some(kind), None) => {
                drop(changes.insert("forced", format!("{kind} would be forcibly replaced")))
            }
            (None, _) => {}
        }
        changes.update(&new);
        Check::needs(Plan::Make { perms, obstacle }, comment, changes)
            .promising(Promise::Directory(name.into()))
    }

    fn fix(
        &self,
        entry: fs::Entry,
        owner: &Owner,
        mode: Option<&WantedMode>,
    ) -> Result<Option<Fix>> {
        let follows = self.follow_symlinks && entry.meta.is_symlink();
        let path = if follows {
            path::realpath(&entry.path)
        } else {
            entry.path.clone()
        };
        let Some(meta) = (if follows {
            fs::stat(&path)?
        } else {
            Some(entry.meta)
        }) else {
            return Ok(None);
        };
        let owner = owner.with_mode(mode.map(|mode| mode.for_existing(&meta)));
        let changes = owner.drift(&meta);
        Ok((!changes.is_empty()).then_some(Fix {
            shown: entry.path,
            path,
            perms: owner.perms,
            changes,
        }))
    }

    /// Whether `exclude_pat` names `path`, or a directory that holds it.
    fn excludes(&self, path: &Path) -> Result<bool> {
        for part in path.strip_prefix(self.path())?.ancestors() {
            if !part.as_os_str().is_empty() && self.exclude_pat.matches(&path::show(part))? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn fixes(&self, owner: &Owner, host: &Host) -> Result<Vec<Fix>> {
        let mut fixes = Vec::new();
        if !self.recurse.0.is_empty() {
            let Ownership { user, group } = owner.given.clone();
            for (kind, given) in [("user", &user), ("group", &group)] {
                if self.recurse.has(kind) && given.is_none() {
                    host.warn(format!("{kind} not specified, but configured as a target for recursive ownership management"));
                }
            }
            let ownership = Ownership {
                user: user.filter(|_| self.recurse.has("user")),
                group: group.filter(|_| self.recurse.has("group")),
            };
            let below = ownership.resolve(host, None)?;
            let mut entries = fs::walk(self.path(), self.max_depth)?;
            entries.sort_by_cached_key(|entry| {
                (entry.path.parent().map(Path::to_owned), entry.meta.is_dir())
            });
            for entry in entries {
                let is_folder =
                    entry.meta.is_dir() || (entry.meta.is_symlink() && entry.path.is_dir());
                let (ignored, mode) = if is_folder {
                    ("ignore_dirs", self.dir_mode.as_ref())
                } else {
                    (
                        "ignore_files",
                        self.file_mode.as_ref().or(self.dir_mode.as_ref()),
                    )
                };
                if !self.recurse.has(ignored) && !self.excludes(&entry.path)? {
                    fixes.extend(self.fix(
                        entry,
                        &below,
                        mode.filter(|_| self.recurse.has("mode")),
                    )?);
                }
            }
        }
        if let Some(meta) = fs::lstat(self.path())?.filter(|_| !self.children_only) {
            fixes.extend(self.fix(
                fs::Entry {
                    path: self.path().into(),
                    meta,
                },
                owner,
                self.dir_mode.as_ref(),
            )?);
        }
        Ok(fixes)
    }

    fn make(&self, host: &Changer, perms: Perms, obstacle: Option<&str>) -> Result<Report> {
        let (name, changes) = (self.path(), Dict::new());
        if !self.makedirs && !name.parent().is_some_and(Path::is_dir) {
            bail!("No directory to create {} in", name.display());
        }
        match (obstacle, &self.backupname) {
            (Some(_), Some(backup)) => {
                if !host.back_up_and_replace(name, backup, Replacement::Folder(perms))? {
                    host.move_over(name, backup)?;
                }
            }
            (Some(kind), None) => {
                host.replace_with(name, Replacement::Folder(perms))?;
                changes.insert("forced", format!("{kind} was forcibly replaced"));
            }
            (None, _) => {}
        }
        host.make_dirs(name, perms)?;
        changes.insert(name, dict! { "directory" => "new" });
        Ok(Report::new("", changes))
    }

    fn correct(
        &self,
        host: &Changer,
        fixes: &[Fix],
        strays: &[PathBuf],
        found: Dict,
    ) -> Result<Report> {
        let name = self.path().display();
        let changes = if self.recurse.has("silent") {
            dict! { "recursion" => "Changes silenced" }
        } else {
            found
        };
        // The directory itself comes first, so that it is closed before what it holds is opened.
        let (own, below): (Vec<_>, Vec<_>) = fixes.iter().partition(|fix| fix.shown == self.path());
        for fix in own.into_iter().chain(below) {
            match host.set_perms(&fix.path, fix.perms) {
                Err(error) if error.kind() != std::io::ErrorKind::NotFound => {
                    return Err(Error::from(error).with_changes(changes));
                }
                _ => changes.update(&fix.changes),
            }
        }
        let removed = clean::remove(host, strays)?;
        let comment = if !removed.is_empty() {
            changes.insert("removed", removed);
            format!("Files cleaned from directory {name}")
        } else {
            format!(
                "Directory {name}{} updated",
                if self.children_only { "/*" } else { "" }
            )
        };
        Ok(Report::new(comment, changes))
    }
}

impl State for Directory {
    type Plan = Plan;

    fn check(&self, run: &Run) -> Result<Check<Plan>> {
        if self.clean && self.max_depth.is_some() {
            bail!("Cannot specify both max_depth and clean");
        }
        let new_mode = self.dir_mode.as_ref().map(WantedMode::for_new_folder);
        let owner = self.ownership.resolve(run, new_mode)?;
        let obstacle = self.obstacle()?;
        if obstacle.is_some() || !self.path().is_dir() {
            return Ok(owner.gate(self.check_new(owner.perms, obstacle)));
        }
        let fixes = self.fixes(&owner, run)?;
        let strays = if self.clean {
            clean::strays(self.path(), Vec::new(), &self.exclude_pat, run)?
        } else {
            Vec::new()
        };
        let found: Dict = fixes.iter().map(|fix| (&fix.shown, &fix.changes)).collect();
        found.extend(
            strays
                .iter()
                .map(|stray| (stray, dict! { "removed" => "Removed due to clean" })),
        );
        if found.is_empty() {
            return Ok(Check::satisfied(format!(
                "The directory {} is in the correct state",
                self.path().display()
            )));
        }
        Ok(owner.gate(Check::needs(
            Plan::Correct {
                fixes,
                strays,
                found: found.clone(),
            },
            listing(&found),
            found,
        )))
    }

    fn apply(&self, plan: Plan, host: &Changer) -> Result<Report> {
        match plan {
            Plan::Make { perms, obstacle } => self.make(host, perms, obstacle),
            Plan::Correct {
                fixes,
                strays,
                found,
            } => self.correct(host, &fixes, &strays, found),
        }
    }
}
