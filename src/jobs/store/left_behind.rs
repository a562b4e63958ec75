//! A site's own store, once `job_store` names a shared one: its owner is told until it is imported.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Once;

/// It names the shared store, and is newer than all that the import read.
const NOTE: &str = "jobs.imported";

pub fn store_in(cachedir: &Path) -> PathBuf {
    cachedir.join("jobs.sqlite")
}

pub fn note_import(cachedir: &Path, place: &str) {
    if let Err(error) = fs::write(cachedir.join(NOTE), place) {
        log::warn!(
            "the import was not noted in {}: {error}",
            cachedir.display()
        );
    }
}

pub fn warn_unless_imported(cachedir: &Path, place: &str) {
    static WARNING: Once = Once::new();
    let written = |name| fs::metadata(cachedir.join(name)).ok()?.modified().ok();
    let Some(stored) = written("jobs.sqlite") else {
        return;
    };
    let is_imported = written(NOTE) >= written("jobs.sqlite-wal").max(Some(stored))
        && fs::read_to_string(cachedir.join(NOTE)).is_ok_and(|noted| noted == place);
    if !is_imported && !super::sqlite::export::is_empty(&store_in(cachedir)) {
        WARNING.call_once(|| {
            log::warn!(
                "The jobs and history in {} are not in the shared store. Run `rsalt-run jobs.import`, or move that file away",
                store_in(cachedir).display()
            );
        });
    }
}
