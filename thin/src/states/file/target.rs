//! Brings one file to a content, owner and mode: the common end of `file.managed` and
//! `file.serialize`.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::attributes::Attributes;
use super::new_file;
use crate::host::fs::text::Format;
use crate::host::fs::{self, At, Mode, Perms, diff, path};
use crate::host::{leftovers, scratch};
use crate::modules::cmd::split_words;
use crate::modules::file::args::{AbsPath, NewFolderMode, OptionalText};
use crate::modules::file::backup;
use crate::modules::file::large_source::LargeSource;
use crate::modules::file::ownership::{self, Owner, Ownership};
use crate::modules::file::source::Fetched;
use crate::prelude::*;

pub enum Content {
    /// Given inline, and still to be put in the state's `encoding`.
    Text(String),
    /// Given inline.
    Bytes(Vec<u8>),
    /// A source, rendered.
    Rendered(String),
    File(Fetched),
    /// It becomes a `File` when it is to be written.
    Large(LargeSource),
}

impl Content {
    fn open(&self) -> io::Result<Box<dyn Read + '_>> {
        Ok(match self {
            Self::Text(text) | Self::Rendered(text) => Box::new(text.as_bytes()),
            Self::Bytes(bytes) => Box::new(&bytes[..]),
            Self::File(file) => Box::new(fs::open(&**file)?),
            Self::Large(_) => return Err(io::Error::other("the source has not been fetched")),
        })
    }

    /// As much as a report shows.
    fn outline(&self, host: &Host) -> io::Result<Box<dyn Read + '_>> {
        match self {
            Self::Large(large) => match large.outline(host) {
                Ok(outline) => Ok(Box::new(outline)),
                Err(error) => Err(io::Error::other(error.message)),
            },
            _ => self.open(),
        }
    }

    fn is_at(&self, host: &Host, path: &Path) -> io::Result<bool> {
        let mut current = fs::open(path)?;
        match self {
            Self::Large(large) => Ok(large.is_at(host, path)),
            _ => fs::same_content(&mut current, &mut self.open()?),
        }
    }

    fn is_from_source(&self) -> bool {
        matches!(self, Self::Rendered(_) | Self::File(_))
    }
}

#[derive(Arguments)]
pub struct Target {
    pub name: AbsPath,
    #[arg(flatten)]
    pub ownership: Ownership,
    /// The flags of `chattr` that the file has, such as `i`.
    pub attrs: Option<Attributes>,
    /// Make the missing directories above the file.
    makedirs: bool,
    /// Their mode. By default it follows from `mode`.
    dir_mode: Option<NewFolderMode>,
    /// `minion` keeps a copy of the old file: see `file.list_backups`.
    backup: OptionalText,
    /// False keeps the diff out of the result.
    #[arg(default = true)]
    pub show_changes: bool,
    /// Show the content of a new file as a diff.
    new_file_diff: bool,
    /// False leaves a missing file missing.
    #[arg(default = true)]
    pub create: bool,
    /// False replaces a link at `name`, instead of writing to the file that it leads to.
    #[arg(default = true)]
    follow_symlinks: bool,
    /// A command that must accept the new content, whose path is added as its last argument.
    check_cmd: Vec<String>,
    /// Where the file for `check_cmd` is put.
    tmp_dir: OptionalText,
    /// What the name of that file ends with.
    tmp_ext: OptionalText,
    /// The encoding for inline text.
    pub encoding: OptionalText,
    /// For a character that it lacks: `strict`, `ignore` or `replace`.
    #[arg(default = "strict")]
    encoding_errors: String,
}

/// What has to be done to a file.
pub struct Update {
    /// With links followed, if there are changes.
    path: PathBuf,
    owner: Owner,
    /// `None` leaves the content of an existing file, and makes a new one empty.
    content: Option<Content>,
    pub is_new: bool,
    /// Those that are known before it is applied. They are none if the file is as it should be.
    pub changes: Dict,
}

impl Target {
    /// The answer if the file is not to be looked at any further.
    pub fn precheck<Plan>(&self) -> Result<Option<Check<Plan>>> {
        let name = &self.name;
        if !self.create && !name.path().is_file() {
            return Ok(Some(Check::satisfied(format!(
                "File {name} is not present and is not set for creation"
            ))));
        }
        if name.path().is_dir() {
            bail!("Specified target {name} is a directory");
        }
        Ok(None)
    }

    /// The file that is written.
    pub fn path(&self) -> PathBuf {
        if self.follow_symlinks {
            path::realpath(&self.name)
        } else {
            self.name.path().to_owned()
        }
    }

    pub fn satisfied<Plan>(&self) -> Check<Plan> {
        Check::satisfied(format!("File {} is in the correct state", self.name))
            .or_in_a_dry_run(format!("The file {} is in the correct state", self.name))
    }

