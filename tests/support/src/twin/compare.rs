//! Comparing our answers with Salt's.

use fancy_regex::Regex;
use serde::Deserialize;
use serde_json::Value;

use super::play::Answers;

const ABSENT: &str = "(absent)";

/// A place where we mean to differ from Salt.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Difference {
    /// `dry`, `first`, `second`, `drifted` or `call N`. By default, every step.
    step: Option<String>,
    /// The ID of a state. By default, every state.
    state: Option<String>,
    /// Such as `comment`, `changes/diff`, `exit`, `return` or `probe`.
    field: String,
    because: String,
    /// What we answer instead: `(absent)` where we have no such field.
    #[serde(deserialize_with = "Value::deserialize")]
    ours: Value,
}

/// A field of one step's answer, or of one state in it.
#[derive(Clone)]
struct Place<'a> {
    step: &'a str,
    state: Option<&'a str>,
    field: String,
}

impl Difference {
    fn covers(&self, place: &Place) -> bool {
        let step = place.step.split(':').next();
        let id = place.state.and_then(|key| key.split("_|-").nth(1));
        self.field == place.field
            && (self.step.is_none() || self.step.as_deref() == step)
            && (self.state.is_none() || self.state.as_deref() == id)
    }
}

struct Comparison<'a> {
    masks: Vec<Regex>,
    differences: &'a [Difference],
    used: Vec<bool>,
    faults: Vec<String>,
}

/// Describes each place where `ours` is not what the case expects.
pub fn compare(
    salt: &Answers,
    ours: &Answers,
    masks: &[String],
    differences: &[Difference],
) -> Vec<String> {
    let masks = match masks.iter().map(|mask| Regex::new(mask)).collect() {
        Ok(masks) => masks,
        Err(error) => return vec![format!("bad `mask`: {error}")],
    };
    let used = vec![false; differences.len()];
    let mut comparison = Comparison {
        masks,
        differences,
        used,
        faults: Vec::new(),
    };
    for (step, theirs) in salt {
        let place = Place {
            step,
            state: None,
            field: String::new(),
        };
        comparison.visit(&place, Some(theirs), ours.get(step));
    }
    let Comparison {
        used, mut faults, ..
    } = comparison;
    for (difference, used) in differences.iter().zip(used) {
        if !used {
            faults.push(format!(
                "this difference names no field: {}",
                difference.because
            ));
        }
    }
    faults
}

impl Comparison<'_> {
    fn visit(&mut self, place: &Place, salt: Option<&Value>, ours: Option<&Value>) {
        if let Some(index) = self
            .differences
            .iter()
            .position(|known| known.covers(place))
        {
            self.used[index] = true;
            let stated = Some(&self.differences[index].ours).filter(|ours| *ours != ABSENT);
            return self.expect(place, "case", stated, ours);
        }
        let (Some(Value::Object(salt)), Some(Value::Object(ours))) = (salt, ours) else {
            return self.expect(place, "salt", salt, ours);
        };
        for key in salt
            .keys()
            .chain(ours.keys().filter(|key| !salt.contains_key(*key)))
        {
            let inner = match (place.state, place.field.as_str()) {
                (None, "states") => Place {
                    state: Some(key),
                    field: String::new(),
                    ..*place
                },
                (_, "") => Place {
                    field: key.clone(),
                    ..*place
                },
                (_, outer) => Place {
                    field: format!("{outer}/{key}"),
                    ..*place
                },
            };
            self.visit(&inner, salt.get(key), ours.get(key));
        }
    }

    fn expect(
        &mut self,
        place: &Place,
        source: &str,
        expected: Option<&Value>,
        ours: Option<&Value>,
    ) {
        let (expected, ours) = (
            expected.map(|it| self.masked(it)),
            ours.map(|it| self.masked(it)),
        );
        if expected == ours {
            return;
        }
        let (expected, ours) = match (expected, ours) {
            (Some(Value::Array(expected)), Some(Value::Array(ours))) if place.field == "probe" => (
                Some(lines_only_in(&expected, &ours)),
                Some(lines_only_in(&ours, &expected)),
            ),
            other => other,
        };
        self.faults.push(format!(
            "[{}] {} {}\n    {source}: {}\n    ours: {}",
            place.step,
            place.state.unwrap_or_default(),
            place.field,
            shown(expected),
            shown(ours),
        ));
    }

    fn masked(&self, value: &Value) -> Value {
        match value {
            Value::String(text) => {
                let hide =
                    |text: String, mask: &Regex| mask.replace_all(&text, "<masked>").into_owned();
                self.masks.iter().fold(text.clone(), hide).into()
            }
            Value::Array(items) => items.iter().map(|item| self.masked(item)).collect(),
            Value::Object(map) => map
                .iter()
                .map(|(key, item)| (key.clone(), self.masked(item)))
                .collect(),
            other => other.clone(),
        }
    }
}

/// The lines that `other` lacks, or all of them if only their order differs.
fn lines_only_in(lines: &[Value], other: &[Value]) -> Value {
    let same_set = lines.iter().all(|line| other.contains(line))
        && other.iter().all(|line| lines.contains(line));
    lines
        .iter()
        .filter(|line| same_set || !other.contains(line))
        .cloned()
        .collect()
}

fn shown(value: Option<Value>) -> String {
    const LONGEST: usize = 1500;
    let text = value.map_or_else(|| ABSENT.to_owned(), |value| value.to_string());
    match text.char_indices().nth(LONGEST) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn faults(comment: &str, masks: &[String], differences: Value) -> Vec<String> {
        let answers = |comment: &str| {
            let states = json!({"cmd_|-a_|-true_|-run": {"result": true, "comment": comment}});
            Answers::from_iter([("first".to_owned(), json!({"exit": 0, "states": states}))])
        };
        let differences: Vec<Difference> = serde_json::from_value(differences).unwrap();
        compare(&answers("took 1s"), &answers(comment), masks, &differences)
    }

    #[test]
    fn a_changed_field_is_named() {
        assert!(faults("took 1s", &[], json!([])).is_empty());
        let found = faults("took 2s", &[], json!([]));
        assert_eq!(
            found,
            ["[first] cmd_|-a_|-true_|-run comment\n    salt: \"took 1s\"\n    ours: \"took 2s\""]
        );
    }

    #[test]
    fn a_mask_hides_only_what_it_matches() {
        let masks = [r"\d+s".to_owned()];
        assert!(faults("took 2s", &masks, json!([])).is_empty());
        assert_eq!(faults("spent 2s", &masks, json!([])).len(), 1);
    }

    #[test]
    fn a_stated_difference_pins_our_answer() {
        let stated = json!([{"state": "a", "field": "comment", "because": "why", "ours": "done"}]);
        assert!(faults("done", &[], stated.clone()).is_empty());
        assert_eq!(faults("took 1s", &[], stated).len(), 1);
    }

    #[test]
    fn a_difference_that_names_nothing_fails() {
        let stray = json!([{"step": "dry", "field": "comment", "because": "why", "ours": ""}]);
        assert_eq!(
            faults("took 1s", &[], stray),
            ["this difference names no field: why"]
        );
    }
}
