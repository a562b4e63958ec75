//! Commands that report their own changes: as a JSON object, or with a last line such as
//! `changed=yes comment='Rotated the key'`.

use rsalt_value::json;

use crate::modules::cmd::{Finished, split_words};
use crate::prelude::*;

pub enum Stateful {
    No,
    Yes {
        /// What a dry run runs instead.
        test_name: Option<String>,
    },
}

impl Arg for Stateful {
    const ABSENT: Option<&'static str> = Some("False");

    fn from_value(value: Value) -> Result<Self> {
        Ok(match value {
            Value::List(_) => Self::Yes {
                test_name: Dict::from_value(value)?.get_str("test_name"),
            },
            value if bool::from_value(value.clone())? => Self::Yes { test_name: None },
            _ => Self::No,
        })
    }
}

impl Stateful {
    pub fn rehearse(
        &self,
        preview: Report,
        run: impl FnOnce(&str) -> Result<Report>,
    ) -> Result<Report> {
        let Self::Yes {
            test_name: Some(line),
        } = self
        else {
            return Ok(preview);
        };
        let mut report = run(line)?;
        if report.result == Some(true) && !report.changes.is_empty() {
            report.result = None;
        }
        Ok(report)
    }
}

pub fn report(finished: &Finished) -> Report {
    match interpret(finished) {
        Ok(report) => report.succeeded(finished.succeeded()),
        Err(error) => error.into(),
    }
}

fn interpret(finished: &Finished) -> Result<Report> {
    if finished.stdout.is_empty() {
        return Ok(Report::new(&finished.stderr, Dict::new()));
    }
    let (earlier, said) = match json::parse(&finished.stdout) {
        Ok(Value::Dict(said)) => ("", said),
        Ok(_) => bail!("script JSON output must be a JSON object (e.g., {{}})!"),
        Err(_) => {
            let stdout = finished.stdout.trim_end();
            let (earlier, last) = stdout.rsplit_once('\n').unwrap_or(("", stdout));
            let problem =
                "Failed parsing script output! Stdout must be JSON or a line of name=value pairs.";
            (
                earlier,
                pairs(last).ok_or_else(|| Error::new(problem).with_changes(finished.to_dict()))?,
            )
        }
    };
    let comment = said
        .remove("comment")
        .map(|comment| comment.to_string())
        .unwrap_or_default();
    let changed = said.get("changed").unwrap_or(false.into());
    match changed.to_string().to_lowercase().as_str() {
        "true" | "yes" | "1" => {}
        "false" | "no" | "0" => return Ok(Report::new(comment, Dict::new())),
        _ => bail!("Failed parsing boolean value: {changed}"),
    }
    for (key, value) in finished.to_dict() {
        if said.get_value(&key).is_none() {
            said.insert(key, value);
        }
    }
    said.insert("stdout", earlier);
    Ok(Report::new(comment, said))
}

fn pairs(line: &str) -> Option<Dict> {
    let words = split_words(line).ok()?;
    words.iter().map(|word| word.split_once('=')).collect()
}
