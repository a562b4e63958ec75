//! A position in a file, with the lines to show for it.

use std::fmt;

use rsalt_secrets::MASK;

use crate::snippet::{Hide, chance_tag};

/// The most characters of a line that a snippet shows.
const WIDTH: usize = 160;

/// `Display` gives `file:line:column`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Location {
    pub file: String,
    /// From 1.
    pub line: usize,
    /// In characters, from 1.
    pub column: usize,
    /// The position is in the template's output, because it could not be traced to the source.
    pub rendered: bool,
    before: Option<String>,
    text: String,
    /// The characters of `text` to underline.
    marked: std::ops::Range<usize>,
    /// A hidden part of the line that Jinja took for a tag.
    hidden_tag: Option<String>,
}

impl Location {
    /// The position of `length` bytes at `offset` in `source`. The snippet hides what may be
    /// secret.
    pub fn new(file: &str, source: &str, offset: usize, length: usize) -> Self {
        Self::hiding(file, source, offset, length, Hide::ByKey)
    }

    pub fn hiding(file: &str, source: &str, offset: usize, length: usize, hide: Hide<'_>) -> Self {
        let offset = source.floor_char_boundary(offset);
        let start = source[..offset]
            .rfind('\n')
            .map_or(0, |newline| newline + 1);
        let end = source[offset..]
            .find('\n')
            .map_or(source.len(), |newline| offset + newline);
        let column = source[start..offset].chars().count();
        let marked_end = source.floor_char_boundary(offset.saturating_add(length).min(end));
        let marked = source[offset..marked_end].trim_end().chars().count().max(1);

        let skipped = if column > WIDTH - 20 {
            column - WIDTH / 2
        } else {
            0
        };
        let show = |line: &str, above: &str| -> String {
            let line = hide.apply(line, above);
            let visible = line.trim_end().chars().skip(skipped).take(WIDTH);
            visible
                .map(|c| if c.is_control() { ' ' } else { c })
                .collect()
        };
        let before = source[..start].lines().next_back().filter(|_| skipped == 0);
        let above = source[..start]
            .strip_suffix('\n')
            .and_then(|text| text.rsplit_once('\n'));
        let before = before.map(|line| show(line, above.map_or("", |(above, _)| above)));
        let text = show(&source[start..end], &source[..start]);
        let is_hidden = |tag: &&str| {
            hide != Hide::Nothing && text.contains('*') && !text.contains(tag.trim_end())
        };
        Self {
            hidden_tag: chance_tag(&source[start..end])
                .filter(is_hidden)
                .map(str::to_owned),
            file: file.to_owned(),
            line: source[..start].matches('\n').count() + 1,
            column: column + 1,
            rendered: false,
            before: before.filter(|line| !line.is_empty()),
            text,
            marked: column - skipped..(column - skipped + marked).min(WIDTH),
        }
    }

    /// Takes out of a message the quoted words that the snippet hides.
    pub(crate) fn conceal(&self, message: &mut String) {
        let Some(tag) = &self.hidden_tag else {
            return;
        };
        let parts = message.split('\'').enumerate().map(|(place, part)| {
            let is_hidden =
                place % 2 == 1 && part.contains(char::is_alphanumeric) && tag.contains(part);
            if is_hidden { MASK } else { part }
        });
        *message = Vec::from_iter(parts).join("'");
    }

    pub fn line_text(&self) -> &str {
        &self.text
    }

    pub(crate) fn margin(&self) -> usize {
        self.line.to_string().len().max(2)
    }

    pub(crate) fn snippet(&self) -> String {
        let margin = self.margin();
        let mut lines = vec![String::new(), format!("{:margin$}--> {self}", "")];
        lines.push(format!("{:margin$} |", ""));
        if let Some(before) = &self.before {
            lines.push(format!("{:margin$} | {before}", self.line - 1));
        }
        lines.push(
            format!("{:margin$} | {}", self.line, self.text)
                .trim_end()
                .to_owned(),
        );
        let (indent, carets) = (" ".repeat(self.marked.start), "^".repeat(self.marked.len()));
        lines.push(format!("{:margin$} | {indent}{carets}", ""));
        lines.join("\n")
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)?;
        if self.rendered {
            f.write_str(", in the rendered text")
        } else {
            Ok(())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_line_is_shown_around_the_fault() {
        let source = format!("{}BAD{}", "a".repeat(5000), "b".repeat(5000));
        let location = Location::hiding("f", &source, 5000, 3, Hide::Nothing);
        assert_eq!(location.column, 5001);
        assert_eq!(&location.text[location.marked], "BAD");
    }
}
