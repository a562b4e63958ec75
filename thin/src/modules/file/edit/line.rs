//! Inserts, replaces or deletes one line.

use rsalt_sls::pattern;

use super::Edit;
use crate::modules::file::args::AnyPath;
use crate::prelude::*;

#[derive(Arguments)]
pub struct LineEdit {
    /// The line. Only `delete` can do without it.
    content: Option<String>,
    /// A fragment of, or a regular expression for, the line to replace or delete.
    #[arg(name = "match")]
    target: Option<String>,
    /// `ensure`, `insert`, `replace` or `delete`.
    mode: Option<String>,
    /// For `insert`: `start` or `end`.
    location: Option<String>,
    /// Finds the line that follows.
    before: Option<String>,
    /// Finds the line that comes before.
    after: Option<String>,
    #[arg(default = true)]
    pub show_changes: bool,
    /// Keep a copy of the old file, with the time in its name.
    backup: bool,
    /// Say nothing of a missing file.
    quiet: bool,
    /// Indent the line as its neighbour is.
    #[arg(default = true)]
    indent: bool,
}

/// The indexes of the lines that hold `probe`, as text or as a regular expression.
fn locate(lines: &[String], probe: Option<&str>) -> Result<Vec<usize>> {
    let Some(probe) = probe.filter(|probe| !probe.is_empty()) else {
        return Ok(Vec::new());
    };
    let regex = pattern::regex(probe);
    let mut found = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        let line = format!("{line}\n");
        if line.contains(probe)
            || regex
                .as_ref()
                .map_or(Ok(false), |regex| regex.is_match(&line))?
        {
            found.push(index);
        }
    }
    match regex {
        Err(error) if found.is_empty() => bail!("{error}: '{probe}'"),
        _ => Ok(found),
    }
}

fn anchor(lines: &[String], probe: Option<&str>, name: &str) -> Result<Option<usize>> {
    match locate(lines, probe)?[..] {
        [] => Ok(None),
        [index] => Ok(Some(index)),
        _ => bail!("Found more than expected occurrences in \"{name}\" expression"),
    }
}

impl LineEdit {
    pub fn edit(&self, edit: Edit) -> Result<Edit> {
        let Some(mode) = self.mode.as_deref().map(str::to_lowercase) else {
            bail!("Mode was not defined. How to process the file?");
        };
        if mode != "delete" && self.content.is_none() {
            bail!("Content can only be empty if mode is ['delete']");
        }
        let mut lines: Vec<_> = edit
            .old()
            .split_terminator('\n')
            .map(str::to_owned)
            .collect();
        let original = lines.clone();
        let target = self.target.as_deref().or(self
            .content
            .as_deref()
            .filter(|_| self.before.is_none() && self.after.is_none()));
        match &*mode {
            "delete" => {
                if let Some(&first) = locate(&lines, target)?.first() {
                    lines.retain(|line| *line != original[first]);
                }
            }
            "replace" => {
                if let Some(&first) = locate(&lines, target)?.first() {
                    lines[first] = self.like(&original[first]);
                }
            }
            "insert" if self.location.is_some() => self.insert_at_edge(&mut lines)?,
            "insert" | "ensure" => self.place(&mut lines, mode == "ensure")?,
            _ => bail!("Unknown mode: \"{mode}\""),
        }
        if lines == original {
            return Ok(edit);
        }
        let ends_line = !lines.is_empty() && (edit.old().is_empty() || edit.old().ends_with('\n'));
        Ok(edit.with(lines.join("\n") + if ends_line { "\n" } else { "" }))
    }

    /// The content, indented like `neighbour` if that is wanted.
    fn like(&self, neighbour: &str) -> String {
        let content = self.content.as_deref().unwrap_or_default();
        let content = content
            .strip_suffix('\n')
            .unwrap_or_else(|| content.trim_end());
        if !self.indent {
            return content.to_owned();
        }
        let margin = neighbour.len() - neighbour.trim_start_matches([' ', '\t']).len();
        format!("{}{}", &neighbour[..margin], content.trim_start())
    }

    fn is(&self, line: Option<&String>) -> bool {
        line.is_some_and(|line| self.like(line) == *line || self.content.as_ref() == Some(line))
    }

    fn insert_at_edge(&self, lines: &mut Vec<String>) -> Result<()> {
        match self.location.as_deref() {
            Some("start") if !self.is(lines.first()) => {
                lines.insert(
                    0,
                    self.content
                        .as_deref()
                        .unwrap_or_default()
                        .trim_end()
                        .to_owned(),
                );
            }
            Some("end") if !self.is(lines.last()) => lines.push(self.like("")),
            Some("start" | "end") => {}
            _ => bail!("The location must be 'start' or 'end'"),
        }
        Ok(())
    }

    /// Puts the line beside `before`, `after` or both, unless it is there.
    fn place(&self, lines: &mut Vec<String>, ensure: bool) -> Result<()> {
        let before = anchor(lines, self.before.as_deref(), "before")?;
        let after = anchor(lines, self.after.as_deref(), "after")?;
        let (index, neighbour) = match (after, before) {
            (Some(after), Some(before)) if ensure => {
                if lines
                    .iter()
                    .take(before)
                    .skip(after + 1)
                    .any(|line| self.is(Some(line)))
                {
                    return Ok(());
                }
                match before.checked_sub(after) {
                    Some(1) => {}
                    Some(2) => drop(lines.remove(after + 1)),
                    _ => bail!(
                        "Found more than one line between boundaries \"before\" and \"after\"."
                    ),
                }
                (after + 1, after)
            }
            (_, Some(before)) if before > 0 && self.is(lines.get(before - 1)) => return Ok(()),
            (_, Some(before)) => (
                before,
                if ensure {
                    before.saturating_sub(1)
                } else {
                    before
                },
            ),
            (Some(after), None) if self.is(lines.get(after + 1)) => return Ok(()),
            (Some(after), None) => (after + 1, after),
            (None, None) if ensure => bail!(
                "Wrong conditions? Unable to ensure line without knowing where to put it before and/or after."
            ),
            (None, None) if self.before.is_none() && self.after.is_none() => {
                bail!("On insert either \"location\" or \"before/after\" conditions are required.")
            }
            (None, None) => bail!("Neither before or after was found in file"),
        };
        lines.insert(index, self.like(&lines[neighbour]));
        Ok(())
    }

    pub fn save(&self, edit: &Edit) -> Result<()> {
        let suffix = self.backup.then(|| {
            jiff::Zoned::now()
                .strftime(".%Y-%m-%d-%H-%M-%S")
                .to_string()
        });
        edit.save(suffix.as_deref())
    }
}

/// Inserts, replaces or deletes a line of a file. Returns the diff, or False if there is none.
#[function(changing)]
pub fn line(path: AnyPath, #[arg(flatten)] change: LineEdit) -> Result<Value> {
    if !path.path().is_file() {
        if change.quiet {
            return Ok(false.into());
        }
        bail!("File \"{path}\" does not exists or is not a file.");
    }
    let edit = change.edit(Edit::open(path, None)?)?;
    change.save(&edit)?;
    Ok(edit.outcome(change.show_changes && edit.is_change()))
}
