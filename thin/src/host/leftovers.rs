//! What a job would leave behind if it were killed: commands that still run, and temporary files.
//!
//! A job notes both in `running/<jid>@<pid>`, holds that file's lock while it lives, and removes
//! the file at its end. So a file that nobody holds tells the next job what to clear away.

#![allow(clippy::disallowed_methods, reason = "files of the state folder")]

use std::fs::{self, File, OpenOptions};
use std::io::Write;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use rsalt_tree::Digest;
use rsalt_wire::Jid;
use rustix::fs::{Mode, OFlags};
use serde::{Deserialize, Serialize};

use super::procfs::{self, Process};
use super::state_dir;

const FOLDER: &str = "running";

/// A process runs one job.
static THIS_JOB: OnceLock<Notes> = OnceLock::new();

struct Notes {
    state_dir: PathBuf,
    head: Head,
    /// Made for the first note, so that most jobs that change nothing write nothing.
    file: OnceLock<Option<File>>,
}

/// The first line. Each other line is a [`Temporary`], or a command's `/proc/PID/stat`.
#[derive(Serialize, Deserialize)]
struct Head {
    jid: Jid,
    boot_id: String,
    work: Option<Digest>,
}

#[derive(Serialize, Deserialize)]
struct Temporary {
    path: PathBuf,
    /// The name may have gone to another file since.
    inode: u64,
}

/// A command that has outlived its job.
pub struct Orphan {
    pub jid: Jid,
    /// The same for each job that asks for the same.
    pub work: Option<Digest>,
    pub process: Process,
}

/// With no `work` the job changes nothing, and its commands are not noted.
pub fn begin(state_dir: &Path, jid: &Jid, work: Option<Digest>) {
    THIS_JOB.get_or_init(|| Notes {
        state_dir: state_dir.to_owned(),
        head: Head {
            jid: jid.clone(),
            boot_id: procfs::boot_id(),
            work,
        },
        file: OnceLock::new(),
    });
}

/// Call this when the job has ended, or is about to be cut short.
pub fn end() {
    if let Some(notes) = THIS_JOB.get().filter(|notes| notes.file.get().is_some()) {
        let text = fs::read(notes.path()).unwrap_or_default();
        remove_temporaries(&String::from_utf8_lossy(&text), true);
        let _ = fs::remove_file(notes.path());
    }
}

/// Has a new file or folder removed, should the job be killed. Call it before writing there.
/// Its name must be random: one that is used again may get the same inode too.
pub fn note_temporary(path: &Path) {
    let note = || {
        let temporary = Temporary {
            path: std::path::absolute(path).ok()?,
            inode: fs::symlink_metadata(path).ok()?.ino(),
        };
        write_line(THIS_JOB.get()?.file()?, &temporary)
    };
    // A full disk must not stop a job that has started.
    let _ = note();
}

/// Lets a new process note itself, so that there is no moment when it runs unknown.
#[derive(Clone, Copy)]
pub struct CommandNote(BorrowedFd<'static>);

impl CommandNote {
    pub fn for_this_job() -> Option<Self> {
        let notes = THIS_JOB.get().filter(|notes| notes.head.work.is_some())?;
        Some(Self(notes.file()?.as_fd()))
    }

    /// For use between fork and exec: it neither allocates nor locks.
    pub fn write(self) {
        let mut line = [0_u8; 2048];
        let _ = rustix::fs::open(c"/proc/self/stat", OFlags::RDONLY, Mode::empty())
            .and_then(|stat| rustix::io::read(stat, &mut line[..]))
            .and_then(|len| rustix::io::write(self.0, &line[..len]));
    }
}

/// Removes the temporary files of killed jobs, and returns their commands that still run.
pub fn sweep(state_dir: &Path) -> Vec<Orphan> {
    let entries = state_dir::is_private(state_dir).then(|| fs::read_dir(state_dir.join(FOLDER)));
    let entries = entries.and_then(Result::ok).into_iter().flatten().flatten();
    let swept = entries.filter_map(|entry| sweep_job(&entry.path()));
    swept.flatten().collect()
}

/// Whether a job's process still has its lock, which lasts until its last thread has gone.
pub fn is_held(state_dir: &Path, jid: &str, worker: Process) -> bool {
    File::open(notes_path(state_dir, jid, worker.pid)).is_ok_and(|it| it.try_lock_shared().is_err())
}

fn notes_path(state_dir: &Path, jid: &str, pid: u32) -> PathBuf {
    state_dir.join(FOLDER).join(format!("{jid}@{pid}"))
}

/// `None` for a job that lives.
fn sweep_job(path: &Path) -> Option<Vec<Orphan>> {
    let file = File::open(path).ok()?;
    // A job writes its first line only once it has the lock.
    file.metadata().ok().filter(|metadata| metadata.len() > 0)?;
    file.try_lock_shared().ok()?;
    let text = String::from_utf8_lossy(&fs::read(path).ok()?).into_owned();
    let head = serde_json::from_str::<Head>(text.lines().next()?).ok();
    let mut orphans = Vec::new();
    if let Some(head) = head.filter(|head| head.boot_id == procfs::boot_id()) {
        let commands = text.lines().filter_map(Process::of_stat);
        let alive = commands.filter(|process| process.is_alive());
        orphans.extend(alive.map(|process| Orphan {
            jid: head.jid.clone(),
            work: head.work,
            process,
        }));
    }
    // A command has its script open by now, but may yet need a package from a folder.
    remove_temporaries(&text, orphans.is_empty());
    if orphans.is_empty() {
        let _ = fs::remove_file(path);
    }
    Some(orphans)
}

fn remove_temporaries(notes: &str, folders_too: bool) {
    let noted = notes.lines().map(serde_json::from_str::<Temporary>);
    for Temporary { path, inode } in noted.flatten() {
        let _ = match fs::symlink_metadata(&path) {
            Ok(found) if found.ino() == inode && !found.is_dir() => fs::remove_file(path),
            Ok(found) if found.ino() == inode && folders_too => fs::remove_dir_all(path),
            _ => continue,
        };
    }
}

impl Notes {
    fn path(&self) -> PathBuf {
        notes_path(&self.state_dir, self.head.jid.as_str(), std::process::id())
    }

    fn file(&self) -> Option<&File> {
        let make = || {
            state_dir::ensure_child(&self.state_dir, FOLDER).ok()?;
            let mut options = OpenOptions::new();
            options.append(true).create(true).mode(0o600);
            let file = options.open(self.path()).ok()?;
            file.lock().ok()?;
            write_line(&file, &self.head)?;
            Some(file)
        };
        self.file.get_or_init(make).as_ref()
    }
}

fn write_line(mut file: &File, note: &impl Serialize) -> Option<()> {
    let line = serde_json::to_string(note).ok()? + "\n";
    file.write_all(line.as_bytes()).ok()
}
