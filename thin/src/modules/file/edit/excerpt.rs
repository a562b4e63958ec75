//! The diff of an edit, at a cost that follows the changed part and not the file.

use crate::host::fs::diff;

/// Up to this many bytes the whole texts are compared, which gives the very diff that Salt shows.
const SMALL: usize = 256 << 10;
const CONTEXT: usize = 3;

/// As [`diff::unified_lines`], for texts that `split` cuts into lines.
pub fn diff_lines(old: &str, new: &str, split: fn(&str) -> Vec<&str>) -> Vec<String> {
    if old.len() <= SMALL {
        return diff::unified_lines(&split(old), &split(new), ("", ""));
    }
    let same = |(left, right): &(u8, u8)| left == right;
    let is_end = |&index: &usize| old.as_bytes()[index] == b'\n';
    let head = old.bytes().zip(new.bytes()).take_while(same).count();
    let backwards = old.bytes().rev().zip(new.bytes().rev());
    let room = old.len().min(new.len()) - head;
    let tail = backwards.take(room).take_while(same).count();
    let start = (0..head).rev().filter(is_end).nth(CONTEXT);
    let start = start.map_or(0, |end| end + 1);
    let end = (old.len() - tail..old.len()).filter(is_end).nth(CONTEXT);
    let left_off = end.map_or(0, |end| old.len() - end - 1);
    let [old_part, new_part] = [old, new].map(|text| split(&text[start..text.len() - left_off]));
    let skipped = old[..start].matches('\n').count();
    let lines = diff::unified_lines(&old_part, &new_part, ("", "")).into_iter();
    lines
        .map(|line| renumbered(&line, skipped).unwrap_or(line))
        .collect()
}

/// A hunk's header, for a place that many lines further down. `None` for any other line.
fn renumbered(line: &str, skipped: usize) -> Option<String> {
    let spans = line.strip_prefix("@@ -")?.strip_suffix(" @@\n")?;
    let (old, new) = spans.split_once(" +")?;
    let moved = |span: &str| {
        let (start, length) = span.split_at(span.find(',').unwrap_or(span.len()));
        Some(format!(
            "{}{length}",
            start.parse::<usize>().ok()? + skipped
        ))
    };
    Some(format!("@@ -{} +{} @@\n", moved(old)?, moved(new)?))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::fs::text::lines;

    #[test]
    fn a_large_file_has_the_diff_of_the_whole() {
        let old: String = (0..20_000)
            .map(|n| format!("the line n\u{b0}{n}\n"))
            .collect();
        assert!(old.len() > SMALL);
        for new in [
            format!("{old}last\n"),
            format!("first\n{old}"),
            old.replace("\u{b0}7000\n", "\u{b1}\n")
                .replace("\u{b0}7100\n", ""),
            old.clone(),
        ] {
            let excerpt = diff_lines(&old, &new, lines).concat();
            assert_eq!(excerpt, diff::unified(&old, &new));
        }
    }
}
