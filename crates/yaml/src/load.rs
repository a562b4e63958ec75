//! Builds nodes from events, by Salt's rules.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use libyaml_safer::{EventData, ScalarStyle};
use rsalt_value::{MAX_VALUES, Value};

use crate::events::Events;
use crate::scalar::{LeadingZero, Type};
use crate::surrogates::join_pairs;
use crate::{Error, Kind, MAX_ALIASED_WEIGHT, MAX_DEPTH, Node, Position, Result, Scalar};

const STANDARD_TAGS: &str = "tag:yaml.org,2002:";

/// Reads one document as Salt reads state, pillar and configuration files.
pub fn parse(text: &str) -> Result<Node> {
    Loader::new(&join_pairs(text), true)?.document()
}

/// Reads one document as plain YAML 1.1, which Salt's `yaml` serializer does: `0644` is octal,
/// and the last of a repeated key wins.
pub fn parse_standard(text: &str) -> Result<Node> {
    Loader::new(&join_pairs(text), false)?.document()
}

type Pair = (Node, Node);

struct Loader<'a> {
    events: Events<'a>,
    salt_rules: bool,
    anchors: HashMap<String, Anchor>,
    /// The weight of all nodes so far, and the part of it that aliases added.
    weight: usize,
    aliased_weight: usize,
    /// The end of a list or a mapping counts too, as each costs more than a scalar.
    events_read: usize,
}

struct Anchor {
    position: Position,
    /// `None` until the node is complete.
    target: Option<(Loaded, usize)>,
}

#[derive(Clone)]
struct Loaded {
    node: Node,
    scalar_type: Option<Type>,
    /// The levels of nesting in the node.
    height: usize,
}

impl<'a> Loader<'a> {
    fn new(text: &'a str, salt_rules: bool) -> Result<Self> {
        let events = Events::new(text)?;
        Ok(Self {
            events,
            salt_rules,
            anchors: HashMap::new(),
            weight: 0,
            aliased_weight: 0,
            events_read: 0,
        })
    }

    fn document(mut self) -> Result<Node> {
        let mut root = None;
        loop {
            match self.events.next()? {
                (EventData::StreamEnd, _) => break,
                (EventData::DocumentStart { .. }, position) if root.is_some() => {
                    let message =
                        "expected a single document, but found another; remove this `---`";
                    return Err(Error::new(message, position));
                }
                (EventData::DocumentStart { .. }, _) => root = self.value(0)?,
                _ => {}
            }
        }
        let empty = || Node {
            position: Position::default(),
            kind: Kind::Scalar(Scalar {
                value: Value::None,
                text: "".into(),
                plain: true,
            }),
        };
        Ok(root.map_or_else(empty, |root| root.node))
    }

    /// The next node, where it is not a key.
    fn value(&mut self, depth: usize) -> Result<Option<Loaded>> {
        match self.node(depth)? {
            Some(Loaded {
                node,
                scalar_type: Some(Type::Merge | Type::Default),
                ..
            }) => {
                let text = node.text().unwrap_or_default();
                Err(Error::new(
                    format!("a bare `{text}` is not text; quote it"),
                    node.position,
                ))
            }
            loaded => Ok(loaded),
        }
    }

