//! Lines as hosts print them, and whether an answer would only repeat them.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use rsalt_output::harmless;
use rsalt_value::Value;
use rsalt_wire::Printed;

#[derive(Default)]
pub(super) struct LiveLines(HashMap<String, Shown>);

#[derive(Default)]
struct Shown {
    /// Of stdout and of stderr.
    digests: [DefaultHasher; 2],
    /// Those for which the reader was too slow.
    unwritten: u64,
}

impl LiveLines {
    /// `write` says whether there was room for the text.
    pub fn show(&mut self, host: &str, printed: &Printed, write: impl FnOnce(String) -> bool) {
        let shown = self.0.entry(host.to_owned()).or_default();
        let skipped = printed.skipped.saturating_add(shown.unwritten);
        let mut lines = Vec::from_iter(skip_notice(host, skipped));
        let texts = Vec::from_iter(printed.lines.iter().map(rsalt_wire::Line::shown));
        lines.extend(texts.iter().map(|text| format!("{host}| {text}")));
        if !write(harmless(&lines.join("\n")).into_owned()) {
            return shown.unwritten = skipped.saturating_add(texts.len() as u64);
        }
        shown.unwritten = 0;
        for (line, text) in printed.lines.iter().zip(&texts) {
            digest(text, &mut shown.digests[usize::from(line.is_stderr)]);
        }
    }

    /// For a host that has ended: what is still to be said of its lines, and whether they were all
    /// of its answer.
    pub fn end(&mut self, host: &str, answer: &Value) -> (Option<String>, bool) {
        let Some(shown) = self.0.remove(host) else {
            return (None, false);
        };
        let streams = match answer.as_dict() {
            Some(dict) => dict.get_str("stdout").zip(dict.get_str("stderr")),
            None => answer.as_str().map(|text| (text.to_owned(), String::new())),
        };
        let was_shown = |(text, seen): (&String, &DefaultHasher)| {
            let mut whole = DefaultHasher::new();
            digest(text, &mut whole);
            whole.finish() == seen.finish()
        };
        let is_whole =
            streams.is_some_and(|(out, err)| [out, err].iter().zip(&shown.digests).all(was_shown));
        let notice = skip_notice(&harmless(host), shown.unwritten);
        (notice, is_whole)
    }
}

fn skip_notice(host: &str, count: u64) -> Option<String> {
    let lines = if count == 1 { "line" } else { "lines" };
    (count > 0).then(|| format!("{host}: {count} {lines} skipped"))
}

/// An answer may have lost the space at its end.
fn digest(text: &str, hasher: &mut DefaultHasher) {
    let lines = text.split(['\n', '\r']).map(str::trim_end);
    (lines.filter(|line| !line.is_empty())).for_each(|line| line.hash(hasher));
}
