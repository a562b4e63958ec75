//! Copying and moving within the host.

use std::path::{Path, PathBuf};

use crate::host::fs::{self, Mode, Perms, path};
use crate::modules::file::args::{AbsPath, AnyPath};
use crate::modules::file::ownership::{self, Owner, Ownership};
use crate::prelude::*;

fn not_overwritten<Plan>(name: &Path) -> Check<Plan> {
    Check::satisfied(format!(
        "The target file \"{}\" exists and will not be overwritten",
        name.display()
    ))
}

fn make_parent(name: &Path, makedirs: bool, perms: Perms) -> Result<()> {
    let folder = name.parent().unwrap_or(name);
    if !folder.is_dir() && !makedirs {
        bail!("The target directory {} is not present", folder.display());
    }
    Ok(fs::make_dirs(folder, perms)?)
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
    mode: Option<Mode>,
    /// The mode of the directories that `makedirs` makes.
    dir_mode: Option<Mode>,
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
        let mut target = self.name.path().to_owned();
        if self.subdir && target.is_dir() {
            target.push(source.path().file_name().unwrap_or_default());
        }
        if !self.force && fs::lstat(&target)?.is_some() {
            return Ok(not_overwritten(&target));
        }
        let owner = if self.preserve {
            Owner {
                perms: Perms::of(&meta),
                ..Owner::default()
            }
        } else {
            self.ownership
                .or_defaults(run)?
                .resolve(run, self.mode.or(Some(Mode::of(&meta))))?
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
        _: &Run,
    ) -> Result<Report> {
        let (source, perms) = (&self.source, owner.perms);
        let mut comment = format!("Copied \"{source}\" to \"{}\"", self.name);
        make_parent(
            &target,
            self.makedirs,
            perms.with_mode(self.dir_mode.or(perms.mode.map(Mode::for_folder))),
        )?;
        if source.path().is_dir() || target.is_dir() {
            fs::replace_tree(&path::realpath(source), &target, perms)?;
            perms.apply(&target)?;
        } else {
            if target.is_file()
                && fs::same_content(&mut fs::open(source)?, &mut fs::open(&target)?)?
            {
                comment += " - files are identical but force flag is set";
            }
            fs::replace(&target, &mut fs::open(source)?, perms)?;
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

impl State for Rename {
    type Plan = ();

    fn check(&self, _: &Run) -> Result<Check<()>> {
        let Self { name, source, .. } = self;
        if fs::lstat(source)?.is_none() {
            return Ok(Check::satisfied(format!(
                "Source file \"{source}\" has already been moved out of place"
            )));
        }
        if !self.force && fs::lstat(name)?.is_some() {
            return Ok(not_overwritten(name.path()));
        }
        let resolved = |path: &Path| {
            path::realpath(path.parent().unwrap_or(path)).join(path.file_name().unwrap_or_default())
        };
        if resolved(source.path()).starts_with(resolved(name.path())) {
            bail!("Replacing \"{name}\" would remove the source \"{source}\"");
        }
        let comment = format!("File \"{source}\" is set to be moved to \"{name}\"");
        Ok(Check::needs((), comment, Dict::new()).promising(Promise::File(name.path().into())))
    }

    fn apply(&self, (): (), _: &Run) -> Result<Report> {
        let Self { name, source, .. } = self;
        make_parent(name.path(), self.makedirs, Perms::KEEP)?;
        // A file takes another file's place in one step.
        if name.path().is_dir() || source.path().is_dir() {
            fs::remove(name)?;
        }
        fs::move_path(source, name)?;
        Ok(Report::new(
            format!("Moved \"{source}\" to \"{name}\""),
            dict! { name => source },
        ))
    }
}
