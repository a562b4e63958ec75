//! Writes YAML as Salt does, to the byte: the text lands in managed files, where any other
//! spelling would count as a change.
//!
//! Salt's `yaml` filter, serializer and outputter all use PyYAML's binding to libyaml's emitter,
//! and that is what [`dump`] follows. Only the `yaml_dquote` family uses PyYAML's own emitter,
//! which [`double_quote`] follows. The emitter of `libyaml-safer` is not used, as it escapes other
//! characters than libyaml does (emoji, U+7EFF).

mod text;
mod writer;

use std::collections::HashMap;
use std::sync::Arc;

use base64::Engine;
use rsalt_value::{Dict, Value};

use crate::MAX_DEPTH;
use crate::scalar::Type;
use crate::timestamp::Timestamp;
pub use text::double_quote;
use text::{Analysis, Place};
use writer::Writer;

/// The longest key, in bytes, that needs no `? `.
const MAX_SIMPLE_KEY: usize = 128;

/// The default is what Salt's `safe_dump` does.
#[derive(Clone, Debug)]
pub struct DumpOptions {
    /// Flow or block style for all collections. With `None`, only the innermost are in flow style.
    pub flow: Option<bool>,
    pub key_order: KeyOrder,
    /// The column after which lines are folded.
    pub width: usize,
    /// From 2 to 9. Anything else means 2.
    pub indent: usize,
    /// Whether characters beyond ASCII are written unescaped.
    pub allow_unicode: bool,
    /// Begin with `---`.
    pub explicit_start: bool,
    /// End with `...`.
    pub explicit_end: bool,
    /// The style of scalars, where their text allows it.
    pub style: Style,
}

impl Default for DumpOptions {
    fn default() -> Self {
        Self {
            flow: None,
            key_order: KeyOrder::SortedUnlessOrdered,
            width: 80,
            indent: 2,
            allow_unicode: true,
            explicit_start: false,
            explicit_end: false,
            style: Style::Plain,
        }
    }
}

/// Keys that cannot be compared, such as numbers beside strings, always keep their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyOrder {
    Sorted,
    /// Sorted, except in a dict that `odict()` made.
    SortedUnlessOrdered,
    Kept,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    Plain,
    SingleQuoted,
    DoubleQuoted,
    Literal,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DumpError {
    #[error("the data nests deeper than {MAX_DEPTH} levels")]
    TooDeep,
    #[error("cannot write {0} as YAML")]
    Unrepresentable(String),
}

/// One document, ending in a line break.
pub fn dump(value: &Value, options: &DumpOptions) -> Result<String, DumpError> {
    let mut dumper = Dumper {
        options,
        out: Writer::new(options),
        anchors: HashMap::new(),
        anchor_count: 0,
    };
    dumper.find_anchors(value, 0)?;
    if options.explicit_start {
        dumper.out.indicator("---");
    }
    dumper.node(value, Place::default())?;
    Ok(dumper.out.finish(options.explicit_end))
}

/// A float as YAML 1.1 spells it.
pub fn float_text(number: f64) -> String {
    if number.is_nan() {
        return ".nan".to_owned();
    }
    let text = Value::Float(number).to_string().replace("inf", ".inf");
    if text.contains('.') {
        text
    } else {
        text.replacen('e', ".0e", 1)
    }
}

struct Dumper<'a> {
    options: &'a DumpOptions,
    out: Writer,
    /// By the identity of a collection.
    anchors: HashMap<usize, Anchor>,
    anchor_count: usize,
}

#[derive(Clone, Copy)]
enum Anchor {
    UsedOnce,
    Unwritten(usize),
    Written(usize),
}

fn identity(value: &Value) -> Option<usize> {
    match value {
        Value::List(list) => Some(list.id()),
        Value::Dict(dict) => Some(dict.id()),
        Value::Tuple(items) if !items.is_empty() => Some(Arc::as_ptr(items).addr()),
        _ => None,
    }
}

