//! The methods of `str`. Positions count characters, not bytes.

use rsalt_value::{Args, Dict, Value};

use super::{bytes, case};
use crate::error::bail;
use crate::objects::Markup;
use crate::params::{self, Param, bind, no_args, one_arg, size};
use crate::python::format::format_braces;
use crate::python::{is_space, iterate, join, repeat};
use crate::undefined::defined;
use crate::{Result, limits};

pub(super) const METHODS: [&str; 47] = [
    "split",
    "strip",
    "format",
    "startswith",
    "endswith",
    "replace",
    "join",
    "lower",
    "upper",
    "lstrip",
    "rstrip",
    "capitalize",
    "casefold",
    "center",
    "count",
    "encode",
    "expandtabs",
    "find",
    "format_map",
    "index",
    "isalnum",
    "isalpha",
    "isascii",
    "isdecimal",
    "isdigit",
    "isidentifier",
    "islower",
    "isnumeric",
    "isprintable",
    "isspace",
    "istitle",
    "isupper",
    "ljust",
    "maketrans",
    "partition",
    "removeprefix",
    "removesuffix",
    "rfind",
    "rindex",
    "rjust",
    "rpartition",
    "rsplit",
    "splitlines",
    "swapcase",
    "title",
    "translate",
    "zfill",
];

pub(super) fn call(owner: &Value, text: &str, name: &str, args: Args) -> Result<Value> {
    let like = |text: &str| Markup::like(owner, text);
    let is_markup = Markup::is(owner);
    Ok(match name {
        "split" | "rsplit" => split(text, name == "rsplit", args)?
            .into_iter()
            .map(like)
            .collect(),
        "splitlines" => split_lines(text, args)?.into_iter().map(like).collect(),
        "partition" | "rpartition" => Value::tuple(
            partition(
                text,
                params::text(&one_arg(args, "sep")?)?,
                name == "rpartition",
            )?
            .map(like),
        ),
        "strip" | "lstrip" | "rstrip" => like(strip(text, name, args)?),
        "removeprefix" => like(
            text.strip_prefix(params::text(&one_arg(args, "prefix")?)?)
                .unwrap_or(text),
        ),
        "removesuffix" => like(
            text.strip_suffix(params::text(&one_arg(args, "suffix")?)?)
                .unwrap_or(text),
        ),
        "startswith" | "endswith" => has_affix(text, name == "endswith", args)?.into(),
        "count" | "find" | "rfind" | "index" | "rindex" => search(text, name, args)?,
        "replace" => like(&replace(text, is_markup, args)?),
        "join" => join_items(text, is_markup, &one_arg(args, "iterable")?)?,
        "format" => like(&format_braces(text, &args, is_markup)?),
        "format_map" => like(&format_braces(
            text,
            &named_by(&one_arg(args, "mapping")?)?,
            is_markup,
        )?),
        "center" | "ljust" | "rjust" => like(&justify(text, name, args)?),
        "zfill" => like(&zero_fill(text, params::int(&one_arg(args, "width")?)?)?),
        "expandtabs" => like(&expand_tabs(text, args)?),
        "encode" => bytes::encode(text, args)?,
        "maketrans" => translation_table(args)?.into(),
        "translate" => like(&translate(text, &one_arg(args, "table")?)?),
        _ => {
            no_args(args)?;
            case::convert(text, name)
                .map_or_else(|| case::classify(text, name).into(), |text| like(&text))
        }
    })
}

fn split(text: &str, from_right: bool, args: Args) -> Result<Vec<&str>> {
    let [separator, limit] = bind(args, ["sep", "maxsplit"])?;
    let most = usize::try_from(limit.int_or(-1)?)
        .unwrap_or(usize::MAX)
        .min(limits::MAX_ITEMS)
        + 1;
    let mut parts: Vec<&str> = match separator.optional_text()? {
        Some("") => bail!("empty separator"),
        Some(separator) if from_right => text.rsplitn(most, separator).collect(),
        Some(separator) => text.splitn(most, separator).collect(),
        None => split_words(text, from_right, most),
    };
    if from_right {
        parts.reverse();
    }
    limits::check_items(parts.len()).map(|()| parts)
}

