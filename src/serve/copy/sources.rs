//! The local files and folders that `rsalt-cp` sends.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use rsalt_tree::{Chunk, Digest, stamp};
use rsalt_wire::{Content, MAX_COPIED, MAX_READ, SentEntry, SentKind, Span};

use crate::serve::ServeError;
use crate::serve::chunks::{ChunkLists, cut};

const CHANGED: &str = "it changed during the copy";

pub struct Sources {
    pub entries: Vec<SentEntry>,
    /// By content: where it is, and its stamp when it was read.
    files: HashMap<Digest, (PathBuf, Digest)>,
    chunks: ChunkLists,
}

struct Listed {
    here: PathBuf,
    /// From the folder that holds its source.
    name: PathBuf,
    meta: Metadata,
}

/// Fails as a job would, before any host is dialled. It reads no content.
pub fn check_sources(paths: &[PathBuf]) -> Result<(), String> {
    let listed = list(paths)?;
    let mut files = listed.iter().filter(|it| it.meta.is_file());
    files.try_for_each(|it| File::open(&it.here).map(drop).map_err(unreadable(&it.here)))
}

impl Sources {
    pub fn read(paths: &[PathBuf]) -> Result<Self, String> {
        let (mut entries, mut files) = (Vec::new(), HashMap::new());
        for Listed { here, name, meta } in list(paths)? {
            let kind = if meta.is_dir() {
                SentKind::Folder
            } else if meta.is_symlink() {
                let target = here.read_link().map_err(unreadable(&here))?;
                SentKind::Link(target.into_os_string().into_vec())
            } else {
                let digest = unchanged(&here, stamp(&meta), |file| Digest::of_reader(file))?;
                files.insert(digest, (here, stamp(&meta)));
                SentKind::File(meta.len(), digest)
            };
            entries.push(SentEntry {
                path: name.into_os_string().into_vec(),
                mode: meta.mode(),
                kind,
            });
        }
        Ok(Self {
            entries,
            files,
            chunks: ChunkLists::default(),
        })
    }

    pub fn chunks(&self, file: Digest) -> Result<Vec<Chunk>, ServeError> {
        let unknown = || ServeError::Refused("a file is not among those of the copy".to_owned());
        let (path, stamp) = self.files.get(&file).ok_or_else(unknown)?;
        let chunks = self.chunks.get(file, || unchanged(path, *stamp, cut));
        chunks.map_err(ServeError::Unreadable)
    }

    pub fn pieces(&self, spans: &[Span]) -> Result<Vec<Result<Content, String>>, ServeError> {
        let total = spans.iter().map(|it| it.len).fold(0, u64::saturating_add);
        if total > MAX_READ.0 || spans.len() > MAX_READ.1 {
            return Err(ServeError::Refused("a read is too large".to_owned()));
        }
        let piece = |span: &Span| {
            let (path, stamp) = self.files.get(&span.file).ok_or(CHANGED)?;
            let mut bytes = vec![0; span.len as usize];
            let read = unchanged(path, *stamp, |it| it.read_exact_at(&mut bytes, span.offset));
            read.map(|()| Content(bytes))
                .map_err(|why| format!("on the controller, {why}"))
        };
        Ok(spans.iter().map(piece).collect())
    }
}

/// The name may by now lead to another file, or to other content.
fn unchanged<T>(
    path: &Path,
    known: Digest,
    read: impl FnOnce(&File) -> io::Result<T>,
) -> Result<T, String> {
    let checked = File::open(path).and_then(|file| {
        let outcome = read(&file);
        match stamp(&file.metadata()?) == known {
            true => outcome,
            false => Err(io::Error::other(CHANGED)),
        }
    });
    checked.map_err(unreadable(path))
}

/// As for cp and rsync, `site/.` is what the folder holds.
pub fn means_contents(source: &Path) -> bool {
    let text = source.to_string_lossy();
    text.trim_end_matches('/').rsplit('/').next() == Some(".")
}

/// A link that is named is followed, and one within a folder is not.
fn list(paths: &[PathBuf]) -> Result<Vec<Listed>, String> {
    let mut tops = Vec::new();
    for path in paths {
        let meta = path.metadata().map_err(unreadable(path))?;
        let real = path.canonicalize().unwrap_or_else(|_| path.clone());
        let name = path.file_name().or(real.file_name());
        let name = name.ok_or("the whole of / cannot be copied; name what is in it")?;
        match means_contents(path) {
            true => tops.extend(within(path, Path::new("."))?),
            false => tops.push(Listed {
                here: path.clone(),
                name: name.into(),
                meta,
            }),
        }
    }
    let (mut listed, mut by_name) = (Vec::new(), HashMap::<OsString, PathBuf>::new());
    for top in tops {
        let name = top.name.file_name().unwrap_or_default();
        match by_name.insert(name.to_owned(), top.here.clone()) {
            None => add(&mut listed, top)?,
            Some(other) if other == top.here => {}
            Some(other) => {
                let (other, path) = (other.display(), top.here.display());
                return Err(format!("{other} and {path} would land in one place"));
            }
        }
    }
    Ok(listed)
}

fn within(folder: &Path, name: &Path) -> Result<Vec<Listed>, String> {
    let mut inner = Vec::new();
    for entry in fs::read_dir(folder).map_err(unreadable(folder))? {
        let entry = entry.map_err(unreadable(folder))?;
        let (here, name) = (entry.path(), name.join(entry.file_name()));
        let meta = entry.metadata().map_err(unreadable(&here))?;
        inner.push(Listed { here, name, meta });
    }
    inner.sort_by(|left, right| left.here.cmp(&right.here));
    Ok(inner)
}

fn add(all: &mut Vec<Listed>, one: Listed) -> Result<(), String> {
    let Listed { here, name, meta } = &one;
    if all.len() == MAX_COPIED {
        return Err(format!(
            "there are over {MAX_COPIED} files and folders; pack them first, or copy fewer"
        ));
    }
    if !(meta.is_dir() || meta.is_file() || meta.is_symlink()) {
        let why = io::Error::other("it is a device, pipe or socket");
        return Err(unreadable(here)(why));
    }
    let inner = match meta.is_dir() {
        true => within(here, name)?,
        false => Vec::new(),
    };
    all.push(one);
    inner.into_iter().try_for_each(|it| add(all, it))
}

fn unreadable(path: &Path) -> impl FnOnce(io::Error) -> String {
    move |error| format!("cannot read {}: {error}", path.display())
}
