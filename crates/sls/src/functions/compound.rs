//! Reads a compound target, such as `web* and not G@os:Debian`.

use indexmap::IndexSet;
use rsalt_value::{MAX_DEPTH, Value};

use super::matching::{Groups, Matcher, Node, is_name};
use crate::CallError;

type Result<T> = std::result::Result<T, CallError>;
type ReadGlob = fn(&str) -> Result<Node>;

const OPERATORS: [&str; 5] = ["and", "or", "not", "(", ")"];

/// The most words in a compound expression, once node groups are filled in.
const MAX_WORDS: usize = 100_000;

pub(super) fn parse(groups: &Groups, expression: &str) -> Result<Node> {
    let read = || {
        let mut words = Vec::new();
        expand(groups, split(expression), &mut Vec::new(), &mut words)?;
        // A slip that stands alone only matches no host, as it does in Salt.
        let glob = if words.len() > 1 { checked_glob } else { glob };
        let mut parser = Parser {
            glob,
            words: &words,
            groups,
        };
        let node = parser.any(0)?;
        match parser.words.first() {
            None => Ok(node),
            Some(word) => Err(no_operator(word)),
        }
    };
    read().map_err(|cause| CallError::Failed(format!("invalid target `{expression}`: {cause}")))
}

fn no_operator(word: &str) -> CallError {
    CallError::Failed(format!("expected `and` or `or` before `{word}`"))
}

/// Copies words, and after each `N@group` its definition in brackets.
fn expand(
    groups: &Groups,
    words: Vec<String>,
    open: &mut Vec<String>,
    out: &mut Vec<String>,
) -> Result<()> {
    for word in words {
        let Some(name) = word
            .strip_prefix("N@")
            .filter(|it| !groups.of_hosts.contains(*it))
        else {
            out.push(word);
            continue;
        };
        let refuse = |why: &str| CallError::Failed(format!("node group `{name}` {why}"));
        let definition = groups
            .defined
            .get(name)
            .ok_or_else(|| refuse("is not in `nodegroups`"))?;
        if open.iter().any(|outer| outer == name) {
            return Err(refuse("contains itself"));
        }
        if open.len() >= MAX_DEPTH || out.len() > MAX_WORDS {
            return Err(refuse("is too large"));
        }
        open.push(name.to_owned());
        out.extend([word.clone(), "(".to_owned()]);
        expand(groups, group_words(&definition), open, out)?;
        out.push(")".to_owned());
        open.pop();
    }
    Ok(())
}

/// One word of a compound expression, such as `G@os:Debian` or `I|@a|b`.
fn term(word: &str, glob: ReadGlob) -> Result<Node> {
    let prefix = word.split_once('@').filter(|(_, rest)| !rest.is_empty());
    let Some(((letter, delimiter), expression)) =
        prefix.and_then(|(prefix, rest)| Some((prefix.split_at_checked(1)?, rest)))
    else {
        return glob(word);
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
        _ => return glob(word),
    };
    Matcher::single(
        kind,
        expression,
        if delimiter.is_empty() { ":" } else { delimiter },
    )
}

fn glob(word: &str) -> Result<Node> {
    Matcher::single("glob", word, ":")
}

/// A slip matches no host, so after a `not` it would spare none.
fn checked_glob(word: &str) -> Result<Node> {
    let outside_brackets = word.split('[').enumerate().map(|(place, part)| {
        let after = part.split_once(']').filter(|_| place > 0);
        after.map_or(part, |(_, rest)| rest)
    });
    let slip = if word.starts_with('(') || word.ends_with(')') {
        "put a space on each side of a parenthesis"
    } else if String::from_iter(outside_brackets).contains(',') {
        "write a list as `L@a,b`, or join patterns with `or`"
    } else if matches!(word.as_bytes(), [letter, b'@', ..] if letter.is_ascii_alphabetic()) {
        "a prefix is one of G@, P@, I@, J@, L@, S@, E@ and N@, with its target right after it"
    } else {
        return glob(word);
    };
    Err(CallError::Failed(format!("in `{word}`, {slip}")))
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
    match is_regex {
        true => (words.iter())
            .flat_map(|word| ["or".to_owned(), format!("E@{word}")])
            .skip(1)
            .collect(),
        false => vec![format!("L@{}", words.join(","))],
    }
}

struct Parser<'a> {
    words: &'a [String],
    groups: &'a Groups,
    glob: ReadGlob,
}

impl Parser<'_> {
    fn is_next(&self, operator: &str) -> bool {
        self.words.first().is_some_and(|word| word == operator)
    }

    fn take(&mut self, operator: &str) -> bool {
        self.is_next(operator) && self.words.split_off_first().is_some()
    }

    fn any(&mut self, depth: usize) -> Result<Node> {
        // However many hosts are named, one look-up finds a host among them.
        let (mut ids, mut others) = (IndexSet::new(), Vec::new());
        loop {
            match self.all(depth)? {
                Node::Ids(more) => ids.extend(more),
                Node::Glob(id) if is_name(&id) => drop(ids.insert(id)),
                other => others.push(other),
            }
            if !self.take("or") {
                break;
            }
        }
        if others.is_empty() {
            return Ok(Node::Ids(ids));
        }
        others.insert(0, Node::Ids(ids));
        Ok(Node::Any(others))
    }

    fn all(&mut self, depth: usize) -> Result<Node> {
        let mut all = vec![self.operand(depth)?];
        // `a not b` is short for `a and not b`.
        while self.take("and") || self.is_next("not") {
            all.push(self.operand(depth)?);
        }
        Ok(match all.len() {
            1 => all.remove(0),
            _ => Node::All(all),
        })
    }

    fn operand(&mut self, depth: usize) -> Result<Node> {
        if depth > MAX_DEPTH {
            return Err(CallError::failed("it nests too deeply"));
        }
        match self.words.split_off_first().map(String::as_str) {
            Some("not") => Ok(Node::Not(self.operand(depth + 1)?.into())),
            Some("(") => {
                let inner = self.any(depth + 1)?;
                match self.words.split_off_first().map(String::as_str) {
                    Some(")") => Ok(inner),
                    Some(word) => Err(no_operator(word)),
                    None => Err(CallError::failed("expected `)`, with a space on each side")),
                }
            }
            Some(word) if !OPERATORS.contains(&word) => match word.strip_prefix("N@") {
                Some(name) if self.groups.of_hosts.contains(name) => {
                    Ok(Node::Member(name.to_owned()))
                }
                Some(_) => Ok(Node::Group(self.operand(depth)?.into())),
                None => term(word, self.glob),
            },
            Some(word) => Err(CallError::Failed(format!(
                "expected a target before `{word}`"
            ))),
            None => Err(CallError::failed("expected a target at the end")),
        }
    }
}
