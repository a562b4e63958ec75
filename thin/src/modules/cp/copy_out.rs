//! Sends the files that `rsalt-cp --fetch` asks for.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::Metadata;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use rsalt_tree::Digest;
use rsalt_wire::{CopyAnswer, CopyQuestion, Fetched, FetchedPiece, MAX_COPIED};
use sha2::{Digest as _, Sha256};

use super::meter::{Meter, ask, wrong_answer};
use crate::host::fs::{self, At};
use crate::prelude::*;

const BATCH: usize = 1 << 20;
/// What a piece counts for in a batch beside its bytes, so that a batch has some thousands at most.
const PIECE_COST: usize = 256;

/// The host's side of `rsalt-cp --fetch`. Returns each file's path, with True or what went wrong.
#[function(read_only)]
pub fn copy_out(
    host: &Host,
    /// Files, folders and globs.
    #[arg(required)]
    sources: Vec<String>,
    /// On the controller, which takes files only in a job of `rsalt-cp`.
    #[arg(name = "dest")]
    _dest: String,
) -> Result<Return> {
    let mut found = Found::default();
    sources.iter().for_each(|source| found.add_source(source));
    if found.entries.len() + found.faults.len() > MAX_COPIED {
        bail!("There are over {MAX_COPIED} files and folders. Pack them first, or fetch fewer");
    }
    if let Some(first) = found.passed_over.first() {
        host.warn(format!(
            "Links, devices, pipes and sockets within a folder are not fetched: {} and {} more",
            first.display(),
            found.passed_over.len() - 1
        ));
    }
    let files = found.entries.values().filter(|meta| meta.is_file());
    let mut upload = Upload {
        host,
        meter: Meter::new(host.link(), files.map(Metadata::len).sum()),
        batch: Vec::new(),
        batch_len: 0,
        faults: found.faults,
    };
    let (answer, mut entries) = (Dict::new(), found.entries.iter().peekable());
    while let Some((path, meta)) = entries.next() {
        if !meta.is_dir() {
            upload.file(path, meta)?;
        } else if entries
            .peek()
            .is_some_and(|(next, _)| next.starts_with(path))
        {
            continue;
        } else {
            upload.add(path, FetchedPiece::Folder)?;
        }
        answer.insert(path.as_path(), true);
    }
    upload.flush()?;
    answer.extend((upload.faults.iter()).map(|(path, why)| (path.as_path(), why.as_str())));
    Ok(Return::new(answer, i32::from(!upload.faults.is_empty())))
}

#[derive(Default)]
struct Found {
    /// Files and folders, each folder before what it holds.
    entries: BTreeMap<PathBuf, Metadata>,
    faults: BTreeMap<PathBuf, String>,
    passed_over: Vec<PathBuf>,
}

impl Found {
    fn add_source(&mut self, source: &str) {
        let is_a_name = Path::new(source).symlink_metadata().is_ok();
        let matches = Some(source).filter(|_| !is_a_name).map(fs::glob);
        let matches = matches.filter(|all| !all.is_empty());
        for name in matches.unwrap_or_else(|| vec![source.to_owned()]) {
            let path = match Path::new(&name)
                .components()
                .any(|it| it == Component::ParentDir)
            {
                true => fs::path::realpath(&name),
                false => Path::new(&name).components().collect(),
            };
            match path.metadata().at("read", &path) {
                Ok(meta) if meta.is_dir() || meta.is_file() => self.add(path, meta),
                Ok(_) => drop(
                    self.faults
                        .insert(path, "It is a device, pipe or socket".into()),
                ),
                Err(error) => drop(self.faults.insert(path, error.to_string())),
            }
        }
    }

    /// A link within a folder is not followed: any user may have pointed it at what only root reads.
    fn add(&mut self, path: PathBuf, meta: Metadata) {
        if !meta.is_dir() && !meta.is_file() {
            return self.passed_over.push(path);
        }
        if meta.is_dir() && self.entries.len() <= MAX_COPIED {
            match fs::walk(&path, Some(1)) {
                Ok(inner) => inner.into_iter().for_each(|it| self.add(it.path, it.meta)),
                Err(error) => return drop(self.faults.insert(path, error.to_string())),
            }
        }
        self.entries.insert(path, meta);
    }
}

struct Upload<'a> {
    host: &'a Host,
    meter: Meter<'a>,
    batch: Vec<Fetched>,
    batch_len: usize,
    faults: BTreeMap<PathBuf, String>,
}

impl Upload<'_> {
    /// The error is the link's. That of a file goes to `faults`.
    fn file(&mut self, path: &Path, listed: &Metadata) -> Result<()> {
        let mut content = match open_as_listed(path, listed) {
            Ok(content) => content,
            Err(error) => return self.fail(path, &error),
        };
        let mut hash = Sha256::new();
        self.add(
            path,
            FetchedPiece::Begin {
                mode: listed.mode(),
            },
        )?;
        while !self.faults.contains_key(path) {
            let mut bytes = Vec::new();
            let read = (&mut content).take(BATCH as u64).read_to_end(&mut bytes);
            match read.at("read", path) {
                Ok(0) => return self.add(path, FetchedPiece::End(Digest(hash.finalize().into()))),
                Ok(count) => self.meter.add(count, path),
                Err(error) => return self.fail(path, &error),
            }
            hash.update(&bytes);
            self.batch_len += bytes.len();
            self.add(path, FetchedPiece::Bytes(bytes))?;
        }
        Ok(())
    }

    fn fail(&mut self, path: &Path, error: &io::Error) -> Result<()> {
        self.faults.insert(path.to_owned(), error.to_string());
        Ok(())
    }

    fn add(&mut self, path: &Path, piece: FetchedPiece) -> Result<()> {
        let path = path.as_os_str().as_bytes().to_vec();
        self.batch_len += PIECE_COST + path.len();
        self.batch.push(Fetched { path, piece });
        match self.batch_len >= BATCH {
            true => self.flush(),
            false => Ok(()),
        }
    }

    fn flush(&mut self) -> Result<()> {
        let batch = std::mem::take(&mut self.batch);
        self.batch_len = 0;
        let paths = Vec::from_iter(
            batch
                .iter()
                .map(|it| PathBuf::from(OsStr::from_bytes(&it.path))),
        );
        let CopyAnswer::Stored(faults) = ask(self.host.link(), CopyQuestion::Store(batch))? else {
            return Err(wrong_answer());
        };
        for (path, why) in paths.into_iter().zip(faults) {
            if let Some(why) = why {
                self.faults.entry(path).or_insert(why);
            }
        }
        Ok(())
    }
}

/// A log that grows is read to where it ended when it was opened. The kernel's files have no size.
fn open_as_listed(path: &Path, listed: &Metadata) -> io::Result<impl Read + use<>> {
    let file = fs::open(path)?;
    let now = file.metadata().at("read", path)?;
    if (now.dev(), now.ino()) != (listed.dev(), listed.ino()) {
        return Err(io::Error::other("it was replaced during the copy")).at("read", path);
    }
    Ok(file.take(if now.len() == 0 { u64::MAX } else { now.len() }))
}