fn split_words(mut rest: &str, from_right: bool, most: usize) -> Vec<&str> {
    let mut words = Vec::new();
    loop {
        rest = if from_right {
            rest.trim_end_matches(is_space)
        } else {
            rest.trim_start_matches(is_space)
        };
        let cut = if from_right {
            rest.rsplit_once(is_space)
                .map(|(before, word)| (word, before))
        } else {
            rest.split_once(is_space)
        };
        let Some((word, others)) = cut.filter(|_| words.len() + 1 < most) else {
            break;
        };
        words.push(word);
        rest = others;
    }
    words.extend(Some(rest).filter(|rest| !rest.is_empty()));
    words
}

fn split_lines(text: &str, args: Args) -> Result<Vec<&str>> {
    let [keep_ends] = bind(args, ["keepends"])?;
    let lines: Vec<&str> = if keep_ends.flag() {
        rsalt_value::lines_with_ends(text).collect()
    } else {
        rsalt_value::lines(text).collect()
    };
    limits::check_items(lines.len()).map(|()| lines)
}

fn partition<'a>(text: &'a str, separator: &'a str, from_right: bool) -> Result<[&'a str; 3]> {
    if separator.is_empty() {
        bail!("empty separator");
    }
    Ok(
        match if from_right {
            text.rsplit_once(separator)
        } else {
            text.split_once(separator)
        } {
            Some((before, after)) => [before, separator, after],
            None if from_right => ["", "", text],
            None => [text, "", ""],
        },
    )
}

fn strip<'a>(text: &'a str, name: &str, args: Args) -> Result<&'a str> {
    let [letters] = bind(args, ["chars"])?;
    let letters = letters.optional_text()?;
    let unwanted =
        |letter| letters.map_or_else(|| is_space(letter), |letters| letters.contains(letter));
    Ok(match name {
        "lstrip" => text.trim_start_matches(unwanted),
        "rstrip" => text.trim_end_matches(unwanted),
        _ => text.trim_matches(unwanted),
    })
}

/// `text[start:end]` and the position of its start; `None` if it starts after it ends.
fn window<'a>(text: &'a str, start: &Param, end: &Param) -> Result<Option<(usize, &'a str)>> {
    let (start, end) = (start.optional_int()?, end.optional_int()?);
    if start.is_none() && end.is_none() {
        return Ok(Some((0, text)));
    }
    let length = text.chars().count();
    let position = |index: i64| {
        size(if index < 0 {
            index + length as i64
        } else {
            index
        })
    };
    let (start, end) = (
        start.map_or(0, position),
        end.map_or(length, position).min(length),
    );
    let offset = |position| {
        text.char_indices()
            .nth(position)
            .map_or(text.len(), |(offset, _)| offset)
    };
    Ok((start <= end).then(|| (start, &text[offset(start)..offset(end)])))
}

