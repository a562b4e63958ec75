use std::borrow::Cow;

use rsalt_value::Value;
pub(crate) use rsalt_value::{is_space, is_word};

use crate::objects::Markup;
use crate::{Result, limits};

/// Python's `str`.
pub(crate) fn to_text(value: &Value) -> Cow<'_, str> {
    value
        .as_str()
        .map_or_else(|| value.to_string().into(), Cow::Borrowed)
}

/// Like [`to_text`], but markup stays markup.
pub(crate) fn soft_text(value: Value) -> Value {
    if value.as_str().is_some() {
        value
    } else {
        value.to_string().into()
    }
}

pub(crate) fn repeat(text: &str, count: usize) -> Result<String> {
    limits::check_text(text.len().saturating_mul(count)).map(|()| text.repeat(count))
}

/// The parts as text; or, escaped, as markup.
pub(crate) fn join(separator: &str, parts: &[Value], as_markup: bool) -> Result<Value> {
    let mut out = String::new();
    for (index, part) in parts.iter().enumerate() {
        out.push_str(if index > 0 { separator } else { "" });
        out.push_str(&if as_markup {
            Markup::escaped_text(part).into()
        } else {
            to_text(part)
        });
        limits::check_text(out.len())?;
    }
    Ok(if as_markup {
        Markup::value(out)
    } else {
        out.into()
    })
}
