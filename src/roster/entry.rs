//! A host as some file describes it, before its keys are checked.

use std::rc::Rc;
use std::sync::Arc;

use rsalt_diagnostic::{Diagnostic, Location};
use rsalt_sls::Document;
use rsalt_value::Value;
use rsalt_yaml::{Node, Position};

use super::index::Excerpt;
use crate::config::is_verbatim_in_roster;

pub(super) struct RosterEntry {
    pub id: String,
    /// A later one replaces an earlier one.
    pub settings: Vec<RosterKey>,
}

#[derive(Clone)]
pub(super) struct RosterKey {
    pub key: Arc<str>,
    pub node: Node,
    pub origin: Rc<Origin>,
}

/// Where settings were written, for messages.
pub(super) enum Origin {
    Yaml(Box<Document>),
    Excerpt(Box<Excerpt>),
    /// A file in which a node's position is a byte offset.
    Text {
        name: String,
        text: String,
    },
    /// Somewhere with no lines, such as a program's output.
    Named(String),
}

impl Origin {
    pub fn named(name: impl ToString) -> Rc<Self> {
        Rc::new(Self::Named(name.to_string()))
    }

    pub fn fault(&self, node: &Node, message: impl ToString) -> Diagnostic {
        let fault = Diagnostic::error(message);
        match self {
            Self::Yaml(document) => fault.at(document.location(node)),
            Self::Excerpt(excerpt) => fault.at(excerpt.location(node)),
            Self::Text { .. } => self.fault_at(node.position.offset, fault),
            Self::Named(name) => fault.note(format!("in {name}")),
        }
    }

    pub fn fault_at(&self, offset: usize, fault: Diagnostic) -> Diagnostic {
        match self {
            Self::Text { name, text } => fault.at(Location::new(name, text, offset, usize::MAX)),
            _ => fault,
        }
    }
}

impl RosterKey {
    pub fn new(key: &str, value: impl Into<Value>, origin: &Rc<Origin>) -> Self {
        Self::at(0, key, value, origin)
    }

    pub fn at(offset: usize, key: &str, value: impl Into<Value>, origin: &Rc<Origin>) -> Self {
        let node = Node::from_value(
            &value.into(),
            Position {
                offset,
                ..Position::default()
            },
        );
        Self {
            key: key.into(),
            node,
            origin: Rc::clone(origin),
        }
    }

    pub fn all(pairs: &[(Node, Node)], origin: &Rc<Origin>) -> Vec<Self> {
        let setting = |(key, node): &(Node, Node)| Self {
            key: key
                .as_scalar()
                .map(|key| Arc::clone(&key.text))
                .unwrap_or_default(),
            node: node.clone(),
            origin: Rc::clone(origin),
        };
        pairs.iter().map(setting).collect()
    }

    pub fn value(&self) -> Value {
        match self.node.text() {
            Some(text) if is_verbatim_in_roster(&self.key) && !self.node.is_null() => text.into(),
            _ => self.node.to_value(),
        }
    }

    pub fn fault(&self, message: impl ToString) -> Diagnostic {
        self.origin.fault(&self.node, message)
    }
}

/// Each line of a text that is neither blank nor a `#` comment, trimmed, with its offset.
pub(super) fn significant_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut next = 0;
    text.split_inclusive('\n').filter_map(move |line| {
        let offset = next + line.len() - line.trim_start().len();
        next += line.len();
        Some((offset, line.trim())).filter(|(_, line)| !line.is_empty() && !line.starts_with('#'))
    })
}
