//! What the snippet of an error may show of a line. One `*` stands for each hidden character, so
//! that the marks below the line still fit.

use rsalt_secrets::{in_argument, is_secret_name};

use crate::closest;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Hide<'a> {
    Nothing,
    /// The values that their key, or the lack of one, leaves in doubt.
    ByKey,
    /// In a template's output: the words that are not in this, its source.
    Unwritten(&'a str),
    Values,
}

impl Hide<'_> {
    /// `above` is the text before the line.
    pub(crate) fn apply(self, line: &str, above: &str) -> String {
        match self {
            Self::Nothing => line.to_owned(),
            Self::ByKey if is_part_of_a_secret(line, above) => without_values(line),
            Self::ByKey => match secret_key_end(line) {
                // A URL may have a password before that word, or have the word in its password.
                Some(end) if !line[..end].contains("://") => starred_from(line, end),
                None if is_harmless(line) => line.to_owned(),
                _ => without_values(line),
            },
            Self::Unwritten(source) => {
                let words = line.split_inclusive([' ', ':']);
                words.map(|word| if_written(word, source)).collect()
            }
            Self::Values => without_values(line),
        }
    }
}

fn if_written(word: &str, source: &str) -> String {
    let bare = word.trim_end_matches([' ', ':']);
    match source.contains(bare) {
        true => word.to_owned(),
        false => "*".repeat(bare.chars().count()) + &word[bare.len()..],
    }
}

/// Whether the line is nested under a secret's key, or in a block of text.
fn is_part_of_a_secret(line: &str, above: &str) -> bool {
    let depth = |line: &str| line.len() - line.trim_start_matches([' ', '\t', '-']).len();
    let mut inner = depth(line);
    let is_data =
        |line: &&str| !line.trim().is_empty() && !line.trim_start().starts_with(['#', '{']);
    above.lines().rev().filter(is_data).any(|line| {
        let is_parent = depth(line) < inner;
        inner = inner.min(depth(line));
        let opens_text = line
            .trim_end()
            .trim_end_matches(['-', '+'])
            .ends_with(['|', '>']);
        is_parent && (opens_text || secret_key_end(line).is_some())
    })
}

/// Where the value starts, after the line's first word that names a secret or nearly does.
fn secret_key_end(line: &str) -> Option<usize> {
    let mut end = 0;
    let is_separator = |c: char| c.is_whitespace() || ":=".contains(c);
    line.split_inclusive(is_separator).find_map(|piece| {
        end += piece.len();
        let word = piece.strip_suffix(is_separator)?;
        let last = word.rsplit(['_', '{']).next().unwrap_or(word);
        let is_slip = last.starts_with("pa") && closest(last, ["password", "passwd"]).is_some();
        (is_secret_name(word) || is_slip).then_some(end)
    })
}

/// A line with a key, and with no URL that has a password.
fn is_harmless(line: &str) -> bool {
    let has_key =
        key_end(line).is_some() || line.contains(" ansible_") || line.starts_with("ansible_");
    has_key && in_argument("", &line.into()).is_empty()
}

/// The place after the colon of `key: value`.
fn key_end(line: &str) -> Option<usize> {
    let (key, rest) = line.split_once(':')?;
    let name = key.trim_start().trim_start_matches("- ");
    let is_key = name
        .chars()
        .all(|c| c.is_alphanumeric() || "_-./".contains(c));
    (is_key && rest.chars().next().is_none_or(char::is_whitespace)).then_some(key.len() + 1)
}

/// The key, the indentation and the names inside Jinja tags stay.
fn without_values(line: &str) -> String {
    let indentation = line.len() - line.trim_start().trim_start_matches("- ").len();
    starred_from(line, key_end(line).unwrap_or(indentation))
}

/// Whether the `{{` or `{%` at this place is rather part of a generated password.
fn is_chance_tag(line: &str, place: usize) -> bool {
    let (before, inner) = (&line[..place], &line[place + 2..]);
    let starts_value = before.is_empty() || before.ends_with([' ', '"', '\'', '}']);
    let is_closed = || inner.contains("}}") || inner.contains("%}");
    !(inner.is_empty() || inner.starts_with([' ', '-']) || (starts_value && is_closed()))
}

