//! Drops families that are past their time, and gets a store on a full disk going again.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use rusqlite::{Connection, TransactionBehavior, named_params};

use super::claim::is_held;
use super::{Store, connect};

/// As long as hosts keep a result that was not collected.
const KEEP_UNFINISHED: Duration = Duration::from_secs(30 * 24 * 3600);
/// So that one run never pays for a long backlog, and one deletion fits in the reserve.
const FAMILIES_AT_ONCE: usize = 50;
/// Deleting takes room too. This much is set aside for it, on a disk with four times as much free.
const RESERVE: u64 = 2 << 20;

const EXPIRED_FAMILIES: &str = "
    SELECT DISTINCT family FROM jobs AS old WHERE started < :recent AND NOT EXISTS (
        SELECT 1 FROM jobs AS member WHERE member.family = old.family AND (
            coalesce(ended, started) >= :recent
            OR jid IN (SELECT jid FROM events WHERE owed != 0)
            OR (coalesce(ended, started) >= :collectable OR boot = :boot AND uptime >= :collectable_uptime)
                AND (ended IS NULL OR EXISTS (SELECT 1 FROM hosts WHERE jid = member.jid AND open))))";

/// The id of this boot and the seconds since, which setting the clock does not change.
pub(super) fn uptime() -> Option<(String, i64)> {
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    let uptime = fs::read_to_string("/proc/uptime").ok()?;
    let seconds = uptime.split('.').next()?.parse().ok()?;
    Some((boot.trim().to_owned(), seconds))
}

/// Drops some families whose members all ended longer ago than `keep`, and returns how many.
pub(super) fn prune(db: &Connection, store: &Path, keep: Duration) -> rusqlite::Result<usize> {
    let now = Timestamp::now().as_microsecond();
    let ago =
        |span: Duration| now.saturating_sub(i64::try_from(span.as_micros()).unwrap_or(i64::MAX));
    // Preparing the search costs more than seeing that there is nothing old.
    let mut any_old = db.prepare_cached("SELECT 1 FROM jobs WHERE started < ?")?;
    if !any_old.exists([ago(keep)])? {
        return Ok(0);
    }
    let (boot, seconds) = uptime().unzip();
    let mut search = db.prepare_cached(EXPIRED_FAMILIES)?;
    let limits = named_params! {
        ":recent": ago(keep),
        ":collectable": ago(KEEP_UNFINISHED),
        ":boot": boot,
        ":collectable_uptime": seconds.map(|now| now - KEEP_UNFINISHED.as_secs().cast_signed()),
    };
    let mut members = db.prepare_cached("SELECT jid FROM jobs WHERE family = ?")?;
    let mut idle = Vec::new();
    for family in search.query_map(limits, |row| row.get::<_, String>(0))? {
        let family = family?;
        let jids = members.query_map([&family], |row| row.get(0))?;
        let jids = jids.collect::<rusqlite::Result<Vec<String>>>()?;
        if !jids.iter().any(|jid| is_held(store, jid)) {
            idle.push(family);
        }
        if idle.len() == FAMILIES_AT_ONCE {
            break;
        }
    }
    for family in &idle {
        db.prepare_cached("DELETE FROM jobs WHERE family = ?")?
            .execute([family])?;
    }
    Ok(idle.len())
}

impl Store {
    /// Frees the reserve, drops all that is past its time, and gives the room back to the disk.
    /// It blocks.
    pub fn make_room(&self, keep: Option<Duration>) {
        let path = &self.0.path;
        free_reserve(path);
        let made = connect(path).and_then(|mut db| {
            // A checkpoint before the deletions could spend the reserve on growing the file.
            db.pragma_update(None, "wal_autocheckpoint", 0)?;
            if let Some(keep) = keep {
                until_done(&mut db, |db| Ok(prune(db, path, keep)? > 0))?;
            }
            until_done(&mut db, shrink)?;
            checkpoint(&db)
        });
        if let Err(error) = made {
            log::info!("cannot make room in {}: {error}", path.display());
        }
    }
}

/// Commits `step` for as long as it gets somewhere. The log is emptied when it fills the disk.
fn until_done(
    db: &mut Connection,
    step: impl Fn(&Connection) -> rusqlite::Result<bool>,
) -> rusqlite::Result<()> {
    let commit = |db: &mut Connection| {
        let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let got_further = step(&transaction)?;
        transaction.commit().map(|()| got_further)
    };
    while commit(db).or_else(|_| checkpoint(db).and_then(|()| commit(db)))? {}
    Ok(())
}

/// A store that began as format 1 does not shrink, and reuses its free pages instead.
fn shrink(db: &Connection) -> rusqlite::Result<bool> {
    let free = || db.pragma_query_value(None, "freelist_count", |row| row.get::<_, i64>(0));
    let before = free()?;
    db.pragma(None, "incremental_vacuum", 128, |_| Ok(()))?;
    Ok(free()? < before)
}

fn checkpoint(db: &Connection) -> rusqlite::Result<()> {
    db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()))
}

pub(super) fn set_reserve_aside(store: &Path) -> io::Result<()> {
    let path = reserve(store);
    if path.exists() {
        return Ok(());
    }
    let disk = rustix::fs::statvfs(store)?;
    if disk.f_bavail.saturating_mul(disk.f_frsize) >= 4 * RESERVE {
        let mut options = File::options();
        let file = options.append(true).create(true).mode(0o600).open(path)?;
        rustix::fs::fallocate(&file, rustix::fs::FallocateFlags::empty(), 0, RESERVE)?;
    }
    Ok(())
}

/// Returns whether there was one.
pub(super) fn free_reserve(store: &Path) -> bool {
    fs::remove_file(reserve(store)).is_ok()
}

fn reserve(store: &Path) -> PathBuf {
    store.with_file_name("jobs.reserve")
}
