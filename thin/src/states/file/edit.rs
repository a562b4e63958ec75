//! The states over the editing functions of `file.*`.

use super::extend::Snippets;
use super::missing_file;
use crate::host::edit_lock;
use crate::host::fs::{self, path};
use crate::modules::file::args::AbsPath;
use crate::modules::file::edit::Edit;
use crate::modules::file::edit::block::Block;
use crate::modules::file::edit::comment::Commenting;
use crate::modules::file::edit::line::LineEdit;
use crate::modules::file::edit::replace::Replacement;
use crate::modules::file::ownership::{Owner, Ownership};
use crate::prelude::*;

const UNCHANGED: &str = "No changes needed to be made";
const PENDING: &str = "Changes would be made";
const CHANGED: &str = "Changes were made";

/// An edit, with the changes that it is reported as.
type Plan = (Edit, Dict);

fn not_found<T>(name: &AbsPath, run: &Run) -> Result<Check<T>> {
    missing_file(run, name, format!("{name}: file not found"))
}

fn check_edit(edit: Edit, show_changes: bool, pending: &str) -> Check<Plan> {
    if !edit.is_change() {
        return Check::satisfied(UNCHANGED);
    }
    let changes = dict! { "diff" => edit.outcome(show_changes) };
    Check::needs((edit, changes.clone()), pending, changes)
}

/// Replaces the matches of a regular expression in a file.
#[derive(Arguments)]
#[args(strict)]
pub struct Replace {
    name: AbsPath,
    #[arg(flatten)]
    replacement: Replacement,
}

impl State for Replace {
    type Plan = Plan;

    fn check(&self, run: &Run) -> Result<Check<Plan>> {
        let Self { name, replacement } = self;
        if !name.path().exists() {
            return if replacement.ignore_if_missing {
                Ok(Check::satisfied(UNCHANGED))
            } else {
                not_found(name, run)
            };
        }
        Ok(check_edit(
            replacement.edit(name)?,
            replacement.show_changes,
            "Changes would have been made",
        ))
    }

    fn apply(&self, (edit, changes): Plan, host: &Changer) -> Result<Report> {
        edit.write(host, self.replacement.backup.get())?;
        Ok(Report::new(CHANGED, changes))
    }
}

/// Inserts, replaces or deletes one line of a file.
#[derive(Arguments)]
#[args(strict)]
pub struct Line {
    name: AbsPath,
    #[arg(flatten)]
    change: LineEdit,
    /// Make the file if it is missing.
    create: bool,
    #[arg(flatten)]
    ownership: Ownership,
    file_mode: Option<fs::WantedMode>,
}

impl State for Line {
    type Plan = (Plan, Owner);

    fn check(&self, run: &Run) -> Result<Check<Self::Plan>> {
        let name = &self.name;
        edit_lock::claim(name)?;
        let meta = fs::stat(name)?;
        if meta.is_none() && !self.create {
            return not_found(name, run);
        }
        let mode = self.file_mode.as_ref().map(|mode| mode.for_file(name));
        let owner = self.ownership.resolve(run, mode.transpose()?)?;
        let edit = self.change.edit(Edit::open_or_empty(name, None)?)?;
        let changes = match meta {
            Some(meta) => owner.drift(&meta),
            None if edit.is_change() => Dict::new(),
            None => dict! { "new" => name },
        };
        if edit.is_change() {
            changes.insert("diff", edit.outcome(self.change.show_changes));
        }
        if changes.is_empty() {
            return Ok(Check::satisfied(UNCHANGED));
        }
        let check = Check::needs(((edit, changes.clone()), owner.clone()), PENDING, changes);
        Ok(owner
            .gate(check)
            .promising(Promise::File(name.path().into())))
    }

    fn apply(&self, ((edit, changes), owner): Self::Plan, host: &Changer) -> Result<Report> {
        if self.name.path().exists() {
            host.set_perms(path::realpath(&self.name), owner.perms)?;
            self.change.write(host, &edit)?;
        } else {
            host.write(&self.name, edit.new_text().as_bytes(), owner.perms)?;
        }
        Ok(Report::new(CHANGED, changes))
    }
}

/// Keeps the text between two marker lines of a file: `content`, then what `file.accumulated` has
/// collected, then the sources.
#[derive(Arguments)]
#[args(strict)]
pub struct BlockReplace {
    name: AbsPath,
    #[arg(flatten)]
    block: Block,
    #[arg(flatten)]
    snippets: Snippets,
    /// Put a line end after the content. By default that is done if it has none.
    append_newline: Option<bool>,
}

