//! OpenSSH's patterns: `*`, `?`, and lists with `!`. Brackets are plain text, as in `[host]:port`.

pub fn matches_wildcard(pattern: &str, text: &str) -> bool {
    match pattern.contains('[') {
        true => rsalt_pattern::glob(&pattern.replace('[', "[[]"), text),
        false => rsalt_pattern::glob(pattern, text),
    }
}

/// True if a pattern matches and no negated one does.
pub fn matches_list<'a>(patterns: impl IntoIterator<Item = &'a str>, text: &str) -> bool {
    let mut matched = false;
    for pattern in patterns {
        match pattern.strip_prefix('!') {
            Some(negated) if matches_wildcard(negated, text) => return false,
            Some(_) => {}
            None => matched |= matches_wildcard(pattern, text),
        }
    }
    matched
}
