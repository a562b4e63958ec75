//! Whether a target expression matches the host of a context.

use rsalt_value::{Dict, MAX_DEPTH, Value};

use super::ip::Network;
use super::traverse::traverse;
use crate::{CallError, Context, pattern};

type Result<T> = std::result::Result<T, CallError>;

const OPERATORS: [&str; 5] = ["and", "or", "not", "(", ")"];

/// The most words in a compound expression, once node groups are filled in.
const MAX_WORDS: usize = 100_000;

/// `kind` is a top file's `match:`, such as `glob`, `grain` or `compound`. Node groups come from
/// the setting `nodegroups`. A malformed expression is an error.
pub fn matches(context: &Context, kind: &str, expression: &str) -> Result<bool> {
    Subject {
        context,
        id: &context.id,
    }
    .matches(kind, expression, ":")
}

pub(super) struct Subject<'a> {
    pub context: &'a Context,
    pub id: &'a str,
}

impl Subject<'_> {
    pub(super) fn matches(&self, kind: &str, expression: &str, delimiter: &str) -> Result<bool> {
        let in_data = |data: &Dict, test: Test| test.in_data(data, expression, delimiter, 0);
        let Context { grains, pillar, .. } = self.context;
        Ok(match kind {
            "glob" => pattern::glob(expression, self.id),
            "pcre" => (pattern::regex(expression).and_then(|regex| regex.matches_start(self.id)))
                .map_err(CallError::failed)?,
            "list" => expression.split(',').any(|id| id == self.id),
            "grain" => in_data(grains, Test::Glob),
            "grain_pcre" => in_data(grains, Test::Regex),
            "pillar" => in_data(pillar, Test::Glob),
            "pillar_pcre" => in_data(pillar, Test::Regex),
            "pillar_exact" => in_data(pillar, Test::Exact),
            "ipcidr" => self.in_network(expression)?,
            "compound" => self.compound(expression)?,
            "nodegroup" => {
                self.group(expression).is_some() && self.compound(&format!("N@{expression}"))?
            }
            _ => {
                return Err(CallError::Failed(format!(
                    "there is no matcher `{kind}`; use glob, pcre, list, grain, grain_pcre, pillar, \
                     pillar_pcre, pillar_exact, ipcidr, compound or nodegroup"
                )));
            }
        })
    }

    fn in_network(&self, expression: &str) -> Result<bool> {
        let network = Network::strict(expression).map_err(CallError::failed)?;
        let addresses = self
            .context
            .grains
            .get_list(&format!("ipv{}", network.version()));
        let inside = |address: Value| {
            address
                .to_string()
                .parse()
                .is_ok_and(|ip| network.contains(ip))
        };
        Ok(addresses.is_some_and(|addresses| addresses.iter().any(inside)))
    }

    fn group(&self, name: &str) -> Option<Value> {
        self.context.opts.get_dict("nodegroups")?.get(name)
    }

    fn compound(&self, expression: &str) -> Result<bool> {
        let mut words = Vec::new();
        let evaluated = self
            .expand(split(expression), &mut Vec::new(), &mut words)
            .and_then(|()| {
                let mut parser = Compound {
                    subject: self,
                    words: &words,
                };
                let matched = parser.any(0)?;
                match parser.words.first() {
                    None => Ok(matched),
                    Some(word) => Err(CallError::Failed(format!(
                        "expected `and` or `or` before `{word}`"
                    ))),
                }
            });
        evaluated
            .map_err(|cause| CallError::Failed(format!("invalid target `{expression}`: {cause}")))
    }

    /// Copies words, replacing each `N@group` with its definition in brackets.
    fn expand(
        &self,
        words: Vec<String>,
        open: &mut Vec<String>,
        out: &mut Vec<String>,
    ) -> Result<()> {
        for word in words {
            let Some(name) = word.strip_prefix("N@") else {
                out.push(word);
                continue;
            };
            let refuse = |why: &str| CallError::Failed(format!("node group `{name}` {why}"));
            let definition = self
                .group(name)
                .ok_or_else(|| refuse("is not in `nodegroups`"))?;
            if open.iter().any(|outer| outer == name) {
                return Err(refuse("contains itself"));
            }
            if open.len() >= MAX_DEPTH || out.len() > MAX_WORDS {
                return Err(refuse("is too large"));
            }
            open.push(name.to_owned());
            out.push("(".to_owned());
            self.expand(group_words(&definition), open, out)?;
            out.push(")".to_owned());
            open.pop();
        }
        Ok(())
    }

    /// One word of a compound expression, such as `G@os:Debian` or `I|@a|b`.
    fn term(&self, word: &str) -> Result<bool> {
        let prefix = word.split_once('@').filter(|(_, rest)| !rest.is_empty());
        let Some(((letter, delimiter), expression)) =
            prefix.and_then(|(prefix, rest)| Some((prefix.split_at_checked(1)?, rest)))
        else {
            return self.matches("glob", word, ":");
        };
        let (kind, expression) = match (letter, delimiter.chars().count()) {
            ("G", ..=1) => ("grain", expression),
            ("P", ..=1) => ("grain_pcre", expression),
            ("I", ..=1) => ("pillar", expression),
            ("J", ..=1) => ("pillar_pcre", expression),
            ("L", 0) => ("list", expression),
            ("S", 0) => ("ipcidr", expression),
            ("E", 0) => ("pcre", expression),
            ("R" | "T" | "M", 0) => {
                return Err(CallError::Failed(format!("`{letter}@` is not supported")));
            }
            _ => ("glob", word),
        };
        self.matches(
            kind,
            expression,
            if delimiter.is_empty() { ":" } else { delimiter },
        )
    }
}

