//! The record that keeps a job from running twice, and its reply until it is collected.
//!
//! `jobs/<key>.job` is a line of JSON, written before the work starts, and then lines that say
//! how it ended. Whoever holds its lock owns the job: the worker while it lives. `<key>.sock`
//! leads to that worker, and `<key>.reply` is a version byte and a frame.

#![allow(clippy::disallowed_methods, reason = "files of the state folder")]

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, Read, Seek, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rsalt_tree::Digest;
use rsalt_wire::{Gone, Jid, Reply};
use serde::{Deserialize, Serialize};

use super::procfs::{self, Process};

const FORMAT_VERSION: u8 = 1;
/// How long a record, and a reply that nobody collected, are kept.
const KEEP: Duration = Duration::from_secs(30 * 24 * 3600);
const PRUNE_EVERY: Duration = Duration::from_secs(24 * 3600);
const COLLECTED: &str = "collected";
const VOID: &str = "void";
const SIGNALLED: &str = "signalled ";

/// Who runs what. It holds no arguments, as they may be secret.
#[derive(Clone, Serialize, Deserialize)]
pub struct JobInfo {
    version: u8,
    pub jid: Jid,
    pub id: String,
    pub function: String,
    pub started_by: String,
    pub process: Process,
    boot_id: String,
    /// logind will end this process when the login ends.
    dies_at_logout: bool,
    /// Microseconds since the epoch.
    pub start_time: i64,
}

impl JobInfo {
    /// In Salt's words.
    pub fn describe(&self) -> String {
        let start = jiff::Timestamp::from_microsecond(self.start_time).unwrap_or_default();
        format!(
            "The function \"{}\" is running as PID {} and was started at {} with jid {}",
            self.function,
            self.process.pid,
            start.strftime("%Y, %b %d %H:%M:%S%.6f"),
            self.jid,
        )
    }

    pub fn of_this_process(jid: &Jid, id: &str, function: &str, started_by: &str) -> Self {
        Self {
            version: FORMAT_VERSION,
            jid: jid.clone(),
            id: id.to_owned(),
            function: function.to_owned(),
            started_by: started_by.to_owned(),
            process: Process::this(),
            boot_id: procfs::boot_id(),
            dies_at_logout: super::logind::ends_this_process_at_logout(),
            start_time: jiff::Timestamp::now().as_microsecond(),
        }
    }
}

/// What a record says of a job that no worker holds.
pub enum PastRun {
    NotStarted,
    Replied(Reply),
    Gone(Gone),
}

pub struct JobRecord {
    dir: PathBuf,
    /// Open, so that socket paths can go through it and stay under their length limit.
    dir_handle: File,
    key: String,
    file: File,
}

impl JobRecord {
    pub fn open(jobs_dir: &Path, jid: &Jid, id: &str) -> io::Result<Self> {
        let key = format!("{jid}@{:.12}", Digest::of(id.as_bytes()).to_string());
        Self::open_key(jobs_dir, key)
    }

    fn open_key(dir: &Path, key: String) -> io::Result<Self> {
        let mut options = OpenOptions::new();
        options.read(true).append(true).create(true).mode(0o600);
        Ok(Self {
            file: options.open(dir.join(format!("{key}.job")))?,
            dir_handle: File::open(dir)?,
            dir: dir.to_owned(),
            key,
        })
    }

