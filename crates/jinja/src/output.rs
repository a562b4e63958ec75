use std::fmt;
use std::sync::Arc;

use rsalt_value::Value;

use crate::objects::Module;
use crate::source::{Location, Source};
use crate::{Result, limits};

/// Rendered text that knows where each part of it came from.
#[derive(Clone, Default)]
pub struct Rendered {
    text: String,
    spans: Vec<Span>,
}

/// The output from `start` up to the next span.
#[derive(Clone)]
struct Span {
    start: usize,
    source: Arc<Source>,
    offset: usize,
    literal: bool,
}

/// Where a piece of output came from.
#[derive(Debug, Clone)]
pub struct Origin {
    pub location: Location,
    /// Whether the output stands at `location` as it is, or an expression there computed it.
    pub literal: bool,
}

impl Rendered {
    /// The text behind an imported template, or behind what a [`Tag`](crate::Tag) gives its filter.
    pub fn of(value: &Value) -> Option<&Rendered> {
        value.downcast_ref::<Module>().map(|module| &module.body)
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn into_text(self) -> String {
        self.text
    }

    /// The origin of the byte at `offset`. `None` only if the text is empty.
    pub fn origin(&self, offset: usize) -> Option<Origin> {
        let offset = offset.min(self.text.len());
        let index = self
            .spans
            .partition_point(|span| span.start <= offset)
            .checked_sub(1)?;
        let span = &self.spans[index];
        let inside = if span.literal { offset - span.start } else { 0 };
        Some(Origin {
            location: span.source.locate(span.offset + inside),
            literal: span.literal,
        })
    }

    pub(crate) fn push(
        &mut self,
        text: &str,
        source: &Arc<Source>,
        offset: usize,
        literal: bool,
    ) -> Result<()> {
        if !text.is_empty() {
            limits::check_text(self.text.len() + text.len())?;
            self.spans.push(Span {
                start: self.text.len(),
                source: source.clone(),
                offset,
                literal,
            });
            self.text.push_str(text);
        }
        Ok(())
    }

    pub(crate) fn append(&mut self, other: &Rendered) -> Result<()> {
        let shift = self.text.len();
        limits::check_text(shift + other.text.len())?;
        self.spans.extend(other.spans.iter().map(|span| Span {
            start: span.start + shift,
            ..span.clone()
        }));
        self.text.push_str(&other.text);
        Ok(())
    }
}

impl fmt::Debug for Rendered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.fmt(f)
    }
}
