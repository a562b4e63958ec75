//! Puts the files that `rsalt-cp` sends in their places.

use std::ffi::OsStr;
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rsalt_tree::Digest;
use rsalt_wire::{CopyAnswer, CopyQuestion, SentEntry, SentKind, Span};

use super::download::Download;
use super::meter::{ask, wrong_answer};
use crate::host::fs::delta::{Basis, total};
use crate::host::fs::hash::Verified;
use crate::host::fs::path::realpath;
use crate::host::fs::{self, At, Mode, Perms};
use crate::prelude::*;

/// The host's side of `rsalt-cp`. Returns each file's path here, with True or what went wrong.
#[function(changing)]
pub fn copy_in(
    host: &Changer,
    /// On the controller, which serves them only to a job of `rsalt-cp`.
    #[arg(required, name = "sources")]
    _sources: Vec<String>,
    dest: String,
    /// Make missing folders, and give every file the mode of its source.
    chunked: bool,
    /// Only say what would be written.
    test: bool,
) -> Result<Return> {
    let CopyAnswer::List(entries) = ask(host.link(), CopyQuestion::List)? else {
        return Err(wrong_answer());
    };
    let is_of_folder =
        |it: &SentEntry| matches!(it.kind, SentKind::Folder) || it.path.contains(&b'/');
    let has_folder = entries.is_empty() || entries.iter().any(is_of_folder);
    let is_one_file = entries.len() == 1 && !has_folder;
    let is_folder = !is_one_file || dest.ends_with('/') || Path::new(&dest).is_dir();
    let dest = PathBuf::from_iter(Path::new(&dest).components());
    let folder = dest.parent().filter(|_| !is_folder).unwrap_or(&dest);
    let unavailable = |why: &str| {
        let message = format!("Destination unavailable: {} {why}", folder.display());
        Ok(Return::new(message, 1))
    };
    match fs::stat(folder)? {
        Some(meta) if !meta.is_dir() => return unavailable("is not a folder"),
        None if !chunked && !has_folder => return unavailable("does not exist. -C makes it"),
        None if !test => host.make_dirs(folder, Perms::KEEP)?,
        _ => {}
    }
    let step = |entry| {
        let entry: &SentEntry = entry;
        let path = match is_folder {
            true => dest
                .join(OsStr::from_bytes(&entry.path))
                .components()
                .collect(),
            false => dest.clone(),
        };
        Step::new(entry, path, chunked)
    };
    let steps = Vec::from_iter(entries.iter().map(step));
    Ok(take_all(host, &steps, test))
}

struct Step<'a> {
    entry: &'a SentEntry,
    path: PathBuf,
    /// Where `path` leads, if the operator named it. A link further down may be any user's.
    real: PathBuf,
    need: io::Result<Need>,
    /// Whether an earlier version may spare most of a large file its journey.
    has_basis: bool,
}

enum Need {
    Nothing,
    Mode(Perms),
    Making(Perms),
}

impl<'a> Step<'a> {
    fn new(entry: &'a SentEntry, path: PathBuf, sets_mode: bool) -> Self {
        let real = match entry.path.contains(&b'/') {
            true => path.clone(),
            false => realpath(&path),
        };
        let has_basis =
            matches!(entry.kind, SentKind::File(size, _) if basis(&real, size).is_some());
        Self {
            need: need(entry, &real, sets_mode),
            has_basis,
            entry,
            path,
            real,
        }
    }

    /// The whole of the file, if it is to be written.
    fn content(&self) -> Option<Span> {
        match (&self.need, &self.entry.kind) {
            (Ok(Need::Making(_)), SentKind::File(size, digest)) => Some(span(*digest, &(0..*size))),
            _ => None,
        }
    }

    /// Takes from the file that is there all that it can. If that changes meanwhile, all is sent.
    fn take_changes(&self, host: &Changer, need: &Need, whole: Span) -> io::Result<()> {
        let Span { file, len, .. } = whole;
        let chunks = || match ask(host.link(), CopyQuestion::Chunks(file)) {
            Ok(CopyAnswer::Chunks(chunks)) => Some(chunks),
            _ => None,
        };
        std::thread::scope(|scope| {
            if let Some(delta) = basis(&self.real, len).and_then(|it| it.compare(chunks)) {
                let spans = delta.missing.iter().map(|range| (0, span(file, range)));
                let mut download = Download::new(scope, host.link(), spans);
                let mut sent = download.file(0, total(&delta.missing), &self.path);
                match self.take(host, need, &mut Verified::new(delta.with(&mut sent), file)) {
                    Err(error) if error.kind() == io::ErrorKind::InvalidData => {}
                    taken => return taken,
                }
            }
            let mut download = Download::new(scope, host.link(), [(0, whole)].into_iter());
            let sent = download.file(0, len, &self.path);
            self.take(host, need, &mut Verified::new(sent, file))
        })
    }

