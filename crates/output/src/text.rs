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
    let letters: Vec<char> = text
        .chars()
        .map(|c| if c.is_whitespace() { ' ' } else { c })
        .collect();
    let is_word = |offset: usize| letters.get(offset).is_some_and(|c| c.is_alphabetic());
    let may_cut_before = |offset: usize| {
        let (before, after) = (letters[offset - 1], letters[offset]);
        let joins_words = before == '-'
            && offset >= 3
            && [offset - 3, offset - 2, offset, offset + 1]
                .into_iter()
                .all(is_word);
        (before == ' ') != (after == ' ') || joins_words
    };
    let mut lines = Vec::new();
    let mut start = 0;
    while start < letters.len() {
        let limit = start + columns;
        let mut end = letters.len();
        if limit < end {
            let cut = (start + 1..=limit)
                .rev()
                .find(|&at| may_cut_before(at))
                .unwrap_or(start);
            let word_is_too_long =
                cut + columns < end && !(cut + 1..=cut + columns).any(may_cut_before);
            end = if word_is_too_long { limit } else { cut };
        }
        lines.push(
            String::from_iter(&letters[start..end])
                .trim_end()
                .to_owned(),
        );
        start = end
            + letters[end..]
                .iter()
                .take_while(|&&letter| letter == ' ')
                .count();
    }
    lines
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
