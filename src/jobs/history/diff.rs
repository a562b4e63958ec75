//! A state's changes as short text, which is the same on hosts where the same happened.

use rsalt_value::{Dict, Value};

const LONGEST_DIFF: usize = 64 << 10;
const LONGEST_LABEL: usize = 500;
const DEEPEST: usize = 6;
/// What a command printed may hold a secret that no mask knows, and is no change.
const NOT_KEPT: [&str; 3] = ["pid", "stdout", "stderr"];

pub fn of(changes: &Value) -> String {
    let mut text = String::new();
    describe(&mut text, "", changes, 0);
    limited(text.trim_end())
}

pub fn limited(diff: &str) -> String {
    cut(diff, LONGEST_DIFF, "\n… the rest is not kept")
}

pub fn label(text: &str) -> String {
    cut(text, LONGEST_LABEL, "…")
}

fn cut(text: &str, most: usize, mark: &str) -> String {
    match text.len() > most {
        true => text[..text.floor_char_boundary(most - mark.len())].to_owned() + mark,
        false => text.to_owned(),
    }
}

fn describe(text: &mut String, key: &str, value: &Value, depth: usize) {
    if text.len() > LONGEST_DIFF {
        return;
    }
    let said = match value.as_dict() {
        Some(dict) if depth < DEEPEST => match transition(dict) {
            Some(said) => said,
            None => {
                for (name, inner) in dict {
                    let name = name.to_string();
                    if !NOT_KEPT.contains(&name.as_str()) {
                        let path = [key, &name].join(if key.is_empty() { "" } else { " " });
                        describe(text, &path, &inner, depth + 1);
                    }
                }
                return;
            }
        },
        _ => value.to_string(),
    };
    let said = said.trim_end_matches('\n');
    *text += &match (key, said.contains('\n')) {
        ("" | "diff", _) => format!("{said}\n"),
        (_, true) => format!("{key}:\n{said}\n"),
        (_, false) => format!("{key}: {said}\n"),
    };
}

fn transition(dict: &Dict) -> Option<String> {
    let side = |name| {
        let value = dict.get(name).filter(|it| it.as_dict().is_none())?;
        let is_nothing = value.is_none() || value.as_str() == Some("");
        Some(match is_nothing {
            true => "(none)".to_owned(),
            false => value.to_string(),
        })
    };
    (dict.len() == 2).then(|| Some(format!("{} -> {}", side("old")?, side("new")?)))?
}

#[cfg(test)]
mod tests {
    use rsalt_value::json;

    #[test]
    fn changes_read_as_a_diff() {
        for (changes, text) in [
            (
                r#"{"diff": "-a\n+b\n", "mode": "0600"}"#,
                "-a\n+b\nmode: 0600",
            ),
            (
                r#"{"curl": {"old": "", "new": "8.1"}}"#,
                "curl: (none) -> 8.1",
            ),
            (
                r#"{"pid": 7, "retcode": 0, "stdout": "token", "stderr": ""}"#,
                "retcode: 0",
            ),
            (r#"{"main": {"port": [1, 2]}}"#, "main port: [1, 2]"),
        ] {
            assert_eq!(super::of(&json::parse(changes).unwrap()), text);
        }
        let long = super::of(&"é".repeat(1 << 20).into());
        assert!(long.len() <= super::LONGEST_DIFF && long.ends_with("not kept"));
    }
}
