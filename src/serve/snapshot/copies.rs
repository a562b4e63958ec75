//! Takes a private copy of each file of a listed tree, reading only those that changed.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Seek};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rsalt_tree::{Digest, Found, Listing, stamp};
use tempfile::NamedTempFile;

use super::index::{Index, Known, Record};
use super::{FrozenFile, Place, Tree};
use crate::model::Config;
use crate::serve::ServeError;

/// What copies of large files leave free, since the job store shares their disk.
const KEEP_FREE: u64 = 256 << 20;
const LARGE: u64 = 1 << 20;
/// How often a tree that is being written to is listed.
const TRIES: usize = 5;
/// File times are coarse: within this many seconds, a second write may leave the same stamp.
const SETTLES_IN: i64 = 2;

type Listings = Vec<(String, Listing)>;

/// The record of each file, by the stamp that it was listed with.
type Records = HashMap<Digest, Record>;

struct Wanted<'a> {
    found: &'a Found,
    stamp: Digest,
    is_copied: bool,
}

pub(super) fn freeze(
    config: &Config,
    list: impl Fn() -> Result<Listings, ServeError>,
) -> Result<Tree, ServeError> {
    let index = Index::of(config);
    let mut tries = 0;
    loop {
        tries += 1;
        let mut listings = list()?;
        // Where `cachedir` is within a root, each job would keep the copies of all before it.
        for (_, listing) in &mut listings {
            listing
                .files
                .retain(|_, found| !Index::owns(&found.location));
        }
        let wanted = wanted(config, &listings);
        let (records, lease) = match unchanged(&index, &wanted) {
            Some(known) => (known.records, known.lease),
            None => match update(&index, &wanted, tries < TRIES) {
                Some(updated) => updated,
                None => continue,
            },
        };
        let frozen = |found| frozen(&index, &records, found);
        let environments = listings
            .into_iter()
            .map(|(env, all)| (env, all.map(frozen)));
        return Ok(Tree {
            environments: environments.collect(),
            _lease: lease,
        });
    }
}

/// Each file once, the smallest first, so that what the bound leaves out is a few large ones.
fn wanted<'a>(config: &Config, listings: &'a Listings) -> Vec<Wanted<'a>> {
    let files = listings.iter().flat_map(|(_, all)| all.files.values());
    let by_stamp = HashMap::<_, _>::from_iter(files.map(|found| (found.stamp(), found)));
    let mut files = Vec::from_iter(by_stamp);
    files.sort_unstable_by_key(|(stamp, found)| (found.metadata.len(), *stamp));
    let mut room = config.settings.snapshot_max_size.saturating_mul(1 << 20);
    let git_cache = config.cachedir.join(crate::serve::git::FOLDER);
    let want = |(stamp, found): (Digest, &'a Found)| {
        // What was taken out of git is a private copy already.
        let is_copied = !found.location.starts_with(&git_cache) && found.metadata.len() <= room;
        room -= if is_copied { found.metadata.len() } else { 0 };
        Wanted {
            found,
            stamp,
            is_copied,
        }
    };
    files.into_iter().map(want).collect()
}

/// The last list, if it describes just these files and its copies are untouched.
fn unchanged(index: &Index, wanted: &[Wanted]) -> Option<Known> {
    let known = index.read();
    let is_known = |file: &Wanted| {
        let record = known.records.get(&file.stamp);
        record.is_some_and(|record| is_whole(index, record, file))
    };
    (known.records.len() == wanted.len() && wanted.iter().all(is_known)).then_some(known)
}

fn is_whole(index: &Index, record: &Record, file: &Wanted) -> bool {
    match file.is_copied {
        true => record.copy.is_some() && record.copy == stamp_of(&index.copy_of(record.digest)),
        false => record.copy.is_none(),
    }
}

