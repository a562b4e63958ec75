//! Edits of text files. Each kind works out the new text without writing, so that a state can
//! show the change before it is made.

pub mod block;
pub mod comment;
mod excerpt;
pub mod line;
pub mod lookup;
mod mixed_ends;
pub mod replace;

use std::borrow::Cow;
use std::path::{Path, PathBuf};

pub use excerpt::diff_lines;

use crate::host::edit_lock;
use crate::host::fs::text::{Format, Text};
use crate::host::fs::{self, Perms, path};
use crate::prelude::*;

pub static FUNCTIONS: Family<Function> = Family::new(
    "file",
    &[
        block::BLOCKREPLACE,
        comment::COMMENT,
        comment::COMMENT_LINE,
        comment::UNCOMMENT,
        line::LINE,
        replace::CONTAINS,
        replace::CONTAINS_REGEX,
        replace::REPLACE,
        replace::SEARCH,
    ],
);

/// In bytes. A kill could well cut a longer write, so that is done in place only for the sake of
/// a program that has the file open.
const SMALL_ADDITION: usize = 4096;

/// A file's text, and what it is to become. Opening claims the file: see [`edit_lock`].
pub struct Edit {
    path: PathBuf,
    file: Text,
    new: Option<String>,
    /// The text as it is stored, if its lines do not all end alike.
    mixed: Option<String>,
}

impl Edit {
    /// Opens a file with its line ends as they are.
    pub fn open_verbatim(path: impl AsRef<Path>, encoding: Option<&str>) -> Result<Self> {
        let path = path.as_ref().to_owned();
        edit_lock::claim(&path)?;
        if !path.exists() {
            return Err(Error::new(format!("File not found: {}", path.display())));
        }
        Ok(Self {
            file: Text::read(&path, encoding)?,
            path,
            new: None,
            mixed: None,
        })
    }

    /// Opens a file so that its lines end in `\n`, whatever they are stored with.
    pub fn open(path: impl AsRef<Path>, encoding: Option<&str>) -> Result<Self> {
        let mut edit = Self::open_verbatim(path, encoding)?;
        edit.file = edit.file.with_plain_line_ends();
        if edit.old().contains('\r') {
            let plain = edit.old().replace("\r\n", "\n");
            edit.mixed = Some(std::mem::replace(&mut edit.file.text, plain));
        }
        Ok(edit)
    }

    /// As [`Edit::open`], with a missing file taken as empty.
    pub fn open_or_empty(path: impl AsRef<Path>, encoding: Option<&str>) -> Result<Self> {
        edit_lock::claim(&path)?;
        if path.as_ref().exists() {
            return Self::open(path, encoding);
        }
        let format = encoding.map(Format::named).transpose()?;
        let file = Text {
            text: String::new(),
            format: format.unwrap_or_default(),
        };
        Ok(Self {
            path: path.as_ref().to_owned(),
            file,
            new: None,
            mixed: None,
        })
    }

    pub fn old(&self) -> &str {
        &self.file.text
    }

    pub fn new_text(&self) -> &str {
        self.new.as_deref().unwrap_or(self.old())
    }

    pub fn new_text_mut(&mut self) -> &mut String {
        self.new.get_or_insert_with(|| self.file.text.clone())
    }

    pub fn with(self, new: String) -> Self {
        Self {
            new: Some(new),
            ..self
        }
    }

    pub fn is_change(&self) -> bool {
        self.new.as_ref().is_some_and(|new| new != self.old())
    }

    fn new_as_stored(&self) -> Cow<'_, str> {
        match &self.mixed {
            Some(original) => mixed_ends::restore(original, self.new_text()).into(),
            None => self.new_text().into(),
        }
    }

    pub fn diff(&self) -> String {
        let (old, new) = (
            self.mixed.as_deref().unwrap_or(self.old()),
            self.new_as_stored(),
        );
        let format = self.file.format;
        diff_lines(&format.display(old), &format.display(&new), fs::text::lines).concat()
    }

    /// What Salt's editing functions return: the diff, or only whether there is one.
    pub fn outcome(&self, show_changes: bool) -> Value {
        if show_changes {
            self.diff().into()
        } else {
            self.is_change().into()
        }
    }

    /// Writes the new text, if it differs. The old file is first copied to its name plus `backup`.
    pub fn write(&self, host: &Changer, backup: Option<&str>) -> Result<()> {
        if !self.is_change() {
            return Ok(());
        }
        let content = self.file.format.encode(&self.new_as_stored())?;
        if let Some(suffix) = backup
            && let Some(meta) = fs::stat(&self.path)?
        {
            let mut copy = path::realpath(&self.path).into_os_string();
            copy.push(suffix);
            let perms = Perms::of(&meta);
            let is_root = rustix::process::geteuid().is_root();
            let perms = if is_root {
                perms
            } else {
                Perms::KEEP.with_mode(perms.mode)
            };
            host.replace(copy.as_ref(), &mut fs::open(&self.path)?, perms)?;
        }
        Ok(host.write(&self.path, &content, Perms::KEEP)?)
    }

    /// Runs `write` for a file of which others own other lines, so that an undo leaves those alone.
    pub fn shared(&self, host: &Changer, write: impl FnOnce() -> Result<()>) -> Result<()> {
        let is_as_stored = || fs::read(&self.path).is_ok_and(|it| it == self.old().as_bytes());
        if !self.is_change() || !is_as_stored() {
            return write();
        }
        let path = path::realpath(&self.path);
        host.editing_lines(&path, false, [self.old(), self.new_text()], write)
    }

    pub fn write_shared(&self, host: &Changer) -> Result<()> {
        self.shared(host, || self.write(host, None))
    }

    /// As [`Edit::write`], but lines that only follow the old ones are added in place.
    pub fn write_by_appending(&self, host: &Changer) -> Result<()> {
        let old = self.old();
        let added = self.new_text().strip_prefix(old).and_then(|added| {
            if old.is_empty() || old.ends_with('\n') {
                Some(added)
            } else {
                added.strip_prefix('\n')
            }
        });
        let is_safer = |added: &&str| added.len() <= SMALL_ADDITION || fs::is_in_use(&self.path);
        match added.filter(is_safer) {
            Some(added) if self.is_change() && self.path.exists() => {
                Ok(host.append(&self.path, added, self.file.format)?)
            }
            _ => self.write(host, None),
        }
    }
}

/// `text` without a last line end. Any other would let the rest be read as a line of its own.
pub fn one_line<'a>(what: &str, text: &'a str) -> Result<&'a str> {
    let line = text.trim_end_matches(['\r', '\n']);
    if line.contains(['\r', '\n']) {
        bail!("{what} has a line break, and must be one line");
    }
    Ok(line)
}

/// `text` with a line end after its last line.
pub fn terminated(text: &str) -> String {
    if text.is_empty() || text.ends_with('\n') {
        text.to_owned()
    } else {
        format!("{text}\n")
    }
}
