use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::extraction::{Extraction, Job, Unpacker};
use super::options::Options;
use super::owners::Owned;
use super::record::Record;
use crate::host::Change;
use crate::host::fs::{self, path};
use crate::modules::archive::{Archive, Format, Kind, Listing, Trim, Unpacking};
use crate::modules::file::args::{AbsPath, OptionalText};
use crate::modules::file::ownership::{Owner, Ownership};
use crate::modules::file::source::{Origin, Source};
use crate::prelude::*;

/// Unpacks a tar or zip archive into a directory, unless all of its files are there.
#[derive(Arguments)]
#[args(ignores(use_cmd_unzip))]
pub struct Extracted {
    name: AbsPath,
    #[arg(flatten)]
    source: Source,
    /// Unpack again when `source_hash` has changed.
    source_hash_update: bool,
    /// Do not look for missing files while `source_hash` is the one that was unpacked last.
    skip_files_list_verify: bool,
    /// For a zip archive.
    password: OptionalText,
    /// Options of `tar` or `unzip`, such as `--strip-components=1`.
    options: Options,
    /// A command that prints the tar archive uncompressed.
    list_options: OptionalText,
    /// Remove what is in the way of a member of another kind.
    force: bool,
    /// Unpack on every run.
    overwrite: bool,
    /// First remove the archive's top-level files and directories.
    clean: bool,
    /// First remove the whole target.
    clean_parent: bool,
    #[arg(flatten)]
    ownership: Ownership,
    /// Do nothing if this path exists.
    if_missing: Option<AbsPath>,
    /// How many names the result shows.
    trim_output: Trim,
    /// Give the files of a zip archive their stored modes.
    #[arg(default = true)]
    extract_perms: bool,
    /// Refuse an archive that has more than one directory at its top.
    #[arg(default = true)]
    enforce_toplevel: bool,
    /// What `user` and `group` apply to. The default is the archive's members.
    enforce_ownership_on: Option<AbsPath>,
    /// `tar` or `zip`. By default the source's name tells.
    archive_format: Option<Format>,
}

pub struct Plan {
    owner: Owner,
    owned: Owned,
    /// With the end of the comment.
    extraction: Option<(Extraction, &'static str)>,
}

const PRESENT: &str = "All files in archive are already present";

impl Extracted {
    /// With a last slash, as Salt shows it.
    fn target(&self) -> String {
        path::join(&path::normpath(&self.name), "")
    }

    fn refuse_conflicts(&self) -> Result<()> {
        if self.skip_files_list_verify && self.source.skip_verify {
            bail!("Only one of \"skip_files_list_verify\" and \"skip_verify\" can be set to True");
        }
        if self.clean && self.clean_parent {
            bail!("Only one of 'clean' and 'clean_parent' can be set to True");
        }
        if self.name.path().components().as_path().is_file() {
            bail!(
                "{} exists and is not a directory",
                self.name.trim_end_matches('/')
            );
        }
        if self
            .enforce_ownership_on
            .as_ref()
            .is_some_and(|path| !Path::new(&path::normpath(path)).starts_with(self.target()))
        {
            bail!(
                "Value for 'enforce_ownership_on' must be within {}",
                self.target()
            );
        }
        Ok(())
    }

    fn refuse_scatter(&self, top: &Listing, format: Format) -> Result<()> {
        let [folders, files, _] = top.by_kind();
        if self.enforce_toplevel && (folders.len() > 1 || !files.is_empty()) {
            let (name, kind) = (self.target(), format.name());
            bail!(
                "Archive does not have a single top-level directory. To allow this archive to be \
                 extracted, set 'enforce_toplevel' to False. To avoid a '{kind}-bomb' it may also \
                 be advisable to set a top-level directory by adding it to the 'name' value (for \
                 example, setting 'name' to {name}some_dir instead of {name})."
            );
        }
        Ok(())
    }

    /// Whether a member is missing, and the names of those whose place holds another kind.
    fn survey(&self, listing: &Listing, run: &Run) -> Result<(bool, Vec<String>)> {
        let excluded = match self.options.selection() {
            Some(selection) => Record::of(run, &run.this.id, &self.target())?.excluded(&selection),
            None => HashSet::new(),
        };
        let (mut is_incomplete, mut misfits) = (false, Vec::new());
        for (member, kind) in listing.0.iter().filter(|(_, kind)| *kind != Kind::Special) {
            let (is_folder, is_link) = (*kind == Kind::Folder, matches!(kind, Kind::Symlink(_)));
            match fs::lstat(self.name.path().join(member))? {
                None => is_incomplete |= !excluded.contains(member),
                Some(meta) if (meta.is_dir(), meta.is_symlink()) == (is_folder, is_link) => {}
                Some(_) => misfits.push(path::show(member) + if is_folder { "/" } else { "" }),
            }
        }
        if !(misfits.is_empty() || self.force || self.clean || self.clean_parent) {
            bail!(
                "The below paths (relative to {}) exist, but are the incorrect type (file instead \
                 of directory, symlink instead of file, etc.). To proceed with extraction, set \
                 'force' to True. Note that this will remove these paths before extracting.\n\n- {}",
                self.target(),
                misfits.join("\n- ")
            );
        }
        Ok((is_incomplete, misfits))
    }

