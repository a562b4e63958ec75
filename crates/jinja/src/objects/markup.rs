use std::sync::Arc;

use rsalt_value::{Object, Value, str_repr};

use super::Module;
use crate::python::to_text;

/// Text that is safe in HTML. Even without autoescaping, it escapes the plain text that `+`, `%`,
/// `join` or `format` combines with it.
pub struct Markup(Arc<str>);

impl Markup {
    pub fn value(text: impl Into<Arc<str>>) -> Value {
        Value::object(Self(text.into()))
    }

    pub(crate) fn is(value: &Value) -> bool {
        value.downcast_ref::<Self>().is_some()
    }

    pub(crate) fn escape(value: &Value) -> Value {
        Self::value(Self::escaped_text(value))
    }

    pub(crate) fn escaped_text(value: &Value) -> String {
        let is_safe = Self::is(value) || value.downcast_ref::<Module>().is_some();
        if is_safe {
            value.to_string()
        } else {
            escape_html(&to_text(value))
        }
    }

    /// `text`, as markup if `original` is.
    pub(crate) fn like(original: &Value, text: &str) -> Value {
        if Self::is(original) {
            Self::value(text)
        } else {
            text.into()
        }
    }
}

impl Object for Markup {
    fn type_name(&self) -> &str {
        "Markup"
    }

    fn repr(&self) -> String {
        format!("Markup({})", str_repr(&self.0))
    }

    fn as_str(&self) -> Option<&str> {
        Some(&self.0)
    }
}

pub(crate) fn escape_html(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for letter in text.chars() {
        match letter {
            '&' => out.push_str("&amp;"),
            '<' => out.push_str("&lt;"),
            '>' => out.push_str("&gt;"),
            '"' => out.push_str("&#34;"),
            '\'' => out.push_str("&#39;"),
            _ => out.push(letter),
        }
    }
    out
}
