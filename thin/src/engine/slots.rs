//! Slots: arguments that are computed just before their state runs, such as
//! `__slot__:salt:user.info(web).home ~ /bin`.

use rsalt_sls::functions::traverse::traverse;

use crate::prelude::*;

pub const PREFIX: &str = "__slot__:";

pub fn fill(host: &Host, mut args: Args) -> Result<Args> {
    for value in args.positional.iter_mut().chain(args.named.values_mut()) {
        *value = match &*value {
            Value::List(items) => items.iter().map(|item| fill_level(host, &item)).collect(),
            value => fill_level(host, value),
        }?;
    }
    Ok(args)
}

/// As in Salt, a slot may be a value of a dictionary, but no deeper.
fn fill_level(host: &Host, value: &Value) -> Result<Value> {
    match value {
        Value::Dict(dict) if dict.values().iter().any(|value| slot(value).is_some()) => {
            let filled = dict.shallow_copy();
            for (key, value) in dict {
                filled.insert(key, evaluate(host, &value)?);
            }
            Ok(filled.into())
        }
        value => evaluate(host, value),
    }
}

fn slot(value: &Value) -> Option<&str> {
    value.as_str()?.strip_prefix(PREFIX)
}

/// The function and arguments of a value that is a slot.
pub fn call_in(value: &Value) -> Option<(&str, Args)> {
    let (function, args, _) = parse(slot(value)?.strip_prefix("salt:")?)?;
    Some((function, args))
}

fn evaluate(host: &Host, value: &Value) -> Result<Value> {
    let Some(text) = slot(value) else {
        return Ok(value.clone());
    };
    let Some((function, args, tail)) = text.strip_prefix("salt:").and_then(parse) else {
        bail!("Malformed slot: write it as {PREFIX}salt:module.function(argument, name=value)");
    };
    let mut result = (host.clone().with_whole_output(true))
        .call(function, args)
        .explain(|| format!("The slot {function} failed"))?;
    let (path, suffix) = tail
        .split_once('~')
        .map_or((tail, None), |(path, rest)| (path, Some(rest)));
    if let Some(path) = path.trim().strip_prefix('.') {
        result = traverse(&result, path, ".").unwrap_or(Value::None);
    }
    Ok(match (result.as_str(), suffix) {
        (Some(text), Some(suffix)) => format!("{text}{}", unquote(suffix.trim())).into(),
        _ => result,
    })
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