    /// Takes the job, unless another process has it.
    pub fn try_own(&self) -> io::Result<bool> {
        match self.file.try_lock() {
            Ok(()) => Ok(true),
            Err(TryLockError::WouldBlock) => Ok(false),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    pub fn wait_to_own(&self) -> io::Result<()> {
        self.file.lock()
    }

    pub fn release(&self) -> io::Result<()> {
        self.file.unlock()
    }

    pub fn past(&self) -> io::Result<PastRun> {
        let text = self.text()?;
        // With no whole first line, the write failed, and the work waits for that write.
        let Some((first, marks)) = text.split_once('\n') else {
            return Ok(PastRun::NotStarted);
        };
        if first == VOID {
            return Ok(PastRun::Gone(Gone::NeverStarted));
        }
        if let Some(reply) = self.stored_reply() {
            return Ok(PastRun::Replied(reply));
        }
        let info = serde_json::from_str::<JobInfo>(first).ok();
        let signal = marks
            .lines()
            .rev()
            .find_map(|line| line.strip_prefix(SIGNALLED)?.parse().ok());
        Ok(PastRun::Gone(match (info, signal) {
            _ if marks.lines().any(|line| line == COLLECTED) => Gone::Collected,
            (_, Some(signal)) => Gone::Signalled(signal),
            (Some(info), _) if info.boot_id != procfs::boot_id() => Gone::Rebooted,
            (Some(info), _) if info.dies_at_logout => Gone::KilledAtLogout,
            _ => Gone::Killed,
        }))
    }

    /// Returns once the start is on disk.
    pub fn mark_started(&self, info: &JobInfo) -> io::Result<()> {
        self.begin_with(&serde_json::to_string(info)?)
    }

    /// Makes sure that a request still on its way cannot start the job.
    pub fn mark_void(&self) -> io::Result<()> {
        self.begin_with(VOID)
    }

    pub fn mark_signalled(&self, signal: i32) -> io::Result<()> {
        (&self.file).write_all(format!("{SIGNALLED}{signal}\n").as_bytes())
    }

    pub fn mark_collected(&self) -> io::Result<()> {
        (&self.file).write_all(format!("{COLLECTED}\n").as_bytes())?;
        remove_if_there(&self.path("reply"))
    }

    /// Stores the reply whole or not at all. [`JobRecord::sync_reply`] makes it survive a crash.
    pub fn store_reply(&self, reply: &Reply) -> io::Result<()> {
        let mut file = tempfile::Builder::new()
            .prefix(".reply")
            .tempfile_in(&self.dir)?;
        file.write_all(&[FORMAT_VERSION])?;
        file.write_all(&rsalt_wire::encode(reply).map_err(io::Error::other)?)?;
        file.persist(self.path("reply"))?;
        Ok(())
    }

    pub fn sync_reply(&self) -> io::Result<()> {
        File::open(self.path("reply"))?.sync_all()?;
        self.dir_handle.sync_all()
    }

    pub fn listen(&self) -> io::Result<UnixListener> {
        self.remove_socket()?;
        UnixListener::bind(self.socket_path())
    }

    pub fn connect(&self) -> io::Result<UnixStream> {
        UnixStream::connect(self.socket_path())
    }

    pub fn remove_socket(&self) -> io::Result<()> {
        remove_if_there(&self.path("sock"))
    }

    fn begin_with(&self, line: &str) -> io::Result<()> {
        self.file.set_len(0)?;
        let written = (&self.file)
            .write_all(format!("{line}\n").as_bytes())
            .and_then(|()| self.file.sync_data())
            .and_then(|()| self.dir_handle.sync_all());
        // The caller will say that nothing ran, so the record must agree.
        written.inspect_err(|_| drop(self.file.set_len(0)))
    }

    fn text(&self) -> io::Result<String> {
        let mut bytes = Vec::new();
        (&self.file).rewind()?;
        (&self.file).read_to_end(&mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    fn stored_reply(&self) -> Option<Reply> {
        match fs::read(self.path("reply")).ok()?.as_slice() {
            [FORMAT_VERSION, frame @ ..] => rsalt_wire::read_frame(&mut &*frame).ok(),
            _ => None,
        }
    }

    fn path(&self, extension: &str) -> PathBuf {
        self.dir.join(format!("{}.{extension}", self.key))
    }

    fn socket_path(&self) -> PathBuf {
        const MAX_SOCKET_PATH: usize = 107;
        match self.path("sock") {
            path if path.as_os_str().len() <= MAX_SOCKET_PATH => path,
            _ => format!(
                "/proc/self/fd/{}/{}.sock",
                self.dir_handle.as_raw_fd(),
                self.key
            )
            .into(),
        }
    }
}

/// The jobs whose work is going on now.
pub fn running(jobs_dir: &Path) -> Vec<(JobInfo, JobRecord)> {
    let boot_id = procfs::boot_id();
    let live = |entry: fs::DirEntry| {
        let key = entry
            .file_name()
            .to_str()?
            .strip_suffix(".sock")?
            .to_owned();
        let record = JobRecord::open_key(jobs_dir, key).ok()?;
        let info: JobInfo = serde_json::from_str(record.text().ok()?.lines().next()?).ok()?;
        let at_work = info.boot_id == boot_id && info.process.is_alive();
        (at_work && !record.path("reply").exists()).then_some((info, record))
    };
    let entries = fs::read_dir(jobs_dir).into_iter().flatten().flatten();
    let mut jobs = Vec::from_iter(entries.filter_map(live));
    jobs.sort_by_key(|(info, _)| info.start_time);
    jobs
}

/// Removes what is past its time, at most once a day.
pub fn prune(jobs_dir: &Path) -> io::Result<()> {
    let age = |path: &Path| {
        fs::symlink_metadata(path)
            .ok()?
            .modified()
            .ok()?
            .elapsed()
            .ok()
    };
    let last_pruned = jobs_dir.join("pruned");
    if age(&last_pruned).is_some_and(|age| age < PRUNE_EVERY) {
        return Ok(());
    }
    fs::write(last_pruned, "\n")?;
    let at_work = Vec::from_iter(running(jobs_dir).into_iter().map(|(_, record)| record.key));
    for entry in fs::read_dir(jobs_dir)? {
        let path = entry?.path();
        let key = path.file_stem().unwrap_or_default();
        // A long job's reply is younger than its record, and needs the record.
        let is_old = |path: &Path| age(path).is_none_or(|age| age > KEEP);
        let is_expired =
            age(&path).is_some() && is_old(&path) && is_old(&path.with_extension("reply"));
        if is_expired && !at_work.iter().any(|live| **live == *key) {
            remove_if_there(&path)?;
        }
    }
    Ok(())
}

fn remove_if_there(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
        _ => Ok(()),
    }
}
