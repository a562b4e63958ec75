//! Bounds the file cache. All here may fail in silence: it only frees space, and a file that is
//! dropped too soon is fetched again.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::time::Duration;

use rsalt_tree::{Digest, Manifest};

use super::{FileCache, PART_PREFIX};
use crate::host::fs::walk;

/// How long the files of other jobs stay after their last use, and how much of them.
const KEEP_UNUSED: Duration = Duration::from_secs(7 * 24 * 3600);
const MAX_UNUSED: u64 = 1 << 30;
/// Of a larger file, only the latest version stays.
const LARGE: u64 = 256 << 10;
/// A link from a large file's name to its latest content.
const LATEST_PREFIX: &str = "latest-";

impl FileCache {
    /// Runs before a download. A state will copy what comes, so it needs the room twice.
    pub fn make_room(&self, needed: u64, manifest: &Manifest) {
        let Some(folder) = self.folder() else { return };
        remove_abandoned_parts(&folder);
        let is_short = || {
            let free = rustix::fs::statvfs(&folder)
                .map(|disk| disk.f_bavail.saturating_mul(disk.f_frsize));
            free.is_ok_and(|free| free < needed.saturating_mul(2))
        };
        if is_short() {
            let oldest_first = unused(&folder, &listed(manifest)).into_iter().rev();
            let names = self.names();
            for file in oldest_first.take_while(|_| is_short()) {
                names.remove(&file.path);
            }
        }
    }

    /// Runs after a job, and spares the files of its manifest.
    pub fn trim(&self, digest: Digest, manifest: &Manifest) {
        let folder = self
            .folder()
            .filter(|_| self.has_grown.load(Ordering::Relaxed));
        let Some(folder) = folder else { return };
        let mut listed = listed(manifest);
        listed.insert(digest.to_string());
        let names = self.names();
        remove_earlier_versions(&folder, manifest, &listed, &names);
        let mut kept = 0;
        for file in unused(&folder, &listed) {
            if file.age > KEEP_UNUSED || kept + file.size > MAX_UNUSED {
                names.remove(&file.path);
            } else {
                kept += file.size;
            }
        }
        for (_, link) in entries(&folder).filter(|(name, _)| name.starts_with(LATEST_PREFIX)) {
            if !link.exists() {
                let _ = fs::remove_file(link);
            }
        }
    }

    /// Also drops the old copies that are no link to a cached file, such as rendered templates.
    fn names(&self) -> Names {
        let mut names = Names::default();
        let listed = self.named_folder().and_then(|it| walk(it, None).ok());
        for file in listed.into_iter().flatten().filter(|it| it.meta.is_file()) {
            let age = file.meta.modified().ok().and_then(|it| it.elapsed().ok());
            if file.meta.nlink() > 1 {
                names.0.entry(file.meta.ino()).or_default().push(file.path);
            } else if age.is_some_and(|age| age > KEEP_UNUSED) {
                let _ = fs::remove_file(file.path);
            }
        }
        names
    }
}

/// The links that give cached files their own names, by inode.
#[derive(Default)]
struct Names(HashMap<u64, Vec<PathBuf>>);

impl Names {
    /// A file frees its room only once its names are gone too.
    fn remove(&self, cached: &Path) {
        let names = cached.metadata().ok().and_then(|it| self.0.get(&it.ino()));
        for name in names.into_iter().flatten() {
            let _ = fs::remove_file(name);
        }
        let _ = fs::remove_file(cached);
    }
}

struct UnusedFile {
    path: PathBuf,
    size: u64,
    age: Duration,
}

fn entries(folder: &Path) -> impl Iterator<Item = (String, PathBuf)> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| {
        (
            entry.file_name().to_string_lossy().into_owned(),
            entry.path(),
        )
    })
}

fn listed(manifest: &Manifest) -> HashSet<String> {
    let entries = manifest
        .environments
        .iter()
        .flat_map(|env| env.files.values());
    entries
        .filter_map(|entry| Some(entry.content.key()?.to_string()))
        .collect()
}

/// The latest used come first.
fn unused(folder: &Path, listed: &HashSet<String>) -> Vec<UnusedFile> {
    let describe = |(name, path): (String, PathBuf)| {
        if listed.contains(&name) || name.starts_with(PART_PREFIX) {
            return None;
        }
        let file = path.symlink_metadata().ok().filter(|file| file.is_file())?;
        let (size, used) = (file.len(), file.modified().ok()?);
        let age = used.elapsed().unwrap_or_default();
        Some((Reverse(used), UnusedFile { path, size, age }))
    };
    let mut files = Vec::from_iter(entries(folder).filter_map(describe));
    files.sort_by_key(|(used, _)| *used);
    files.into_iter().map(|(_, file)| file).collect()
}

fn remove_abandoned_parts(folder: &Path) {
    // An empty one may be so new that its writer has yet to lock it.
    let is_abandoned =
        |file: File| file.metadata().is_ok_and(|file| file.len() > 0) && file.try_lock().is_ok();
    for (name, path) in entries(folder) {
        if name.starts_with(PART_PREFIX) && File::open(&path).is_ok_and(is_abandoned) {
            let _ = fs::remove_file(path);
        }
    }
}

fn remove_earlier_versions(
    folder: &Path,
    manifest: &Manifest,
    listed: &HashSet<String>,
    names: &Names,
) {
    for env in &manifest.environments {
        for (path, entry) in env.files.iter().filter(|(_, entry)| entry.size > LARGE) {
            let Some(key) = entry.content.key() else {
                continue;
            };
            let name = Digest::of(format!("{}:{path}", env.name).as_bytes());
            let link = folder.join(format!("{LATEST_PREFIX}{name}"));
            if let Ok(earlier) = fs::read_link(&link)
                && let Some(earlier) = earlier.file_name()
                && !listed.contains(&*earlier.to_string_lossy())
            {
                names.remove(&folder.join(earlier));
            }
            let _ = fs::remove_file(&link);
            let _ = symlink(key.to_string(), link);
        }
    }
}
