//! Twin-host cases: `salt-ssh` and `rsalt-ssh` each get a fresh host with the same set-up, and
//! must answer alike and leave it alike. Salt's side is recorded beside the case.

mod case;
mod compare;
mod play;

use std::path::PathBuf;
use std::{fmt, fs};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::case::Case;
use self::play::{Answers, Player, play};
use crate::paths;

/// The most faults shown for one case.
const MOST_FAULTS: usize = 30;

#[derive(Serialize, Deserialize)]
struct Recording {
    /// The digest of the case that was recorded.
    case: String,
    steps: Answers,
}

/// A case, by its path below `tests/cases` without `.yaml`: `file.absent/link_to_directory`.
pub struct CaseName(String);

impl fmt::Display for CaseName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl CaseName {
    pub fn all() -> Vec<Self> {
        let folder = cases_folder();
        case::files_under(&folder)
            .iter()
            .filter_map(|file| {
                file.strip_prefix(&folder)
                    .ok()?
                    .to_str()?
                    .strip_suffix(".yaml")
            })
            .map(|name| Self(name.to_owned()))
            .collect()
    }

    /// Runs `rsalt-ssh` and compares it with the recording.
    pub fn run(&self) -> Result<(), String> {
        let case = self.load()?;
        let recording = self.recording(&case).ok_or_else(|| {
            format!(
                "Salt's answers are missing or older than the case: `twin record {}`",
                self.0
            )
        })?;
        let ours = play(&case, Player::Rsalt)?;
        let mut faults = compare::compare(&recording.steps, &ours, &case.mask, &case.differences);
        if faults.len() > MOST_FAULTS {
            let more = faults.split_off(MOST_FAULTS).len();
            faults.push(format!("and {more} more"));
        }
        if faults.is_empty() {
            Ok(())
        } else {
            Err(faults.join("\n"))
        }
    }

    /// Runs `salt-ssh` and keeps its answers, unless they are up to date.
    pub fn record(&self) -> Result<(), String> {
        let case = self.load()?;
        if self.recording(&case).is_some() {
            return Ok(());
        }
        let steps = play(&case, Player::Salt)?;
        let recording = Recording {
            case: case.digest,
            steps,
        };
        let text = outline(&json!(recording), 0) + "\n";
        fs::write(self.file("salt.json"), text).map_err(|error| error.to_string())
    }

    /// Prints what `rsalt-ssh` answers, in the form of a recording.
    pub fn show(&self) -> Result<(), String> {
        let steps = play(&self.load()?, Player::Rsalt)?;
        println!("{}", outline(&steps.into(), 1));
        Ok(())
    }

    fn load(&self) -> Result<Case, String> {
        Case::load(&self.file("yaml"))
    }

    fn recording(&self, case: &Case) -> Option<Recording> {
        let recording: Recording =
            serde_json::from_slice(&fs::read(self.file("salt.json")).ok()?).ok()?;
        (recording.case == case.digest).then_some(recording)
    }

    fn file(&self, extension: &str) -> PathBuf {
        cases_folder().join(format!("{}.{extension}", self.0))
    }
}

/// JSON with one line for each state and each line of a probe, so that a diff is easy to read.
fn outline(value: &Value, depth: usize) -> String {
    const STATE_DEPTH: usize = 4;
    let indent = " ".repeat(depth);
    let inner = |item| outline(item, depth + 1);
    let (open, lines, close): (_, Vec<_>, _) = match value {
        Value::Object(map) if depth < STATE_DEPTH && !map.is_empty() => (
            '{',
            map.iter()
                .map(|(key, item)| format!("{}: {}", json!(key), inner(item)))
                .collect(),
            '}',
        ),
        Value::Array(items) if depth < STATE_DEPTH && !items.is_empty() => {
            ('[', items.iter().map(inner).collect(), ']')
        }
        other => return other.to_string(),
    };
    format!(
        "{open}\n{indent} {}\n{indent}{close}",
        lines.join(&format!(",\n{indent} "))
    )
}

fn cases_folder() -> PathBuf {
    paths::repository().join("tests/cases")
}
