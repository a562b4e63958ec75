//! Search and replace by regular expression.

use rsalt_pattern::{Flags, Regex};

use super::Edit;
use crate::host::fs;
use crate::modules::file::args::{AnyPath, OptionalText};
use crate::prelude::*;

const MULTILINE: u64 = 8;

/// Python's `re` flags, as a number or by name.
#[derive(Clone, Copy)]
pub struct RegexFlags(u64);

impl Arg for RegexFlags {
    fn from_value(value: Value) -> Result<Self> {
        if value.as_i64().is_some() {
            return u64::from_value(value).map(Self);
        }
        let mut bits = 0;
        for name in Vec::<String>::from_value(value)? {
            bits |= Flags::bits_of(&name)
                .ok_or_else(|| Error::new(format!("Invalid re flag given: {name}")))?;
        }
        Ok(Self(bits))
    }
}

impl RegexFlags {
    fn compile(self, pattern: &str) -> Result<Regex> {
        Ok(Regex::with_flags(pattern, Flags::from_bits(self.0))?)
    }
}

#[derive(Arguments)]
#[args(ignores(bufsize))]
pub struct Replacement {
    /// A regular expression, as Python's.
    pattern: String,
    /// What a match becomes. `\1` and `\g<name>` stand for its groups.
    repl: Value,
    /// How many matches to replace; 0 is all.
    #[arg(default = 0)]
    count: usize,
    /// Such as `['IGNORECASE', 'MULTILINE']`.
    #[arg(default = 8)]
    flags: RegexFlags,
    append_if_not_found: bool,
    prepend_if_not_found: bool,
    /// The line to add if nothing matches; by default, `repl`.
    not_found_content: Option<String>,
    /// The suffix of a copy of the old file; False for no copy.
    #[arg(default = ".bak")]
    pub backup: OptionalText,
    #[arg(default = true)]
    pub show_changes: bool,
    pub ignore_if_missing: bool,
    /// Take backslashes in `repl` as they are.
    backslash_literal: bool,
    encoding: Option<String>,
}

/// A pattern sees CRLF as LF, so that `$` and `.*` work as in any file, unless it names the CR.
fn open_for(pattern: &str, path: &str, encoding: Option<&str>) -> Result<Edit> {
    let spellings = ["\r", r"\r", r"\x0d", r"\x0D", r"\015"];
    if spellings.iter().any(|it| pattern.contains(it)) {
        Edit::open_verbatim(path, encoding)
    } else {
        Edit::open(path, encoding)
    }
}

impl Replacement {
    pub fn edit(&self, path: &str) -> Result<Edit> {
        if self.append_if_not_found && self.prepend_if_not_found {
            bail!("Only one of append and prepend_if_not_found is permitted");
        }
        let edit = open_for(&self.pattern, path, self.encoding.as_deref())?;
        let mut template = self.repl.to_string();
        if self.backslash_literal {
            template = template.replace('\\', r"\\");
        }
        let regex = self.flags.compile(&self.pattern)?;
        let (new, replaced) = regex.subn(&template, edit.old(), self.count)?;
        if replaced > 0 {
            return Ok(edit.with(new));
        }
        if !self.append_if_not_found && !self.prepend_if_not_found {
            return Ok(edit);
        }
        let line = match &self.not_found_content {
            Some(line) => line.clone(),
            None => rsalt_pattern::regex("^")?.sub(&template, "", 1).map_err(|_| {
                Error::new(
                    "Nothing matches, and repl cannot be added since it refers to a group. Give \
                     the line to add as not_found_content",
                )
            })?,
        };
        let line = line.replace("\r\n", "\n");
        let edit = Edit::open(path, self.encoding.as_deref())?;
        // With a `repl` that the pattern does not match, the line would be added on every run.
        let present = RegexFlags(self.flags.0 | MULTILINE)
            .compile(&format!(r"^{}\r?$", rsalt_pattern::escape(&line)))?;
        if !edit.old().is_empty() && present.is_match(edit.old())? {
            return Ok(edit);
        }
        let new = if self.prepend_if_not_found {
            format!("{line}\n{}", edit.old())
        } else {
            format!("{}{line}\n", super::terminated(edit.old()))
        };
        Ok(edit.with(new))
    }
}

/// Replaces the matches of a regular expression in a file, and returns the diff.
#[function(changing, ignores(preserve_inode))]
pub fn replace(
    host: &Changer,
    path: AnyPath,
    #[arg(flatten)] replacement: Replacement,
    dry_run: bool,
    search_only: bool,
) -> Result<Value> {
    if search_only {
        let Replacement {
            pattern,
            flags,
            ignore_if_missing,
            ..
        } = replacement;
        return Ok(search(path, pattern, flags, ignore_if_missing, false)?.into());
    }
    if replacement.ignore_if_missing && !path.path().exists() {
        return Ok(false.into());
    }
    let edit = replacement.edit(&path)?;
    if !dry_run {
        edit.write(host, replacement.backup.get())?;
    }
    Ok(edit.outcome(replacement.show_changes))
}

/// Whether a regular expression matches in a file.
#[function(read_only, ignores(bufsize))]
pub fn search(
    path: AnyPath,
    pattern: String,
    #[arg(default = 8)] flags: RegexFlags,
    ignore_if_missing: bool,
    multiline: bool,
) -> Result<bool> {
    if ignore_if_missing && !path.path().exists() {
        return Ok(false);
    }
    let flags = RegexFlags(flags.0 | if multiline { MULTILINE } else { 0 });
    Ok(flags
        .compile(&pattern)?
        .is_match(open_for(&pattern, &path, None)?.old())?)
}

fn text_or_nothing(path: &AnyPath) -> Option<String> {
    fs::read(path)
        .ok()
        .map(|content| String::from_utf8_lossy(&content).into_owned())
}

/// Whether a file holds a text. False if it cannot be read.
#[function(read_only)]
pub fn contains(path: AnyPath, text: String) -> Result<bool> {
    Ok(text_or_nothing(&path).is_some_and(|content| content.contains(text.trim())))
}

/// Whether a regular expression matches a line, after any leading characters of `lchar`.
#[function(read_only)]
pub fn contains_regex(
    path: AnyPath,
    regex: String,
    #[arg(default = "")] lchar: String,
) -> Result<bool> {
    let regex = rsalt_pattern::regex(&regex)?;
    for line in text_or_nothing(&path).unwrap_or_default().lines() {
        if regex.is_match(line.trim_start_matches(|c| lchar.contains(c)))? {
            return Ok(true);
        }
    }
    Ok(false)
}
