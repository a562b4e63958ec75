//! Filters for HTML and URLs.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use rsalt_value::json::{self, DumpOptions};
use rsalt_value::{Args, Value};

use super::{Filter, urlize};
use crate::Result;
use crate::error::bail;
use crate::objects::{Markup, escape_html};
use crate::params::{self, bind, no_args, size};
use crate::python::{is_space, iterate, repeat, to_text};
use crate::run::Run;
use crate::undefined::{defined, is_undefined};

pub(super) const FILTERS: &[(&str, Filter)] = &[
    ("escape", escape),
    ("e", escape),
    ("forceescape", |_, value, args| {
        no_args(args).map(|()| Markup::value(escape_html(&to_text(&value))))
    }),
    ("safe", |_, value, args| {
        no_args(args).map(|()| Markup::value(to_text(&value)))
    }),
    ("striptags", |_, value, args| {
        no_args(args).map(|()| strip_tags(&to_text(&value)).into())
    }),
    ("tojson", |_, value, args| to_json(&value, args)),
    ("urlencode", |_, value, args| {
        no_args(args)
            .and_then(|()| url_encode(&value))
            .map(Value::from)
    }),
    ("urlize", urlize::urlize),
    ("xmlattr", xml_attributes),
];

/// The named entities that `striptags` decodes, of HTML's two thousand.
const ENTITIES: [(&str, char); 16] = [
    ("amp", '&'),
    ("lt", '<'),
    ("gt", '>'),
    ("quot", '"'),
    ("apos", '\''),
    ("nbsp", '\u{a0}'),
    ("copy", '©'),
    ("reg", '®'),
    ("laquo", '«'),
    ("raquo", '»'),
    ("ndash", '–'),
    ("mdash", '—'),
    ("hellip", '…'),
    ("euro", '€'),
    ("trade", '™'),
    ("deg", '°'),
];

fn escape(_: &mut Run<'_>, value: Value, args: Args) -> Result<Value> {
    no_args(args).map(|()| Markup::escape(&value))
}

fn remove_between(mut text: &str, open: &str, close: &str) -> String {
    let mut out = String::new();
    while let Some(start) = text.find(open)
        && let Some(length) = text[start..].find(close)
    {
        out.push_str(&text[..start]);
        text = &text[start + length + close.len()..];
    }
    out + text
}

fn entity(name: &str) -> Option<char> {
    let Some(number) = name.strip_prefix('#') else {
        return ENTITIES
            .iter()
            .find(|(known, _)| *known == name)
            .map(|(_, letter)| *letter);
    };
    char::from_u32(
        number
            .strip_prefix(['x', 'X'])
            .map_or_else(|| number.parse(), |hex| u32::from_str_radix(hex, 16))
            .ok()?,
    )
}

fn strip_tags(html: &str) -> String {
    let bare = remove_between(&remove_between(html, "<!--", "-->"), "<", ">");
    let text = bare
        .split(is_space)
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join(" ");
    let mut pieces = text.split('&');
    let mut out = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (letter, rest) = piece
            .split_once(';')
            .and_then(|(name, rest)| Some((entity(name)?, rest)))
            .unwrap_or(('&', piece));
        out.push(letter);
        out.push_str(rest);
    }
    out
}

fn to_json(value: &Value, args: Args) -> Result<Value> {
    let [indent] = bind(args, ["indent"])?;
    let indent = indent.given().map(|indent| {
        indent.as_str().map_or_else(
            || repeat(" ", size(params::int(indent)?)),
            |text| Ok(text.to_owned()),
        )
    });
    let mut text = json::dump_with(
        value,
        &DumpOptions {
            indent: indent.transpose()?,
            sort_keys: true,
            ..DumpOptions::default()
        },
    )?;
    for letter in ['<', '>', '&', '\''] {
        text = text.replace(letter, &format!("\\u{:04x}", u32::from(letter)));
    }
    Ok(Markup::value(text))
}

fn url_quote(value: &Value, in_query: bool) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
        .remove(b'_')
        .remove(b'.')
        .remove(b'-')
        .remove(b'~');
    let bytes = value
        .as_bytes()
        .map_or_else(|| value.to_string().into_bytes(), <[u8]>::to_vec);
    let (code, plain) = if in_query { ("%20", "+") } else { ("%2F", "/") };
    percent_encode(&bytes, RESERVED)
        .to_string()
        .replace(code, plain)
}

fn url_encode(value: &Value) -> Result<String> {
    let pairs = match value {
        Value::Dict(dict) => dict.iter().map(|(key, value)| vec![key, value]).collect(),
        _ if value.to_vec().is_some() => iterate(value)?
            .iter()
            .map(iterate)
            .collect::<Result<Vec<_>>>()?,
        _ => return Ok(url_quote(value, false)),
    };
    let field = |pair: &Vec<Value>| match pair.as_slice() {
        [key, value] => Ok(format!(
            "{}={}",
            url_quote(key, true),
            url_quote(value, true)
        )),
        _ => bail!("expected pairs of name and value"),
    };
    Ok(pairs
        .iter()
        .map(field)
        .collect::<Result<Vec<_>>>()?
        .join("&"))
}

fn xml_attributes(run: &mut Run<'_>, value: Value, args: Args) -> Result<Value> {
    let [leading_space] = bind(args, ["autospace"])?;
    let Some(attributes) = defined(&value)?.as_dict() else {
        bail!("expected a dict, got {}", value.type_name())
    };
    let mut out = String::new();
    for (name, value) in attributes
        .iter()
        .filter(|(_, value)| !value.is_none() && !is_undefined(value))
    {
        if params::text(&name)?.contains([' ', '\t', '\n', '\r', '\x0b', '\x0c', '/', '>', '=']) {
            bail!("Invalid character in attribute name: {}", name.repr());
        }
        let space = if out.is_empty() && !leading_space.flag_or(true) {
            ""
        } else {
            " "
        };
        out.push_str(&format!(
            "{space}{}=\"{}\"",
            Markup::escaped_text(&name),
            Markup::escaped_text(&value)
        ));
    }
    Ok(if run.autoescape {
        Markup::value(out)
    } else {
        out.into()
    })
}