impl State for BlockReplace {
    type Plan = Plan;

    fn check(&self, run: &Run) -> Result<Check<Plan>> {
        let Self { name, block, .. } = self;
        if !name.path().exists() {
            return not_found(name, run);
        }
        let mut parts =
            Vec::from_iter(Some(block.content.clone()).filter(|content| !content.is_empty()));
        parts.extend(run.job().accumulators.for_block(name, &run.this.id));
        let content = parts.join("\n") + &self.snippets.read(run)?.concat();
        let edit = block
            .edit(name, &content, self.append_newline)
            .explain(|| "Encountered error managing block")?;
        Ok(check_edit(edit, block.show_changes, PENDING))
    }

    fn apply(&self, (edit, changes): Plan, host: &Changer) -> Result<Report> {
        edit.write(host, self.block.backup.get())?;
        Ok(Report::new(CHANGED, changes))
    }
}

fn check_commenting(name: &AbsPath, edit: Edit) -> Check<Edit> {
    Check::needs(
        edit,
        format!("File {name} is set to be updated"),
        dict! { name => "updated" },
    )
}

/// Whether `regex` matches after `lead` anywhere in the file.
fn follows(lead: &str, regex: &str, edit: &Edit) -> Result<bool> {
    let flags_end = regex.strip_prefix("(?").and_then(|rest| {
        let (flags, _) = rest.split_once(')')?;
        flags
            .chars()
            .all(|flag| flag.is_ascii_alphabetic())
            .then_some(flags.len() + 3)
    });
    let (flags, rest) = regex.split_at(flags_end.unwrap_or(0));
    Ok(rsalt_pattern::regex(&format!(
        "(?m){flags}{lead}(?:{})",
        rest.trim_start_matches('^')
    ))?
    .is_match(edit.old())?)
}

/// Comments out the lines of a file that match.
#[derive(Arguments)]
#[args(strict)]
pub struct Comment {
    name: AbsPath,
    #[arg(flatten)]
    commenting: Commenting,
    /// Succeed even if no such line is there, commented or not.
    ignore_missing: bool,
}

impl State for Comment {
    type Plan = Edit;

    fn check(&self, run: &Run) -> Result<Check<Edit>> {
        let Self {
            name, commenting, ..
        } = self;
        if !name.path().exists() {
            return not_found(name, run);
        }
        let edit = commenting.edit(name, true)?;
        let regex = &commenting.regex;
        let mark = format!(r"{}[ \t]*", rsalt_pattern::escape(commenting.on_own_line()));
        if edit.is_change() {
            Ok(check_commenting(name, edit))
        } else if follows(r"^[ \t]+", regex, &edit)? && !follows(&mark, regex, &edit)? {
            bail!(
                "Expected commented lines not found: the lines that match are indented, and the regex does not allow for that"
            )
        } else if follows(&mark, regex, &edit)? {
            Ok(Check::satisfied("Pattern already commented"))
        } else if self.ignore_missing {
            Ok(Check::satisfied(
                "Pattern not found and ignore_missing set to True",
            ))
        } else {
            bail!(
                "{}: Pattern not found",
                regex.trim_start_matches('^').trim_end_matches('$')
            )
        }
    }

    fn apply(&self, edit: Edit, host: &Changer) -> Result<Report> {
        edit.write(host, self.commenting.backup.get())?;
        Ok(Report::new(
            "Commented lines successfully",
            dict! { "diff" => edit.diff() },
        ))
    }
}

/// Takes the comment character off the lines of a file that match.
#[derive(Arguments)]
#[args(strict)]
pub struct Uncomment {
    name: AbsPath,
    #[arg(flatten)]
    commenting: Commenting,
}

impl State for Uncomment {
    type Plan = Edit;

    fn check(&self, run: &Run) -> Result<Check<Edit>> {
        let Self { name, commenting } = self;
        if !name.path().exists() {
            return not_found(name, run);
        }
        let edit = commenting.edit(name, false)?;
        if edit.is_change() {
            Ok(check_commenting(name, edit))
        } else if follows(r"^[ \t]*", &commenting.regex, &edit)? {
            Ok(Check::satisfied("Pattern already uncommented"))
        } else {
            bail!("{}: Pattern not found", commenting.regex)
        }
    }

    fn apply(&self, edit: Edit, host: &Changer) -> Result<Report> {
        edit.write(host, self.commenting.backup.get())?;
        Ok(Report::new(
            "Uncommented lines successfully",
            dict! { "diff" => edit.diff() },
        ))
    }
}
