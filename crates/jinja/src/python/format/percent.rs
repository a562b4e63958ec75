use rsalt_value::Value;

use super::spec::{Spec, ascii, character, take, take_number};
use crate::error::bail;
use crate::objects::{Markup, Range, escape_html};
use crate::python::{Number, parse_int, to_float, to_text};
use crate::undefined::{defined, is_undefined};
use crate::{Result, limits, params};

/// Python's `format % values`.
pub fn percent_format(format: &str, values: &Value) -> Result<String> {
    interpolate(format, values, false)
}

pub(in crate::python) fn percent_markup(format: &str, values: &Value) -> Result<Value> {
    interpolate(format, values, true).map(Markup::value)
}

pub(in crate::python) fn percent_bytes(format: &[u8], values: &Value) -> Result<Value> {
    let widen = |bytes: &[u8]| {
        bytes
            .iter()
            .map(|&byte| char::from(byte))
            .collect::<String>()
    };
    let widen_value = |value: &Value| match value {
        Value::Bytes(bytes) => widen(bytes).into(),
        _ => value.clone(),
    };
    let values = match values {
        Value::Tuple(items) => Value::tuple(items.iter().map(widen_value)),
        _ => widen_value(values),
    };
    Ok(Value::Bytes(
        percent_format(&widen(format), &values)?
            .chars()
            .map(|letter| letter as u8)
            .collect(),
    ))
}

fn interpolate(format: &str, values: &Value, escape: bool) -> Result<String> {
    let mut unused = match values {
        Value::Tuple(items) => items.iter(),
        _ => std::slice::from_ref(values).iter(),
    };
    let (mut out, mut rest) = (String::new(), format);
    while let Some((before, after)) = rest.split_once('%') {
        out.push_str(before);
        rest = after;
        if take(&mut rest, "%").is_some() {
            out.push('%');
            continue;
        }
        let named = take(&mut rest, "(")
            .map(|_| named_value(&mut rest, values))
            .transpose()?;
        if named.is_some() {
            unused = [].iter();
        }
        let mut next = || {
            unused
                .next()
                .cloned()
                .ok_or_else(|| "not enough arguments for format string".into())
        };
        let spec = parse_spec(&mut rest, &mut next)?;
        out.push_str(&convert(spec, &named.map_or_else(next, Ok)?, escape)?);
        limits::check_text(out.len())?;
    }
    // Whatever has items might have been meant for `%(name)s`, so it need not be used.
    let has_items = matches!(values, Value::Dict(_) | Value::List(_) | Value::Bytes(_))
        || is_undefined(values)
        || values.downcast_ref::<Range>().is_some();
    if unused.next().is_some() && !has_items {
        bail!("not all arguments converted during string formatting");
    }
    Ok(out + rest)
}

fn named_value(rest: &mut &str, values: &Value) -> Result<Value> {
    let (key, after) = rest.split_once(')').ok_or("incomplete format key")?;
    *rest = after;
    let entries = defined(values)?
        .as_dict()
        .ok_or("format requires a mapping")?;
    entries
        .get(key)
        .ok_or_else(|| format!("the format needs the key '{key}'").into())
}

fn parse_spec(rest: &mut &str, next: &mut impl FnMut() -> Result<Value>) -> Result<Spec> {
    let flags: String = std::iter::from_fn(|| take(rest, "-+ #0")).collect();
    let mut number = |rest: &mut &str| match take(rest, "*") {
        Some(_) => params::int(&next()?),
        None => Ok(take_number(rest)
            .unwrap_or(0)
            .try_into()
            .unwrap_or(i64::MAX)),
    };
    let width = number(rest)?;
    let precision = take(rest, ".")
        .map(|_| number(rest))
        .transpose()?
        .map(params::size);
    take(rest, "hlL");
    let Some(kind) = take(rest, "sradiuoxXeEfFgGc") else {
        return Err(rest
            .chars()
            .next()
            .map_or("incomplete format".into(), |letter| {
                format!("unsupported format character {letter:?}")
            })
            .into());
    };
    let left = flags.contains('-') || width < 0;
    let zero = flags.contains('0') && !left && !"srac".contains(kind);
    Ok(Spec {
        align: Some(if left {
            '<'
        } else if zero {
            '='
        } else {
            '>'
        }),
        sign: ['+', ' '].into_iter().find(|sign| flags.contains(*sign)),
        alternate: flags.contains('#'),
        width: params::size(width.abs()),
        kind: Some(kind),
        zero,
        precision,
        ..Spec::default()
    })
}

fn convert(spec: Spec, value: &Value, escape: bool) -> Result<String> {
    let escaped = |text: String| if escape { escape_html(&text) } else { text };
    // Markup wraps its arguments in something that converts text to a number.
    let numeric_text = value.as_str().filter(|_| escape);
    match spec.kind.unwrap_or('s') {
        's' if escape => spec.text(&Markup::escaped_text(value)),
        's' => spec.text(&to_text(value)),
        'r' => spec.text(&escaped(value.repr())),
        'a' => spec.text(&escaped(ascii(value))),
        'c' => {
            let letter = match value.as_str().filter(|text| text.chars().count() == 1) {
                Some(text) => text.to_owned(),
                None => character(params::int(value)?.into())?.to_string(),
            };
            Spec {
                precision: None,
                ..spec
            }
            .text(&letter)
        }
        'd' | 'i' | 'u' => match numeric_text
            .map(|text| parse_int(text, 10))
            .transpose()?
            .flatten()
        {
            Some(number) => spec.integer(number),
            None => spec.integer(Number::required(value)?.int()?),
        },
        kind @ ('o' | 'x' | 'X') => match Number::required(value)? {
            Number::Int(number) => spec.integer(number),
            Number::Float(_) => bail!("%{kind} format: an integer is required, not float"),
        },
        _ => match numeric_text.and_then(|_| to_float(value)) {
            Some(number) => spec.float(number),
            None => spec.float(Number::required(value)?.float()),
        },
    }
}
