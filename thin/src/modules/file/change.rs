//! The `file.*` functions that make, move and remove files, or change their owner and mode.

use super::args::{AbsPath, AnyPath, NewFolderMode};
use super::backup;
use super::ownership::Ownership;
use crate::host::fs::{self, Mode, Perms, WantedMode, path};
use crate::prelude::*;

pub static FUNCTIONS: Family<Function> = Family::new(
    "file",
    &[
        APPEND,
        CHGRP,
        CHOWN,
        COPY,
        backup::DELETE_BACKUP,
        LCHOWN,
        LINK,
        MAKEDIRS,
        MAKEDIRS_PERMS,
        MKDIR,
        MOVE_PATH,
        PREPEND,
        REMOVE,
        backup::DELETE_BACKUP.named("remove_backup"),
        RENAME,
        backup::RESTORE_BACKUP,
        RMDIR,
        SET_MODE,
        SYMLINK,
        TOUCH,
        TRUNCATE,
        WRITE,
    ],
);

/// Changes the owner and group of a file, or of what a link leads to.
#[function(changing)]
pub fn chown(host: &Changer, path: AnyPath, #[arg(flatten)] ownership: Ownership) -> Result<()> {
    Ok(host.set_perms(
        path::realpath(path),
        ownership.resolve(host, None)?.known()?,
    )?)
}

/// Changes the owner and group of a file, or of a link itself.
#[function(changing)]
pub fn lchown(host: &Changer, path: AnyPath, #[arg(flatten)] ownership: Ownership) -> Result<()> {
    Ok(host.set_perms(path, ownership.resolve(host, None)?.known()?)?)
}

/// Changes the group of a file.
#[function(changing)]
pub fn chgrp(host: &Changer, path: AnyPath, group: Value) -> Result<()> {
    chown(
        host,
        path,
        Ownership {
            user: None,
            group: Some(group),
        },
    )
}

/// Changes the mode of a file, and returns it.
#[function(changing)]
pub fn set_mode(host: &Changer, path: AnyPath, mode: WantedMode) -> Result<Mode> {
    if !path.path().exists() {
        bail!("{path}: File not found");
    }
    let mode = mode.for_file(&path)?;
    host.set_perms(path::realpath(path), Perms::KEEP.with_mode(Some(mode)))?;
    Ok(mode)
}

/// Makes a directory and its missing parents.
#[function(changing)]
pub fn mkdir(
    host: &Changer,
    dir_path: AnyPath,
    #[arg(flatten)] ownership: Ownership,
    mode: Option<NewFolderMode>,
) -> Result<bool> {
    host.make_dirs(
        dir_path,
        ownership.resolve(host, mode.map(|mode| mode.0))?.known()?,
    )?;
    Ok(true)
}

/// As `file.mkdir`, with the mode `0755` by default.
#[function(changing)]
pub fn makedirs_perms(
    host: &Changer,
    name: AnyPath,
    #[arg(flatten)] ownership: Ownership,
    #[arg(default = "0755")] mode: Option<NewFolderMode>,
) -> Result<()> {
    mkdir(host, name, ownership, mode).map(drop)
}

/// Makes the directory that would hold `path`.
#[function(changing)]
pub fn makedirs(
    host: &Changer,
    path: AnyPath,
    #[arg(flatten)] ownership: Ownership,
    mode: Option<NewFolderMode>,
) -> Result<Option<String>> {
    let folder = path::normpath(path::dirname(&path));
    Ok(match fs::stat(&folder)? {
        Some(meta) if meta.is_dir() => Some(format!("Directory '{folder}' already exists")),
        Some(_) => Some(format!(
            "The path '{folder}' already exists and is not a directory"
        )),
        None => host
            .make_dirs(
                folder,
                ownership.resolve(host, mode.map(|mode| mode.0))?.known()?,
            )
            .map(|()| None)?,
    })
}

/// Removes a file, a link or a whole directory. False if there was nothing.
#[function(changing, kwargs, ignores(force))]
pub fn remove(host: &Changer, path: AbsPath) -> Result<bool> {
    Ok(host.remove(path)?)
}

/// Removes an empty directory. False if it is not empty.
#[function(changing, unsupported(recurse, verbose, older_than))]
pub fn rmdir(host: &Changer, path: AbsPath) -> Result<bool> {
    if !path.path().is_dir() {
        return Err(Error::invalid(format!(
            "A valid directory was not specified: {path}"
        )));
    }
    Ok(host.remove_empty_dir(path).is_ok())
}

/// Renames a file or directory within one file system.
#[function(changing)]
pub fn rename(host: &Changer, src: AbsPath, dst: AnyPath) -> Result<bool> {
    fs::check_move(src.path(), dst.path())?;
    host.rename(src.path(), dst.path())
        .explain(|| format!("Could not rename '{src}' to '{dst}'"))?;
    Ok(true)
}

/// Moves a file or directory; into `dst` if that is a directory.
#[function(changing, name = "move")]
pub fn move_path(
    host: &Changer,
    src: AbsPath,
    dst: AbsPath,
    disallow_copy_and_unlink: bool,
) -> Result<Value> {
    if disallow_copy_and_unlink {
        return Ok(rename(host, src, AnyPath::from_value((&dst).into())?)?.into());
    }
    let inside = dst
        .path()
        .is_dir()
        .then(|| dst.path().join(src.path().file_name().unwrap_or_default()));
    if let Some(taken) = inside.as_ref().filter(|inside| inside.exists()) {
        bail!(
            "Unable to move '{src}' to '{dst}': {} already exists",
            taken.display()
        );
    }
    host.move_path(&src, inside.as_deref().unwrap_or(dst.path()))?;
    Ok(dict! { "result" => true, "comment" => format!("'{src}' moved to '{dst}'") }.into())
}

