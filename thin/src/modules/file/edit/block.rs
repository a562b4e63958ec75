//! Keeps the text between two marker lines.

use super::{Edit, one_line, terminated};
use crate::host::fs::text::lines;
use crate::modules::file::args::{AnyPath, OptionalText};
use crate::prelude::*;

#[derive(Arguments)]
pub struct Block {
    /// Text on the line that opens the block.
    #[arg(default = "#-- start managed zone --")]
    marker_start: String,
    /// Text on the line that closes the block.
    #[arg(default = "#-- end managed zone --")]
    marker_end: String,
    #[arg(default = "")]
    pub content: String,
    append_if_not_found: bool,
    prepend_if_not_found: bool,
    /// The suffix of a copy of the old file; False for no copy.
    #[arg(default = ".bak")]
    pub backup: OptionalText,
    #[arg(default = true)]
    pub show_changes: bool,
    /// Put a new block before the first line that matches this regular expression.
    insert_before_match: OptionalText,
    /// Put a new block after the first line that matches this regular expression.
    insert_after_match: OptionalText,
}

impl Block {
    /// `append_newline` puts a line end after the content; `None` does so if it has none.
    pub fn edit(&self, path: &str, content: &str, append_newline: Option<bool>) -> Result<Edit> {
        let (before, after) = (
            self.insert_before_match.get(),
            self.insert_after_match.get(),
        );
        let places = [
            self.append_if_not_found,
            self.prepend_if_not_found,
            before.is_some(),
            after.is_some(),
        ];
        if places.into_iter().filter(|&given| given).count() > 1 {
            bail!(
                "Only one of append_if_not_found, prepend_if_not_found, insert_before_match, and \
                 insert_after_match is permitted"
            );
        }
        let mut content = content.replace("\r\n", "\n");
        if append_newline.unwrap_or(!content.ends_with('\n')) {
            content.push('\n');
        }
        let start = one_line("marker_start", &self.marker_start)?;
        let end = one_line("marker_end", &self.marker_end)?;
        if start.is_empty() || end.is_empty() {
            bail!("A marker is empty");
        }
        if let Some(index) = lines(&content)
            .iter()
            .position(|it| self.end_in(it).is_some())
        {
            bail!(
                "Line {} of the content has marker_end, and would end the block. Choose another marker",
                index + 1
            );
        }
        let edit = Edit::open(path, None)?;
        let new = match self.refill(edit.old(), &content)? {
            Some(new) => new,
            None => {
                let (head, tail) = edit.old().split_at(self.place_for_new(edit.old())?);
                format!("{}{start}\n{content}{end}\n{tail}", terminated(head))
            }
        };
        Ok(edit.with(new))
    }

    fn start_in(&self, line: &str) -> Option<usize> {
        let marker = &self.marker_start;
        places(line, marker)
            .into_iter()
            .find(|&at| !is_inside_a_word(marker.chars().next(), line[..at].chars().rev()))
    }

    /// It may follow the content directly, as `append_newline: False` puts it.
    fn end_in(&self, line: &str) -> Option<usize> {
        places(line, &self.marker_end).first().copied()
    }

    /// The text with `content` in each block; `None` if there is no block.
    fn refill(&self, text: &str, content: &str) -> Result<Option<String>> {
        let (mut new, mut found) = (String::new(), false);
        // Inside a block, what stands before its first marker, such as `<!-- `.
        let mut opening = None;
        for line in lines(text) {
            let Some(lead) = opening else {
                opening = self.start_in(line).map(|at| line[..at].trim());
                new.push_str(line);
                continue;
            };
            if let Some(at) = self.end_in(line) {
                (opening, found) = (None, true);
                // Any other text before the marker is the end of the old content.
                let is_own_line = content.is_empty() || content.ends_with('\n');
                let is_kept = is_own_line && ["", lead].contains(&line[..at].trim());
                new.extend([content, if is_kept { line } else { &line[at..] }]);
            }
        }
        if opening.is_some() {
            bail!("Unterminated marked block. End of file reached before marker_end.");
        }
        Ok(found.then_some(new))
    }

    fn place_for_new(&self, text: &str) -> Result<usize> {
        if self.prepend_if_not_found || self.append_if_not_found {
            return Ok(if self.prepend_if_not_found {
                0
            } else {
                text.len()
            });
        }
        let after = self.insert_after_match.get();
        if let Some(regex) = self.insert_before_match.get().or(after) {
            let (regex, mut offset) = (rsalt_pattern::regex(regex)?, 0);
            for line in lines(text) {
                if regex.is_match(line)? {
                    return Ok(offset + after.map_or(0, |_| line.len()));
                }
                offset += line.len();
            }
        }
        bail!("Cannot edit marked block. Markers were not found in file.")
    }
}

/// Where `marker` stands in a line without ending in the middle of a word.
fn places(line: &str, marker: &str) -> Vec<usize> {
    let bare = marker.trim_end_matches(['\r', '\n']);
    let ends_well = |at: &usize| {
        let rest = &line[at + bare.len()..];
        if bare.len() < marker.len() {
            rest.trim_end_matches(['\r', '\n']).is_empty()
        } else {
            !is_inside_a_word(bare.chars().next_back(), rest.chars())
        }
    };
    line.match_indices(bare)
        .map(|(at, _)| at)
        .filter(ends_well)
        .collect()
}

/// Whether a word goes on past a marker's edge, as `web1` does in `web10` and `web1-db`.
fn is_inside_a_word(edge: Option<char>, mut beyond: impl Iterator<Item = char>) -> bool {
    let is_letter = |c: char| c.is_alphanumeric() || c == '_';
    let next = match beyond.next() {
        Some('-' | '.') => beyond.next(),
        next => next,
    };
    edge.is_some_and(is_letter) && next.is_some_and(is_letter)
}

/// Replaces the text between two marker lines of a file, and returns the diff.
#[function(changing)]
pub fn blockreplace(
    host: &Changer,
    path: AnyPath,
    #[arg(flatten)] block: Block,
    dry_run: bool,
    #[arg(default = false)] append_newline: Option<bool>,
) -> Result<Value> {
    let edit = block.edit(&path, &block.content, append_newline)?;
    if !dry_run {
        edit.write(host, block.backup.get())?;
    }
    Ok(edit.outcome(block.show_changes))
}
