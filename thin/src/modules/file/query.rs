//! The `file.*` functions that only look.

use std::collections::HashSet;
use std::fs::Metadata;
use std::os::unix::fs::{FileTypeExt, MetadataExt};

use rustix::fs::Access;

use super::args::{AbsPath, AnyPath};
use super::ownership::{gid_of, group_name, uid_of, user_name};
use super::{backup, content, find};
use crate::host::fs::{self, At, Mode, path};
use crate::modules::cmd::split_words;
use crate::prelude::*;

pub static FUNCTIONS: Family<Function> = Family::new(
    "file",
    &[
        ACCESS,
        content::CHECK_HASH,
        DIRECTORY_EXISTS,
        DISKUSAGE,
        FILE_EXISTS,
        find::FIND,
        content::GET_DIFF,
        GET_GID,
        GET_GROUP,
        content::GET_HASH,
        GET_MODE,
        content::GET_SOURCE_SUM,
        content::GET_SUM,
        GET_UID,
        GET_USER,
        GID_TO_GROUP,
        GREP,
        GROUP_TO_GID,
        IS_BLKDEV,
        IS_CHRDEV,
        IS_FIFO,
        IS_HARDLINK,
        IS_LINK,
        backup::LIST_BACKUPS,
        backup::LIST_BACKUPS.named("list_backup"),
        LSTAT,
        PARDIR,
        PATH_EXISTS_GLOB,
        content::READ,
        READDIR,
        READLINK,
        content::SEEK_READ,
        STATS,
        STATVFS,
        UID_TO_USER,
        USER_TO_UID,
    ],
);

/// Whether a path is, or links to, a regular file.
#[function(read_only)]
pub fn file_exists(path: AnyPath) -> Result<bool> {
    Ok(path.path().is_file())
}

/// Whether a path is, or links to, a directory.
#[function(read_only)]
pub fn directory_exists(path: AnyPath) -> Result<bool> {
    Ok(path.path().is_dir())
}

/// Whether anything matches a shell pattern.
#[function(read_only)]
pub fn path_exists_glob(path: AnyPath) -> Result<bool> {
    Ok(!fs::glob(&path).is_empty())
}

/// Whether a path is a symbolic link.
#[function(read_only, ignores(nostat))]
pub fn is_link(path: AnyPath) -> Result<bool> {
    Ok(path.path().is_symlink())
}

/// Whether a file has more than one name.
#[function(read_only)]
pub fn is_hardlink(path: AbsPath) -> Result<bool> {
    Ok(fs::lstat(path)?.is_some_and(|meta| meta.nlink() > 1))
}

/// Whether a path is a block device.
#[function(read_only)]
pub fn is_blkdev(name: AnyPath) -> Result<bool> {
    Ok(fs::stat(name)?.is_some_and(|meta| meta.file_type().is_block_device()))
}

/// Whether a path is a character device.
#[function(read_only)]
pub fn is_chrdev(name: AnyPath) -> Result<bool> {
    Ok(fs::stat(name)?.is_some_and(|meta| meta.file_type().is_char_device()))
}

/// Whether a path is a named pipe.
#[function(read_only)]
pub fn is_fifo(name: AnyPath) -> Result<bool> {
    Ok(fs::stat(name)?.is_some_and(|meta| meta.file_type().is_fifo()))
}

/// Whether a path exists (`f`), or can be read (`r`), written (`w`) or run (`x`).
#[function(read_only)]
pub fn access(path: AbsPath, mode: String) -> Result<bool> {
    let access = match &*mode {
        "f" | "0" => Access::EXISTS,
        "r" | "4" => Access::READ_OK,
        "w" | "2" => Access::WRITE_OK,
        "x" | "1" => Access::EXEC_OK,
        _ => return Err(Error::invalid("Invalid mode specified.")),
    };
    Ok(rustix::fs::access(path.path(), access).is_ok())
}

/// The name of a parent directory, `..`.
#[function(read_only)]
pub fn pardir() -> Result<&'static str> {
    Ok("..")
}

/// A path, and whether a link there is followed.
#[derive(Arguments)]
pub struct Subject {
    path: AnyPath,
    #[arg(default = true)]
    follow_symlinks: bool,
}

