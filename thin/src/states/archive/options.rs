//! The `options` of `archive.extracted`. The common ones are built in, so that the host needs no
//! `tar` or `xz`; any other hands the work to the host's own tool.

use std::path::Path;

use crate::modules::archive::{Format, Unpacking, printed_lines};
use crate::modules::cmd::split_words;
use crate::prelude::*;

/// They choose the compression, which is seen from the content anyway, or ask for what is done.
const IDLE_LETTERS: &str = "xvfzjJap";
const IDLE_WORDS: [&str; 10] = [
    "--extract",
    "--verbose",
    "--gzip",
    "--gunzip",
    "--bzip2",
    "--xz",
    "--zstd",
    "--overwrite",
    "--preserve-permissions",
    "--same-owner",
];

/// With these, the tool looks at what the target holds, or writes elsewhere.
const TAR_IN_PLACE: [&str; 8] = [
    "--absolute",
    "--backup",
    "--deref",
    "--dir",
    "--keep",
    "--no-overwrite",
    "--recursive-unlink",
    "--suffix",
];

#[derive(Default)]
pub struct Options {
    words: Vec<String>,
    pub strip: usize,
    without_owners: bool,
    has_others: bool,
}

impl Arg for Options {
    const ABSENT: Option<&'static str> = Some("None");

    fn from_value(value: Value) -> Result<Self> {
        let words = split_words(&Option::<String>::from_value(value)?.unwrap_or_default())?;
        let mut options = Self {
            words: words.clone(),
            ..Self::default()
        };
        let mut rest = words.iter().map(String::as_str);
        while let Some(word) = rest.next() {
            let (name, attached) = word
                .split_once('=')
                .map_or((word, None), |(name, value)| (name, Some(value)));
            match name {
                "--strip" | "--strip-components" => {
                    options.strip = usize::from_value(attached.or_else(|| rest.next()).into())?;
                }
                "--no-same-owner" | "-o" => options.without_owners = true,
                _ if IDLE_WORDS.contains(&word) => {}
                _ => {
                    let letters = word.strip_prefix('-').unwrap_or(word);
                    options.has_others |=
                        !letters.chars().all(|letter| IDLE_LETTERS.contains(letter));
                }
            }
        }
        Ok(options)
    }
}

impl Options {
    /// How to unpack without a tool, if these options allow it.
    pub fn built_in(&self, format: Format) -> Option<Unpacking> {
        let is_enough = match format {
            Format::Tar => !self.has_others,
            Format::Zip => self
                .words
                .iter()
                .all(|word| matches!(&**word, "-o" | "-q" | "-qq")),
        };
        is_enough.then(|| Unpacking {
            strip: self.strip,
            without_owners: self.without_owners,
            mark_folders: format == Format::Zip || !self.words.is_empty(),
            ..Unpacking::default()
        })
    }

    /// The letters of the short options.
    fn letters(&self) -> impl Iterator<Item = char> {
        let words = self.words.iter().enumerate();
        let short = words.filter(|(index, word)| {
            !word.starts_with("--") && (*index == 0 || word.starts_with('-'))
        });
        short.flat_map(|(_, word)| word.chars())
    }

    /// Whether the tool has to work in the target itself.
    pub fn needs_target(&self, format: Format) -> bool {
        let is_long = |word: &String| TAR_IN_PLACE.iter().any(|start| word.starts_with(start));
        match format {
            Format::Tar => {
                self.words.iter().any(is_long)
                    || self.letters().any(|letter| "kChP".contains(letter))
            }
            Format::Zip => self.letters().any(|letter| "fuB".contains(letter)),
        }
    }

    fn has_any(&self, starts: &[&str]) -> bool {
        let has = |start: &&str| self.words.iter().any(|word| word.starts_with(start));
        starts.iter().any(has)
    }

    /// Whether members get the labels or ACLs that the archive has for them.
    pub fn restores_attributes(&self) -> bool {
        self.has_any(&["--acls", "--selinux", "--xattrs"])
    }

    /// All the options, if they leave members out and give the others their own names.
    pub fn selection(&self) -> Option<String> {
        let renames = self.has_any(&["--transform", "--xform", "--one-top", "--dir", "-C"]);
        (self.has_any(&["--exclude"]) && !renames).then(|| self.words.join(" "))
    }

    /// Whether a file that exists is to stay.
    pub fn skips_existing(&self, format: Format) -> bool {
        match format {
            Format::Tar => self.words.iter().any(|word| word.starts_with("--skip-old")),
            Format::Zip => self.letters().any(|letter| letter == 'n'),
        }
    }

    /// Unpacks with the host's tool, and returns the lines that it prints.
    pub fn run_tool(
        &self,
        host: &Changer,
        format: Format,
        file: &Path,
        target: &Path,
    ) -> Result<Vec<String>> {
        if format == Format::Zip {
            return printed_lines(
                host.command("unzip")
                    .args(&self.words)
                    .arg(file)
                    .arg("-d")
                    .arg(target),
            );
        }
        let mut words = self.words.clone();
        // The old form has its letters in a first word without a dash.
        if let Some(first) = words.first_mut().filter(|first| !first.starts_with('-')) {
            *first = format!("-v{}", first.replace(['x', 'f', 'v'], ""));
        }
        printed_lines(
            host.command("tar")
                .cwd(target)
                .arg("-xv")
                .args(words)
                .arg("-f")
                .arg(file),
        )
    }
}
