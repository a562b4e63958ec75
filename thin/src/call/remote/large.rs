//! Brings a large file to the cache only if its place on the host lacks it, and then as what
//! differs from the file that is there.

use std::io::{ErrorKind, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};

use rsalt_tree::{Digest, FileEntry, LARGE_FILE};
use rsalt_wire::{Answer, Question};

use super::{Remote, Wanted, changed};
use crate::host::fs::delta::{Basis, total};
use crate::host::link::{LargeFiles, Link, LinkError, SourceUses};

impl Remote {
    /// Takes out of `wanted` the large files that need not come whole.
    pub(super) fn spare_large_files(
        &self,
        wanted: &mut Wanted,
        uses: &dyn Fn() -> SourceUses,
    ) -> Result<(), LinkError> {
        let large = wanted.iter().filter(|(_, entry)| entry.size > LARGE_FILE);
        let large = Vec::from_iter(large.map(|(name, entry)| (*name, *entry)));
        if large.is_empty() {
            return Ok(());
        }
        let (uses, cache) = (uses(), self.channel.cache());
        for ((env, path), entry) in large {
            let Some(destinations) = uses.destinations_of(env, path) else {
                cache.retain(entry);
                continue;
            };
            let (have, lack): (Vec<&PathBuf>, Vec<_>) = match uses.is_dry {
                true => Default::default(),
                false => destinations.iter().partition(|it| cache.is_at(entry, it)),
            };
            let mut places = have.iter().chain(&lack).map(|it| it.as_path());
            if lack.is_empty() || self.cache_without_whole(entry, &mut places)? {
                wanted.remove(&(env, path));
            }
        }
        Ok(())
    }

    /// Whether the file is in the cache, or has now been made there from one of `places`.
    fn cache_without_whole(
        &self,
        entry: &FileEntry,
        places: &mut dyn Iterator<Item = &Path>,
    ) -> Result<bool, LinkError> {
        let cache = self.channel.cache();
        cache.lease();
        if cache.find(entry).is_some() {
            return Ok(true);
        }
        let mut bases = places.filter_map(|place| Basis::at(place, entry.size));
        let Some((key, basis)) = entry.content.key().zip(bases.next()) else {
            return Ok(false);
        };
        // Whatever keeps the controller from cutting it, the whole file's download will tell.
        let chunks = || match self.ask_or_widen(|| Question::Chunks(key)) {
            Ok(Answer::Chunks(chunks)) => Some(chunks),
            _ => None,
        };
        let Some(delta) = basis.compare(chunks) else {
            return Ok(false);
        };
        cache.make_room(entry.size, &*self.manifest()?);
        let Some(mut sent) = self.ranges(key, &delta.missing)? else {
            return Ok(false);
        };
        match cache.store(key, &mut delta.with(&mut sent)) {
            Ok(()) => Ok(true),
            Err(error) if error.kind() == ErrorKind::InvalidData => Ok(false),
            Err(error) => Err(LinkError::failed(format_args!(
                "cannot write to the host's file cache: {error}"
            ))),
        }
    }

    /// Those bytes of a file, end to end. `None` if they did not all come.
    fn ranges(
        &self,
        file: Digest,
        ranges: &[Range<u64>],
    ) -> Result<Option<std::fs::File>, LinkError> {
        let key = Digest(rand::random());
        self.ask_or_widen(|| Question::Ranges {
            file,
            ranges: ranges.to_vec(),
            key,
        })?;
        let is_whole = |it: &std::fs::File| it.metadata().is_ok_and(|it| it.len() == total(ranges));
        Ok(self.channel.cache().take(key).ok().filter(is_whole))
    }
}

impl LargeFiles for Remote {
    fn is_at(&self, entry: &FileEntry, place: &Path) -> bool {
        self.channel.cache().is_at(entry, place)
    }

    fn head(&self, path: &str, entry: &FileEntry, len: u64) -> Result<Vec<u8>, LinkError> {
        let (cache, range) = (self.channel.cache(), 0..len);
        cache.lease();
        let file = match (cache.find(entry), entry.content.key()) {
            (Some(cached), _) => std::fs::File::open(cached).ok(),
            (None, Some(key)) => self.ranges(key, &[range])?,
            (None, None) => None,
        };
        let (mut head, file) = (Vec::new(), file.ok_or_else(|| changed(path))?);
        (file.take(len).read_to_end(&mut head)).map_err(LinkError::failed)?;
        Ok(head)
    }

    fn fetch_for(&self, path: &str, entry: &FileEntry, place: &Path) -> Result<PathBuf, LinkError> {
        if !self.cache_without_whole(entry, &mut [place].into_iter())? {
            self.download([entry].into_iter())?;
        }
        (self.channel.cache().find(entry)).ok_or_else(|| changed(path))
    }

    fn note_place(&self, entry: &FileEntry, place: &Path) {
        self.channel.cache().note_place(entry, place);
    }
}
