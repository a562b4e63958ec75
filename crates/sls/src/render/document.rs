//! Rendered data that can be traced back to the lines a user wrote.

use rsalt_diagnostic::{Hide, Location};
use rsalt_value::{Dict, Value};
use rsalt_yaml::Node;

use super::jinja::Output;
use crate::Source;

/// A rendered file.
pub struct Document {
    /// Its positions are in the rendered text: see [`Document::location`].
    pub node: Node,
    text: Text,
}

impl Document {
    pub(super) fn new(node: Node, text: Text) -> Self {
        Self { node, text }
    }

    /// The data. An empty file is an empty dict.
    pub fn value(&self) -> Value {
        if self.node.is_null() {
            Dict::new().into()
        } else {
            self.node.to_value()
        }
    }

    /// Where one of this document's nodes was written.
    pub fn location(&self, node: &Node) -> Location {
        (self.text).location(node.position.offset, self.length_of(node))
    }

    /// How many bytes a message marks of one of this document's nodes, at most.
    pub fn length_of(&self, node: &Node) -> usize {
        let offset = node.position.offset;
        let rest = self.text.as_str().get(offset..).unwrap_or_default();
        let quotes = if rest.starts_with(['"', '\'']) { 2 } else { 0 };
        node.text().map_or(usize::MAX, |text| text.len() + quotes)
    }
}

/// What a renderer reads.
pub(super) enum Text {
    Written(Source),
    Rendered(Output),
}

impl Output {
    /// A position in the rendered text.
    fn location(&self, offset: usize, length: usize) -> Location {
        let hide = match self.source.hide {
            Hide::Nothing => Hide::Unwritten(&self.source.text),
            _ => Hide::Values,
        };
        Location::hiding(&self.source.name, &self.text, offset, length, hide)
    }
}

impl Text {
    pub fn as_str(&self) -> &str {
        match self {
            Self::Written(source) => &source.text,
            Self::Rendered(output) => &output.text,
        }
    }

    pub fn to_source(&self) -> Source {
        match self {
            Self::Written(source) => source.clone(),
            Self::Rendered(output) => Source {
                text: output.text.as_str().into(),
                ..output.source.clone().secret()
            },
        }
    }

    pub fn location(&self, offset: usize, length: usize) -> Location {
        match self {
            Self::Written(source) => source.location(offset, length),
            Self::Rendered(output) => output.trace(offset, length).unwrap_or_else(|| {
                let mut location = output.location(offset, length);
                location.rendered = true;
                location
            }),
        }
    }

    /// Shows the rendered line, where Jinja made it differ from the one that was written. What
    /// Jinja put in is hidden, since it may come from the pillar.
    pub fn rendered_note(&self, offset: usize) -> Option<String> {
        let Self::Rendered(output) = self else {
            return None;
        };
        let written = output.trace(offset, 1)?;
        let plain = Location::hiding("", &output.text, offset, 1, output.source.hide);
        let shown = output.location(offset, 1);
        (plain.line_text() != written.line_text())
            .then(|| format!("rendered as `{}`", shown.line_text()))
    }
}
