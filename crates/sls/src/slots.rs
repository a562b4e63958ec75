//! Slots: arguments that are computed just before their state runs, such as
//! `__slot__:salt:user.info(web).home ~ /bin`.

use rsalt_value::{Args, Value};

use crate::functions::traverse::traverse;

pub const PREFIX: &str = "__slot__:";

pub struct Slot<'a> {
    pub function: &'a str,
    pub args: Args,
    /// What is taken from the function's result, and added to it.
    tail: &'a str,
}

impl<'a> Slot<'a> {
    /// `None` if the value is no slot, or a malformed one.
    pub fn of(value: &'a Value) -> Option<Self> {
        let text = value.as_str()?.strip_prefix(PREFIX)?;
        let (function, args, tail) = parse(text.strip_prefix("salt:")?)?;
        Some(Self {
            function,
            args,
            tail,
        })
    }

    /// The slot's value, given its function's result.
    pub fn value(&self, mut result: Value) -> Value {
        let (path, suffix) = (self.tail)
            .split_once('~')
            .map_or((self.tail, None), |(path, rest)| (path, Some(rest)));
        if let Some(path) = path.trim().strip_prefix('.') {
            result = traverse(&result, path, ".").unwrap_or(Value::None);
        }
        match (result.as_str(), suffix) {
            (Some(text), Some(suffix)) => format!("{text}{}", unquote(suffix.trim())).into(),
            _ => result,
        }
    }
}

/// An argument with each of its slots replaced by what `evaluate` gives.
pub fn fill<E>(value: &Value, evaluate: &dyn Fn(&Value) -> Result<Value, E>) -> Result<Value, E> {
    match value {
        Value::List(items) => items.iter().map(|it| fill_level(&it, evaluate)).collect(),
        value => fill_level(value, evaluate),
    }
}

/// As in Salt, a slot may be a value of a dictionary, but no deeper.
fn fill_level<E>(value: &Value, evaluate: &dyn Fn(&Value) -> Result<Value, E>) -> Result<Value, E> {
    match value {
        Value::Dict(dict) if dict.values().iter().any(is_slot) => {
            let filled = dict.shallow_copy();
            for (key, value) in dict {
                if is_slot(&value) {
                    filled.insert(key, evaluate(&value)?);
                }
            }
            Ok(filled.into())
        }
        value if is_slot(value) => evaluate(value),
        value => Ok(value.clone()),
    }
}

pub fn is_slot(value: &Value) -> bool {
    value.as_str().is_some_and(|text| text.starts_with(PREFIX))
}

fn unquote(text: &str) -> &str {
    let inside = |quote| text.strip_prefix(quote)?.strip_suffix(quote);
    inside('"').or_else(|| inside('\'')).unwrap_or(text)
}

/// The function, its arguments, and the text after them. Every argument is text, and as in Salt
/// it loses the blanks that are not in quotes.
fn parse(text: &str) -> Option<(&str, Args, &str)> {
    let (function, rest) = text.split_once('(')?;
    let mut args = Args::new();
    let (mut name, mut word): (Option<String>, Option<String>) = (None, None);
    let (mut quote, mut depth) = (None, 0_usize);
    let mut letters = rest.chars();
    loop {
        let letter = letters.next()?;
        match (quote, letter) {
            (Some(open), _) if open == letter => quote = None,
            (_, '\\') => {
                let escaped = letters.next()?;
                let word = word.get_or_insert_default();
                if quote.is_some_and(|open| escaped != open && escaped != '\\') {
                    word.push('\\');
                }
                word.push(escaped);
            }
            (Some(_), _) => word.get_or_insert_default().push(letter),
            (None, '"' | '\'') => {
                quote = Some(letter);
                word.get_or_insert_default();
            }
            (None, '=') if depth == 0 && name.is_none() => name = word.take(),
            (None, ',' | ')') if depth == 0 => {
                args = match (name.take(), word.take()) {
                    (Some(name), word) => args.kwarg(name, word.unwrap_or_default()),
                    (None, Some(word)) => args.arg(word),
                    (None, None) => args,
                };
                if letter == ')' {
                    return Some((function.trim(), args, letters.as_str()));
                }
            }
            (None, _) if letter.is_whitespace() => {}
            (None, _) => {
                match letter {
                    '(' | '[' | '{' => depth += 1,
                    ')' | ']' | '}' => depth = depth.checked_sub(1)?,
                    _ => {}
                }
                word.get_or_insert_default().push(letter);
            }
        }
    }
}
