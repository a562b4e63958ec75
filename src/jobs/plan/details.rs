//! A state's changes as a flat list, in which a diff has no header and no line numbers.

use rsalt_value::Value;
use rsalt_wire::NewFile;

use crate::model::ChangeDetail;

/// Deeper data is shown as it is.
const MAX_DEPTH: usize = 4;
const HUNK: &str = "@@";
const NO_LINE_END: &str = "\\ No newline at end of file";
/// So many bytes are compared to tell where a line ran on.
const LIKENESS: usize = 200;

pub fn of(changes: &Value) -> Vec<ChangeDetail> {
    let mut details = Vec::new();
    if changes.is_truthy() {
        collect(changes, &[], &mut details);
    }
    details
}

/// Where a detail only names a new file, says what it is, and adds its lines as a diff.
pub fn with_new_files<'a>(
    details: Vec<ChangeDetail>,
    find: impl Fn(&str) -> Option<&'a NewFile>,
) -> Vec<ChangeDetail> {
    let mut all = Vec::new();
    for mut detail in details {
        let is_new_file = detail.path.last().is_some_and(|it| it == "newfile");
        let Some(file) = find(&detail.text).filter(|_| is_new_file) else {
            all.push(detail);
            continue;
        };
        let mut facts = file.facts.clone();
        match (file.lines.len(), file.lines_left_out) {
            (0, 0) => {}
            (1, 0) => facts.insert(0, "1 line".to_owned()),
            (shown, 0) => facts.insert(0, format!("{shown} lines")),
            (shown, more) => {
                let count = shown.saturating_add(more);
                facts.insert(0, format!("only {shown} of its {count} lines are shown"));
            }
        }
        detail.text = facts.join(", ");
        let mut path = detail.path.clone();
        path.pop();
        path.push("diff".to_owned());
        let lines = file.lines.iter().map(|it| it.trim_end_matches('\r'));
        let lines = Vec::from_iter(lines.map(|line| format!("+{line}")));
        all.push(detail);
        all.extend((!lines.is_empty()).then(|| ChangeDetail {
            path,
            text: lines.join("\n"),
            is_diff: true,
        }));
    }
    all
}

/// The same, with only the changed lines of each diff.
pub fn without_context(details: &[ChangeDetail]) -> Vec<ChangeDetail> {
    let mut details = details.to_vec();
    for detail in details.iter_mut().filter(|detail| detail.is_diff) {
        let lines = detail.text.split('\n');
        detail.text = Vec::from_iter(lines.filter(|it| it.starts_with(['+', '-']))).join("\n");
    }
    details
}

fn collect(value: &Value, path: &[String], details: &mut Vec<ChangeDetail>) {
    let diff = value.as_str().and_then(hunks);
    let is_diff = diff.is_some();
    let text = match (diff, old_and_new(value), value.as_dict()) {
        (Some(text), ..) | (_, Some(text), _) => text,
        (_, _, Some(dict)) if !dict.is_empty() && path.len() < MAX_DEPTH => {
            for (key, inner) in dict.iter() {
                collect(&inner, &[path, &[key.to_string()]].concat(), details);
            }
            return;
        }
        // A path on each line reads better than a long list.
        _ if path.last().is_some_and(|it| it == "removed") && value.to_vec().is_some() => {
            let items = value.to_vec().into_iter().flatten();
            Vec::from_iter(items.map(|it| it.to_string())).join("\n")
        }
        _ => value.to_string().trim_end_matches('\n').to_owned(),
    };
    let mut path = path.to_vec();
    path.dedup();
    details.push(ChangeDetail {
        path,
        text,
        is_diff,
    });
}

fn old_and_new(value: &Value) -> Option<String> {
    let pair = value.as_dict().filter(|it| it.len() == 2)?;
    let side = |key: &str| match pair.get(key)? {
        Value::None => Some("(none)".to_owned()),
        Value::Str(text) if text.is_empty() => Some("(none)".to_owned()),
        other => Some(other.to_string()),
    };
    let between = |old: &str, new: &str| Some(format!("{} -> {}", side(old)?, side(new)?));
    between("old", "new").or_else(|| between("before", "after"))
}

fn hunks(text: &str) -> Option<String> {
    let start = text.find("\n@@ -").filter(|_| text.starts_with("---"))?;
    let mut lines = Vec::from_iter(text[start + 1..].split_terminator('\n'));
    part_run_on(&mut lines);
    let lines = lines.into_iter().skip(1).filter(|line| !line.is_empty());
    let lines = lines.map(|line| if line.starts_with(HUNK) { HUNK } else { line });
    let lines = Vec::from_iter(lines);
    // Otherwise a change of line ends would look like none.
    let has_bare_end = |it: &&str| it.starts_with(['+', '-']) && !it.ends_with('\r');
    let mark = if lines.iter().any(has_bare_end) {
        "^M"
    } else {
        ""
    };
    let marked = lines.iter().map(|line| match line.strip_suffix('\r') {
        Some(rest) => format!("{rest}{mark}"),
        None => (*line).to_owned(),
    });
    Some(Vec::from_iter(marked).join("\n"))
}

/// In Salt's diffs, what is added follows at once on a last line that had no end: `-old+new`. The
/// hunk then has one new line fewer than its header says.
fn part_run_on(lines: &mut Vec<&str>) -> Option<()> {
    let header = lines.iter().rposition(|it| it.starts_with(HUNK))?;
    let span = lines[header].split_once(" +")?.1.split(' ').next()?;
    let promised: usize = span.split_once(',').map_or("1", |it| it.1).parse().ok()?;
    let new = lines[header..]
        .iter()
        .filter(|it| it.starts_with([' ', '+']));
    if new.count() + 1 != promised {
        return None;
    }
    let last = lines.iter().rposition(|it| it.starts_with('-'))?;
    let line = lines[last];
    // Of several signs, the likeliest is the one whose two sides begin most alike.
    let likeness = |at: &usize| {
        let pairs = line[1..*at].bytes().zip(line[at + 1..].bytes());
        pairs
            .take(LIKENESS)
            .take_while(|(old, new)| old == new)
            .count()
    };
    let signs = line.rmatch_indices('+').map(|(at, _)| at);
    let (old, new) = line.split_at(signs.max_by_key(likeness)?);
    lines.splice(last..=last, [old, NO_LINE_END, new]);
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_last_line_without_an_end_does_not_swallow_the_next() {
        let shown = |body: &str| {
            let text = hunks(&format!("--- \n+++ \n{body}")).unwrap();
            text.replace(NO_LINE_END, "#")
        };
        assert_eq!(shown("@@ -1,2 +1,2 @@\n a\n-b+c\n"), " a\n-b\n#\n+c");
        assert_eq!(shown("@@ -1 +1,2 @@\n-a+b+a+b\n+c\n"), "-a+b\n#\n+a+b\n+c");
        assert_eq!(shown("@@ -1,2 +1 @@\n a\n-b+c\n"), " a\n-b+c");
    }
}
