//! Python's `str.splitlines`.

fn is_line_end(letter: char) -> bool {
    matches!(letter, '\n'..='\r' | '\x1c'..='\x1e' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

/// `text.splitlines()`.
pub fn lines(text: &str) -> impl Iterator<Item = &str> {
    lines_with_ends(text).map(|line| line.trim_end_matches(is_line_end))
}

/// `text.splitlines(True)`.
pub fn lines_with_ends(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let end = match text.char_indices().find(|(_, letter)| is_line_end(*letter)) {
            Some((offset, _)) if text[offset..].starts_with("\r\n") => offset + 2,
            Some((offset, letter)) => offset + letter.len_utf8(),
            None => text.len(),
        };
        let line;
        (line, text) = text.split_at(end);
        (!line.is_empty()).then_some(line)
    })
}