/// `None` if a file changed since it was listed, and the tree may be listed again.
fn update(index: &Index, wanted: &[Wanted], may_relist: bool) -> Option<(Records, Option<File>)> {
    let lock = index.lock();
    let lock = lock.inspect_err(|error| log::info!("the state tree is not copied: {error}"));
    let known = index.read();
    let mut records = Records::new();
    for file in wanted {
        let copies = file.is_copied && lock.is_ok();
        let record = match known.records.get(&file.stamp) {
            Some(record) if is_whole(index, record, file) => Ok(Some(*record)),
            Some(record) if !copies || !has_room(index, file.found) => Ok(Some(Record {
                copy: None,
                ..*record
            })),
            _ => read(index, file, copies),
        };
        match record {
            Ok(Some(record)) => drop(records.insert(file.stamp, record)),
            Ok(None) if may_relist => return None,
            // It fails only the states that use it.
            Ok(None) | Err(_) => {}
        }
    }
    // A damaged copy that was made anew serves each file of that content.
    for record in records.values_mut().filter(|it| it.copy.is_some()) {
        record.copy = stamp_of(&index.copy_of(record.digest));
    }
    let Ok(_lock) = lock else {
        return Some((records, known.lease));
    };
    match index.write(records.values()) {
        Ok(lease) => {
            drop(known);
            if let Err(error) = index.sweep() {
                log::info!("old copies of the state tree were not removed: {error}");
            }
            Some((records, Some(lease)))
        }
        Err(error) => {
            // With no list to name them, another job could remove the copies.
            log::info!("the state tree is not copied: {error}");
            records.values_mut().for_each(|record| record.copy = None);
            Some((records, None))
        }
    }
}

/// `None` if it is no longer the file that was listed.
fn read(index: &Index, file: &Wanted, copies: bool) -> io::Result<Option<Record>> {
    let began = jiff::Timestamp::now().as_second();
    let mut origin = match File::open(&file.found.location) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        opened => opened?,
    };
    let copied = (copies && has_room(index, file.found)).then(|| copy(index, &mut origin));
    let (digest, copy) = match copied {
        Some(Ok(digest)) => (digest, stamp_of(&index.copy_of(digest))),
        _ => {
            origin.rewind()?;
            (Digest::of_reader(&origin)?, None)
        }
    };
    let is_settled = began - file.found.metadata.ctime() > SETTLES_IN;
    let record = Record {
        origin: is_settled.then_some(file.stamp),
        digest,
        copy,
    };
    Ok((stamp(&origin.metadata()?) == file.stamp).then_some(record))
}

fn copy(index: &Index, origin: &mut File) -> io::Result<Digest> {
    let mut draft = NamedTempFile::new_in(index.files())?;
    io::copy(origin, draft.as_file_mut())?;
    draft.rewind()?;
    let digest = Digest::of_reader(&draft)?;
    // To replace a sound copy would change it under the jobs that use it.
    let place = index.copy_of(digest);
    if File::open(&place).and_then(Digest::of_reader).ok() != Some(digest) {
        draft.persist(place)?;
    }
    Ok(digest)
}

fn has_room(index: &Index, found: &Found) -> bool {
    let size = found.metadata.len();
    let is_free = |disk: rustix::fs::StatVfs| disk.f_bavail * disk.f_frsize > size + KEEP_FREE;
    size < LARGE || rustix::fs::statvfs(index.files()).is_ok_and(is_free)
}

fn stamp_of(path: &Path) -> Option<Digest> {
    fs::metadata(path).ok().as_ref().map(stamp)
}

