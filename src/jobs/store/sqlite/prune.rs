//! Drops families that are past their time, and gets a store on a full disk going again.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use rusqlite::{Connection, TransactionBehavior, named_params};

use super::claim::is_held;
use super::{Sqlite, connect, history};
use crate::jobs::store::{KEEP_UNDOABLE, KEEP_UNFINISHED};

/// So that one run never pays for a long backlog, and one deletion fits in the reserve.
const FAMILIES_AT_ONCE: usize = 50;
/// Each may be on pages of its own in two indexes.
const CHANGES_AT_ONCE: i64 = 100;
/// Deleting takes room too. This much is set aside for it, on a disk with four times as much free.
const RESERVE: u64 = 2 << 20;

const EXPIRED_FAMILIES: &str = "
    SELECT DISTINCT clan FROM jobs AS old WHERE started < :recent AND NOT EXISTS (
        SELECT 1 FROM jobs AS member WHERE member.clan = old.clan AND (
            coalesce(ended, started) >= :recent
            OR coalesce(ended, started) >= :undoable
                AND EXISTS (SELECT 1 FROM hosts WHERE jid = member.jid AND journal_at IS NOT NULL)
            OR plan IS NOT NULL AND started >= :plans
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
    let families = expired(db, store, keep)?;
    for family in &families {
        db.prepare_cached("DELETE FROM jobs WHERE clan = ?")?
            .execute([family])?;
    }
    Ok(families.len())
}

fn expired(db: &Connection, store: &Path, keep: Duration) -> rusqlite::Result<Vec<String>> {
    let now = Timestamp::now().as_microsecond();
    let ago =
        |span: Duration| now.saturating_sub(i64::try_from(span.as_micros()).unwrap_or(i64::MAX));
    // Preparing the search costs more than seeing that there is nothing old.
    let mut any_old = db.prepare_cached("SELECT 1 FROM jobs WHERE started < ?")?;
    if !any_old.exists([ago(keep)])? {
        return Ok(Vec::new());
    }
    let (boot, seconds) = uptime().unzip();
    let mut search = db.prepare_cached(EXPIRED_FAMILIES)?;
    let limits = named_params! {
        ":recent": ago(keep),
        ":plans": ago(crate::model::PLAN_LIFE),
        ":collectable": ago(KEEP_UNFINISHED),
        ":undoable": ago(KEEP_UNDOABLE),
        ":boot": boot,
        ":collectable_uptime": seconds.map(|now| now - KEEP_UNFINISHED.as_secs().cast_signed()),
    };
    let mut members = db.prepare_cached("SELECT jid FROM jobs WHERE clan = ?")?;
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
    Ok(idle)
}

/// Drops all that is past its time, and gives the room back to the disk. It blocks.
pub(super) fn make_room(store: &Sqlite, keep: Option<Duration>, horizon: Option<i64>) {
    let path = &store.path;
    // While the reserve is free, another controller's job could take its room.
    let may_gain = store.read(|db| {
        let sql =
            "SELECT auto_vacuum AND freelist_count FROM pragma_auto_vacuum, pragma_freelist_count";
        let may_shrink: bool = db.query_row(sql, [], |row| row.get(0))?;
        let jobs = keep.map(|keep| expired(db, path, keep)).transpose()?;
        let has_changes = horizon.map_or(Ok(false), |it| history::has_older(db, it))?;
        Ok(may_shrink || has_changes || jobs.is_some_and(|it| !it.is_empty()))
    });
    if matches!(may_gain, Ok(false)) {
        return;
    }
    free_reserve(path);
    let pruned = prune_all(path, keep, horizon).unwrap_or_else(|error| {
        log::info!("cannot make room in {}: {error}", path.display());
        false
    });
    // Jobs that ate the reserve would leave no room to prune them later.
    let _ = take_reserve(path, |free| if pruned { free / 2 } else { free });
}

/// Returns whether there was anything to drop.
fn prune_all(store: &Path, keep: Option<Duration>, horizon: Option<i64>) -> rusqlite::Result<bool> {
    let mut db = connect(store)?;
    // A checkpoint before the deletions could spend the reserve on growing the file.
    db.pragma_update(None, "wal_autocheckpoint", 0)?;
    let mut pruned = false;
    if let Some(keep) = keep {
        pruned |= until_done(&mut db, |db| Ok(prune(db, store, keep)? > 0))?;
    }
    if let Some(before) = horizon {
        for step in [history::drop_oldest, history::drop_unused] {
            pruned |= until_done(&mut db, |db| Ok(step(db, before, CHANGES_AT_ONCE)? > 0))?;
        }
    }
    let shrunk = until_done(&mut db, shrink)?;
    if pruned || shrunk {
        checkpoint(&db)?;
    }
    Ok(pruned || shrunk)
}

/// Commits `step` for as long as it gets somewhere, and returns whether it did. The log is emptied
/// when it fills the disk.
fn until_done(
    db: &mut Connection,
    step: impl Fn(&Connection) -> rusqlite::Result<bool>,
) -> rusqlite::Result<bool> {
    let commit = |db: &mut Connection| {
        let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let got_further = step(&transaction)?;
        transaction.commit().map(|()| got_further)
    };
    let mut got_anywhere = false;
    while commit(db).or_else(|_| checkpoint(db).and_then(|()| commit(db)))? {
        got_anywhere = true;
    }
    Ok(got_anywhere)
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

pub(super) fn top_up_reserve(store: &Path) -> io::Result<()> {
    if fs::metadata(reserve(store)).is_ok_and(|file| file.len() >= RESERVE) {
        return Ok(());
    }
    take_reserve(store, |free| if free >= 4 * RESERVE { RESERVE } else { 0 })
}

/// `share` says how much of the disk's free bytes may be taken.
pub(super) fn take_reserve(store: &Path, share: impl Fn(u64) -> u64) -> io::Result<()> {
    let disk = rustix::fs::statvfs(store)?;
    let size = RESERVE.min(share(disk.f_bavail.saturating_mul(disk.f_frsize)));
    if size > 0 {
        let mut options = File::options();
        let file = options
            .append(true)
            .create(true)
            .mode(0o600)
            .open(reserve(store))?;
        rustix::fs::fallocate(&file, rustix::fs::FallocateFlags::empty(), 0, size)?;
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