    fn encode(&self, content: Content) -> Result<Content> {
        let (Content::Text(text), Some(encoding)) = (&content, self.encoding.get()) else {
            return Ok(content);
        };
        let format = Format::named(encoding)?;
        let text = match &*self.encoding_errors {
            "strict" => text.clone(),
            "ignore" => text.replace(|c| !format.holds(c), ""),
            "replace" => text.replace(|c| !format.holds(c), "?"),
            other => {
                bail!("encoding_errors '{other}' is not supported; use strict, ignore or replace")
            }
        };
        Ok(Content::Bytes(format.encode(&text)?))
    }

    pub fn compare(&self, host: &Host, content: Option<Content>, owner: &Owner) -> Result<Update> {
        let mut content = content.map(|content| self.encode(content)).transpose()?;
        // Where a plain file really is matters only to a change.
        let plain = (self.name.path().symlink_metadata().ok()).filter(|meta| meta.is_file());
        let (mut path, current, is_resolved) = match plain {
            Some(meta) => (self.name.path().to_owned(), Some(meta), false),
            None => {
                let path = self.path();
                let current = fs::lstat(&path)?;
                (path, current, true)
            }
        };
        let changes = Dict::new();
        match (&current, &content) {
            (None, Some(content)) if self.new_file_diff => {
                changes.insert("diff", self.diff(host, &mut io::empty(), content)?);
            }
            (None, _) => {
                changes.insert("newfile", &self.name);
                host.note_new_file(&self.name.to_string(), || {
                    let empty = Content::Bytes(Vec::new());
                    let mut text = content.as_ref().unwrap_or(&empty).outline(host)?;
                    new_file::describe(host, &mut text, owner, self.show_changes)
                })?;
            }
            (Some(meta), Some(_)) if meta.is_symlink() => {
                changes.insert("diff", "Replace symbolic link with regular file");
            }
            (Some(meta), Some(_)) if !meta.is_file() => {
                bail!("Specified target {} is a device, pipe or socket", self.name);
            }
            (Some(_), Some(wanted)) if !wanted.is_at(host, &path)? => {
                host.note_replaced(&path)?;
                changes.insert("diff", self.diff(host, &mut fs::open(&path)?, wanted)?);
            }
            (Some(_), _) => content = None,
        }
        if let Some(meta) = &current {
            changes.update(&owner.drift(meta));
            if let Some(wanted) = self.attrs.filter(|_| meta.is_file())
                && Attributes::of(&path)? != wanted
            {
                changes.insert("attrs", wanted);
            }
        }
        if !is_resolved && !changes.is_empty() {
            path = self.path();
        }
        Ok(Update {
            path,
            owner: owner.clone(),
            content,
            is_new: current.is_none(),
            changes,
        })
    }

    fn diff(&self, host: &Host, old: &mut dyn Read, new: &Content) -> Result<String> {
        if !self.show_changes {
            return Ok(diff::HIDDEN.to_owned());
        }
        Ok(diff::of_streams(old, &mut new.outline(host)?, ("", ""))?)
    }

    pub fn apply(&self, mut update: Update, run: &Changer) -> Result<Report> {
        let Some(Content::Large(large)) = &update.content else {
            return self.apply_fetched(update, run);
        };
        let (large, path) = (large.clone(), update.path.clone());
        let file = large
            .fetch_for(run, &path)
            .explain(|| "Unable to manage file")?;
        update.content = Some(Content::File(Fetched::kept(file)));
        let report = self.apply_fetched(update, run)?;
        if report.result == Some(true) {
            large.note_place(run, &path);
        }
        Ok(report)
    }

    fn apply_fetched(&self, update: Update, run: &Changer) -> Result<Report> {
        let Update {
            path,
            owner,
            content,
            changes,
            is_new,
        } = &update;
        let folder = path.parent().unwrap_or(path);
        if *is_new && !folder.is_dir() && !self.makedirs {
            bail!("Parent directory not present");
        }
        if let Some(content) = content
            && let Some(refusal) = self.ask_check_cmd(content, owner.perms, run)?
        {
            return Ok(Report {
                skip_watch: true,
                ..Error::new(refusal).into()
            });
        }
        let old_attributes = self
            .attrs
            .filter(|_| !is_new)
            .map(|_| Attributes::of(path))
            .transpose()?;
        if old_attributes.is_some() {
            // An immutable file takes no change.
            Attributes::default().set(run, path)?;
        }
        let written = self.write(&update, run);
        if let Some(wanted) = self.attrs.filter(|_| written.is_ok()).or(old_attributes) {
            wanted.set(run, path)?;
        }
        written?;

        let changes = if *is_new {
            self.changes_of_new(&update)?
        } else {
            changes.shallow_copy()
        };
        let old_attributes = old_attributes.unwrap_or_default();
        if let Some(wanted) = self.attrs.filter(|&wanted| wanted != old_attributes) {
            changes.insert("attrs", dict! { "old" => old_attributes, "new" => wanted });
        }
        let is_empty = *is_new && content.is_none();
        Ok(Report::new(
            if is_empty {
                "Empty file".to_owned()
            } else {
                format!("File {} updated", self.name)
            },
            changes,
        ))
    }

