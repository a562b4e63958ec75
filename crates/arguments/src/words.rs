//! Arguments as they are typed on Salt's command line.

use rsalt_value::{Args, Value};

use crate::versions;

/// Splits `key=value` words from positional ones, and types each with [`value`].
pub fn parse(words: &[String]) -> Args {
    words
        .iter()
        .fold(Args::new(), |args, word| match split_named(word) {
            Some((name, text)) if versions::is_argument(name) => args.kwarg(name, version(text)),
            Some((name, text)) => args.kwarg(name, value(text)),
            None => args.arg(value(word)),
        })
}

#[derive(Debug, thiserror::Error)]
#[error("`test` is given twice, with different values. Give it once")]
pub struct TestTwice;

/// Of two values the last would count, which could make a dry run real.
pub fn check_test(words: &[String]) -> Result<(), TestTwice> {
    let named = words.iter().filter_map(|word| split_named(word));
    let tests = named.filter(|(name, _)| name.eq_ignore_ascii_case("test"));
    let mut values = tests.map(|(_, text)| value(text));
    match values.next() {
        Some(first) if values.any(|other| other != first) => Err(TestTwice),
        _ => Ok(()),
    }
}

/// Reads the positional `words` again if they may be versions, as in `pkg.version_cmp 1.10 1.9`.
pub fn keep_versions(function: &str, words: &[String], args: &mut Args) {
    if versions::are_taken_by(function) {
        let positional = words.iter().filter(|word| split_named(word).is_none());
        args.positional = positional.map(|word| version(word)).collect();
    }
}

fn version(word: &str) -> Value {
    match rsalt_yaml::parse(word) {
        Ok(node) => versions::as_typed(&value(word), &node, true),
        Err(_) => value(word),
    }
}

/// The two sides of `key=value`, if the word has that form. `a==b` has not.
pub fn split_named(word: &str) -> Option<(&str, &str)> {
    let (name, text) = word.split_once('=')?;
    let text = text.strip_suffix('\n').unwrap_or(text);
    let is_name = name.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && name
            .chars()
            .all(|c| c.is_alphanumeric() || "_.-".contains(c));
    (is_name && !text.starts_with('=') && !text.contains('\n')).then_some((name, text))
}

/// Reads a word as YAML. It stays text if that fails or would mangle a shell command, as a comment
/// or a bare `key: value` would.
pub fn value(word: &str) -> Value {
    typed(word).unwrap_or_else(|| word.into())
}

/// YAML would drop a block's sign, an anchor, a bare tag or a document's start, such as `>`, `|-`,
/// `&1`, `! x` or `--- x`. A tag with a value, such as `!!str 1`, is meant as YAML.
fn starts_with_yaml_mark(word: &str) -> bool {
    let is_tagged_value = word.starts_with("!!") && word.contains(' ');
    word.starts_with("--- ") || (word.starts_with(['>', '|', '&', '!']) && !is_tagged_value)
}

fn typed(word: &str) -> Option<Value> {
    let trimmed = word.trim();
    if matches!(trimmed, "" | "---" | "...")
        || starts_with_yaml_mark(trimmed)
        || word.contains(['\t', '\r', '\n'])
        || word.contains('_') && trimmed.chars().all(|c| c == '_' || c.is_ascii_digit())
    {
        return None;
    }
    if word == "None" {
        return Some(Value::None);
    }
    let loaded = rsalt_yaml::load(word).ok()?;
    let keep = match &loaded {
        Value::Str(_) | Value::None => !word.contains('#'),
        _ if word.contains('#') => true,
        Value::Dict(_) => word.starts_with('{'),
        Value::List(_) => word.starts_with('['),
        Value::Bytes(_) => false,
        _ => true,
    };
    keep.then_some(loaded)
}
