//! What is known of a tree's files from the last job, in `cachedir/snapshot-1`:
//!
//! - `files/DIGEST` is a copy of some content.
//! - `lists/KEY` has a record for each file of the tree whose settings have that digest. A job
//!   holds a shared lock on the list that it uses. One that is replaced becomes `KEY.RANDOM`.
//! - `lock` is held while any of them is written or removed.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rsalt_tree::Digest;
use tempfile::NamedTempFile;

use crate::model::Config;
use crate::serve::make_private_dir;

/// The number in the name is the format's version.
const FOLDER: &str = "snapshot-1";
/// How long the copy of a tree that no job uses stays.
const KEEP_UNUSED: Duration = Duration::from_secs(7 * 24 * 3600);
/// Stands in a list for a stamp that there is none of.
const NO_STAMP: Digest = Digest([0; 32]);

pub struct Index {
    folder: PathBuf,
    list: PathBuf,
}

#[derive(Clone, Copy)]
pub struct Record {
    /// The original's stamp, unless it was written so lately that another write could go unseen.
    pub origin: Option<Digest>,
    pub digest: Digest,
    /// The copy's stamp.
    pub copy: Option<Digest>,
}

/// The records of a list by the stamps of their originals, and the lock that keeps their copies.
#[derive(Default)]
pub struct Known {
    pub records: HashMap<Digest, Record>,
    pub lease: Option<File>,
}

impl Index {
    pub fn of(config: &Config) -> Self {
        let remotes = config.settings.gitfs.get("remotes");
        let remotes = remotes.map(|it| it.to_string());
        let key = Digest::of(format!("{:?} {remotes:?}", config.file_roots).as_bytes());
        let folder = config.cachedir.join(FOLDER);
        Self {
            list: folder.join("lists").join(key.to_string()),
            folder,
        }
    }

    /// Whether this is a file of such a folder, by whatever path it was reached.
    pub fn owns(file: &Path) -> bool {
        let mut folders = file.ancestors().skip(1).take(2);
        folders.any(|folder| folder.ends_with(FOLDER) && folder.join("lists").is_dir())
    }

    pub fn files(&self) -> PathBuf {
        self.folder.join("files")
    }

    pub fn copy_of(&self, digest: Digest) -> PathBuf {
        self.files().join(digest.to_string())
    }

    /// Waits for the right to write.
    pub fn lock(&self) -> io::Result<File> {
        make_private_dir(&self.files())?;
        make_private_dir(&self.folder.join("lists"))?;
        let lock = File::create(self.folder.join("lock"))?;
        lock.lock().map(|()| lock)
    }

    /// Nothing is known if there is no list to read.
    pub fn read(&self) -> Known {
        let read = || {
            let mut list = File::open(&self.list)?;
            list.lock_shared()?;
            if list.metadata()?.nlink() == 0 {
                return Err(io::Error::from(io::ErrorKind::NotFound));
            }
            let _ = list.set_modified(SystemTime::now());
            let records = records_in(&mut list)?.into_iter();
            Ok(Known {
                records: records.filter_map(|it| Some((it.origin?, it))).collect(),
                lease: Some(list),
            })
        };
        read().unwrap_or_default()
    }

    /// Replaces the list, and returns the lease on the new one. Needs the [`Index::lock`].
    pub fn write<'a>(&self, records: impl Iterator<Item = &'a Record>) -> io::Result<File> {
        let fields = |record: &Record| [record.origin, Some(record.digest), record.copy];
        let digests = records.flat_map(fields).map(|it| it.unwrap_or(NO_STAMP).0);
        let mut list = NamedTempFile::new_in(self.folder.join("lists"))?;
        list.write_all(&Vec::from_iter(digests.flatten()))?;
        list.as_file().lock_shared()?;
        let retired = format!("{:016x}", rand::random::<u64>());
        match fs::hard_link(&self.list, self.list.with_extension(retired)) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => {}
        }
        Ok(list.persist(&self.list)?)
    }

    /// Removes the lists that are replaced or long unused, and the copies that no list names.
    /// Needs the [`Index::lock`].
    pub fn sweep(&self) -> io::Result<()> {
        let mut wanted = HashSet::new();
        for entry in fs::read_dir(self.folder.join("lists"))? {
            let path = entry?.path();
            let mut list = File::open(&path)?;
            if is_outdated(&path, &list)? && list.try_lock().is_ok() {
                fs::remove_file(path)?;
                continue;
            }
            let copied = records_in(&mut list)?.into_iter();
            wanted.extend(copied.filter_map(|it| it.copy.map(|_| self.copy_of(it.digest))));
        }
        for entry in fs::read_dir(self.files())? {
            let path = entry?.path();
            if !wanted.contains(&path) {
                fs::remove_file(path)?;
            }
        }
        Ok(())
    }
}

fn is_outdated(path: &Path, list: &File) -> io::Result<bool> {
    let age = list.metadata()?.modified()?.elapsed().unwrap_or_default();
    let name = path.file_name().unwrap_or_default();
    Ok(name.as_encoded_bytes().contains(&b'.') || age > KEEP_UNUSED)
}

fn records_in(list: &mut File) -> io::Result<Vec<Record>> {
    let mut bytes = Vec::new();
    list.read_to_end(&mut bytes)?;
    let (digests, _) = bytes.as_chunks::<32>();
    let stamp = |bytes: [u8; 32]| Some(Digest(bytes)).filter(|stamp| *stamp != NO_STAMP);
    let record = |[origin, digest, copy]: &[[u8; 32]; 3]| Record {
        origin: stamp(*origin),
        digest: Digest(*digest),
        copy: stamp(*copy),
    };
    Ok(digests.as_chunks().0.iter().map(record).collect())
}
