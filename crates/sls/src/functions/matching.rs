//! Whether a target expression matches the host of a context.

use std::collections::HashSet;

use rsalt_value::{Dict, MAX_DEPTH, Value};

use super::compound;
use super::ip::Network;
use super::traverse::traverse;
use crate::{CallError, Context, pattern};

type Result<T> = std::result::Result<T, CallError>;

/// `kind` is a top file's `match:`, such as `glob`, `grain` or `compound`. Node groups come from
/// the setting `nodegroups`. A malformed expression is an error.
pub fn matches(context: &Context, kind: &str, expression: &str) -> Result<bool> {
    Matcher::new(&context.opts, kind, expression, ":")?.matches(context, &context.id)
}

/// A target that is read once, and can be tried on many hosts.
pub struct Matcher(Node);

pub(super) enum Node {
    Glob(String),
    Regex(pattern::Regex),
    Ids(HashSet<String>),
    Network(Network),
    Data {
        is_pillar: bool,
        test: Test,
        expression: String,
        delimiter: String,
    },
    Not(Box<Node>),
    All(Vec<Node>),
    Any(Vec<Node>),
}

impl Matcher {
    pub fn new(opts: &Dict, kind: &str, expression: &str, delimiter: &str) -> Result<Self> {
        let groups = || opts.get_dict("nodegroups").unwrap_or_default();
        Ok(Self(match kind {
            "compound" => compound::parse(&groups(), expression)?,
            "nodegroup" if !groups().contains_key(expression) => Node::Any(Vec::new()),
            "nodegroup" => compound::parse(&groups(), &format!("N@{expression}"))?,
            _ => Self::single(kind, expression, delimiter)?,
        }))
    }

    /// Whether a host of this id, with the context's grains and pillar, is meant.
    pub fn matches(&self, context: &Context, id: &str) -> Result<bool> {
        self.0.matches(context, id)
    }

    pub(super) fn single(kind: &str, expression: &str, delimiter: &str) -> Result<Node> {
        let data = |test| Node::Data {
            is_pillar: kind.starts_with("pillar"),
            test,
            expression: expression.to_owned(),
            delimiter: delimiter.to_owned(),
        };
        Ok(match kind {
            "glob" => Node::Glob(expression.to_owned()),
            "pcre" => Node::Regex(pattern::regex(expression).map_err(CallError::failed)?),
            "list" => Node::Ids(expression.split(',').map(str::to_owned).collect()),
            "grain" | "pillar" => data(Test::Glob),
            "grain_pcre" | "pillar_pcre" => data(Test::Regex),
            "pillar_exact" => data(Test::Exact),
            "ipcidr" => Node::Network(Network::strict(expression).map_err(CallError::failed)?),
            _ => {
                return Err(CallError::Failed(format!(
                    "there is no matcher `{kind}`; use glob, pcre, list, grain, grain_pcre, pillar, \
                     pillar_pcre, pillar_exact, ipcidr, compound or nodegroup"
                )));
            }
        })
    }
}

impl Node {
    fn matches(&self, context: &Context, id: &str) -> Result<bool> {
        // Every part is tried, so that a target reads the same grains whatever their values.
        let count = |nodes: &[Self]| {
            let each = nodes
                .iter()
                .map(|node| node.matches(context, id).map(usize::from));
            each.sum::<Result<usize>>()
        };
        Ok(match self {
            Self::Glob(glob) => pattern::glob(glob, id),
            Self::Regex(regex) => regex.matches_start(id).map_err(CallError::failed)?,
            Self::Ids(ids) => ids.contains(id),
            Self::Network(network) => {
                let addresses = context
                    .grains
                    .get_list(&format!("ipv{}", network.version()));
                let inside = |address: Value| {
                    (address.to_string().parse()).is_ok_and(|ip| network.contains(ip))
                };
                addresses.is_some_and(|addresses| addresses.iter().any(inside))
            }
            Self::Data {
                is_pillar,
                test,
                expression,
                delimiter,
            } => {
                let data = if *is_pillar {
                    &context.pillar
                } else {
                    &context.grains
                };
                test.in_data(data, expression, delimiter, 0)
            }
            Self::Not(inner) => !inner.matches(context, id)?,
            Self::All(nodes) => count(nodes)? == nodes.len(),
            Self::Any(nodes) => count(nodes)? > 0,
        })
    }
}

/// How a grain or a pillar value is compared. Letter case never counts.
#[derive(Clone, Copy)]
pub(super) enum Test {
    Glob,
    Regex,
    Exact,
}

impl Test {
    fn on_value(self, value: &Value, wanted: &str) -> bool {
        let (text, wanted) = (value.to_string().to_lowercase(), wanted.to_lowercase());
        match self {
            Self::Glob => pattern::glob(&wanted, &text),
            // Each way to cut the expression is tried, and some cuts are no regular expression.
            Self::Regex => {
                pattern::regex(&wanted).and_then(|regex| regex.matches_start(&text)) == Ok(true)
            }
            Self::Exact => text == wanted,
        }
    }

    /// Tries each delimiter as the end of the key, since the value may hold delimiters too.
    fn in_data(self, data: &Dict, expression: &str, delimiter: &str, depth: usize) -> bool {
        expression.rmatch_indices(delimiter).any(|(cut, _)| {
            let (key, wanted) = (&expression[..cut], &expression[cut + delimiter.len()..]);
            if key == "*" {
                return self.in_dict(data, expression, depth);
            }
            match traverse(&data.into(), key, delimiter) {
                None => false,
                Some(Value::Dict(dict)) => self.in_dict(&dict, wanted, depth),
                Some(value) => value
                    .to_vec()
                    .unwrap_or_else(|| vec![value])
                    .iter()
                    .any(|item| {
                        item.as_dict()
                            .is_some_and(|dict| self.in_dict(dict, wanted, depth))
                            || self.on_value(item, wanted)
                    }),
            }
        })
    }

    fn in_dict(self, dict: &Dict, wanted: &str, depth: usize) -> bool {
        if dict.is_empty() || depth > MAX_DEPTH {
            return false;
        }
        let under_any_key = wanted.strip_prefix("*:");
        let wanted = under_any_key.unwrap_or(wanted);
        let in_child = |child: &Value| match child {
            Value::Dict(child) => self.in_dict(child, wanted, depth + 1),
            Value::List(items) => items.iter().any(|item| self.on_value(&item, wanted)),
            _ => self.on_value(child, wanted),
        };
        wanted == "*"
            || dict.contains_key(wanted)
            || dict.keys().iter().any(|key| self.on_value(key, wanted))
            || self.in_data(dict, wanted, ":", depth + 1)
            || under_any_key.is_some() && dict.values().iter().any(in_child)
    }
}