    /// The next node, or `None` at the end of a collection.
    fn node(&mut self, depth: usize) -> Result<Option<Loaded>> {
        let (mut event, position) = self.events.next()?;
        self.events_read += 1;
        if self.events_read > MAX_VALUES {
            let message = format!("the document holds more than {MAX_VALUES} values");
            return Err(Error::new(message, position));
        }
        let (anchor, tag) = match &mut event {
            EventData::Alias { anchor } => return self.alias(anchor, position, depth).map(Some),
            EventData::Scalar { anchor, tag, .. }
            | EventData::SequenceStart { anchor, tag, .. }
            | EventData::MappingStart { anchor, tag, .. } => (anchor.take(), tag.take()),
            _ => return Ok(None),
        };
        if let Some(name) = &anchor
            && let Some(first) = self.anchors.insert(
                name.clone(),
                Anchor {
                    position,
                    target: None,
                },
            )
        {
            let error = Error::new(format!("found duplicate anchor '{name}'"), position);
            return Err(error.related("first used", first.position));
        }
        let tag = tag.as_deref().filter(|tag| *tag != "!");
        let weight_before = self.weight;
        self.weight += 1;
        let loaded = match event {
            EventData::Scalar {
                value,
                plain_implicit,
                style,
                ..
            } => {
                let scalar_type = match tag {
                    Some(tag) => (tag.strip_prefix(STANDARD_TAGS).and_then(Type::named))
                        .ok_or_else(|| unknown_tag(tag, position))?,
                    None if plain_implicit => Type::of_plain(&value),
                    None => Type::Str,
                };
                self.scalar(&value, scalar_type, style == ScalarStyle::Plain, position)?
            }
            _ if depth >= MAX_DEPTH => return Err(too_deep(position)),
            EventData::SequenceStart { .. } => tagged(self.sequence(position, depth)?, tag)?,
            _ => tagged(self.mapping(position, depth)?, tag)?,
        };
        if let Some(name) = anchor {
            let target = Some((loaded.clone(), self.weight - weight_before));
            self.anchors.insert(name, Anchor { position, target });
        }
        Ok(Some(loaded))
    }

    fn alias(&mut self, name: &str, position: Position, depth: usize) -> Result<Loaded> {
        let refuse = |message: String| Err(Error::new(message, position));
        let Some(anchor) = self.anchors.get(name) else {
            return refuse(format!(
                "found undefined alias '{name}'; quote it if it is text"
            ));
        };
        let Some((loaded, weight)) = &anchor.target else {
            return refuse(format!("alias '{name}' is inside its own anchor"));
        };
        self.weight += weight;
        self.aliased_weight += weight;
        if self.aliased_weight > MAX_ALIASED_WEIGHT {
            return refuse(format!(
                "aliases expand to more than {MAX_ALIASED_WEIGHT} values"
            ));
        }
        if depth + loaded.height > MAX_DEPTH {
            return Err(too_deep(position));
        }
        let mut loaded = loaded.clone();
        loaded.node.position = position;
        Ok(loaded)
    }

    fn scalar(
        &mut self,
        text: &str,
        kind: Type,
        plain: bool,
        position: Position,
    ) -> Result<Loaded> {
        self.weight += text.len() / 64;
        let text: Arc<str> = text.into();
        let leading_zero = if self.salt_rules {
            LeadingZero::Ignored
        } else {
            LeadingZero::Octal
        };
        let value = kind.value(&text, leading_zero).ok_or_else(|| {
            let kind = format!("{kind:?}").to_lowercase();
            Error::new(
                format!("this is not a valid {kind}; quote it if it is text"),
                position,
            )
        })?;
        let node = Node {
            position,
            kind: Kind::Scalar(Scalar { value, text, plain }),
        };
        Ok(Loaded {
            node,
            scalar_type: Some(kind),
            height: 0,
        })
    }

    fn sequence(&mut self, position: Position, depth: usize) -> Result<Loaded> {
        let (mut items, mut height) = (Vec::new(), 0);
        while let Some(item) = self.value(depth + 1)? {
            height = height.max(item.height);
            items.push(item.node);
        }
        let node = Node {
            position,
            kind: Kind::Sequence(items.into()),
        };
        Ok(Loaded {
            node,
            scalar_type: None,
            height: height + 1,
        })
    }

    fn mapping(&mut self, position: Position, depth: usize) -> Result<Loaded> {
        let (mut pairs, mut merged, mut height) = (Vec::new(), Vec::new(), 0);
        while let Some(key) = self.node(depth + 1)? {
            let Some(value) = self.value(depth + 1)? else {
                break;
            };
            height = height.max(value.height);
            match key.scalar_type {
                Some(Type::Merge) => merge_into(&mut merged, &value.node)?,
                Some(_) => pairs.push((key.node, value.node)),
                None => {
                    let message = "found unacceptable key: a list or a mapping cannot be a key \
                                   (are these double curly braces that no template filled in?)";
                    return Err(Error::new(message, key.node.position));
                }
            }
        }
        if !merged.is_empty() {
            if self.salt_rules {
                let own: HashSet<_> = pairs.iter().map(|(key, _)| key.text()).collect();
                merged.retain(|(key, _)| !own.contains(&key.text()));
            }
            merged.append(&mut pairs);
            pairs = merged;
        }
        let node = Node {
            position,
            kind: Kind::Mapping(self.unique(pairs)?.into()),
        };
        Ok(Loaded {
            node,
            scalar_type: None,
            height: height + 1,
        })
    }

