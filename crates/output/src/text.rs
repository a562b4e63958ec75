//! Text on its way to a terminal.

use std::borrow::Cow;

/// Text with `?` for each control character, which could move the cursor or rewrite the screen.
/// Tabs and line ends stay.
pub fn harmless(text: &str) -> Cow<'_, str> {
    without_controls(text, false)
}

pub(crate) fn without_controls(text: &str, keep_colors: bool) -> Cow<'_, str> {
    let is_harmful = |(offset, letter): (usize, char)| match letter {
        '\n' | '\t' => false,
        '\r' => !text[offset..].starts_with("\r\n"),
        '\x1b' => !(keep_colors && starts_with_color(&text[offset..])),
        _ => letter.is_control(),
    };
    if !text.char_indices().any(is_harmful) {
        return Cow::Borrowed(text);
    }
    text.char_indices()
        .map(|at| if is_harmful(at) { '?' } else { at.1 })
        .collect()
}

fn starts_with_color(text: &str) -> bool {
    let is_parameter = |letter: char| letter.is_ascii_digit() || letter == ';';
    text.strip_prefix("\x1b[")
        .is_some_and(|rest| rest.trim_start_matches(is_parameter).starts_with('m'))
}

pub(crate) fn width(text: &str) -> usize {
    text.chars().count()
}

/// Lines of at most `columns`, cut where Python's `textwrap` cuts prose.
pub(crate) fn wrap(text: &str, columns: usize) -> Vec<String> {
    let wrapper = rsalt_value::Wrapper {
        width: columns,
        break_long_words: true,
        break_on_hyphens: true,
    };
    wrapper.wrap(&text.replace(char::is_whitespace, " "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_become_question_marks() {
        assert_eq!(
            harmless("a\x1b]0;x\x07\r\x08\u{9b}\x7f\tb\r\n"),
            "a?]0;x?????\tb\r\n"
        );
        assert_eq!(
            without_controls("\x1b[1;31mred\x1b[2J", true),
            "\x1b[1;31mred?[2J"
        );
    }
}
