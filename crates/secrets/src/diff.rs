//! A rotated secret is on a diff's removed line, and nobody knows its value any more. It is found
//! by its place: where an added line has the new one.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use super::forms::{is_armor, is_constant};
use super::is_secret_name;
use super::set::prefixes;

/// What stands before each line of the diff in the comment of a dry `file.keyvalue`.
const PREDICTED_INDENT: &str = "\r\t\t";

/// Whether a comment or a command's output holds a diff.
pub(super) fn is_in(text: &str) -> bool {
    text.contains("\n@@ -") || text.contains("\nPredicted diff:\n")
}

/// A line less its sign and its indentation.
struct Line<'a> {
    start: usize,
    text: &'a str,
}

/// Removed lines, and the added ones that stand for them.
#[derive(Default)]
struct Change<'a> {
    removed: Vec<Line<'a>>,
    added: Vec<Line<'a>>,
}

/// The places on removed lines that held a secret. `secrets` are the known ones, in order.
pub(super) fn former_secrets(diff: &str, secrets: &[Range<usize>]) -> Vec<Range<usize>> {
    let changes = changes(diff, secrets);
    // What stands before and after the secrets of each added line.
    let mut frames = BTreeMap::<Box<[u8]>, &[u8]>::new();
    for line in changes.iter().flat_map(|change| &change.added) {
        if let Some(span) = line.span_of(secrets).filter(|span| span.start > 0) {
            let text = line.text.as_bytes();
            frames.insert(text[..span.start].into(), &text[span.end..]);
        }
    }
    let mut former = Vec::new();
    for Change { removed, added } in &changes {
        let (secret, open): (Vec<_>, Vec<_>) =
            (added.iter()).partition(|line| line.span_of(secrets).is_some());
        let keys = |lines: &[&Line<'_>]| -> HashSet<String> {
            let keys = lines.iter().filter_map(|line| line.setting());
            keys.map(|(key, _)| key.to_owned()).collect()
        };
        let (secret_keys, open_keys) = (keys(&secret), keys(&open));
        for line in removed
            .iter()
            .filter(|line| !is_armor(line.text.as_bytes()))
        {
            let (text, setting) = (line.text.as_bytes(), line.setting());
            // A bare quote starts many lines, so it says less than a key does.
            let is_worded = |text: &[u8]| text.iter().any(u8::is_ascii_alphanumeric);
            let is_open = setting.is_some_and(|(key, _)| {
                is_worded(key.as_bytes()) && open_keys.contains(key) && !secret_keys.contains(key)
            });
            let frame = prefixes(&frames, text).next();
            let frame = frame.filter(|(start, _)| is_worded(&text[..*start]) || !is_open);
            let place = match (frame, setting) {
                (Some((start, after)), _) => {
                    let secret = text[start..].strip_suffix(*after);
                    start..secret.map_or(text.len(), |secret| start + secret.len())
                }
                (None, Some((key, value))) if secret_keys.contains(key) => value..text.len(),
                (None, Some((key, value))) if is_secret_name(key) && !is_switch(&text[value..]) => {
                    value..text.len()
                }
                (None, Some((key, _))) if open_keys.contains(key) => continue,
                (None, _) if secret.is_empty() => continue,
                (None, _) => 0..text.len(),
            };
            former.push(line.start + place.start..line.start + place.end);
        }
    }
    former
}

fn changes<'a>(diff: &'a str, secrets: &[Range<usize>]) -> Vec<Change<'a>> {
    let mut changes = vec![Change::default()];
    // The header's `---` and `+++` are no lines of the file.
    let mut next = diff.find("\n@@ -").unwrap_or(0);
    for text in diff[next..].split_inclusive('\n') {
        next += text.len();
        let text = text.strip_prefix(PREDICTED_INDENT).unwrap_or(text);
        let start = next - text.len() + 1;
        let last = changes.len() - 1;
        if let Some(text) = text.strip_prefix('+') {
            changes[last].added.push(Line::new(start, text));
        } else if let Some(text) = text.strip_prefix('-') {
            let end = run_on(start, text, secrets);
            let removed = &text[..end.unwrap_or(text.len())];
            changes[last].removed.push(Line::new(start, removed));
            let added = end.map(|end| Line::new(start + end + 1, &text[end + 1..]));
            changes[last].added.extend(added);
        } else if !(changes[last].removed.is_empty() && changes[last].added.is_empty()) {
            changes.push(Change::default());
        }
    }
    changes
}

/// After a file's last line with no line end, the added one follows at once: `-old+new`. This is
/// the place of that `+`, if a secret follows it.
fn run_on(start: usize, text: &str, secrets: &[Range<usize>]) -> Option<usize> {
    let last = within(secrets, start..start + text.len()).last()?;
    let signs = text.rmatch_indices('+').map(|(at, _)| at);
    signs
        .filter(|at| start + at < last.start)
        .find(|at| within(secrets, start + at..start + at + 1).is_empty())
}

fn within(secrets: &[Range<usize>], line: Range<usize>) -> &[Range<usize>] {
    let rest = &secrets[secrets.partition_point(|secret| secret.end <= line.start)..];
    &rest[..rest.partition_point(|secret| secret.start < line.end)]
}

pub(super) fn is_switch(value: &[u8]) -> bool {
    is_constant(value) || matches!(value, b"yes" | b"no" | b"on" | b"off" | b"0" | b"1")
}

impl<'a> Line<'a> {
    fn new(start: usize, text: &'a str) -> Self {
        Self {
            start: start + text.len() - text.trim_start().len(),
            text: text.trim(),
        }
    }

    /// From its first secret to its last.
    fn span_of(&self, secrets: &[Range<usize>]) -> Option<Range<usize>> {
        let found = within(secrets, self.start..self.start + self.text.len());
        let end = (found.last()?.end - self.start).min(self.text.len());
        Some(found.first()?.start.saturating_sub(self.start)..end)
    }

    /// The key of `key = value`, `key: value` or `key value`, and where the value starts.
    fn setting(&self) -> Option<(&'a str, usize)> {
        let is_separator = |c: char| c.is_whitespace() || c == '=' || c == ':';
        let (key, rest) = self.text.split_once(is_separator)?;
        let value = rest.trim_start_matches(is_separator);
        (!value.is_empty()).then_some((key, self.text.len() - value.len()))
    }
}
