//! A position in a file, with the lines to show for it.

use std::fmt;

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
}

impl Location {
    /// The position of `length` bytes at `offset` in `source`. Where the text may hold `secret`
    /// values, the snippet hides them.
    pub fn new(file: &str, source: &str, offset: usize, length: usize, secret: bool) -> Self {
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
        let show = |line: &str| -> String {
            let line = if secret { mask(line) } else { line.to_owned() };
            let visible = line.trim_end().chars().skip(skipped).take(WIDTH);
            visible
                .map(|c| if c.is_control() { ' ' } else { c })
                .collect()
        };
        let before = source[..start].lines().next_back().filter(|_| skipped == 0);
        Self {
            file: file.to_owned(),
            line: source[..start].matches('\n').count() + 1,
            column: column + 1,
            rendered: false,
            before: before.map(show).filter(|line| !line.is_empty()),
            text: show(&source[start..end]),
            marked: column - skipped..(column - skipped + marked).min(WIDTH),
        }
    }

    pub(crate) fn line_text(&self) -> &str {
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

/// Hides the values in a line of YAML or Jinja, one `*` for each character. The key, the
/// indentation and the names inside Jinja tags stay.
fn mask(line: &str) -> String {
    let is_key = |key: &str| {
        let key = key.trim_start().trim_start_matches("- ");
        key.chars()
            .all(|c| c.is_alphanumeric() || "_-./".contains(c))
    };
    let key_end = line
        .find(": ")
        .or_else(|| line.trim_end().strip_suffix(':').map(str::len));
    let kept = match key_end {
        Some(colon) if is_key(&line[..colon]) => colon + 1,
        _ => line.len() - line.trim_start().trim_start_matches("- ").len(),
    };
    let mut masked = line[..kept].to_owned();
    let (mut in_tag, mut quote, mut escaped) = (false, None, false);
    let mut rest = &line[kept..];
    while let Some(c) = rest.chars().next() {
        let delimiters = if in_tag { ["}}", "%}"] } else { ["{{", "{%"] };
        if let (None, Some(delimiter)) = (quote, delimiters.iter().find(|d| rest.starts_with(**d)))
        {
            in_tag = !in_tag;
            masked.push_str(delimiter);
            rest = &rest[2..];
            continue;
        }
        let shown = match quote {
            Some(open) if c == open && !escaped => quote.take().is_some(),
            Some(_) => false,
            None if in_tag && matches!(c, '"' | '\'') => quote.replace(c).is_none(),
            None => c.is_whitespace() || (in_tag && !c.is_ascii_digit()),
        };
        escaped = c == '\\' && !escaped;
        masked.push(if shown { c } else { '*' });
        rest = &rest[c.len_utf8()..];
    }
    masked
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masking_keeps_keys_and_names() {
        for (line, expected) in [
            ("  password: hunter2", "  password: *******"),
            ("  - hunter2", "  - *******"),
            ("db:", "db:"),
            ("a: x{{ f('s3\\'t', 12) }}y", "a: *{{ f('*****', **) }}*"),
            ("{% set key = \"é}}\" %}", "{% set key = \"***\" %}"),
            ("pass word: x", "**** ***** *"),
        ] {
            assert_eq!(mask(line), expected);
        }
    }

    #[test]
    fn a_long_line_is_shown_around_the_fault() {
        let source = format!("{}BAD{}", "a".repeat(5000), "b".repeat(5000));
        let location = Location::new("f", &source, 5000, 3, false);
        assert_eq!(location.column, 5001);
        assert_eq!(&location.text[location.marked], "BAD");
    }
}