fn split(expression: &str) -> Vec<String> {
    expression.split_whitespace().map(str::to_owned).collect()
}

/// A group is a compound expression, or bare names, or bare regular expressions.
fn group_words(definition: &Value) -> Vec<String> {
    let words = match definition.to_vec() {
        Some(items) => items.iter().map(Value::to_string).collect(),
        None => split(&definition.to_string()),
    };
    let is_compound = |word: &String| {
        OPERATORS.contains(&word.as_str())
            || word.contains('*')
            || matches!(word.as_bytes(), [b'A'..=b'Z', b'@', ..])
    };
    if words.iter().any(is_compound) {
        return words;
    }
    let is_regex = words
        .iter()
        .any(|word| word.contains(['(', '[', '{', '\\', '?', '}', ']', ')']));
    vec![format!(
        "{}@{}",
        if is_regex { 'E' } else { 'L' },
        words.join(",")
    )]
}

struct Compound<'a> {
    subject: &'a Subject<'a>,
    words: &'a [String],
}

impl Compound<'_> {
    fn is_next(&self, operator: &str) -> bool {
        self.words.first().is_some_and(|word| word == operator)
    }

    fn take(&mut self, operator: &str) -> bool {
        self.is_next(operator) && self.words.split_off_first().is_some()
    }

    fn any(&mut self, depth: usize) -> Result<bool> {
        let mut matched = self.all(depth)?;
        while self.take("or") {
            matched |= self.all(depth)?;
        }
        Ok(matched)
    }

    fn all(&mut self, depth: usize) -> Result<bool> {
        let mut matched = self.operand(depth)?;
        // `a not b` is short for `a and not b`.
        while self.take("and") || self.is_next("not") {
            matched &= self.operand(depth)?;
        }
        Ok(matched)
    }

    fn operand(&mut self, depth: usize) -> Result<bool> {
        if depth > MAX_DEPTH {
            return Err(CallError::failed("it nests too deeply"));
        }
        match self.words.split_off_first().map(String::as_str) {
            Some("not") => Ok(!self.operand(depth + 1)?),
            Some("(") => {
                let matched = self.any(depth + 1)?;
                let unclosed = || CallError::failed("expected `)`, with a space on each side");
                self.take(")").then_some(matched).ok_or_else(unclosed)
            }
            Some(word) if !OPERATORS.contains(&word) => self.subject.term(word),
            Some(word) => Err(CallError::Failed(format!(
                "expected a target before `{word}`"
            ))),
            None => Err(CallError::failed("expected a target at the end")),
        }
    }
}

/// How a grain or a pillar value is compared. Letter case never counts.
#[derive(Clone, Copy)]
enum Test {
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
