//! Edits of text files. Each kind works out the new text without writing, so that a state can
//! show the change before it is made.

pub mod block;
pub mod comment;
pub mod line;
pub mod replace;

use std::path::{Path, PathBuf};

use crate::host::fs::text::Text;
use crate::host::fs::{self, Perms, diff, path};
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

/// A file's text, and what it is to become.
pub struct Edit {
    path: PathBuf,
    file: Text,
    new: String,
}

impl Edit {
    /// Opens a file with its line ends as they are.
    pub fn open_verbatim(path: impl AsRef<Path>, encoding: Option<&str>) -> Result<Self> {
        let path = path.as_ref().to_owned();
        if !path.exists() {
            return Err(Error::new(format!("File not found: {}", path.display())));
        }
        let file = Text::read(&path, encoding)?;
        Ok(Self {
            path,
            new: file.text.clone(),
            file,
        })
    }

    /// Opens a file so that its lines end in `\n`, whatever they are stored with.
    pub fn open(path: impl AsRef<Path>, encoding: Option<&str>) -> Result<Self> {
        let Self { path, file, .. } = Self::open_verbatim(path, encoding)?;
        let file = file.with_plain_line_ends();
        Ok(Self {
            path,
            new: file.text.clone(),
            file,
        })
    }

    /// As [`Edit::open`], with a missing file taken as empty.
    pub fn open_or_empty(path: impl AsRef<Path>, encoding: Option<&str>) -> Result<Self> {
        if path.as_ref().exists() {
            return Self::open(path, encoding);
        }
        let format = encoding
            .map(fs::text::Format::named)
            .transpose()?
            .unwrap_or_default();
        let file = Text {
            text: String::new(),
            format,
        };
        Ok(Self {
            path: path.as_ref().to_owned(),
            file,
            new: String::new(),
        })
    }

    pub fn old(&self) -> &str {
        &self.file.text
    }

    pub fn new_text(&self) -> &str {
        &self.new
    }

    pub fn with(self, new: String) -> Self {
        Self { new, ..self }
    }

    pub fn is_change(&self) -> bool {
        self.new != self.file.text
    }

    pub fn diff(&self) -> String {
        let format = self.file.format;
        diff::unified(&format.display(self.old()), &format.display(&self.new))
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
    pub fn save(&self, backup: Option<&str>) -> Result<()> {
        if !self.is_change() {
            return Ok(());
        }
        let content = self.file.format.encode(&self.new)?;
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
            fs::replace(copy.as_ref(), &mut fs::open(&self.path)?, perms)?;
        }
        Ok(fs::write(&self.path, &content, Perms::KEEP)?)
    }
}

/// `text` with a line end after its last line.
pub fn terminated(text: &str) -> String {
    if text.is_empty() || text.ends_with('\n') {
        text.to_owned()
    } else {
        format!("{text}\n")
    }
}
