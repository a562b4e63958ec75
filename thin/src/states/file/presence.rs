//! States about whether something is there at all.

use std::convert::Infallible;
use std::os::unix::fs::MetadataExt;

use crate::host::fs::{self, Perms, path};
use crate::modules::file::args::{AbsPath, AnyPath};
use crate::prelude::*;

/// Makes sure that nothing is at a path. A directory goes with all that it holds.
#[derive(Arguments)]
pub struct Absent {
    name: AbsPath,
}

impl State for Absent {
    /// What kind of thing is removed.
    type Plan = &'static str;

    fn check(&self, _: &Run) -> Result<Check<&'static str>> {
        let name = &self.name;
        let Some(meta) = fs::lstat(name.path().components().as_path())? else {
            return Ok(Check::satisfied(format!("File {name} is not present")));
        };
        if meta.is_dir() && path::realpath(name).parent().is_none() {
            bail!("Refusing to make \"/\" absent");
        }
        if meta.is_dir() {
            fs::check_removable(name.path())?;
        }
        let kind = if meta.is_dir() { "Directory" } else { "File" };
        Ok(Check::needs(
            kind,
            format!("{kind} {name} is set for removal"),
            dict! { "removed" => name },
        ))
    }

    fn apply(&self, kind: &'static str, host: &Changer) -> Result<Report> {
        let name = &self.name;
        host.remove(name)?;
        Ok(Report::new(
            format!("Removed {} {name}", kind.to_lowercase()),
            dict! { "removed" => name },
        ))
    }
}

/// Fails unless a path exists.
#[derive(Arguments)]
pub struct Exists {
    name: AnyPath,
}

impl State for Exists {
    type Plan = Infallible;

    fn check(&self, run: &Run) -> Result<Check<Infallible>> {
        let name = &self.name;
        if name.path().exists() {
            return Ok(Check::satisfied(format!("Path {name} exists")));
        }
        let error = Error::new(format!("Specified path {name} does not exist"));
        if [Promise::File, Promise::Directory]
            .iter()
            .any(|kind| run.promised(&kind(name.path().into())))
        {
            return Ok(Check::blocked(
                error,
                format!("Path {name} would be made by an earlier state"),
                Dict::new(),
            ));
        }
        Err(error)
    }

    fn apply(&self, plan: Infallible, _: &Changer) -> Result<Report> {
        match plan {}
    }
}

/// Fails if a path exists.
#[derive(Arguments)]
pub struct Missing {
    name: AnyPath,
}

impl State for Missing {
    type Plan = Infallible;

    fn check(&self, _: &Run) -> Result<Check<Infallible>> {
        let name = &self.name;
        if name.path().exists() {
            bail!("Specified path {name} exists");
        }
        Ok(Check::satisfied(format!("Path {name} is missing")))
    }

    fn apply(&self, plan: Infallible, _: &Changer) -> Result<Report> {
        match plan {}
    }
}

/// Makes an empty file, or sets the times of an existing one.
#[derive(Arguments)]
#[args(strict)]
pub struct Touch {
    name: AbsPath,
    /// In seconds since 1970. The default is now.
    atime: Option<i64>,
    /// In seconds since 1970. The default is now.
    mtime: Option<i64>,
    makedirs: bool,
}

impl State for Touch {
    /// What is there, if anything.
    type Plan = Option<&'static str>;

    fn check(&self, _: &Run) -> Result<Check<Self::Plan>> {
        let name = &self.name;
        let Some(meta) = fs::stat(name)? else {
            let check = Check::needs(
                None,
                format!("File {name} is set to be created"),
                dict! { "new" => name },
            );
            return Ok(check.promising(Promise::File(name.path().into())));
        };
        let times = [(self.atime, meta.atime()), (self.mtime, meta.mtime())];
        let mut given = times
            .into_iter()
            .filter_map(|(wanted, current)| Some(wanted? == current))
            .peekable();
        if given.peek().is_some() && given.all(|is_right| is_right) {
            return Ok(Check::satisfied(format!(
                "File {name} exists and has the correct times"
            )));
        }
        let kind = if meta.is_dir() { "directory" } else { "file" };
        Ok(Check::needs(
            Some(kind),
            format!("Times set to be updated on file {name}"),
            dict! { "touched" => name },
        ))
    }

    fn apply(&self, existing: Self::Plan, host: &Changer) -> Result<Report> {
        let name = &self.name;
        let folder = std::path::Path::new(path::dirname(name));
        if !folder.is_dir() && !self.makedirs {
            bail!("Directory not present to touch file {name}");
        }
        host.make_dirs(folder, Perms::KEEP)?;
        host.touch(name.path(), self.atime, self.mtime)?;
        Ok(match existing {
            None => Report::new(
                format!("Created empty file {name}"),
                dict! { "new" => name },
            ),
            Some(kind) => Report::new(
                format!("Updated times on {kind} {name}"),
                dict! { "touched" => name },
            ),
        })
    }
}
