//! Inserts, replaces or deletes one line.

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
    let regex = rsalt_pattern::regex(probe);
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

/// The lines to put in. Most often there is one.
struct Content<'a> {
    lines: Vec<&'a str>,
    /// The margin is the neighbour's, so it does not count in a comparison.
    indent: bool,
}

impl<'a> Content<'a> {
    fn new(text: &'a str, indent: bool) -> Self {
        let text = text.strip_suffix('\n').unwrap_or_else(|| text.trim_end());
        let lines = text.split('\n').map(|line| line.trim_end_matches('\r'));
        Self {
            lines: lines.collect(),
            indent,
        }
    }

    /// Indented like `neighbour`, if that is wanted. The lines keep their depth below the first.
    fn like(&self, neighbour: &str) -> Vec<String> {
        let own = margin(self.lines[0]);
        let shift = |line: &&str| match line.strip_prefix(own) {
            Some(rest) if self.indent && !rest.is_empty() => format!("{}{rest}", margin(neighbour)),
            _ => (*line).to_owned(),
        };
        self.lines.iter().map(shift).collect()
    }

    fn is_at(&self, lines: &[String], start: usize) -> bool {
        let same = |(own, line): (&&str, &String)| {
            if self.indent {
                own.trim() == line.trim()
            } else {
                own.trim_end() == line.trim_end()
            }
        };
        let there = lines.get(start..start + self.lines.len());
        there.is_some_and(|there| self.lines.iter().zip(there).all(same))
    }

    fn ends_at(&self, lines: &[String], end: usize) -> bool {
        let start = end.checked_sub(self.lines.len());
        start.is_some_and(|start| self.is_at(lines, start))
    }

    /// Whether that line is part of a copy of the content.
    fn covers(&self, lines: &[String], index: usize) -> bool {
        (1..=self.lines.len()).any(|after| self.ends_at(lines, index + after))
    }

    /// The one line that `probe` finds. Content that an earlier run put in is no second one.
    fn anchor(&self, lines: &[String], probe: Option<&str>, name: &str) -> Result<Option<usize>> {
        let found = locate(lines, probe)?;
        let mut others = found.iter().filter(|&&index| !self.covers(lines, index));
        match (&found[..], others.next(), others.next()) {
            ([], ..) => Ok(None),
            ([index], ..) | (_, Some(index), None) => Ok(Some(*index)),
            _ => bail!("Found more than expected occurrences in \"{name}\" expression"),
        }
    }
}

fn margin(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

impl LineEdit {
    pub fn edit(&self, edit: Edit) -> Result<Edit> {
        let Some(mode) = self.mode.as_deref().map(str::to_lowercase) else {
            bail!("Mode was not defined. How to process the file?");
        };
        if mode != "delete" && self.content.is_none() {
            bail!("Content can only be empty if mode is ['delete']");
        }
        let content = Content::new(self.content.as_deref().unwrap_or_default(), self.indent);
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
        let is_block = content.lines.len() > 1;
        match &*mode {
            "delete" if is_block && self.target.is_none() && target.is_some() => {
                let mut index = 0..;
                lines.retain(|_| {
                    index
                        .next()
                        .is_some_and(|at| !content.covers(&original, at))
                });
            }
            "delete" => {
                if let Some(&first) = locate(&lines, target)?.first() {
                    lines.retain(|line| *line != original[first]);
                }
            }
            "replace" => {
                if let Some(&first) = locate(&lines, target)?.first()
                    && !content.covers(&lines, first)
                {
                    lines.splice(first..=first, content.like(&original[first]));
                }
            }
            "insert" if self.location.is_some() => self.insert_at_edge(&content, &mut lines)?,
            "insert" | "ensure" => self.place(&content, &mut lines, mode == "ensure")?,
            _ => bail!("Unknown mode: \"{mode}\""),
        }
        if lines == original {
            return Ok(edit);
        }
        let was_ended = edit.old().is_empty() || edit.old().ends_with('\n');
        let ends_line = lines
            .last()
            .is_some_and(|last| was_ended || last.is_empty());
        Ok(edit.with(lines.join("\n") + if ends_line { "\n" } else { "" }))
    }

    fn insert_at_edge(&self, content: &Content, lines: &mut Vec<String>) -> Result<()> {
        match self.location.as_deref() {
            Some("start") if !content.is_at(lines, 0) => {
                lines.splice(..0, content.like(content.lines[0]));
            }
            Some("end") if !content.ends_at(lines, lines.len()) => lines.extend(content.like("")),
            Some("start" | "end") => {}
            _ => bail!("The location must be 'start' or 'end'"),
        }
        Ok(())
    }

    /// Puts the content beside `before`, `after` or both, unless it is there.
    fn place(&self, content: &Content, lines: &mut Vec<String>, ensure: bool) -> Result<()> {
        let before = content.anchor(lines, self.before.as_deref(), "before")?;
        let after = content.anchor(lines, self.after.as_deref(), "after")?;
        let (index, neighbour) = match (after, before) {
            (Some(after), Some(before)) if ensure => {
                if (after + 1..before).any(|start| content.is_at(&lines[..before], start)) {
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
            (_, Some(before)) if content.ends_at(lines, before) => return Ok(()),
            (_, Some(before)) => (
                before,
                if ensure {
                    before.saturating_sub(1)
                } else {
                    before
                },
            ),
            (Some(after), None) if content.is_at(lines, after + 1) => return Ok(()),
            (Some(after), None) => (after + 1, after),
            (None, None) if ensure => bail!(
                "Wrong conditions? Unable to ensure line without knowing where to put it before and/or after."
            ),
            (None, None) if self.before.is_none() && self.after.is_none() => {
                bail!("On insert either \"location\" or \"before/after\" conditions are required.")
            }
            (None, None) => bail!("Neither before or after was found in file"),
        };
        let new = content.like(&lines[neighbour]);
        lines.splice(index..index, new);
        Ok(())
    }

    pub fn write(&self, host: &Changer, edit: &Edit) -> Result<()> {
        let suffix = self.backup.then(|| {
            jiff::Zoned::now()
                .strftime(".%Y-%m-%d-%H-%M-%S")
                .to_string()
        });
        edit.write(host, suffix.as_deref())
    }
}

/// Inserts, replaces or deletes a line of a file. Returns the diff, or False if there is none.
#[function(changing)]
pub fn line(host: &Changer, path: AnyPath, #[arg(flatten)] change: LineEdit) -> Result<Value> {
    if !path.path().is_file() {
        if change.quiet {
            return Ok(false.into());
        }
        bail!("File \"{path}\" does not exists or is not a file.");
    }
    let edit = change.edit(Edit::open(path, None)?)?;
    change.write(host, &edit)?;
    Ok(edit.outcome(change.show_changes && edit.is_change()))
}
