//! Unified diffs with the same bytes as Python's `difflib`, which Salt's reports show.
//!
//! It takes the longest run of equal lines, then does the same on each side of it.

use std::collections::HashMap;
use std::io::{self, Read};
use std::ops::Range;

use super::text::{is_binary, latin1, lines};

/// Stands in for the diff of a file that may hold secrets.
pub const HIDDEN: &str = "<show_changes=False>";
const TOO_LARGE: &str = "Replace text file (too large to show a diff)";
/// In bytes. A diff needs both files in memory, many times over.
const SIZE_LIMIT: usize = rsalt_tree::LARGE_FILE as usize;
const CONTEXT: usize = 3;
/// After this many steps the search stops, and what is left shows as replaced: a longer diff, but
/// a right one.
const BUDGET: usize = 50_000_000;

/// The diff of two texts; empty if they are equal.
pub fn unified(old: &str, new: &str) -> String {
    unified_lines(&lines(old), &lines(new), ("", "")).concat()
}

/// The diff of two files' contents, or a sentence if either is binary or too large.
pub fn of_streams(
    old: &mut dyn Read,
    new: &mut dyn Read,
    names: (&str, &str),
) -> io::Result<String> {
    let head = |stream: &mut dyn Read| {
        let mut bytes = Vec::new();
        stream
            .take(SIZE_LIMIT as u64 + 1)
            .read_to_end(&mut bytes)
            .map(|_| bytes)
    };
    let (old, new) = (head(old)?, head(new)?);
    let sentence = match (is_binary(&old), is_binary(&new)) {
        (true, true) => "Replace binary file",
        (true, false) => "Replace binary file with text file",
        (false, true) => "Replace text file with binary file",
        _ if old.len().max(new.len()) > SIZE_LIMIT => TOO_LARGE,
        _ => {
            return Ok(unified_lines(&lines(&decode(&old)), &lines(&decode(&new)), names).concat());
        }
    };
    Ok(sentence.to_owned())
}

/// A line that is not UTF-8 is shown as Latin-1.
fn decode(bytes: &[u8]) -> String {
    let lines = bytes.split_inclusive(|&byte| byte == b'\n');
    lines
        .map(|line| str::from_utf8(line).map_or_else(|_| latin1(line), str::to_owned))
        .collect()
}

/// The diff's lines. Headers end in a newline; the others end as the given lines do.
pub fn unified_lines(old: &[&str], new: &[&str], names: (&str, &str)) -> Vec<String> {
    let edits = edits(old, new);
    let mut out = Vec::new();
    if !edits.is_empty() {
        out.extend([format!("--- {}\n", names.0), format!("+++ {}\n", names.1)]);
    }
    for hunk in edits.chunk_by(|edit, next| next.old.start - edit.old.end <= 2 * CONTEXT) {
        let (first, last) = (&hunk[0], &hunk[hunk.len() - 1]);
        let before = first.old.start.min(CONTEXT);
        let after = (old.len() - last.old.end).min(CONTEXT);
        out.push(format!(
            "@@ -{} +{} @@\n",
            span(first.old.start - before..last.old.end + after),
            span(first.new.start - before..last.new.end + after),
        ));
        let mut show = |sign: char, lines: &[&str]| {
            out.extend(lines.iter().map(|line| format!("{sign}{line}")));
        };
        let mut shown = first.old.start - before;
        for edit in hunk {
            show(' ', &old[shown..edit.old.start]);
            show('-', &old[edit.old.clone()]);
            show('+', &new[edit.new.clone()]);
            shown = edit.old.end;
        }
        show(' ', &old[shown..shown + after]);
    }
    out
}

fn span(range: Range<usize>) -> String {
    match range.len() {
        0 => format!("{},0", range.start),
        1 => format!("{}", range.end),
        length => format!("{},{length}", range.start + 1),
    }
}

struct Region {
    old: Range<usize>,
    new: Range<usize>,
}