fn frozen(index: &Index, records: &Records, found: Found) -> FrozenFile {
    let listed = found.stamp();
    let record = records.get(&listed);
    let copy = record.and_then(|record| Some((index.copy_of(record.digest), record.copy?)));
    let (location, stamp) = copy.unwrap_or_else(|| (found.location.clone(), listed));
    FrozenFile {
        digest: record.map_or(listed, |record| record.digest),
        origin: found.location,
        size: found.metadata.len(),
        mode: found.metadata.mode() & 0o7777,
        identity: (found.metadata.dev(), found.metadata.ino()),
        place: Place::Disk(location, stamp),
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use rsalt_sls::Files;
    use tempfile::TempDir;

    use super::*;
    use crate::serve::Snapshot;

    fn site(max_mib: i64) -> (TempDir, Arc<Config>) {
        let top = tempfile::tempdir().unwrap();
        fs::create_dir_all(top.path().join("srv/salt")).unwrap();
        let config = Config::under(top.path()).with("snapshot_max_size", max_mib);
        (top, Arc::new(config))
    }

    fn text(snapshot: &Snapshot, path: &str) -> String {
        match snapshot.read("base", path) {
            Ok(bytes) => String::from_utf8(bytes.unwrap()).unwrap(),
            Err(error) => error.to_string(),
        }
    }

    fn copies(config: &Config) -> Vec<String> {
        let files = fs::read_dir(Index::of(config).files()).unwrap();
        let mut texts =
            Vec::from_iter(files.map(|it| fs::read_to_string(it.unwrap().path()).unwrap()));
        texts.sort();
        texts
    }

    #[test]
    fn a_copy_stays_while_a_job_uses_it_and_no_longer() {
        let (top, config) = site(1);
        let file = top.path().join("srv/salt/a");
        let version = |content: &str| {
            fs::write(&file, content).unwrap();
            let snapshot = Snapshot::new(&config);
            assert_eq!(text(&snapshot, "a"), content);
            snapshot
        };
        let first = version("one");
        drop(version("two"));
        assert_eq!(text(&first, "a"), "one");
        drop(version("six"));
        assert_eq!(copies(&config), ["one", "six"]);
        drop(first);
        version("ten");
        assert_eq!(copies(&config), ["ten"]);
    }

    #[test]
    fn a_cache_within_the_tree_is_not_copied_into_itself() {
        let (top, config) = site(1);
        let mut config = Config::clone(&config);
        config.cachedir = top.path().join("srv/salt/cache");
        let config = Arc::new(config);
        for content in ["one", "two", "six"] {
            fs::write(top.path().join("srv/salt/a"), content).unwrap();
            assert_eq!(text(&Snapshot::new(&config), "a"), content);
            assert_eq!(copies(&config), [content]);
        }
    }

    #[test]
    fn a_known_file_is_not_read_again_until_it_or_its_copy_changes() {
        let (top, config) = site(1);
        let file = top.path().join("srv/salt/a");
        fs::write(&file, "one").unwrap();
        let index = Index::of(&config);
        // A record that says otherwise than the file shows whether the file is read.
        let plant = || {
            let _lock = index.lock().unwrap();
            let digest = Digest::of(b"old");
            fs::write(index.copy_of(digest), "old").unwrap();
            let record = Record {
                origin: stamp_of(&file),
                digest,
                copy: stamp_of(&index.copy_of(digest)),
            };
            index.write([record].iter()).unwrap();
            assert_eq!(text(&Snapshot::new(&config), "a"), "old");
            index.copy_of(digest)
        };
        fs::write(plant(), "").unwrap();
        assert_eq!(text(&Snapshot::new(&config), "a"), "one");

        plant();
        let before = fs::metadata(&file).unwrap();
        while stamp_of(&file) == Some(stamp(&before)) {
            fs::write(&file, "two").unwrap();
            let edited = File::open(&file).unwrap();
            edited.set_modified(before.modified().unwrap()).unwrap();
        }
        assert_eq!(text(&Snapshot::new(&config), "a"), "two");
    }

    #[test]
    fn what_is_past_the_bound_is_served_in_place_until_it_changes() {
        let (top, config) = site(1);
        let large = top.path().join("srv/salt/large");
        fs::write(top.path().join("srv/salt/small"), "small").unwrap();
        fs::write(&large, "x".repeat(1 << 20)).unwrap();
        let snapshot = Snapshot::new(&config);
        assert_eq!(text(&snapshot, "large").len(), 1 << 20);
        assert_eq!(copies(&config), ["small"]);
        fs::write(&large, "new").unwrap();
        assert!(text(&snapshot, "large").ends_with("large: it changed during the job"));
    }
}
