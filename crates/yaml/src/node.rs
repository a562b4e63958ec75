use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use rsalt_value::{Dict, Value};

use crate::timestamp::Timestamp;

/// A place in the text. Lines and columns count from 1, columns in characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position {
    pub line: usize,
    pub column: usize,
    /// In bytes, from 0.
    pub offset: usize,
}

impl Default for Position {
    fn default() -> Self {
        Self {
            line: 1,
            column: 1,
            offset: 0,
        }
    }
}

impl Position {
    /// The place just after `text`.
    pub(crate) fn after(text: &str) -> Self {
        let last_line = text.rsplit('\n').next().unwrap_or_default();
        Self {
            line: text.matches('\n').count() + 1,
            column: last_line.chars().count() + 1,
            offset: text.len(),
        }
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}, column {}", self.line, self.column)
    }
}

/// A value and where it was written. Aliases and merge keys are resolved. A clone is cheap.
#[derive(Clone, Debug)]
pub struct Node {
    pub position: Position,
    pub kind: Kind,
}

#[derive(Clone, Debug)]
pub enum Kind {
    Scalar(Scalar),
    Sequence(Arc<[Node]>),
    /// Keys are scalars, and unique.
    Mapping(Arc<[(Node, Node)]>),
}

#[derive(Clone, Debug)]
pub struct Scalar {
    pub value: Value,
    /// The text before it was typed: `0123` where the value is 123.
    pub text: Arc<str>,
    /// Written with no quotes and not as a block.
    pub plain: bool,
}

impl Node {
    /// Wraps data that has no YAML source. Every part gets the same position.
    pub fn from_value(value: &Value, position: Position) -> Self {
        Self::from_nested(value, position, 0)
    }

    fn from_nested(value: &Value, position: Position, depth: usize) -> Self {
        let child = |value: &Value| Self::from_nested(value, position, depth + 1);
        // A value that holds itself is cut off as a scalar.
        let within_limit = depth <= crate::MAX_DEPTH;
        let kind = match value {
            Value::List(list) if within_limit => {
                Kind::Sequence(list.to_vec().iter().map(child).collect())
            }
            Value::Dict(dict) if within_limit => Kind::Mapping(
                dict.entries()
                    .iter()
                    .map(|(key, value)| (child(key), child(value)))
                    .collect(),
            ),
            _ => Kind::Scalar(Scalar {
                value: value.clone(),
                text: value.to_string().into(),
                plain: false,
            }),
        };
        Self { position, kind }
    }

    /// The data. As in Python, an anchor and its aliases are one shared list or dict.
    pub fn to_value(&self) -> Value {
        self.build(&mut HashMap::new(), |scalar| scalar.value.clone())
    }

    /// As [`Node::to_value`], but [`crate::dump`] writes its dates as dates again.
    pub fn to_value_with_timestamps(&self) -> Value {
        self.build(&mut HashMap::new(), Timestamp::or_value)
    }

    fn build(&self, shared: &mut HashMap<*const (), Value>, leaf: fn(&Scalar) -> Value) -> Value {
        let (address, owners) = match &self.kind {
            Kind::Scalar(scalar) => return leaf(scalar),
            Kind::Sequence(items) => (Arc::as_ptr(items).cast(), Arc::strong_count(items)),
            Kind::Mapping(pairs) => (Arc::as_ptr(pairs).cast(), Arc::strong_count(pairs)),
        };
        if owners > 1
            && let Some(value) = shared.get(&address)
        {
            return value.clone();
        }
        let value = if let Some(items) = self.as_sequence() {
            Value::from(
                items
                    .iter()
                    .map(|item| item.build(shared, leaf))
                    .collect::<Vec<_>>(),
            )
        } else {
            let pairs = self.as_mapping().unwrap_or_default().iter();
            let pairs =
                pairs.map(|(key, value)| (key.build(shared, leaf), value.build(shared, leaf)));
            Value::Dict(pairs.collect::<Dict>())
        };
        if owners > 1 {
            shared.insert(address, value.clone());
        }
        value
    }

    pub fn as_scalar(&self) -> Option<&Scalar> {
        match &self.kind {
            Kind::Scalar(scalar) => Some(scalar),
            _ => None,
        }
    }

    /// A scalar's text, whatever type it was read as.
    pub fn text(&self) -> Option<&str> {
        self.as_scalar().map(|scalar| &*scalar.text)
    }

    pub fn is_null(&self) -> bool {
        self.as_scalar()
            .is_some_and(|scalar| matches!(scalar.value, Value::None))
    }

    pub fn as_sequence(&self) -> Option<&[Node]> {
        match &self.kind {
            Kind::Sequence(items) => Some(items),
            _ => None,
        }
    }

    pub fn as_mapping(&self) -> Option<&[(Node, Node)]> {
        match &self.kind {
            Kind::Mapping(pairs) => Some(pairs),
            _ => None,
        }
    }

    /// The value of a mapping's key, found by the key's text.
    pub fn get(&self, key: &str) -> Option<&Node> {
        let mut pairs = self.as_mapping()?.iter();
        pairs
            .find(|(name, _)| name.text() == Some(key))
            .map(|(_, value)| value)
    }
}
