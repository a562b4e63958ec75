//! Keeps small `salt://` files in memory, since one template or `map.jinja` serves many states.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use rsalt_tree::{Content, Digest, Lookup, LookupKind};

use super::{Host, fs};
use crate::error::Result;

const LARGEST: u64 = 256 << 10;
const MOST_BYTES: usize = 8 << 20;

/// By the digest of their content, so none can be out of date.
#[derive(Default)]
pub struct TreeFiles(Mutex<Kept>);

#[derive(Default)]
struct Kept {
    contents: HashMap<Digest, Arc<[u8]>>,
    bytes: usize,
}

impl Host {
    /// `None` unless the controller has a small file at this path. [`super::Link::fetch`] gives
    /// any other, or says why not.
    pub fn small_tree_file(&self, env: &str, path: &str) -> Result<Option<Arc<[u8]>>> {
        let Some((digest, _)) = self.small_entry(env, path)? else {
            return Ok(None);
        };
        let kept = &self.job.tree_files.0;
        if let Some(content) = kept.lock().contents.get(&digest) {
            return Ok(Some(Arc::clone(content)));
        }
        let Some(file) = self.link().fetch(env, path)? else {
            return Ok(None);
        };
        let content = Arc::<[u8]>::from(fs::read(file)?);
        let mut kept = kept.lock();
        if kept.bytes + content.len() <= MOST_BYTES && Digest::of(&content) == digest {
            kept.bytes += content.len();
            kept.contents.insert(digest, Arc::clone(&content));
        }
        Ok(Some(content))
    }

    /// Whether a plain file is seen to have the content of a small one of the tree, by its digest.
    pub fn holds_tree_file(&self, place: &Path, env: &str, path: &str) -> Result<bool> {
        let Some((digest, size)) = self.small_entry(env, path)? else {
            return Ok(false);
        };
        let fits = (place.symlink_metadata()).is_ok_and(|it| it.is_file() && it.len() == size);
        let read = || fs::open(place).and_then(Digest::of_reader);
        Ok(fits && read().is_ok_and(|found| found == digest))
    }

    fn small_entry(&self, env: &str, path: &str) -> Result<Option<(Digest, u64)>> {
        let link = self.link();
        if link.controller().is_none() {
            return Ok(None);
        }
        let manifest = link.look_up(&Lookup::new(LookupKind::File, env, path))?;
        let entry = manifest.entry(env, path).filter(|it| it.size <= LARGEST);
        Ok(entry.and_then(|entry| match entry.content {
            Content::Hashed(digest) => Some((digest, entry.size)),
            Content::Stamped(_) | Content::Withheld => None,
        }))
    }
}