fn has_affix(text: &str, at_end: bool, args: Args) -> Result<bool> {
    let [affix, start, end] = bind(args, ["affix", "start", "end"])?;
    let window = window(text, &start, &end)?;
    let affixes = match affix.required()? {
        Value::Tuple(several) => several,
        one => std::slice::from_ref(one),
    };
    for affix in affixes {
        let affix = params::text(affix)?;
        if window.is_some_and(|(_, text)| {
            if at_end {
                text.ends_with(affix)
            } else {
                text.starts_with(affix)
            }
        }) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn search(text: &str, name: &str, args: Args) -> Result<Value> {
    let [part, start, end] = bind(args, ["sub", "start", "end"])?;
    let (part, window) = (part.text()?, window(text, &start, &end)?);
    if name == "count" {
        return Ok(window
            .map_or(0, |(_, text)| text.matches(part).count())
            .into());
    }
    let found = window.and_then(|(start, text)| {
        let offset = if name.starts_with('r') {
            text.rfind(part)
        } else {
            text.find(part)
        }?;
        Some(start + text[..offset].chars().count())
    });
    match found {
        Some(position) => Ok(position.into()),
        None if name.ends_with("find") => Ok((-1).into()),
        None => bail!("substring not found"),
    }
}

fn replace(text: &str, escape: bool, args: Args) -> Result<String> {
    let [old, new, count] = bind(args, ["old", "new", "count"])?;
    let (old, new) = (
        old.text()?,
        if escape {
            Markup::escaped_text(new.required()?)
        } else {
            new.text()?.to_owned()
        },
    );
    let count = text
        .matches(old)
        .take(usize::try_from(count.int_or(-1)?).unwrap_or(usize::MAX))
        .count();
    limits::check_text(
        (text.len() - count * old.len()).saturating_add(count.saturating_mul(new.len())),
    )?;
    Ok(text.replacen(old, &new, count))
}

fn join_items(separator: &str, is_markup: bool, items: &Value) -> Result<Value> {
    let items = iterate(items)?;
    match items
        .iter()
        .position(|item| !is_markup && item.as_str().is_none())
    {
        Some(index) => bail!(
            "sequence item {index}: expected str instance, {} found",
            defined(&items[index])?.type_name()
        ),
        None => join(separator, &items, is_markup),
    }
}

fn named_by(mapping: &Value) -> Result<Args> {
    let entries = defined(mapping)?.as_dict().ok_or("expected a dict")?;
    Ok(Args {
        positional: Vec::new(),
        named: entries
            .iter()
            .map(|(key, value)| (key.to_string(), value))
            .collect(),
    })
}

fn justify(text: &str, name: &str, args: Args) -> Result<String> {
    let [width, fill] = bind(args, ["width", "fillchar"])?;
    let (width, fill) = (size(width.int()?), fill.optional_text()?.unwrap_or(" "));
    if fill.chars().count() != 1 {
        bail!("The fill character must be exactly one character long");
    }
    let missing = width.saturating_sub(text.chars().count());
    let before = match name {
        "ljust" => 0,
        "rjust" => missing,
        _ => missing / 2 + (missing & width & 1),
    };
    Ok(repeat(fill, before)? + text + &repeat(fill, missing - before)?)
}

fn zero_fill(text: &str, width: i64) -> Result<String> {
    let (sign, digits) = text.split_at(text.starts_with(['+', '-']).into());
    Ok([
        sign,
        &repeat("0", size(width).saturating_sub(text.chars().count()))?,
        digits,
    ]
    .concat())
}

fn expand_tabs(text: &str, args: Args) -> Result<String> {
    let [stop] = bind(args, ["tabsize"])?;
    let (stop, mut column, mut out) = (size(stop.int_or(8)?), 0usize, String::new());
    for letter in text.chars() {
        if letter == '\t' {
            out.push_str(&repeat(
                " ",
                column.checked_rem(stop).map_or(0, |used| stop - used),
            )?);
            limits::check_text(out.len())?;
        } else {
            out.push(letter);
        }
        column = if matches!(letter, '\t' | '\n' | '\r') {
            0
        } else {
            column + 1
        };
    }
    Ok(out)
}

fn translation_table(args: Args) -> Result<Dict> {
    let [from, to, dropped] = bind(args, ["x", "y", "z"])?;
    if let (Value::Dict(table), None) = (from.required()?, to.given()) {
        let code = |key: Value| {
            key.as_str()
                .and_then(|text| text.parse::<char>().ok())
                .map_or(key.clone(), |letter| u32::from(letter).into())
        };
        return Ok(table
            .iter()
            .map(|(key, value)| (code(key), value))
            .collect());
    }
    let (from, to) = (
        from.text()?.chars().map(u32::from),
        to.text()?.chars().map(|letter| Some(u32::from(letter))),
    );
    if from.clone().count() != to.clone().count() {
        bail!("the first two arguments must have equal length");
    }
    Ok(from
        .zip(to)
        .chain(
            dropped
                .optional_text()?
                .unwrap_or("")
                .chars()
                .map(|letter| (letter.into(), None)),
        )
        .collect())
}

fn translate(text: &str, table: &Value) -> Result<String> {
    let table = defined(table)?.as_dict().ok_or("expected a dict")?;
    let mut out = String::new();
    for letter in text.chars() {
        match table.get_value(&u32::from(letter).into()) {
            None => out.push(letter),
            Some(Value::None) => {}
            Some(Value::Int(code)) => out.push(
                u32::try_from(code)
                    .ok()
                    .and_then(char::from_u32)
                    .ok_or("the table holds an invalid character code")?,
            ),
            Some(other) => out.push_str(params::text(&other)?),
        }
        limits::check_text(out.len())?;
    }
    Ok(out)
}
