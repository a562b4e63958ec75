//! Copying and moving within the host.

use std::path::{Path, PathBuf};

use crate::host::fs::{self, Mode, Perms, WantedMode, path};
use crate::modules::file::args::{AbsPath, AnyPath, NewFolderMode};
use crate::modules::file::ownership::{self, Owner, Ownership};
use crate::prelude::*;

fn not_overwritten<Plan>(name: &Path) -> Check<Plan> {
    Check::satisfied(format!(
        "The target file \"{}\" exists and will not be overwritten",
        name.display()
    ))
}

fn make_parent(host: &Changer, name: &Path, makedirs: bool, perms: Perms) -> Result<()> {
    let folder = name.parent().unwrap_or(name);
    if !folder.is_dir() && !makedirs {
        bail!("The target directory {} is not present", folder.display());
    }
    Ok(host.make_dirs(folder, perms)?)
}

/// Copies a file or directory of the host, unless the target exists.
#[derive(Arguments)]
pub struct Copy {
    name: AbsPath,
    source: AnyPath,
    /// Replace an existing target, on every run.
    force: bool,
    makedirs: bool,
    /// Give the copy the owner, group and mode of the source.
    preserve: bool,
    #[arg(flatten)]
    ownership: Ownership,
    /// The default is that of the source.
    mode: Option<WantedMode>,
    /// The mode of the directories that `makedirs` makes.
    dir_mode: Option<NewFolderMode>,
    /// If `name` is a directory, copy into it.
    subdir: bool,
}

pub struct Copying {
    target: PathBuf,
    owner: Owner,
    /// That of the source.
    mode: Mode,
}

impl State for Copy {
    type Plan = Copying;

    fn check(&self, run: &Run) -> Result<Check<Copying>> {
        let source = &self.source;
        let Some(meta) = fs::stat(source)? else {
            return super::missing_file(
                run,
                source,
                format!("Source file \"{source}\" is not present"),
            );
        };
        let mut target = self.name.path().components().collect::<PathBuf>();
        if self.subdir && target.is_dir() {
            target.push(source.path().file_name().unwrap_or_default());
        }
        if !self.force && fs::lstat(&target)?.is_some() {
            return Ok(not_overwritten(&target));
        }
        if meta.is_dir() || target.is_dir() {
            fs::check_replacement(source.path(), &target)?;
        }
        let owner = if self.preserve {
            Owner {
                perms: Perms::of(&meta),
                ..Owner::default()
            }
        } else {
            let mode = self
                .mode
                .as_ref()
                .map_or(Mode::of(&meta), |mode| mode.for_existing(&meta));
            self.ownership.or_defaults(run)?.resolve(run, Some(mode))?
        };
        let comment = format!(
            "File \"{source}\" is set to be copied to \"{}\"",
            target.display()
        );
        let promise = Promise::File(target.clone());
        let plan = Copying {
            target,
            owner: owner.clone(),
            mode: Mode::of(&meta),
        };
        Ok(owner
            .gate(Check::needs(plan, comment, Dict::new()))
            .promising(promise))
    }

    fn apply(
        &self,
        Copying {
            target,
            owner,
            mode,
        }: Copying,
        host: &Changer,
    ) -> Result<Report> {
        let (source, perms) = (&self.source, owner.perms);
        let mut comment = format!("Copied \"{source}\" to \"{}\"", self.name);
        make_parent(
            host,
            &target,
            self.makedirs,
            perms.with_mode(
                self.dir_mode
                    .map(|mode| mode.0)
                    .or(perms.mode.map(Mode::for_folder)),
            ),
        )?;
        if source.path().is_dir() || target.is_dir() {
            host.replace_tree(&path::realpath(source), &target, perms, perms)?;
        } else {
            if target.is_file()
                && fs::same_content(&mut fs::open(source)?, &mut fs::open(&target)?)?
            {
                comment += " - files are identical but force flag is set";
            }
            host.replace(&target, &mut fs::open(source)?, perms)?;
        }
        let changes = dict! { &target => source };
        changes.update(&owner.changes_from(ownership::of_new_file(&target)?.with_mode(Some(mode))));
        Ok(Report::new(comment, changes))
    }
}

/// Moves a file or directory, unless the target exists.
#[derive(Arguments)]
pub struct Rename {
    name: AbsPath,
    source: AnyPath,
    /// Replace an existing target.
    force: bool,
    makedirs: bool,
}

pub enum Moving {
    Whole,
    /// An earlier run was killed with the copy in place.
    Rest,
    /// An earlier run was killed as it moved the source over a directory, or a directory over a file.
    Transit,
}

impl State for Rename {
    type Plan = Moving;

    fn check(&self, _: &Run) -> Result<Check<Moving>> {
        let Self { name, source, .. } = self;
        let is_gone = fs::lstat(source)?.is_none();
        let plan = if fs::is_in_transit(name.path())? {
            Moving::Transit
        } else if (is_gone || !self.force) && fs::is_half_moved(source.path(), name.path())? {
            Moving::Rest
        } else if is_gone {
            return Ok(Check::satisfied(format!(
                "Source file \"{source}\" has already been moved out of place"
            )));
        } else if !self.force && fs::lstat(name)?.is_some() {
            return Ok(not_overwritten(name.path()));
        } else {
            fs::check_move(source.path(), name.path())?;
            Moving::Whole
        };
        let comment = format!("File \"{source}\" is set to be moved to \"{name}\"");
        Ok(Check::needs(plan, comment, Dict::new()).promising(Promise::File(name.path().into())))
    }

    fn apply(&self, plan: Moving, host: &Changer) -> Result<Report> {
        let Self { name, source, .. } = self;
        make_parent(host, name.path(), self.makedirs, Perms::KEEP)?;
        match plan {
            Moving::Whole => host.move_at_once(source.path(), name.path())?,
            Moving::Transit => {
                host.finish_transit(name.path())?;
                if self.force && fs::lstat(source)?.is_some() {
                    host.move_at_once(source.path(), name.path())?;
                }
            }
            Moving::Rest => host.finish_move(source.path(), name.path())?,
        }
        Ok(Report::new(
            format!("Moved \"{source}\" to \"{name}\""),
            dict! { name => source },
        ))
    }
}
