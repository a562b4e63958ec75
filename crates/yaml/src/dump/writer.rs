//! Lines, indentation and folding.

use super::text::{Analysis, Place, escape, is_break, is_printable};
use super::{DumpOptions, Style};

/// The indentation of the enclosing collection; `None` at the root.
type Indent = Option<usize>;

pub(super) struct Writer {
    text: String,
    width: usize,
    step: usize,
    allow_unicode: bool,
    indent: Indent,
    column: usize,
    /// The next token needs no space before it.
    separated: bool,
    /// The line holds only indentation and block indicators.
    line_is_bare: bool,
    /// A block scalar kept its blank lines, so the document must be closed with `...`.
    open_ended: bool,
}

impl Writer {
    pub(super) fn new(options: &DumpOptions) -> Self {
        let step = if (2..10).contains(&options.indent) {
            options.indent
        } else {
            2
        };
        Self {
            text: String::new(),
            width: if options.width > step * 2 {
                options.width
            } else {
                80
            },
            step,
            allow_unicode: options.allow_unicode,
            indent: None,
            column: 0,
            separated: true,
            line_is_bare: true,
            open_ended: false,
        }
    }

    pub(super) fn finish(mut self, explicit_end: bool) -> String {
        self.new_line();
        if explicit_end || self.open_ended {
            self.text.push_str("...\n");
        }
        self.text
    }

    fn push(&mut self, c: char) {
        self.text.push(c);
        self.column += 1;
        self.separated = false;
        self.line_is_bare = false;
    }

    fn line_break(&mut self, c: char) {
        self.text.push(c);
        self.column = 0;
        self.separated = true;
        self.line_is_bare = true;
    }

    pub(super) fn attached(&mut self, token: &str) {
        token.chars().for_each(|c| self.push(c));
    }

    pub(super) fn indicator(&mut self, token: &str) {
        if !self.separated {
            self.push(' ');
        }
        self.attached(token);
    }

    /// `-`, `?` or `:`, after which a nested block may start on the same line.
    pub(super) fn block_indicator(&mut self, token: &str) {
        self.new_line();
        self.attached(token);
        self.line_is_bare = true;
    }

    pub(super) fn new_line(&mut self) {
        let indent = self.indent.unwrap_or(0);
        if !self.line_is_bare || self.column > indent || self.column == indent && !self.separated {
            self.line_break('\n');
        }
        self.text
            .extend(std::iter::repeat_n(' ', indent - self.column));
        self.column = indent;
        self.separated = true;
    }

    pub(super) fn fold_if_wide(&mut self) {
        if self.column > self.width {
            self.new_line();
        }
    }

    fn deepen(&mut self) -> Indent {
        self.indent.replace(self.indent.unwrap_or(0) + self.step)
    }

    pub(super) fn open_flow(&mut self, bracket: &str) -> Indent {
        self.indicator(bracket);
        self.separated = true;
        self.deepen()
    }

    /// A list under a key is not indented further.
    pub(super) fn open_block(&mut self, is_list_in_mapping: bool) -> Indent {
        match self.indent {
            None => self.indent.replace(0),
            outer if is_list_in_mapping && !self.line_is_bare => outer,
            _ => self.deepen(),
        }
    }

    pub(super) fn next_in_flow(&mut self, index: usize) {
        if index > 0 {
            self.push(',');
        }
        self.fold_if_wide();
    }

    pub(super) fn close(&mut self, outer: Indent, bracket: &str) {
        self.indent = outer;
        self.attached(bracket);
    }

    pub(super) fn scalar(&mut self, text: &str, wanted: Style, place: Place) {
        let outer = self.deepen();
        let folds = !place.simple_key;
        match Analysis::new(text, place, self.allow_unicode).style(wanted) {
            Style::Plain => self.unescaped(text, "", folds),
            Style::SingleQuoted => self.unescaped(text, "'", folds),
            Style::DoubleQuoted => self.double_quoted(text, folds),
            Style::Literal => self.literal(text),
        }
        self.indent = outer;
    }

    /// Whether the line may be folded at the space at this offset.
    fn folds_at(&self, text: &str, offset: usize) -> bool {
        self.column > self.width
            && offset > 0
            && offset + 1 < text.len()
            && !text[..offset].ends_with(' ')
    }

    fn unescaped(&mut self, text: &str, quote: &str, folds: bool) {
        self.indicator(quote);
        let mut after_break = false;
        for (offset, c) in text.char_indices() {
            if is_break(c) {
                // A single line break would be read back as a space.
                if c == '\n' && !after_break {
                    self.line_break(c);
                }
                self.line_break(c);
            } else if c == ' '
                && folds
                && self.folds_at(text, offset)
                && !text[offset + 1..].starts_with(' ')
            {
                self.new_line();
            } else {
                if after_break {
                    self.new_line();
                }
                if c == '\'' && !quote.is_empty() {
                    self.push(c);
                }
                self.push(c);
            }
            after_break = is_break(c);
        }
        if after_break {
            self.new_line();
        }
        self.attached(quote);
    }

    fn double_quoted(&mut self, text: &str, folds: bool) {
        self.indicator("\"");
        for (offset, c) in text.char_indices() {
            if !is_printable(c, self.allow_unicode) || is_break(c) || c == '"' || c == '\\' {
                self.attached(&escape(c));
            } else if c == ' ' && folds && self.folds_at(text, offset) {
                self.new_line();
                if text[offset + 1..].starts_with(' ') {
                    self.push('\\');
                }
            } else {
                self.push(c);
            }
        }
        self.push('"');
    }

    fn literal(&mut self, text: &str) {
        self.indicator("|");
        if text.starts_with(|c| c == ' ' || is_break(c)) {
            self.attached(&self.step.to_string());
        }
        let body = text.strip_suffix(is_break);
        self.open_ended = body.is_some_and(|body| body.is_empty() || body.ends_with(is_break));
        if body.is_none() {
            self.push('-');
        } else if self.open_ended {
            self.push('+');
        }
        self.line_break('\n');
        for c in text.chars() {
            if is_break(c) {
                self.line_break(c);
            } else {
                if self.line_is_bare {
                    self.new_line();
                }
                self.push(c);
            }
        }
    }
}
