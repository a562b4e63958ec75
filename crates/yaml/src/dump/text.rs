//! Which styles a text allows, and how its characters are escaped.

use super::Style;

/// Where a node stands.
#[derive(Clone, Copy, Default)]
pub(super) struct Place {
    pub depth: usize,
    pub flow: bool,
    pub in_mapping: bool,
    /// A key with no `? `, which must fit on one line.
    pub simple_key: bool,
}

pub(super) fn is_break(c: char) -> bool {
    matches!(c, '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

pub(super) fn is_printable(c: char, allow_unicode: bool) -> bool {
    matches!(c, '\n' | ' '..='~')
        || allow_unicode && matches!(c, '\u{a0}'..='\u{fffd}') && c != '\u{feff}'
}

pub(super) fn escape(c: char) -> String {
    let short = match c {
        '\0' => '0',
        '\x07' => 'a',
        '\x08' => 'b',
        '\t' => 't',
        '\n' => 'n',
        '\x0b' => 'v',
        '\x0c' => 'f',
        '\r' => 'r',
        '\x1b' => 'e',
        '"' | '\\' => c,
        '\u{85}' => 'N',
        '\u{a0}' => '_',
        '\u{2028}' => 'L',
        '\u{2029}' => 'P',
        ..='\u{ff}' => return format!("\\x{:02X}", c as u32),
        '\u{100}'..='\u{ffff}' => return format!("\\u{:04X}", c as u32),
        _ => return format!("\\U{:08X}", c as u32),
    };
    format!("\\{short}")
}

/// The text in double quotes, on one line and in ASCII.
pub fn double_quote(text: &str) -> String {
    let mut quoted = String::from('"');
    for c in text.chars() {
        match c {
            ' '..='~' if c != '"' && c != '\\' => quoted.push(c),
            _ => quoted.push_str(&escape(c)),
        }
    }
    quoted + "\""
}

pub(super) struct Analysis {
    plain: bool,
    single_quoted: bool,
    literal: bool,
}

impl Analysis {
    pub(super) fn is_multiline(text: &str) -> bool {
        text.contains(is_break)
    }

    pub(super) fn new(text: &str, place: Place, allow_unicode: bool) -> Self {
        let neighbours = || text.chars().zip(text.chars().skip(1));
        let needs_escapes = !text.chars().all(|c| is_printable(c, allow_unicode))
            || neighbours().any(|(a, b)| a == ' ' && is_break(b));
        let indented_line = neighbours().any(|(a, b)| is_break(a) && b == ' ');
        let looks_like_syntax = text.starts_with("---")
            || text.starts_with("...")
            || text.starts_with(|c| "#,[]{}&*!|>'\"%@` ".contains(c))
            || matches!(text.split(' ').next(), Some("-" | "?"))
            || text.ends_with([':', ' '])
            || text.contains(": ")
            || text.contains(" #")
            || place.flow && text.contains([',', '?', '[', ']', '{', '}', ':']);
        Self {
            plain: !needs_escapes && !looks_like_syntax && !Self::is_multiline(text),
            single_quoted: !needs_escapes && !indented_line,
            literal: !(needs_escapes
                || text.is_empty()
                || text.ends_with(' ')
                || place.flow
                || place.simple_key),
        }
    }

    /// The nearest style to `wanted` that can hold the text.
    pub(super) fn style(&self, wanted: Style) -> Style {
        match wanted {
            Style::Plain if self.plain => Style::Plain,
            Style::Plain | Style::SingleQuoted if self.single_quoted => Style::SingleQuoted,
            Style::Literal if self.literal => Style::Literal,
            _ => Style::DoubleQuoted,
        }
    }
}
