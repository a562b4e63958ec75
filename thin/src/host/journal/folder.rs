//! The folder of a host's journals: their names, their limits, and what is left of one that goes.

#![allow(clippy::disallowed_methods, reason = "files of the state folder")]

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rsalt_tree::Digest;
use rsalt_wire::Jid;

use super::entry::Entry;
use crate::host::state_dir;

pub const NAME: &str = "undo-1";
const DAY: Duration = Duration::from_secs(24 * 3600);
pub const KEPT_DAYS: u32 = 14;
/// How long the empty file that tells of a journal's end stays.
const REMEMBERED_DAYS: u32 = 90;
pub const TOTAL_LIMIT: u64 = 500 << 20;
pub const CHANGE_LIMIT: u64 = 50 << 20;
/// Of the disk, so much or a hundredth stays free for the change itself.
const HEADROOM: u64 = 64 << 20;

// The endings of a job's files. All but the first are empty.
pub const LOG: &str = "log";
pub const EXPIRED: &str = "expired";
pub const EVICTED: &str = "evicted";
/// The job was told to keep no journal.
pub const OFF: &str = "off";
/// A change went ahead of which not even a note could be written.
pub const INCOMPLETE: &str = "incomplete";

/// One machine can stand in a roster twice, so the name holds the roster id.
pub fn path_of(state_dir: &Path, jid: &Jid, id: &str, ending: &str) -> PathBuf {
    let id = Digest::of(id.as_bytes()).to_string();
    state_dir.join(format!("{NAME}/{jid}@{id:.12}.{ending}"))
}

struct Stored {
    path: PathBuf,
    size: u64,
    age: Duration,
}

impl Stored {
    fn is_log(&self) -> bool {
        self.path.extension().is_some_and(|it| it == LOG)
    }

    /// Whether its job runs, an undo reads it, or a rollback may yet need it.
    fn is_needed(&self) -> bool {
        let Ok(file) = File::open(&self.path) else {
            return false;
        };
        let mut head = String::new();
        let is_guarded = self.age < DAY
            && BufReader::new(&file).read_line(&mut head).is_ok()
            && matches!(
                serde_json::from_str(&head),
                Ok(Entry::Head { is_required: true })
            );
        is_guarded || matches!(file.try_lock_shared(), Err(fs::TryLockError::WouldBlock))
    }

    fn retire(&self, ending: &str) -> io::Result<()> {
        let note = self.path.with_extension(ending);
        fs::rename(&self.path, &note)?;
        File::create(note).map(drop)
    }
}

/// Oldest first.
fn list(folder: &Path) -> Vec<Stored> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut all = Vec::from_iter(entries.filter_map(|entry| {
        let meta = entry.metadata().ok()?;
        Some(Stored {
            path: entry.path(),
            size: meta.len(),
            age: meta.modified().ok()?.elapsed().unwrap_or_default(),
        })
    }));
    all.sort_by_key(|it| std::cmp::Reverse(it.age));
    all
}

pub fn has_expired(log: &Path) -> bool {
    let written = log.metadata().and_then(|meta| meta.modified());
    written.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > DAY * KEPT_DAYS))
}

/// Removes what has outlived its time. What fails is tried again by the next run.
pub fn prune(state_dir: &Path) {
    if !state_dir::is_private(state_dir) {
        return;
    }
    for stored in list(&state_dir.join(NAME)) {
        let _ = match stored.is_log() {
            true if stored.age > DAY * KEPT_DAYS && !stored.is_needed() => stored.retire(EXPIRED),
            false if stored.age > DAY * REMEMBERED_DAYS => fs::remove_file(&stored.path),
            _ => continue,
        };
    }
}

/// The size of all journals but `own`.
pub fn size_of_others(own: &Path) -> u64 {
    let all = list(own.parent().unwrap_or(own));
    all.iter()
        .filter(|it| it.path != own)
        .map(|it| it.size)
        .sum()
}

/// Evicts the oldest journals until `wanted` more bytes fit, but none if that would not do. `used`
/// is the size of all. Returns how much has gone.
pub fn make_room(own: &Path, used: u64, wanted: u64) -> io::Result<u64> {
    let disk = rustix::fs::statvfs(own)?;
    let headroom = HEADROOM.min(disk.f_blocks.saturating_mul(disk.f_frsize) / 100);
    let free = disk.f_bavail.saturating_mul(disk.f_frsize);
    // Some file systems tell no size.
    let over_disk = if disk.f_blocks == 0 {
        0
    } else {
        (wanted + headroom).saturating_sub(free)
    };
    let over_limit = (used + wanted).saturating_sub(TOTAL_LIMIT);
    let lacking = over_disk.max(over_limit);
    if lacking == 0 {
        return Ok(0);
    }
    let (mut chosen, mut freed) = (Vec::new(), 0);
    for stored in list(own.parent().unwrap_or(own)) {
        if freed < lacking && stored.is_log() && stored.path != own && !stored.is_needed() {
            freed += stored.size;
            chosen.push(stored);
        }
    }
    if freed < lacking {
        return Err(io::Error::other(match over_disk > over_limit {
            true => "the disk of the state folder has no room for it".to_owned(),
            false => format!(
                "the journals would pass their limit of {} MB",
                TOTAL_LIMIT >> 20
            ),
        }));
    }
    chosen.iter().try_for_each(|it| it.retire(EVICTED))?;
    Ok(freed)
}
