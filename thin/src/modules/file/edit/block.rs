//! Keeps the text between two marker lines.

use rsalt_sls::pattern;

use super::{Edit, terminated};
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
        let edit = Edit::open(path, None)?;
        let new = match self.refill(edit.old(), &content)? {
            Some(new) => new,
            None => {
                let (head, tail) = edit.old().split_at(self.place_for_new(edit.old())?);
                let (start, end) = (
                    &self.marker_start,
                    self.marker_end.trim_end_matches(['\r', '\n']),
                );
                format!("{}{start}\n{content}{end}\n{tail}", terminated(head))
            }
        };
        Ok(edit.with(new))
    }

    /// The text with `content` in each block; `None` if there is no block.
    fn refill(&self, text: &str, content: &str) -> Result<Option<String>> {
        let (mut new, mut inside, mut found) = (String::new(), false, false);
        for line in lines(text) {
            if !inside {
                inside = line.contains(&self.marker_start);
                new.push_str(line);
            } else if let Some(marker) = line.find(&self.marker_end) {
                (inside, found) = (false, true);
                new.push_str(content);
                new.push_str(&terminated(&line[marker..]));
            }
        }
        if inside {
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
            let (regex, mut offset) = (pattern::regex(regex)?, 0);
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

/// Replaces the text between two marker lines of a file, and returns the diff.
#[function(changing)]
pub fn blockreplace(
    path: AnyPath,
    #[arg(flatten)] block: Block,
    dry_run: bool,
    #[arg(default = false)] append_newline: Option<bool>,
) -> Result<Value> {
    let edit = block.edit(&path, &block.content, append_newline)?;
    if !dry_run {
        edit.save(block.backup.get())?;
    }
    Ok(edit.outcome(block.show_changes))
}