    fn unique(&self, mut pairs: Vec<Pair>) -> Result<Vec<Pair>> {
        if pairs.len() < 2 {
            return Ok(pairs);
        }
        let repeats = repeated_keys(&pairs);
        if self.salt_rules
            && let Some(&(first, again)) = repeats.first()
        {
            let (first, again) = (&pairs[first].0, &pairs[again].0);
            let message = format!("found conflicting ID '{}'", again.to_value());
            return Err(Error::new(message, again.position).related("first used", first.position));
        }
        if repeats.is_empty() {
            return Ok(pairs);
        }
        let mut kept = vec![true; pairs.len()];
        for (first, again) in repeats {
            pairs[first].1 = pairs[again].1.clone();
            kept[again] = false;
        }
        Ok(pairs
            .into_iter()
            .zip(kept)
            .filter_map(|(pair, kept)| kept.then_some(pair))
            .collect())
    }
}

/// For each repeat of a key, the index of its first use and its own.
#[expect(clippy::mutable_key_type, reason = "keys are scalars")]
fn repeated_keys(pairs: &[Pair]) -> Vec<(usize, usize)> {
    let keys = || {
        pairs
            .iter()
            .filter_map(|(key, _)| Some(&key.as_scalar()?.value))
            .enumerate()
    };
    // Most mappings are small, and comparing beats hashing there.
    if pairs.len() <= 8 {
        let first_use = |(index, key)| keys().take(index).find(|(_, other)| *other == key);
        return keys()
            .filter_map(|key| Some((first_use(key)?.0, key.0)))
            .collect();
    }
    let mut seen = HashMap::with_capacity(pairs.len());
    let uses = keys().map(|(index, key)| (*seen.entry(key).or_insert(index), index));
    uses.filter(|(first, index)| first != index).collect()
}

fn merge_into(merged: &mut Vec<Pair>, source: &Node) -> Result<()> {
    for mapping in source
        .as_sequence()
        .unwrap_or(std::slice::from_ref(source))
        .iter()
        .rev()
    {
        merged.extend_from_slice(mapping.as_mapping().ok_or_else(|| {
            Error::new(
                "`<<` takes a mapping or a list of mappings",
                mapping.position,
            )
        })?);
    }
    Ok(())
}

/// Applies a collection's tag.
fn tagged(mut loaded: Loaded, tag: Option<&str>) -> Result<Loaded> {
    let Some(tag) = tag else { return Ok(loaded) };
    let position = loaded.node.position;
    match (tag.strip_prefix(STANDARD_TAGS), &loaded.node.kind) {
        (Some("seq"), Kind::Sequence(_)) | (Some("map" | "omap"), Kind::Mapping(_)) => {}
        (Some("set"), Kind::Mapping(pairs)) => {
            loaded.node.kind = Kind::Sequence(pairs.iter().map(|(key, _)| key.clone()).collect());
        }
        (Some("omap" | "pairs"), Kind::Sequence(items)) => {
            let pairs = items.iter().map(|item| match item.as_mapping() {
                Some([(key, value)]) => Ok(Node {
                    position: item.position,
                    kind: Kind::Sequence([key.clone(), value.clone()].into()),
                }),
                _ => Err(Error::new("expected a mapping with one key", item.position)),
            });
            loaded.node.kind = Kind::Sequence(pairs.collect::<Result<_>>()?);
        }
        _ => return Err(unknown_tag(tag, position)),
    }
    Ok(loaded)
}

fn unknown_tag(tag: &str, position: Position) -> Error {
    let tag = tag.replacen(STANDARD_TAGS, "!!", 1);
    Error::new(
        format!("the tag '{tag}' has no meaning here; quote it if it is text"),
        position,
    )
}

fn too_deep(position: Position) -> Error {
    Error::new(
        format!("lists and mappings nest deeper than {MAX_DEPTH} levels"),
        position,
    )
}