impl Dumper<'_> {
    fn entries(&self, dict: &Dict) -> Vec<(Value, Value)> {
        let mut entries = dict.entries();
        let all = |test: fn(&Value) -> bool| entries.iter().all(|(key, _)| test(key));
        let comparable = all(|key| matches!(key, Value::Str(_)))
            || all(|key| match key {
                Value::Float(number) => !number.is_nan(),
                _ => matches!(key, Value::Int(_) | Value::Bool(_)),
            });
        let wanted = match self.options.key_order {
            KeyOrder::Sorted => true,
            KeyOrder::SortedUnlessOrdered => !dict.is_ordered(),
            KeyOrder::Kept => false,
        };
        if wanted && comparable {
            entries.sort_by(|a, b| a.0.partial_cmp(&b.0).unwrap_or(std::cmp::Ordering::Equal));
        }
        entries
    }

    /// Numbers the collections that occur twice, in the order of their second use.
    fn find_anchors(&mut self, value: &Value, depth: usize) -> Result<(), DumpError> {
        let Some(identity) = identity(value) else {
            return Ok(());
        };
        if let Some(anchor) = self.anchors.get_mut(&identity) {
            if let Anchor::UsedOnce = anchor {
                self.anchor_count += 1;
                *anchor = Anchor::Unwritten(self.anchor_count);
            }
            return Ok(());
        }
        if depth >= MAX_DEPTH {
            return Err(DumpError::TooDeep);
        }
        self.anchors.insert(identity, Anchor::UsedOnce);
        let children = match value {
            Value::Dict(dict) => self
                .entries(dict)
                .into_iter()
                .flat_map(<[_; 2]>::from)
                .collect(),
            Value::List(list) => list.to_vec(),
            Value::Tuple(items) => items.to_vec(),
            _ => Vec::new(),
        };
        children
            .iter()
            .try_for_each(|child| self.find_anchors(child, depth + 1))
    }

    fn node(&mut self, value: &Value, place: Place) -> Result<(), DumpError> {
        if place.depth > MAX_DEPTH {
            return Err(DumpError::TooDeep);
        }
        if let Some(anchor) = identity(value).and_then(|identity| self.anchors.get_mut(&identity)) {
            match *anchor {
                Anchor::UsedOnce => {}
                Anchor::Unwritten(number) => {
                    *anchor = Anchor::Written(number);
                    self.out.indicator(&format!("&id{number:03}"));
                }
                Anchor::Written(number) => {
                    self.out.indicator(&format!("*id{number:03}"));
                    return Ok(());
                }
            }
        }
        match value {
            Value::Dict(dict) => return self.mapping(&self.entries(dict), place),
            Value::List(list) => return self.sequence(&list.to_vec(), place),
            Value::Tuple(items) => return self.sequence(items, place),
            Value::Object(object) => {
                if let Some(Timestamp(text)) = object.downcast_ref::<Timestamp>() {
                    self.typed(text, place);
                    return Ok(());
                }
                let plain = object
                    .to_plain()
                    .ok_or_else(|| DumpError::Unrepresentable(value.repr()))?;
                return self.node(&plain, place);
            }
            Value::Str(text) => {
                let needs_quotes =
                    self.options.style == Style::Plain && Type::of_plain(text) != Type::Str;
                let style = if needs_quotes {
                    Style::SingleQuoted
                } else {
                    self.options.style
                };
                self.out.scalar(text, style, place);
            }
            Value::Bytes(bytes) => {
                let lines = bytes
                    .chunks(57)
                    .map(|line| base64::prelude::BASE64_STANDARD.encode(line));
                self.out.indicator("!!binary");
                self.out.scalar(
                    &lines.map(|line| line + "\n").collect::<String>(),
                    Style::Literal,
                    place,
                );
            }
            Value::None => self.typed("null", place),
            Value::Bool(truth) => self.typed(&truth.to_string(), place),
            Value::Int(number) => self.typed(&number.to_string(), place),
            Value::Float(number) => self.typed(&float_text(*number), place),
        }
        Ok(())
    }

    /// A scalar that is not a string. In quotes, it needs a tag to stay so.
    fn typed(&mut self, text: &str, place: Place) {
        if self.options.style != Style::Plain {
            self.out.indicator("!");
        }
        self.out.scalar(text, self.options.style, place);
    }

    fn in_flow<'v>(&self, mut children: impl Iterator<Item = &'v Value>, place: Place) -> bool {
        let is_bare_scalar = |value: &Value| {
            self.options.style == Style::Plain
                && !matches!(
                    value,
                    Value::Dict(_) | Value::List(_) | Value::Tuple(_) | Value::Bytes(_)
                )
        };
        place.flow
            || self
                .options
                .flow
                .unwrap_or_else(|| children.all(is_bare_scalar))
    }

    fn sequence(&mut self, items: &[Value], place: Place) -> Result<(), DumpError> {
        let flow = items.is_empty() || self.in_flow(items.iter(), place);
        let outer = if flow {
            self.out.open_flow("[")
        } else {
            self.out.open_block(place.in_mapping)
        };
        for (index, item) in items.iter().enumerate() {
            if flow {
                self.out.next_in_flow(index);
            } else {
                self.out.block_indicator("-");
            }
            self.node(
                item,
                Place {
                    flow,
                    depth: place.depth + 1,
                    ..Place::default()
                },
            )?;
        }
        self.out.close(outer, if flow { "]" } else { "" });
        Ok(())
    }

    fn mapping(&mut self, entries: &[(Value, Value)], place: Place) -> Result<(), DumpError> {
        let children = entries.iter().flat_map(|(key, value)| [key, value]);
        let flow = entries.is_empty() || self.in_flow(children, place);
        let outer = if flow {
            self.out.open_flow("{")
        } else {
            self.out.open_block(false)
        };
        let place = Place {
            flow,
            in_mapping: true,
            depth: place.depth + 1,
            simple_key: false,
        };
        for (index, (key, value)) in entries.iter().enumerate() {
            if flow {
                self.out.next_in_flow(index);
            }
            if is_simple_key(key) {
                if !flow {
                    self.out.new_line();
                }
                self.node(
                    key,
                    Place {
                        simple_key: true,
                        ..place
                    },
                )?;
                self.out.attached(":");
            } else if flow {
                self.out.indicator("?");
                self.node(key, place)?;
                self.out.fold_if_wide();
                self.out.indicator(":");
            } else {
                self.out.block_indicator("?");
                self.node(key, place)?;
                self.out.block_indicator(":");
            }
            self.node(value, place)?;
        }
        self.out.close(outer, if flow { "}" } else { "" });
        Ok(())
    }
}

fn is_simple_key(key: &Value) -> bool {
    match key {
        Value::Str(text) => text.len() <= MAX_SIMPLE_KEY && !Analysis::is_multiline(text),
        Value::Tuple(items) => items.is_empty(),
        Value::Bytes(bytes) => bytes.is_empty(),
        _ => true,
    }
}
