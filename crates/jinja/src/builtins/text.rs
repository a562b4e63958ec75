use rsalt_value::{Args, Dict, Value, lines};

use super::{Filter, wrap};
use crate::error::bail;
use crate::objects::Markup;
use crate::params::{self, bind, no_args, size};
use crate::python::{self, Operator, call_method, is_space, is_word, repeat, soft_text, to_text};
use crate::run::Run;
use crate::{Result, limits};

pub(super) const FILTERS: &[(&str, Filter)] = &[
    ("string", |_, value, args| {
        no_args(args).map(|()| soft_text(value))
    }),
    ("lower", |_, value, args| {
        call_method(&soft_text(value), "lower", args)
    }),
    ("upper", |_, value, args| {
        call_method(&soft_text(value), "upper", args)
    }),
    ("capitalize", |_, value, args| {
        call_method(&soft_text(value), "capitalize", args)
    }),
    ("trim", |_, value, args| {
        call_method(&soft_text(value), "strip", args)
    }),
    ("center", |_, value, args| center(value, args)),
    ("title", |_, value, args| {
        no_args(args).map(|()| title(&to_text(&value)).into())
    }),
    ("wordcount", |_, value, args| {
        no_args(args).map(|()| word_count(&to_text(&value)).into())
    }),
    ("pprint", |_, value, args| {
        no_args(args).map(|()| python::pformat(&value).into())
    }),
    ("format", |_, value, args| format(value, args)),
    ("indent", |_, value, args| indent(&value, args)),
    ("truncate", |_, value, args| truncate(value, args)),
    ("replace", replace),
    ("wordwrap", wrap::word_wrap),
];

fn center(value: Value, args: Args) -> Result<Value> {
    let [width] = bind(args, ["width"])?;
    call_method(&soft_text(value), "center", Args::new().arg(width.or(80)))
}

/// Unlike `str.title`, an apostrophe or a digit does not start a word.
fn title(text: &str) -> String {
    let words = text.split_inclusive(|letter| is_space(letter) || "-({[<".contains(letter));
    words
        .map(|word| word.split_at(word.ceil_char_boundary(1)))
        .map(|(first, rest)| first.to_uppercase() + &rest.to_lowercase())
        .collect()
}

fn word_count(text: &str) -> usize {
    text.split(|letter| !is_word(letter))
        .filter(|word| !word.is_empty())
        .count()
}

fn format(value: Value, args: Args) -> Result<Value> {
    let values = match (args.positional.is_empty(), args.named.is_empty()) {
        (_, true) => Value::tuple(args.positional),
        (true, false) => Dict::from_iter(args.named).into(),
        (false, false) => bail!("can't handle positional and keyword arguments at the same time"),
    };
    Operator::Modulo.apply(&soft_text(value), &values)
}

fn indent(value: &Value, args: Args) -> Result<Value> {
    let [width, first, blank] = bind(args, ["width", "first", "blank"])?;
    let margin = match width.given().and_then(Value::as_str) {
        Some(margin) => margin.to_owned(),
        None => repeat(" ", size(width.int_or(4)?))?,
    };
    let mut out = String::new();
    for (index, line) in lines(&format!("{}\n", params::text(value)?)).enumerate() {
        let is_indented = if index == 0 {
            first.flag()
        } else {
            blank.flag() || !line.is_empty()
        };
        out.extend([
            if index > 0 { "\n" } else { "" },
            if is_indented { &margin } else { "" },
            line,
        ]);
        limits::check_text(out.len())?;
    }
    Ok(Markup::like(value, &out))
}

fn truncate(value: Value, args: Args) -> Result<Value> {
    let [length, kill_words, end, leeway] = bind(args, ["length", "killwords", "end", "leeway"])?;
    let (length, end, leeway) = (
        length.int_or(255)?,
        end.or("..."),
        leeway.optional_int()?.unwrap_or(5),
    );
    let room = length.saturating_sub(python::length(&end)? as i64);
    if room < 0 || leeway < 0 {
        bail!("the length must hold the ending, and the leeway cannot be negative");
    }
    if python::length(&value)? <= size(length.saturating_add(leeway)) {
        return Ok(value);
    }
    let mut kept = python::slice(&value, [None, Some(room), None])?;
    if !kill_words.flag()
        && let Some((words, _)) = params::text(&kept)?.rsplit_once(' ')
    {
        kept = Markup::like(&value, words);
    }
    Operator::Add.apply(&kept, &end)
}

fn replace(run: &mut Run<'_>, value: Value, args: Args) -> Result<Value> {
    let [old, new, count] = bind(args, ["old", "new", "count"])?;
    let (old, new) = (old.required()?, new.required()?);
    let text = match run.autoescape && [&value, old, new].into_iter().any(Markup::is) {
        true => Markup::escape(&value),
        false => to_text(&value).into(),
    };
    let args = Args::new()
        .arg(to_text(old))
        .arg(soft_text(new.clone()))
        .arg(count.optional_int()?.unwrap_or(-1));
    call_method(&text, "replace", args)
}
