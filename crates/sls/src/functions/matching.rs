//! A target, for the roster, top files and `match.*`: what it asks, and whether it means a host.

use std::collections::HashSet;

use indexmap::IndexSet;
use rsalt_value::{Dict, MAX_DEPTH, Value};

use super::compound;
use super::ip::Network;
use super::traverse::traverse;
use crate::{CallError, Context};

type Result<T> = std::result::Result<T, CallError>;

/// `kind` is a top file's `match:`, such as `glob`, `grain` or `compound`. Node groups come from
/// the setting `nodegroups`. A malformed expression is an error.
pub fn matches(context: &Context, kind: &str, expression: &str) -> Result<bool> {
    Matcher::new(&Groups::of(&context.opts), kind, expression, ":")?.matches(context.into())
}

/// A target that is read once, and can be tried on many hosts.
pub struct Matcher(Node);

/// What `N@name` can stand for.
pub struct Groups {
    /// Expressions by name, each a string or a list of words.
    pub defined: Dict,
    /// Those that hosts say they are in. They win over the others.
    pub of_hosts: HashSet<String>,
}

/// A host that a target is tried on.
#[derive(Clone, Copy)]
pub struct Candidate<'a> {
    pub id: &'a str,
    pub groups: &'a [String],
    pub grains: &'a Dict,
    pub pillar: &'a Dict,
}

