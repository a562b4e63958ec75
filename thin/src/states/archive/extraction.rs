//! Unpacks for `archive.extracted`. The target changes only once every member is whole, and work
//! that breaks off after that is marked for the next run to do again.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::options::Options;
use super::record::Record;
use crate::host::Change;
use crate::host::fs::{self, Batch, Perms, path};
use crate::modules::archive::{Archive, Kind, Listing, Unpacking};
use crate::modules::file::source::{Fetched, Origin};
use crate::prelude::*;

pub struct Extraction {
    pub state_id: String,
    pub origin: Origin,
    pub file: Fetched,
    pub archive: Archive,
    pub listing: Listing,
    /// Paths below the target that the members replace with all that they hold.
    pub remove_first: Vec<String>,
}

pub enum Unpacker<'a> {
    BuiltIn(Unpacking),
    Tool(&'a Options),
}

pub struct Job<'a> {
    /// With a last slash.
    pub target: String,
    pub clean_parent: bool,
    pub unpacker: Unpacker<'a>,
    pub owner: Perms,
    /// Whether all that is unpacked gets `owner`.
    pub hands_over: bool,
}

impl Extraction {
    /// Returns the names to report. `last` is the last step of the work.
    pub fn run(
        &self,
        job: &Job,
        changes: &Dict,
        run: &Changer,
        last: impl FnOnce() -> Result<()>,
    ) -> Result<Vec<String>> {
        let record = Record::of(run, &self.state_id, &job.target)?;
        let was_unfinished = record.is_unfinished();
        let _lock = record.begin()?;
        let (mut batch, planned) = (run.batch(&record.key()), Dict::new());
        if was_unfinished {
            self.sweep(Path::new(&job.target), &batch)?;
        }
        let staged = self.stage(job, &mut batch, &planned, run);
        if staged.is_err() && !was_unfinished {
            record.finish()?;
        }
        let staged = staged?;
        changes.update(&planned);
        run.commit(batch)?;
        let names = match (staged, &job.unpacker) {
            (None, Unpacker::Tool(options)) => {
                let target = Path::new(&job.target);
                let unpack = || options.run_tool(run, self.archive.format, &self.file, target);
                let whole = path::realpath(target);
                run.make(Change::Tree(&whole), || run.needing_no_undo(unpack))?
            }
            (names, _) => names.unwrap_or_default(),
        };
        last()?;
        record.finish()?;
        Ok(names)
    }

    /// Removes the drafts of a killed run, wherever they may be.
    fn sweep(&self, target: &Path, batch: &Batch) -> Result<()> {
        let below = self.listing.0.iter().flat_map(|(name, _)| name.ancestors());
        for folder in below.collect::<HashSet<_>>() {
            batch.sweep(&target.join(folder))?;
        }
        for folder in target.ancestors() {
            batch.sweep(folder)?;
        }
        Ok(())
    }

    /// `None` if the tool is still to run, in the target itself.
    fn stage(
        &self,
        job: &Job,
        batch: &mut Batch,
        changes: &Dict,
        run: &Changer,
    ) -> Result<Option<Vec<String>>> {
        let target = &job.target;
        let root = if job.clean_parent && batch.discard(Path::new(target))? {
            changes.insert(
                "removed",
                format!("Directory {target} was removed prior to the extraction"),
            );
            path::location(Path::new(target))
        } else {
            path::realpath(target)
        };
        let mut removed = Vec::new();
        for member in &self.remove_first {
            // A link on the host may lead out of the target.
            let place = path::location(&root.join(member));
            if place.starts_with(&root) && batch.discard(&place)? {
                removed.push(path::join(target, member));
            }
        }
        changes.extend((!removed.is_empty()).then_some(("removed", removed)));
        if batch.existing(&root)?.is_none() {
            batch.make_dirs(
                &root,
                Perms {
                    gid: None,
                    ..job.owner
                },
            )?;
            changes.insert("directories_created", [target]);
        }
        let names = match &job.unpacker {
            Unpacker::BuiltIn(unpacking) => {
                Some(unpacking.stage(run, &self.archive, &root, batch)?)
            }
            Unpacker::Tool(options) if options.needs_target(self.archive.format) => None,
            Unpacker::Tool(options) => Some(self.stage_by_tool(options, &root, batch, run)?),
        };
        if job.hands_over && batch.hand_over(&root, job.owner)? {
            changes.insert("updated ownership", true);
        }
        batch.sync()?;
        Ok(names)
    }

    fn stage_by_tool(
        &self,
        options: &Options,
        root: &Path,
        batch: &mut Batch,
        run: &Changer,
    ) -> Result<Vec<String>> {
        let near = match &self.listing.top_level().0[..] {
            [(only, Kind::Folder)] => batch.resolve(&root.join(only)),
            _ => root.to_owned(),
        };
        let scratch = batch.scratch(&near)?;
        let lines = run
            .needing_no_undo(|| options.run_tool(run, self.archive.format, &self.file, &scratch))?;
        let listed = self
            .listing
            .0
            .iter()
            .filter(|(_, kind)| *kind == Kind::Folder);
        let listed: HashSet<&Path> = listed.map(|(name, _)| name.as_path()).collect();
        let keeps_old = options.skips_existing(self.archive.format);
        let mut pending: Vec<(PathBuf, PathBuf)> = vec![(scratch.clone(), root.to_owned())];
        while let Some((made, folder)) = pending.pop() {
            for entry in fs::walk(&made, Some(1))? {
                let place = folder.join(entry.path.file_name().unwrap_or_default());
                let exists = batch.existing(&place)?.is_some();
                if exists && entry.meta.is_dir() && place.is_dir() {
                    // A folder that is only implied keeps what it has.
                    if !keeps_old && listed.contains(entry.path.strip_prefix(&scratch)?) {
                        batch.folder(&place, Perms::of(&entry.meta), Some(entry.meta.mtime()))?;
                    }
                    pending.push((entry.path, batch.resolve(&place)));
                } else if !(exists && keeps_old) {
                    batch.adopt(&entry, &place, !options.restores_attributes())?;
                }
            }
        }
        let (scratch, root) = (path::show(scratch), path::show(root));
        Ok(lines
            .iter()
            .map(|line| line.replace(&scratch, &root))
            .collect())
    }
}
