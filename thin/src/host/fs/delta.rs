//! Makes a large file from an earlier version of it, the basis, and the bytes that this lacks.

use std::collections::{HashMap, VecDeque};
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::ops::Range;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;
use std::thread;

use rsalt_tree::{Chunk, LARGE_FILE};
use rsalt_wire::MAX_RANGES;

/// A basis that gives less than one part in so many is not worth its use.
const LEAST_SHARE: u64 = 8;
/// How much of a basis is searched, in sizes of the new file.
const MOST_SEARCHED: u64 = 4;

pub struct Basis {
    file: File,
    /// That of the new file.
    size: u64,
}

pub struct Delta {
    basis: File,
    parts: VecDeque<Part>,
    /// The ranges of the new file that must be sent, in order.
    pub missing: Vec<Range<u64>>,
}

struct Part {
    is_sent: bool,
    /// In the new file if it is sent, and else in the basis.
    range: Range<u64>,
}

/// Opens a plain file, and never waits on a pipe that has taken its place.
pub fn open_plain(path: &Path) -> Option<File> {
    let mut options = File::options();
    options.read(true).custom_flags(libc::O_NONBLOCK);
    let file = path.is_file().then(|| options.open(path))?.ok()?;
    file.metadata().ok()?.is_file().then_some(file)
}

impl Basis {
    /// `None` unless the file at `path` could give much of a large one of this size.
    pub fn at(path: &Path, size: u64) -> Option<Self> {
        let file = (size > LARGE_FILE).then(|| open_plain(path))??;
        (file.metadata().ok()?.len() >= size / LEAST_SHARE).then_some(Self { file, size })
    }

    /// Cuts the basis while `new` has the controller cut the new file. `None` if the whole of that
    /// had better be sent.
    pub fn compare(self, new: impl FnOnce() -> Option<Vec<Chunk>>) -> Option<Delta> {
        let searched = self.size.saturating_mul(MOST_SEARCHED);
        let cut = || Chunk::list(&mut (&self.file).take(searched), self.size).ok();
        let (old, new) = thread::scope(|scope| {
            let old = thread::Builder::new().spawn_scoped(scope, cut).ok()?;
            let new = new();
            old.join().ok()?.zip(new)
        })?;
        let parts = parts(&old, &new);
        let sent = parts.iter().filter(|part| part.is_sent);
        let missing = Vec::from_iter(sent.map(|part| part.range.clone()));
        let is_worthwhile = total(&missing) <= self.size - self.size / LEAST_SHARE;
        (is_worthwhile && missing.len() <= MAX_RANGES).then_some(Delta {
            basis: self.file,
            parts,
            missing,
        })
    }
}

pub fn total(ranges: &[Range<u64>]) -> u64 {
    ranges.iter().map(|range| range.end - range.start).sum()
}

fn placed(chunks: &[Chunk]) -> impl Iterator<Item = (Chunk, Range<u64>)> {
    chunks.iter().scan(0, |end, chunk| {
        let start = std::mem::replace(end, *end + chunk.size());
        Some((*chunk, start..*end))
    })
}

fn parts(old: &[Chunk], new: &[Chunk]) -> VecDeque<Part> {
    let old = HashMap::<_, _>::from_iter(placed(old));
    let mut parts = VecDeque::<Part>::new();
    for (chunk, in_new) in placed(new) {
        let in_old = old.get(&chunk).cloned();
        let (is_sent, range) = (in_old.is_none(), in_old.unwrap_or(in_new));
        match parts.back_mut() {
            Some(last) if last.is_sent == is_sent && last.range.end == range.start => {
                last.range.end = range.end;
            }
            _ => parts.push_back(Part { is_sent, range }),
        }
    }
    parts
}

impl Delta {
    /// The new content, given the missing bytes. It is wrong, or fails as [`ErrorKind::InvalidData`],
    /// if the basis has changed since it was cut: read it through [`super::hash::Verified`].
    pub fn with(self, sent: &mut dyn Read) -> impl Read {
        Rebuilt { delta: self, sent }
    }
}

