use std::fmt;
use std::sync::Arc;

/// A template's name and text, with every line ending turned into `\n`.
pub(crate) struct Source {
    pub name: Arc<str>,
    pub text: Arc<str>,
    line_starts: Vec<usize>,
}

impl Source {
    pub fn new(name: &str, text: &str) -> Self {
        let text: Arc<str> = text.replace("\r\n", "\n").replace('\r', "\n").into();
        let breaks = text.match_indices('\n').map(|(offset, _)| offset + 1);
        Self {
            name: name.into(),
            line_starts: [0].into_iter().chain(breaks).collect(),
            text,
        }
    }

    pub fn line(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|&start| start <= offset)
    }

    pub fn locate(&self, offset: usize) -> Location {
        let offset = self.text.floor_char_boundary(offset);
        let line = self.line(offset);
        let column = self.text[self.line_starts[line - 1]..offset]
            .chars()
            .count()
            + 1;
        Location {
            template: self.name.clone(),
            source: self.text.clone(),
            offset,
            line,
            column,
        }
    }
}

/// A place in a template.
#[derive(Clone, PartialEq, Eq)]
pub struct Location {
    pub template: Arc<str>,
    /// The template's whole text, with every line ending turned into `\n`.
    pub source: Arc<str>,
    /// In bytes, into `source`.
    pub offset: usize,
    /// From 1.
    pub line: usize,
    /// From 1, in characters.
    pub column: usize,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.template, self.line, self.column)
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
