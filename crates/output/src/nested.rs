//! `--out nested`, the default.

use rsalt_value::{Dict, Value, lines};

use crate::Style;
use crate::color::Color;

pub(crate) fn render(value: &Value, indent: usize, style: &Style) -> String {
    let mut page = Page {
        out: String::new(),
        style,
        is_outermost: true,
        is_error: false,
    };
    page.value(value, indent, "");
    page.out.truncate(page.out.trim_end().len());
    page.out
}

/// The entries of a dict in the order of their keys' text.
pub(crate) fn sorted(dict: &Dict) -> Vec<(String, Value)> {
    let mut entries: Vec<_> = dict
        .iter()
        .map(|(key, value)| (key.to_string(), value))
        .collect();
    entries.sort_by(|a, b| a.0.cmp(&b.0));
    entries
}

struct Page<'a> {
    out: String,
    style: &'a Style,
    /// The keys of the outermost dict are hosts.
    is_outermost: bool,
    is_error: bool,
}

impl Page<'_> {
    fn value(&mut self, value: &Value, indent: usize, prefix: &str) {
        match value {
            Value::Str(text) => {
                let blank = " ".repeat(prefix.len());
                for (index, line) in lines(text).enumerate() {
                    let prefix = if index == 0 { prefix } else { &blank };
                    self.line(indent, Color::Green, [prefix, line], "");
                }
            }
            Value::List(items) => items.iter().for_each(|item| self.item(&item, indent)),
            Value::Dict(dict) => {
                if indent > 0 {
                    self.line(indent, Color::Cyan, ["", "----------"], "");
                }
                let is_outermost = std::mem::take(&mut self.is_outermost);
                for (key, value) in sorted(dict) {
                    if is_outermost {
                        self.is_error = self.style.has_failed(&key);
                    }
                    self.line(indent, Color::Cyan, [prefix, &key], ":");
                    self.value(&value, indent + 4, "");
                }
            }
            _ => self.line(indent, Color::LightYellow, [prefix, &value.to_string()], ""),
        }
    }

    fn item(&mut self, item: &Value, indent: usize) {
        if matches!(item, Value::List(_) | Value::Dict(_)) {
            self.line(indent, Color::Green, ["", "|_"], "");
            self.value(item, indent + 2, "");
        } else {
            self.value(item, indent, "- ");
        }
    }

    fn line(&mut self, indent: usize, color: Color, [prefix, text]: [&str; 2], suffix: &str) {
        let style = self.style;
        let color = if self.is_error { Color::Red } else { color };
        self.out.extend(std::iter::repeat_n(' ', indent));
        let text = style.clean(text);
        self.out.extend([
            style.code(color),
            prefix,
            &text,
            style.code(Color::End),
            suffix,
            "\n",
        ]);
    }
}