struct Rebuilt<'a> {
    delta: Delta,
    sent: &'a mut dyn Read,
}

impl Read for Rebuilt<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(Part { is_sent, range }) = self.delta.parts.front_mut() else {
            return Ok(0);
        };
        let len = (range.end - range.start).min(buffer.len() as u64);
        let buffer = &mut buffer[..len as usize];
        match is_sent {
            true => self.sent.read_exact(buffer)?,
            false => (self.delta.basis.read_exact_at(buffer, range.start))
                .map_err(|error| io::Error::new(ErrorKind::InvalidData, error))?,
        }
        range.start += len;
        if range.is_empty() {
            self.delta.parts.pop_front();
        }
        Ok(buffer.len())
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};
    use rsalt_tree::Digest;
    use tempfile::NamedTempFile;

    use super::*;
    use crate::host::fs::hash::Verified;

    fn noise(seed: u64, len: usize) -> Vec<u8> {
        let digests = (0..len / 32).map(|at| Digest::of(format!("{seed} {at}").as_bytes()).0);
        Vec::from_iter(digests).concat()
    }

    fn compare(old: &[u8], new: &[u8]) -> (NamedTempFile, Option<Delta>) {
        let (file, size) = (NamedTempFile::new().unwrap(), new.len() as u64);
        std::fs::write(&file, old).unwrap();
        let basis = Basis::at(file.path(), size);
        let delta = basis.and_then(|it| it.compare(|| Chunk::list(&mut &*new, size).ok()));
        (file, delta)
    }

    fn rebuild(delta: Delta, new: &[u8]) -> io::Result<Vec<u8>> {
        let piece = |range: &Range<u64>| &new[range.start as usize..range.end as usize];
        let sent = Vec::from_iter(delta.missing.iter().map(piece)).concat();
        let mut made = Vec::new();
        Verified::new(delta.with(&mut &*sent), Digest::of(new)).read_to_end(&mut made)?;
        Ok(made)
    }

    #[test]
    fn seeded_edits_cost_a_few_chunks_each() {
        let (mut random, old) = (StdRng::seed_from_u64(1), noise(0, 3 << 20));
        for round in 0..20 {
            let (mut new, edits) = (old.clone(), round % 4);
            for edit in 0..edits {
                let last = new.len() - 1024;
                let at = [0, last, random.random_range(0..last)][random.random_range(0..3)];
                let [removed, added] = [(); 2].map(|()| random.random_range(0..=1024));
                new.splice(at..at + removed, noise(1 + round + edit, added));
            }
            let delta = compare(&old, &new).1.unwrap();
            assert!(total(&delta.missing) <= edits * (128 << 10), "{round}");
            assert!(rebuild(delta, &new).unwrap() == new, "{round}");
        }
    }

    #[test]
    fn a_basis_that_gives_little_is_not_used() {
        let new = noise(0, 3 << 20);
        assert!(compare(&noise(1, 3 << 20), &new).1.is_none());
        assert!(compare(&new[..1 << 18], &new).1.is_none());
    }

    #[test]
    fn a_basis_that_changes_fails_the_read_and_one_that_is_removed_does_not() {
        let old = noise(0, 3 << 20);
        let new = [b"new", &old[..]].concat();
        let after = |change: fn(&NamedTempFile) -> io::Result<()>| {
            let (file, delta) = compare(&old, &new);
            change(&file).unwrap();
            let made = rebuild(delta.unwrap(), &new);
            made.map(|it| it == new).map_err(|error| error.kind())
        };
        let wrong = Err(ErrorKind::InvalidData);
        assert_eq!(after(|it| it.as_file().write_all_at(b"xx", 1 << 20)), wrong);
        assert_eq!(after(|it| it.as_file().set_len(1 << 20)), wrong);
        assert_eq!(after(|it| std::fs::remove_file(it)), Ok(true));
    }
}
