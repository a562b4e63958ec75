/// Whether all of `text` matches, as in Python's `fnmatch`: `*` and `?` match `/` too, `[!a-z]`
/// is a set, and a backslash is an ordinary character.
pub fn glob(pattern: &str, text: &str) -> bool {
    let (mut pattern, mut text) = (pattern, text);
    // Only the latest star ever needs to take more, which bounds the cost at pattern × text.
    let mut after_star = None;
    loop {
        if let Some(rest) = pattern.strip_prefix('*') {
            pattern = rest;
            after_star = Some((pattern, text));
            continue;
        }
        let Some((next, rest_of_text)) = split_first(text) else {
            return pattern.is_empty();
        };
        if let Some(rest) = accept(pattern, next) {
            (pattern, text) = (rest, rest_of_text);
        } else if let Some((star_pattern, star_text)) = after_star
            && let Some((_, shorter)) = split_first(star_text)
        {
            (pattern, text) = (star_pattern, shorter);
            after_star = Some((pattern, text));
        } else {
            return false;
        }
    }
}

fn split_first(text: &str) -> Option<(char, &str)> {
    let mut chars = text.chars();
    Some((chars.next()?, chars.as_str()))
}

/// The rest of the pattern, if its first item matches `c`.
fn accept(pattern: &str, c: char) -> Option<&str> {
    let (first, rest) = split_first(pattern)?;
    if first == '[' {
        let negated = rest.starts_with('!');
        let body = &rest[usize::from(negated)..];
        if let Some((end, _)) = body.char_indices().skip(1).find(|&(_, c)| c == ']') {
            return (in_set(&body[..end], c) != negated).then(|| &body[end + 1..]);
        }
    }
    (first == '?' || first == c).then_some(rest)
}

fn in_set(mut set: &str, c: char) -> bool {
    while let Some((low, rest)) = split_first(set) {
        let high;
        (high, set) = rest
            .strip_prefix('-')
            .and_then(split_first)
            .unwrap_or((low, rest));
        if (low..=high).contains(&c) {
            return true;
        }
    }
    false
}