impl Subject {
    fn meta(&self) -> Result<Metadata> {
        let followed = if self.follow_symlinks {
            fs::stat(&self.path)?
        } else {
            None
        };
        let meta = followed.map_or_else(|| fs::lstat(&self.path), |meta| Ok(Some(meta)))?;
        meta.ok_or_else(|| Error::new(format!("Path not found: {}", self.path)))
    }
}

fn seconds(whole: i64, nanos: i64) -> f64 {
    whole as f64 + nanos as f64 * 1e-9
}

pub(super) fn kind(meta: &Metadata) -> &'static str {
    match meta.mode() & libc::S_IFMT {
        libc::S_IFDIR => "dir",
        libc::S_IFCHR => "char",
        libc::S_IFBLK => "block",
        libc::S_IFLNK => "link",
        libc::S_IFIFO => "pipe",
        libc::S_IFSOCK => "socket",
        _ => "file",
    }
}

/// A file's type, owner, mode, size and times, and with `hash_type` its hash.
#[function(read_only)]
pub fn stats(
    host: &Host,
    path: AnyPath,
    hash_type: Option<String>,
    #[arg(default = true)] follow_symlinks: bool,
) -> Result<Dict> {
    let meta = Subject {
        path: path.clone(),
        follow_symlinks,
    }
    .meta()?;
    let stats = dict! {
        "inode" => meta.ino(),
        "uid" => meta.uid(),
        "gid" => meta.gid(),
        "group" => group_name(host, meta.gid())?,
        "user" => user_name(host, meta.uid())?,
        "atime" => seconds(meta.atime(), meta.atime_nsec()),
        "mtime" => seconds(meta.mtime(), meta.mtime_nsec()),
        "ctime" => seconds(meta.ctime(), meta.ctime_nsec()),
        "size" => meta.len(),
        "mode" => Mode::of(&meta),
    };
    if let Some(form) = hash_type {
        stats.insert("sum", content::get_hash(path.clone(), form)?);
    }
    stats.insert("type", kind(&meta));
    stats.insert(
        "target",
        if follow_symlinks {
            path::realpath(&path)
        } else {
            std::path::absolute(&path)?
        },
    );
    Ok(stats)
}

/// The raw status of a path, without following a link; empty if there is nothing.
#[function(read_only)]
pub fn lstat(path: AbsPath) -> Result<Dict> {
    Ok(fs::lstat(path)?.map_or_else(Dict::new, |meta| {
        dict! {
            "st_atime" => seconds(meta.atime(), meta.atime_nsec()),
            "st_ctime" => seconds(meta.ctime(), meta.ctime_nsec()),
            "st_gid" => meta.gid(),
            "st_mode" => meta.mode(),
            "st_mtime" => seconds(meta.mtime(), meta.mtime_nsec()),
            "st_nlink" => meta.nlink(),
            "st_size" => meta.len(),
            "st_uid" => meta.uid(),
        }
    }))
}

/// The blocks and inodes of the file system that holds a path.
#[function(read_only)]
pub fn statvfs(path: AbsPath) -> Result<Dict> {
    let found = rustix::fs::statvfs(path.path()).at("examine", &path)?;
    Ok(dict! {
        "f_bavail" => found.f_bavail,
        "f_bfree" => found.f_bfree,
        "f_blocks" => found.f_blocks,
        "f_bsize" => found.f_bsize,
        "f_favail" => found.f_favail,
        "f_ffree" => found.f_ffree,
        "f_files" => found.f_files,
        // Without the kernel's own mark that the flags are valid.
        "f_flag" => found.f_flag.bits() & !0x20,
        "f_frsize" => found.f_frsize,
        "f_namemax" => found.f_namemax,
    })
}

/// A file's mode, such as `0644`.
#[function(read_only)]
pub fn get_mode(#[arg(flatten)] subject: Subject) -> Result<Mode> {
    Ok(Mode::of(&subject.meta()?))
}