    fn write(&self, update: &Update, host: &Changer) -> Result<()> {
        let (path, perms) = (&update.path, update.owner.perms);
        if update.is_new {
            let mode = self
                .dir_mode
                .map(|mode| mode.0)
                .or(perms.mode.map(Mode::for_folder));
            host.make_dirs(path.parent().unwrap_or(path), perms.with_mode(mode))?;
        }
        match &update.content {
            Some(content) => {
                let configured = host.opts().get_str("backup_mode");
                if matches!(
                    self.backup.get().or(configured.as_deref()),
                    Some("minion" | "both")
                ) {
                    backup::keep(host, path)?;
                }
                host.replace(path, &mut content.open()?, perms)
                    .explain(|| "Failed to commit change")?;
            }
            None if update.is_new => host.replace(path, &mut io::empty(), perms)?,
            None => host.set_perms(path, perms)?,
        }
        if update.is_new {
            label_for_selinux(host, path)
        } else {
            Ok(())
        }
    }

    /// Salt reports what it had to change on a file that it first made with mode 0600.
    fn changes_of_new(&self, update: &Update) -> Result<Dict> {
        let changes = match &update.content {
            None => dict! { "new" => format!("file {} created", self.name) },
            Some(_) => {
                dict! { "diff" => update.changes.get("diff").unwrap_or_else(|| "New file".into()) }
            }
        };
        let mut mode = update.owner.perms.mode;
        if update.content.as_ref().is_some_and(Content::is_from_source) {
            mode = fs::stat(&update.path)?.as_ref().map(Mode::of);
        }
        let first = ownership::of_new_file(&update.path)?.with_mode(Some(Mode::PRIVATE));
        changes.update(&update.owner.with_mode(mode).changes_from(first));
        Ok(changes)
    }

    /// What `check_cmd` has against the content, if anything.
    fn ask_check_cmd(
        &self,
        content: &Content,
        perms: Perms,
        host: &Host,
    ) -> Result<Option<String>> {
        let commands = self
            .check_cmd
            .iter()
            .filter(|command| !command.trim().is_empty());
        for command in commands {
            let folder = self
                .tmp_dir
                .get()
                .map_or_else(std::env::temp_dir, PathBuf::from);
            let suffix = self.tmp_ext.get().unwrap_or_default();
            let draft = scratch::draft_in(&folder, suffix);
            let (mut file, draft) = draft.at("write to", &folder)?.into_parts();
            leftovers::note_temporary(&draft);
            io::copy(&mut content.open()?, &mut file).at("write", &draft)?;
            drop(file);
            // The directory of the real file may be all that keeps it secret.
            let private = perms
                .mode
                .map(|mode| Mode::new(mode.bits() & 0o700 | 0o400));
            scratch::set_perms(&draft, perms.with_mode(private))?;

            let words = split_words(command)?;
            let Some((program, arguments)) = words.split_first() else {
                continue;
            };
            // Trees that were written for minions call it here. It is kept off the `PATH`, where
            // it would pass for an installed Salt.
            let program = match program.as_str() {
                "salt-call" if host.which(program).is_none() => {
                    format!("/proc/{}/exe", std::process::id())
                }
                _ => program.clone(),
            };
            let output = host.command(program).args(arguments).arg(&draft).run();
            let output = output.explain(|| "check_cmd execution failed")?;
            if !output.succeeded() {
                let said = [
                    "check_cmd execution failed",
                    output.stdout.trim_end(),
                    output.stderr.trim_end(),
                ];
                return Ok(Some(
                    said.into_iter()
                        .filter(|text| !text.is_empty())
                        .collect::<Vec<_>>()
                        .join("\n"),
                ));
            }
        }
        Ok(None)
    }
}

/// A new file has its directory's label, where the policy may want another for its name.
fn label_for_selinux(host: &Changer, path: &Path) -> Result<()> {
    let enforcing = std::fs::read("/sys/fs/selinux/enforce").is_ok_and(|state| state == b"1");
    if enforcing && let Some(restorecon) = host.which("restorecon") {
        host.needing_no_undo(|| host.command(restorecon).as_self().arg(path).run())?;
    }
    Ok(())
}