    /// Whether the archive has changed since it was unpacked; `None` if that is not known.
    fn has_changed(&self, origin: &Origin, run: &Run) -> Result<Option<bool>> {
        let Some(checksum) = origin.checksum.as_ref().filter(|_| self.keeps_record()) else {
            return Ok(None);
        };
        Ok(Record::of(run, &run.this.id, &self.target())?
            .read()
            .map(|last| last != *checksum))
    }

    fn keeps_record(&self) -> bool {
        self.source_hash_update || self.skip_files_list_verify
    }

    fn remember(&self, origin: &Origin, id: &str, run: &Host) -> Result<()> {
        let checksum = origin.checksum.as_ref().filter(|_| self.keeps_record());
        checksum.map_or(Ok(()), |checksum| {
            Record::of(run, id, &self.target())?.write(checksum)
        })
    }

    /// Else their absence would have each run unpack the archive again.
    fn remember_excluded(&self, listing: &Listing, id: &str, run: &Host) -> Result<()> {
        let Some(selection) = self.options.selection() else {
            return Ok(());
        };
        let names = listing.0.iter().map(|(name, _)| name.as_path());
        let is_missing = |name: &&Path| self.name.path().join(name).symlink_metadata().is_err();
        let missing: Vec<_> = names.filter(is_missing).collect();
        Record::of(run, id, &self.target())?.write_excluded(&selection, &missing)
    }

    fn check_archive(
        &self,
        origin: Origin,
        owner: Owner,
        has_changed: Option<bool>,
        run: &Run,
    ) -> Result<Check<Plan>> {
        let format = self
            .archive_format
            .map_or_else(|| Format::guess(origin.file_name()), Ok)?;
        let file = origin.fetch(run)?;
        let archive = Archive::open(run, &file, format, self.list_options.get())?
            .with_password(self.password.0.clone());
        let listing = archive
            .list(self.options.strip)
            .explain(|| format!("Unable to list contents of {origin}"))?;
        if listing.0.is_empty() {
            bail!("No files were extracted from {origin}");
        }
        let top = listing.top_level();
        self.refuse_scatter(&top, format)?;
        let owned = match &self.enforce_ownership_on {
            _ if owner.given.user.is_none() && owner.given.group.is_none() => Owned::Nothing,
            Some(path) => Owned::Tree(path.path().to_owned()),
            None => Owned::members(self.name.path(), &listing),
        };
        let (is_incomplete, misfits) = self.survey(&listing, run)?;
        let reason = match has_changed {
            _ if is_incomplete => ", due to absence of one or more files/dirs",
            _ if self.is_unfinished(run) => ", since an earlier extraction did not finish",
            _ if self.overwrite || !misfits.is_empty() => "",
            Some(true) if self.source_hash_update => ", due to source_hash update",
            _ => {
                if has_changed.is_none() {
                    // Files that something else unpacked count as this archive's from now on.
                    self.remember(&origin, &run.this.id, run)?;
                }
                if owned.lacking(&owner)?.is_empty() {
                    return Ok(Check::satisfied(PRESENT));
                }
                let comment = format!(
                    "{PRESENT}. Ownership would be updated on one or more files/directories."
                );
                return Ok(Check::needs(
                    Plan {
                        owner,
                        owned,
                        extraction: None,
                    },
                    comment,
                    dict! { "updated ownership" => true },
                ));
            }
        };
        let cleaning = if self.clean {
            ", after cleaning destination path(s)"
        } else {
            ""
        };
        let comment = format!(
            "Archive {origin} would be extracted to {}{cleaning}{reason}",
            self.target()
        );
        let promise = |(member, kind): &(PathBuf, Kind)| {
            (if *kind == Kind::Folder {
                Promise::Directory
            } else {
                Promise::File
            })(self.name.path().join(member))
        };
        let remove_first = if self.clean {
            top.by_kind().concat()
        } else {
            misfits
        };
        let promises: Vec<_> = listing.0.iter().map(promise).collect();
        let extraction = Extraction {
            state_id: run.this.id.clone(),
            origin,
            file,
            archive,
            listing,
            remove_first,
        };
        let extraction = Some((extraction, reason));
        let check = Check::needs(
            Plan {
                owner,
                owned,
                extraction,
            },
            comment,
            Dict::new(),
        );
        Ok(promises.into_iter().fold(check, Check::promising))
    }