/// The name of a file's owner.
#[function(read_only)]
pub fn get_user(host: &Host, #[arg(flatten)] subject: Subject) -> Result<Value> {
    user_name(host, subject.meta()?.uid())
}

/// The name of a file's group.
#[function(read_only)]
pub fn get_group(host: &Host, #[arg(flatten)] subject: Subject) -> Result<Value> {
    group_name(host, subject.meta()?.gid())
}

/// The number of a file's owner.
#[function(read_only)]
pub fn get_uid(#[arg(flatten)] subject: Subject) -> Result<u32> {
    Ok(subject.meta()?.uid())
}

/// The number of a file's group.
#[function(read_only)]
pub fn get_gid(#[arg(flatten)] subject: Subject) -> Result<u32> {
    Ok(subject.meta()?.gid())
}

/// A user's number; empty if there is no such user.
#[function(read_only)]
pub fn user_to_uid(host: &Host, user: Value) -> Result<Value> {
    let uid = if user.is_none() {
        Some(rustix::process::geteuid().as_raw())
    } else {
        uid_of(host, &user)?
    };
    Ok(uid.map_or_else(|| "".into(), Value::from))
}

/// A group's number; empty if there is no such group.
#[function(read_only)]
pub fn group_to_gid(host: &Host, group: Value) -> Result<Value> {
    Ok(gid_of(host, &group)?.map_or_else(|| "".into(), Value::from))
}

/// A user's name, or the number if it has none.
#[function(read_only)]
pub fn uid_to_user(host: &Host, uid: u32) -> Result<Value> {
    user_name(host, uid)
}

/// A group's name, or the number if it has none.
#[function(read_only)]
pub fn gid_to_group(host: &Host, gid: Value) -> Result<Value> {
    gid_of(host, &gid)?.map_or_else(|| Ok("".into()), |gid| group_name(host, gid))
}

/// The names in a directory, with `.` and `..`.
#[function(read_only)]
pub fn readdir(path: AbsPath) -> Result<Vec<String>> {
    if !path.path().is_dir() {
        return Err(Error::invalid(format!(
            "A valid directory was not specified: {path}"
        )));
    }
    let names = fs::walk(path, Some(1))?
        .into_iter()
        .filter_map(|entry| entry.path.file_name().map(path::show));
    Ok([".", ".."]
        .map(str::to_owned)
        .into_iter()
        .chain(names)
        .collect())
}

/// What a link points to; with `canonicalize`, where it leads in the end.
#[function(read_only)]
pub fn readlink(path: AbsPath, canonicalize: bool) -> Result<std::path::PathBuf> {
    match path.path().read_link() {
        Ok(_) if canonicalize => Ok(path::realpath(path)),
        Ok(target) => Ok(target),
        Err(_) => Err(Error::invalid(format!(
            "A valid link was not specified: {path}"
        ))),
    }
}

/// The bytes in a file, or in all the files below a directory.
#[function(read_only)]
pub fn diskusage(path: AnyPath) -> Result<u64> {
    let below = fs::walk(&path, None)?.into_iter().map(|entry| entry.path);
    let files = below
        .chain([path.path().to_owned()])
        .filter_map(|path| path.metadata().ok());
    let mut seen = HashSet::new();
    Ok(files
        .filter(|meta| !meta.is_dir() && seen.insert((meta.dev(), meta.ino())))
        .map(|meta| meta.len())
        .sum())
}

/// Runs `grep` on the files that match `path`. Further arguments are its options.
#[function(read_only)]
pub fn grep(
    host: &Host,
    path: AnyPath,
    pattern: String,
    #[arg(rest)] opts: Vec<String>,
) -> Result<Dict> {
    let mut grep = host.command("grep");
    for option in opts {
        grep = grep.args(split_words(&option)?);
    }
    let files = Some(fs::glob(&path)).filter(|files| !files.is_empty());
    let output = grep
        .args(["-e", &pattern, "--"])
        .args(files.unwrap_or_else(|| vec![path.to_string()]))
        .run()?;
    Ok(dict! {
        "pid" => output.pid,
        "retcode" => output.code,
        "stdout" => output.stdout.trim_end(),
        "stderr" => output.stderr.trim_end(),
    })
}
