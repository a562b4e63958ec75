//! The content that a host asks for: only of its job's files.

use std::collections::BTreeSet;
use std::ops::Range;

use rsalt_tree::Digest;
use rsalt_wire::{Answer, MAX_RANGES};

use super::HostServer;
use crate::serve::files::{Source, View};
use crate::serve::transfer::Transfer;
use crate::serve::{ServeError, chunks};

impl HostServer {
    pub(super) fn files(&self, keys: Vec<Digest>) -> Result<Transfer, ServeError> {
        if let Some(bundle) = &self.server.python.read().bundle
            && keys == [bundle.digest]
        {
            let unreadable = |error| {
                ServeError::Unreadable(format!("cannot read {}: {error}", bundle.file.display()))
            };
            return Ok(Transfer::new(vec![(
                bundle.digest,
                bundle.source().map_err(unreadable)?,
            )]));
        }
        let view = self.view()?;
        let files = (BTreeSet::from_iter(keys).into_iter())
            .map(|key| Ok((key, source(&view, key)?)))
            .collect::<Result<Vec<_>, ServeError>>()?;
        self.fetched
            .lock()
            .extend(files.iter().map(|(_, source)| source.name.clone()));
        Ok(Transfer::new(files))
    }

    pub(super) fn chunks(&self, file: Digest) -> Result<Answer, ServeError> {
        let Source { name, place } = source(&*self.view()?, file)?;
        let cut = || {
            log::debug!("cutting {name} into chunks");
            place.read_with(|file| chunks::cut(file))
        };
        let chunks = self.server.chunks.get(file, cut).map(Answer::Chunks);
        chunks.map_err(|error| ServeError::Unreadable(format!("cannot read {name}: {error}")))
    }

    /// They are never more than the file.
    pub(super) fn ranges(
        &self,
        file: Digest,
        ranges: Vec<Range<u64>>,
        key: Digest,
    ) -> Result<Transfer, ServeError> {
        let ends = ranges.iter().flat_map(|range| [range.start, range.end]);
        if ranges.len() > MAX_RANGES || !ends.is_sorted_by(|left, right| left < right) {
            let why = "the ranges of a file are too many, or not in order and apart";
            return Err(ServeError::Refused(why.to_owned()));
        }
        let source = source(&*self.view()?, file)?;
        self.fetched.lock().insert(source.name.clone());
        Ok(Transfer::of_ranges(key, source, ranges))
    }
}

fn source(view: &View, key: Digest) -> Result<Source, ServeError> {
    view.sources.get(&key).cloned().ok_or_else(|| {
        ServeError::Refused(
            "a file is not among those of this host's job; it may have changed since the job began"
                .to_owned(),
        )
    })
}