    fn extract(
        &self,
        extraction: &Extraction,
        plan: &Plan,
        changes: &Dict,
        run: &Changer,
    ) -> Result<Vec<String>> {
        let format = extraction.archive.format;
        let unpacker = match self.options.built_in(format) {
            Some(unpacking) => Unpacker::BuiltIn(Unpacking {
                without_modes: format == Format::Zip && !self.extract_perms,
                ..unpacking
            }),
            None if self.password.get().is_some() => {
                bail!("'password' cannot be used with these 'options': unzip would show it")
            }
            None => Unpacker::Tool(&self.options),
        };
        let job = Job {
            target: self.target(),
            clean_parent: self.clean_parent,
            unpacker,
            owner: plan.owner.perms,
            hands_over: matches!(plan.owned, Owned::Members { .. }),
        };
        extraction.run(&job, changes, run, || {
            plan.owned.hand_over(run, &plan.owner, changes)?;
            self.remember_excluded(&extraction.listing, &extraction.state_id, run)?;
            // As a change, so that after an undo the archive counts as new again.
            let (id, origin) = (&extraction.state_id, &extraction.origin);
            let record = Record::of(run, id, &self.target())?;
            run.make(Change::Write(record.path()), || {
                self.remember(origin, id, run)
            })
        })
    }

    fn carry_out(&self, plan: &Plan, changes: &Dict, run: &Changer) -> Result<String> {
        let Some((extraction, reason)) = &plan.extraction else {
            plan.owned.hand_over(run, &plan.owner, changes)?;
            return Ok(PRESENT.to_owned());
        };
        let mut names = self.extract(extraction, plan, changes, run)?;
        let mut comment = format!(
            "{} extracted to {}{reason}",
            extraction.origin,
            self.target()
        );
        if let Some(count) = self.trim_output.0 {
            names = self.trim_output.with_note(names);
            names.truncate(count + usize::from(extraction.archive.format == Format::Zip));
            comment += &format!(". Output was trimmed to {count} number of lines");
        }
        changes.insert("extracted_files", names);
        Ok(comment)
    }

    fn is_unfinished(&self, run: &Run) -> bool {
        Record::of(run, &run.this.id, &self.target()).is_ok_and(|record| record.is_unfinished())
    }

    /// The path of `if_missing`, if it shows that the work is done.
    fn proof(&self, run: &Run) -> Option<&AbsPath> {
        let marker = self.if_missing.as_ref();
        marker.filter(|marker| marker.path().exists() && !self.is_unfinished(run))
    }
}

impl State for Extracted {
    type Plan = Plan;

    fn check(&self, run: &Run) -> Result<Check<Plan>> {
        self.refuse_conflicts()?;
        if let Some(marker) = self.proof(run) {
            return Ok(Check::satisfied(format!("Path {marker} exists")));
        }
        if self.source_hash_update && self.source.source_hash.get().is_none() {
            run.warn("The 'source_hash_update' argument is ignored when 'source_hash' is not also specified.");
        }
        let owner = self.ownership.resolve(run, None)?;
        let origin = self.source.choose(run, "")?;
        if let Some(file) = origin.promised(run) {
            let comment = format!("Archive {origin} would be extracted to {}", self.target());
            return Ok(Check::blocked(
                Error::new(format!("Source file '{}' does not exist", file.display())),
                comment,
                Dict::new(),
            ));
        }
        let has_changed = self.has_changed(&origin, run)?;
        if self.skip_files_list_verify && has_changed == Some(false) && !self.is_unfinished(run) {
            return Ok(Check::satisfied(format!(
                "Archive {origin} existing source sum is the same as the expected one and \
                 skip_files_list_verify argument was set to True. Extraction is not needed"
            )));
        }
        Ok(owner.gate(self.check_archive(origin, owner.clone(), has_changed, run)?))
    }

    fn apply(&self, plan: Plan, run: &Changer) -> Result<Report> {
        let changes = Dict::new();
        match self.carry_out(&plan, &changes, run) {
            Ok(comment) => Ok(Report::new(comment, changes)),
            Err(error) => Err(error.with_changes(changes)),
        }
    }

    fn prefetches(&self, _url: &str, run: &Run) -> bool {
        self.proof(run).is_none()
    }
}
