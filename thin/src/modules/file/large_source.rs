//! A large file of the controller's tree that is copied as it is. It is compared by its digest,
//! and fetched only to be written.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use rsalt_tree::{FileEntry, LARGE_FILE, Lookup, LookupKind};

use super::source::{Origin, Place};
use crate::host::fs::text::SAMPLE;
use crate::host::link::LargeFiles;
use crate::prelude::*;

#[derive(Clone)]
pub struct LargeSource {
    path: String,
    entry: FileEntry,
}

impl Origin {
    /// `None` for any other source, and for one that is to be checked by a hash of the user's.
    pub fn large(&self, host: &Host) -> Result<Option<LargeSource>> {
        let link = host.link();
        let (Place::Tree { env, path }, None, Some(_)) =
            (&self.place, &self.checksum, link.large_files())
        else {
            return Ok(None);
        };
        let manifest = link.look_up(&Lookup::new(LookupKind::File, env, path))?;
        let is_large = |it: &&FileEntry| it.size > LARGE_FILE && it.content.key().is_some();
        let entry = manifest.entry(env, path).filter(is_large);
        Ok(entry.map(|entry| LargeSource {
            path: path.clone(),
            entry: entry.clone(),
        }))
    }
}

fn large_files(host: &Host) -> Result<&dyn LargeFiles> {
    (host.link().large_files()).ok_or_else(|| Error::new("This source needs a controller"))
}

impl LargeSource {
    pub fn is_at(&self, host: &Host, place: &Path) -> bool {
        large_files(host).is_ok_and(|files| files.is_at(&self.entry, place))
    }

    /// Enough of its start to tell what kind of file it is.
    pub fn head(&self, host: &Host) -> Result<Vec<u8>> {
        Ok(large_files(host)?.head(&self.path, &self.entry, SAMPLE)?)
    }

    /// Its start, and blanks for the rest. A report tells only the kind of a file so large.
    pub fn outline(&self, host: &Host) -> Result<impl Read + use<>> {
        let head = io::Cursor::new(self.head(host)?);
        Ok(head.chain(io::repeat(b' ')).take(self.entry.size))
    }

    /// A local file, not to be changed, with the content that `place` is to get.
    pub fn fetch_for(&self, host: &Host, place: &Path) -> Result<PathBuf> {
        Ok(large_files(host)?.fetch_for(&self.path, &self.entry, place)?)
    }

    /// Lets the cache drop its copy after the job.
    pub fn note_place(&self, host: &Host, place: &Path) {
        if let Ok(files) = large_files(host) {
            files.note_place(&self.entry, place);
        }
    }
}
