//! A state's changes as a flat list, in which a diff has no header and no line numbers.

use rsalt_value::Value;

use crate::model::ChangeDetail;

/// Deeper data is shown as it is.
const MAX_DEPTH: usize = 4;
const HUNK: &str = "@@";

pub fn of(changes: &Value) -> Vec<ChangeDetail> {
    let mut details = Vec::new();
    if changes.is_truthy() {
        collect(changes, &[], &mut details);
    }
    details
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
    let side = |key| match pair.get(key)? {
        Value::None => Some("(none)".to_owned()),
        Value::Str(text) if text.is_empty() => Some("(none)".to_owned()),
        other => Some(other.to_string()),
    };
    Some(format!("{} -> {}", side("old")?, side("new")?))
}

fn hunks(text: &str) -> Option<String> {
    let start = text.find("\n@@ -").filter(|_| text.starts_with("---"))?;
    let lines = text[start + 1..].split_terminator('\n').skip(1);
    let lines = lines.map(|line| if line.starts_with(HUNK) { HUNK } else { line });
    Some(Vec::from_iter(lines).join("\n"))
}