/// Copies a file with its owner and mode; a directory needs `recurse`.
#[function(changing)]
pub fn copy(
    host: &Changer,
    src: AbsPath,
    dst: AnyPath,
    #[arg(default = false)] recurse: Value,
    remove_existing: bool,
) -> Result<bool> {
    // As in Salt, any text is true: `check_cmd` puts a path here.
    let recurse = bool::from_value(recurse).unwrap_or(true);
    let Some(meta) = fs::stat(&src)? else {
        bail!("No such file or directory '{src}'")
    };
    let is_root = rustix::process::geteuid().is_root();
    let perms = if is_root {
        Perms::of(&meta)
    } else {
        Perms::KEEP.with_mode(Some(Mode::of(&meta)))
    };
    if !recurse && (meta.is_dir() || dst.path().is_dir()) {
        return Err(Error::invalid(
            "Cannot copy overwriting a directory without recurse flag set to true!",
        ));
    }
    if !meta.is_dir() {
        host.copy(src, dst, perms)?;
        return Ok(true);
    }
    let source = path::realpath(src);
    if remove_existing {
        host.replace_tree(&source, dst.path(), Perms::KEEP, perms)?;
    } else {
        host.copy_tree(&source, dst.path(), &|_| Perms::KEEP)?;
        host.set_perms(dst, perms)?;
    }
    Ok(true)
}

/// Makes `path` a hard link to `src`.
#[function(changing)]
pub fn link(host: &Changer, src: AbsPath, path: AnyPath) -> Result<bool> {
    host.hard_link(src.path(), path.path())?;
    Ok(true)
}

/// Makes `path` a symbolic link to `src`. `force` or `atomic` replaces a file or another link.
#[function(changing, ignores(follow_symlinks))]
pub fn symlink(
    host: &Changer,
    src: String,
    path: AbsPath,
    force: bool,
    atomic: bool,
) -> Result<bool> {
    let replaces = force || atomic;
    match path.path().read_link() {
        Ok(target) if path::normpath(&path::show(&target)) == path::normpath(&src) => {
            return Ok(true);
        }
        Ok(_) if !replaces => bail!("Found existing symlink: {path}"),
        Err(_) if !replaces && path.path().exists() => {
            bail!("Existing path is not a symlink: {path}")
        }
        _ => {
            fs::check_link(path.path(), src.as_ref(), path.path())?;
            host.symlink(src, path)?;
        }
    }
    Ok(true)
}

/// Makes a file if there is none, and sets its times, in seconds since 1970; by default, to now.
#[function(changing)]
pub fn touch(
    host: &Changer,
    name: AnyPath,
    atime: Option<i64>,
    mtime: Option<i64>,
) -> Result<bool> {
    // Scripts look for the system's words at the start.
    host.touch(name.path(), atime, mtime).map_err(|error| {
        let text = error.to_string();
        let cause = text.rsplit(": ").next().unwrap_or(&text);
        Error::new(format!("{cause}: {}", name.path().display()))
    })?;
    Ok(true)
}

/// Cuts or extends a file to a length in bytes.
#[function(changing)]
pub fn truncate(host: &Changer, path: AnyPath, length: u64) -> Result<()> {
    Ok(host.truncate(path.path(), length)?)
}

/// The lines for `file.write` and its kin.
#[derive(Arguments)]
pub struct Lines {
    #[arg(rest)]
    lines: Vec<Value>,
    /// The lines, for text that would be read as `key=value`.
    args: Vec<Value>,
}

impl Lines {
    fn text(self) -> (usize, String) {
        let lines = if self.args.is_empty() {
            self.lines
        } else {
            self.args
        };
        (
            lines.len(),
            lines.iter().map(|line| format!("{line}\n")).collect(),
        )
    }
}

/// Replaces the content of a file with these lines.
#[function(changing)]
pub fn write(host: &Changer, path: AnyPath, #[arg(flatten)] lines: Lines) -> Result<String> {
    let (count, text) = lines.text();
    host.write(&path, text.as_bytes(), Perms::KEEP)?;
    Ok(format!("Wrote {count} lines to \"{path}\""))
}

/// Adds lines at the start of a file.
#[function(changing)]
pub fn prepend(host: &Changer, path: AnyPath, #[arg(flatten)] lines: Lines) -> Result<String> {
    let (count, text) = lines.text();
    let edit = super::edit::Edit::open_or_empty(&path, None)?;
    let new = text + edit.old();
    edit.with(new).write(host, None)?;
    Ok(format!("Prepended {count} lines to \"{path}\""))
}

/// Adds lines at the end of a file, which stays the same file for programs that have it open.
#[function(changing)]
pub fn append(host: &Changer, path: AnyPath, #[arg(flatten)] lines: Lines) -> Result<String> {
    let (count, text) = lines.text();
    host.append(&path, &text, fs::text::Format::of_file(&path)?)?;
    Ok(format!("Wrote {count} lines to \"{path}\""))
}
