//! Where a value stands in a rendered file. A place is only a path, so it costs next to nothing
//! until an error needs its line.

use std::sync::Arc;

use rsalt_diagnostic::{Diagnostic, Location};
use rsalt_value::{Dict, Value};
use rsalt_yaml::Node;

use crate::{Context, Document, Source, render_node};

#[derive(Clone, Default)]
pub(crate) enum Place {
    /// The data did not come from a file.
    #[default]
    Nowhere,
    Root(Arc<Document>),
    Inside(Arc<(Place, Step)>),
}

pub(crate) enum Step {
    Key(Value),
    Index(usize),
}

/// A file's data, and the place that its faults are traced from.
pub(crate) fn placed(
    context: &Context,
    source: &Source,
    vars: &Dict,
) -> Result<(Value, Place), Diagnostic> {
    let document = render_node(context, source, vars)?;
    Ok((document.value(), Place::Root(Arc::new(document))))
}

impl Place {
    pub fn key(&self, key: impl Into<Value>) -> Self {
        Self::Inside(Arc::new((self.clone(), Step::Key(key.into()))))
    }

    pub fn index(&self, index: usize) -> Self {
        Self::Inside(Arc::new((self.clone(), Step::Index(index))))
    }

    /// The position of the key that leads here, or of the list item.
    pub fn location(&self) -> Option<Location> {
        let (document, name, _) = self.find()?;
        Some(document.location(name))
    }

    /// The position of the value itself.
    pub fn value_location(&self) -> Option<Location> {
        let (document, _, value) = self.find()?;
        Some(document.location(value))
    }

    /// `file:line`, for a note.
    pub fn describe(&self) -> Option<String> {
        self.location()
            .map(|location| format!("{}:{}", location.file, location.line))
    }

    /// The key and value nodes here, or those of the nearest place above that the file has.
    fn find(&self) -> Option<(&Document, &Node, &Node)> {
        let (parent, step) = match self {
            Self::Nowhere => return None,
            Self::Root(document) => return Some((document, &document.node, &document.node)),
            Self::Inside(inside) => &**inside,
        };
        let (document, name, node) = parent.find()?;
        let found = match step {
            Step::Key(key) => node.as_mapping().and_then(|entries| {
                let (name, value) = entries.iter().find(|(name, _)| name.to_value() == *key)?;
                Some((name, value))
            }),
            Step::Index(index) => node
                .as_sequence()
                .and_then(|items| items.get(*index))
                .map(|item| (item, item)),
        };
        let (name, node) = found.unwrap_or((name, node));
        Some((document, name, node))
    }
}