/// The regions that differ, in order.
fn edits(old: &[&str], new: &[&str]) -> Vec<Region> {
    let mut places: HashMap<&str, Vec<usize>> = HashMap::new();
    for (index, line) in new.iter().enumerate() {
        places.entry(line).or_default().push(index);
    }
    // In a long text, a line that fills over 1% of it cannot begin a match.
    if new.len() >= 200 {
        places.retain(|_, places| places.len() <= new.len() / 100 + 1);
    }
    let places: Vec<&[usize]> = old
        .iter()
        .map(|line| places.get(line).map_or(&[][..], Vec::as_slice))
        .collect();

    let mut budget = BUDGET;
    let mut edits = Vec::new();
    let mut pending = vec![Region {
        old: 0..old.len(),
        new: 0..new.len(),
    }];
    while let Some(region) = pending.pop() {
        let same = longest_match(old, new, &places, &region, &mut budget);
        if !same.old.is_empty() {
            pending.push(Region {
                old: same.old.end..region.old.end,
                new: same.new.end..region.new.end,
            });
            pending.push(Region {
                old: region.old.start..same.old.start,
                new: region.new.start..same.new.start,
            });
        } else if !region.old.is_empty() || !region.new.is_empty() {
            edits.push(region);
        }
    }
    edits
}

fn longest_match(
    old: &[&str],
    new: &[&str],
    places: &[&[usize]],
    within: &Region,
    budget: &mut usize,
) -> Region {
    let (mut i, mut j, mut length) = (within.old.start, within.new.start, 0);
    // The runs that end on the line before, as (place in `new`, length), in order of place.
    let (mut runs, mut next_runs) = (Vec::<(usize, usize)>::new(), Vec::new());
    for line in within.old.clone() {
        if *budget == 0 {
            break;
        }
        *budget = budget.saturating_sub(1 + places[line].len());
        let mut earlier = runs.iter().peekable();
        for &place in places[line]
            .iter()
            .filter(|place| within.new.contains(place))
        {
            while earlier.next_if(|run| run.0 + 1 < place).is_some() {}
            let run = 1 + earlier
                .next_if(|run| run.0 + 1 == place)
                .map_or(0, |run| run.1);
            next_runs.push((place, run));
            if run > length {
                (i, j, length) = (line + 1 - run, place + 1 - run, run);
            }
        }
        std::mem::swap(&mut runs, &mut next_runs);
        next_runs.clear();
    }
    while i > within.old.start && j > within.new.start && old[i - 1] == new[j - 1] {
        (i, j, length) = (i - 1, j - 1, length + 1);
    }
    while i + length < within.old.end
        && j + length < within.new.end
        && old[i + length] == new[j + length]
    {
        length += 1;
    }
    Region {
        old: i..i + length,
        new: j..j + length,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::fs::hash::Algorithm;

    #[test]
    fn a_last_line_without_an_end_runs_on() {
        assert_eq!(
            unified("a\nb", "a\nc\n"),
            "--- \n+++ \n@@ -1,2 +1,2 @@\n a\n-b+c\n"
        );
        assert_eq!(unified("", "a\n"), "--- \n+++ \n@@ -0,0 +1 @@\n+a\n");
        assert_eq!(unified("a\n", "a\n"), "");
    }

    /// The digest is of what Python 3.11's `difflib.unified_diff` gives for the same seeded texts.
    #[test]
    fn random_edits_match_difflib() {
        let mut seed = 1u64;
        let mut below = |limit: u64| {
            seed = seed * 48271 % 2_147_483_647;
            seed % limit
        };
        let mut all = String::new();
        for _ in 0..300 {
            let kinds = 2 + below(150);
            let (mut old, mut new) = (String::new(), String::new());
            for _ in 0..below(400) {
                let line = format!("{}\n", below(kinds));
                old += &line;
                match below(20) {
                    0 => {}
                    1 => new += &format!("{}\n", below(kinds)),
                    2 => new += &format!("{line}{}\n", below(kinds)),
                    _ => new += &line,
                }
            }
            all += &unified(&old, &new);
        }
        assert_eq!(
            Algorithm::MD5.of(&mut all.as_bytes()).unwrap(),
            "731bba68f845fe146bc628dfd4386717"
        );
    }
}
