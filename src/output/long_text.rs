//! Answers as plain text, for a report or a page that has only so much room.

use std::borrow::Cow;

use rsalt_output::{Format, Style, render};
use rsalt_value::Value;

use crate::model::without_middle;

/// As a terminal shows it, with no colour.
pub fn as_nested(value: &Value) -> String {
    match value.as_str() {
        Some(text) => text.to_owned(),
        None => render(Format::Nested, value, &Style::default()),
    }
}

pub fn shortened(text: &str, most: usize) -> Cow<'_, str> {
    without_middle(text, most, |gone| {
        format!("\n[… {gone} bytes left out …]\n")
    })
}