    fn take(&self, host: &Changer, need: &Need, content: &mut dyn Read) -> io::Result<()> {
        match (need, &self.entry.kind) {
            (Need::Nothing, _) => Ok(()),
            (Need::Mode(perms), _) => host.set_perms(&self.real, *perms),
            (Need::Making(perms), SentKind::Folder) => host.make_dirs(&self.real, *perms),
            (Need::Making(perms), SentKind::File(..)) => host.replace(&self.real, content, *perms),
            (Need::Making(_), SentKind::Link(to)) => {
                host.symlink(OsStr::from_bytes(to), &self.real)
            }
        }
    }
}

fn span(file: Digest, range: &Range<u64>) -> Span {
    Span {
        file,
        offset: range.start,
        len: range.end - range.start,
    }
}

/// A link is replaced, not followed.
fn basis(path: &Path, size: u64) -> Option<Basis> {
    Basis::at(path, size).filter(|_| !path.is_symlink())
}

fn need(entry: &SentEntry, path: &Path, sets_mode: bool) -> io::Result<Need> {
    let with_mode = |bits| Perms::KEEP.with_mode(Some(Mode::new(bits)));
    let mode = entry.mode & if sets_mode { 0o777 } else { 0o755 };
    let in_the_way = |what| Err(io::Error::other(what)).at("write", path);
    let old = fs::lstat(path)?;
    Ok(match (&entry.kind, old) {
        (SentKind::Folder, None) => Need::Making(with_mode(mode | 0o700)),
        (SentKind::Folder, Some(old)) if old.is_dir() => Need::Nothing,
        (SentKind::Folder, Some(old)) if old.is_symlink() => {
            return in_the_way("a link is in the way of the folder");
        }
        (SentKind::Folder, Some(_)) => return in_the_way("a file is in the way of the folder"),
        (_, Some(old)) if old.is_dir() => return in_the_way("a folder is in the way"),
        (_, Some(old)) if !old.is_file() && !old.is_symlink() => {
            return in_the_way("a device, pipe or socket is in the way");
        }
        (SentKind::Link(to), _) => match path.read_link() {
            Ok(now) if now.as_os_str().as_bytes() == to => Need::Nothing,
            _ => Need::Making(Perms::KEEP),
        },
        (SentKind::File(size, digest), Some(old)) if old.is_file() => {
            let sets_mode = sets_mode && Mode::of(&old).bits() != mode;
            let perms = if sets_mode {
                with_mode(mode)
            } else {
                Perms::KEEP
            };
            let has_digest = || fs::open(path).and_then(Digest::of_reader).ok() == Some(*digest);
            match old.len() == *size && has_digest() {
                false => Need::Making(perms),
                true if sets_mode => Need::Mode(perms),
                true => Need::Nothing,
            }
        }
        (SentKind::File(..), _) => Need::Making(with_mode(mode)),
    })
}

fn take_all(host: &Changer, steps: &[Step], is_dry: bool) -> Return {
    let (answer, mut has_failed) = (Dict::new(), false);
    std::thread::scope(|scope| {
        let whole = steps.iter().enumerate().filter(|(_, step)| !step.has_basis);
        let files = whole.filter_map(|(place, step)| Some((place, step.content()?)));
        let mut download = Download::new(scope, host.link(), files);
        let mut failed_folder = None::<&Path>;
        for (place, step) in steps.iter().enumerate() {
            if failed_folder.is_some_and(|folder| step.path.starts_with(folder)) {
                continue;
            }
            let outcome = match &step.need {
                Err(error) => Err(error.to_string()),
                Ok(Need::Mode(_)) if is_dry => Ok("Would get its source's mode".into()),
                Ok(Need::Making(_)) if is_dry => Ok("Would be written".into()),
                Ok(need) => {
                    let taken = match step.content() {
                        Some(whole) if step.has_basis => step.take_changes(host, need, whole),
                        Some(Span { file, len, .. }) => {
                            let sent = download.file(place, len, &step.path);
                            step.take(host, need, &mut Verified::new(sent, file))
                        }
                        None => step.take(host, need, &mut io::empty()),
                    };
                    (taken.map(|()| Value::from(true))).map_err(|error| error.to_string())
                }
            };
            has_failed |= outcome.is_err();
            // As in Salt, a folder is listed only if it is empty.
            let holds_more =
                (steps.get(place + 1)).is_some_and(|it| it.path.starts_with(&step.path));
            if outcome.is_err() && holds_more {
                failed_folder = Some(&step.path);
            }
            if outcome.is_err() || !holds_more {
                answer.insert(step.path.as_path(), outcome.unwrap_or_else(Value::from));
            }
        }
    });
    Return::new(answer, i32::from(has_failed))
}