/// The line from its first such tag on. Jinja's errors quote words of it.
pub(crate) fn chance_tag(line: &str) -> Option<&str> {
    let tags = line.match_indices("{{").chain(line.match_indices("{%"));
    let places = tags.map(|(at, _)| at).filter(|at| is_chance_tag(line, *at));
    places.min().map(|at| &line[at..])
}

fn starred_from(line: &str, kept: usize) -> String {
    let (head, mut rest) = line.split_at(kept);
    let last = |marks: [&str; 2]| marks.iter().filter_map(|mark| head.rfind(mark)).max();
    let mut masked = head.to_owned();
    let (mut in_tag, mut quote, mut escaped) =
        (last(["{{", "{%"]) > last(["}}", "%}"]), None, false);
    while let Some(c) = rest.chars().next() {
        let delimiters = if in_tag { ["}}", "%}"] } else { ["{{", "{%"] };
        let is_meant = |d: &&&str| {
            rest.starts_with(**d) && (in_tag || !is_chance_tag(line, line.len() - rest.len()))
        };
        if let (None, Some(delimiter)) = (quote, delimiters.iter().find(is_meant)) {
            in_tag = !in_tag;
            masked.push_str(delimiter);
            rest = &rest[2..];
            continue;
        }
        let shown = match quote {
            Some(open) if c == open && !escaped => quote.take().is_some(),
            Some(_) => false,
            None if in_tag && matches!(c, '"' | '\'') => quote.replace(c).is_none(),
            None => c.is_whitespace() || (in_tag && !c.is_ascii_digit()),
        };
        escaped = c == '\\' && !escaped;
        masked.push(if shown { c } else { '*' });
        rest = &rest[c.len_utf8()..];
    }
    masked
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hiding_values_keeps_keys_and_names() {
        for (line, expected) in [
            ("  password: hunter2", "  password: *******"),
            ("  - hunter2", "  - *******"),
            ("db:", "db:"),
            ("a: {{b}}", "a: {{b}}"),
            ("a: x{{b}}", "a: ******"),
            ("a: {%b", "a: ***"),
            ("a: x{{ f('s3\\'t', 12) }}y", "a: *{{ f('*****', **) }}*"),
            ("{% set key = \"é}}\" %}", "{% set key = \"***\" %}"),
            ("pass word: x", "**** ***** *"),
        ] {
            assert_eq!(without_values(line), expected);
        }
    }

    #[test]
    fn only_what_may_be_secret_is_hidden() {
        for (above, line, expected) in [
            ("", "  port: 22x", "  port: 22x"),
            ("", "a: {port: x, passwd: b}", "a: {port: x, passwd: **"),
            ("", "  pasword: abc", "  pasword: ***"),
            ("", "  passwd abc", "  passwd ***"),
            ("", "  abc", "  ***"),
            (
                "",
                "a ansible_port=x ansible_password=b",
                "a ansible_port=x ansible_password=*",
            ),
            ("", "{% set token = 'abc' %}", "{% set token = '***' %}"),
            ("", "url: a://b:c@d", "url: *********"),
            ("", "url: a://b:secret@d:1", "url: ****************"),
            ("", "url: a://b:c@d?token=e", "url: *****************"),
            ("tokens:\n  ci:\n    a: b\n", "    c: d", "    c: *"),
            ("tokens:\n  a: b\nweb:\n", "  c: d", "  c: d"),
            ("conf: |\n", "  c: d", "  c: *"),
        ] {
            assert_eq!(Hide::ByKey.apply(line, above), expected);
        }
        let source = "- name: a: {{ pillar.p }}";
        assert_eq!(
            Hide::Unwritten(source).apply("- name: a: xyz", ""),
            "- name: a: ***"
        );
    }
}