/// One thing that a target asks of a host.
#[derive(Clone, Copy)]
pub struct Term<'a> {
    pub subject: Subject<'a>,
    pub is_negated: bool,
    /// Whether it comes from a group's definition.
    pub is_in_group: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Subject<'a> {
    /// An id that is spelt out.
    Name(&'a str),
    IdPattern,
    Group(&'a str),
    /// By its topmost key.
    Grain(&'a str),
    Pillar,
    Address,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Truth {
    No,
    Maybe,
    Yes,
}

pub(super) enum Node {
    Glob(String),
    Regex(rsalt_pattern::Regex),
    Ids(IndexSet<String>),
    /// One of [`Groups::of_hosts`].
    Member(String),
    /// The definition of one of [`Groups::defined`].
    Group(Box<Node>),
    Network(Network),
    Grain(Lookup),
    Pillar(Lookup),
    Not(Box<Node>),
    All(Vec<Node>),
    Any(Vec<Node>),
}

/// `KEY:VALUE`, in the grains or the pillar.
pub(super) struct Lookup {
    test: Test,
    expression: String,
    delimiter: String,
}

impl Groups {
    pub fn of(opts: &Dict) -> Self {
        Self {
            defined: opts.get_dict("nodegroups").unwrap_or_default(),
            of_hosts: HashSet::new(),
        }
    }
}

impl<'a> From<&'a Context> for Candidate<'a> {
    fn from(context: &'a Context) -> Self {
        Self {
            id: &context.id,
            groups: &[],
            grains: &context.grains,
            pillar: &context.pillar,
        }
    }
}

impl Matcher {
    pub fn new(groups: &Groups, kind: &str, expression: &str, delimiter: &str) -> Result<Self> {
        Ok(Self(match kind {
            "compound" => compound::parse(groups, expression)?,
            "nodegroup" if groups.of_hosts.contains(expression) => {
                Node::Member(expression.to_owned())
            }
            "nodegroup" if !groups.defined.contains_key(expression) => Node::Any(Vec::new()),
            "nodegroup" => compound::parse(groups, &format!("N@{expression}"))?,
            _ => Self::single(kind, expression, delimiter)?,
        }))
    }

    pub fn matches(&self, host: Candidate<'_>) -> Result<bool> {
        self.may_match(host, &|_| false)
    }

    /// Whether it could match, whatever the truth of the grains, pillar or address that are open.
    pub fn may_match(
        &self,
        host: Candidate<'_>,
        is_open: &dyn Fn(Subject<'_>) -> bool,
    ) -> Result<bool> {
        Ok(self.0.truth(host, is_open)? != Truth::No)
    }

    pub fn terms(&self) -> Vec<Term<'_>> {
        let mut terms = Vec::new();
        self.0.gather(false, false, &mut terms);
        terms
    }

    pub(super) fn single(kind: &str, expression: &str, delimiter: &str) -> Result<Node> {
        let data = |test| Lookup {
            test,
            expression: expression.to_owned(),
            delimiter: delimiter.to_owned(),
        };
        Ok(match kind {
            "glob" => Node::Glob(expression.to_owned()),
            "pcre" => Node::Regex(rsalt_pattern::regex(expression).map_err(CallError::failed)?),
            "list" => Node::Ids(expression.split(',').map(str::to_owned).collect()),
            "grain" => Node::Grain(data(Test::Glob)),
            "grain_pcre" => Node::Grain(data(Test::Regex)),
            "pillar" => Node::Pillar(data(Test::Glob)),
            "pillar_pcre" => Node::Pillar(data(Test::Regex)),
            "pillar_exact" => Node::Pillar(data(Test::Exact)),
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

/// Whether a word of a compound expression is no pattern, and no slip for one.
pub(super) fn is_name(word: &str) -> bool {
    !word.contains(['@', '*', '?', '[', '(', ')', '{', '\\'])
}

impl Node {
    fn gather<'a>(&'a self, is_negated: bool, is_in_group: bool, terms: &mut Vec<Term<'a>>) {
        let term = |subject| Term {
            subject,
            is_negated,
            is_in_group,
        };
        let names = |list: &'a String| list.split(',').filter(|name| !name.is_empty());
        let named = |name| term(Subject::Name(name));
        match self {
            Self::Glob(word) if is_name(word) => terms.extend(names(word).map(named)),
            Self::Ids(ids) => terms.extend(ids.iter().flat_map(names).map(named)),
            Self::Member(group) => terms.push(term(Subject::Group(group))),
            Self::Group(inner) => inner.gather(is_negated, true, terms),
            Self::Not(inner) => inner.gather(!is_negated, is_in_group, terms),
            Self::All(nodes) | Self::Any(nodes) => {
                for node in nodes {
                    node.gather(is_negated, is_in_group, terms);
                }
            }
            _ => terms.push(term(self.fact().unwrap_or(Subject::IdPattern))),
        }
    }

    /// What it asks that only the host can tell.
    fn fact(&self) -> Option<Subject<'_>> {
        match self {
            Self::Network(_) => Some(Subject::Address),
            Self::Pillar(_) => Some(Subject::Pillar),
            Self::Grain(it) => it
                .expression
                .split(&it.delimiter)
                .next()
                .map(Subject::Grain),
            _ => None,
        }
    }

    fn truth(&self, host: Candidate<'_>, is_open: &dyn Fn(Subject<'_>) -> bool) -> Result<Truth> {
        // Every part is tried, so that a target reads the same grains whatever their values.
        let each = |nodes: &[Self]| -> Result<Vec<Truth>> {
            nodes.iter().map(|node| node.truth(host, is_open)).collect()
        };
        let id = host.id;
        let is_true = match self {
            _ if self.fact().is_some_and(is_open) => return Ok(Truth::Maybe),
            Self::Member(group) => host.groups.contains(group),
            Self::Glob(glob) => rsalt_pattern::glob(glob, id),
            Self::Regex(regex) => regex.matches_start(id).map_err(CallError::failed)?,
            Self::Ids(ids) => ids.contains(id),
            Self::Network(network) => {
                let addresses = host.grains.get_list(&format!("ipv{}", network.version()));
                let inside = |address: Value| {
                    (address.to_string().parse()).is_ok_and(|ip| network.contains(ip))
                };
                addresses.is_some_and(|addresses| addresses.iter().any(inside))
            }
            Self::Grain(it) => (it.test).in_data(host.grains, &it.expression, &it.delimiter, 0),
            Self::Pillar(it) => (it.test).in_data(host.pillar, &it.expression, &it.delimiter, 0),
            Self::Group(inner) => return inner.truth(host, is_open),
            Self::Not(inner) => match inner.truth(host, is_open)? {
                Truth::Maybe => return Ok(Truth::Maybe),
                truth => truth == Truth::No,
            },
            Self::All(nodes) => return Ok(each(nodes)?.into_iter().fold(Truth::Yes, Truth::min)),
            Self::Any(nodes) => return Ok(each(nodes)?.into_iter().fold(Truth::No, Truth::max)),
        };
        Ok(if is_true { Truth::Yes } else { Truth::No })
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
            Self::Glob => rsalt_pattern::glob(&wanted, &text),
            // Each way to cut the expression is tried, and some cuts are no regular expression.
            Self::Regex => {
                rsalt_pattern::regex(&wanted).and_then(|regex| regex.matches_start(&text))
                    == Ok(true)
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
