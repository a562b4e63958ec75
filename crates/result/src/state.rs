//! How one state ended.

use rsalt_value::{Dict, Value, dict};

use crate::Marks;

/// How one state went.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum StateOutcome {
    /// The host was already as the state wants it.
    Ok,
    /// It changed something, or under `test=True` it would.
    Changed,
    /// It failed, or a state that it requires did.
    Failed,
    /// A condition such as `unless` or `onchanges` kept it from running.
    Skipped,
}

impl StateOutcome {
    /// `ok`, `changed`, `failed` or `skipped`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Changed => "changed",
            Self::Failed => "failed",
            Self::Skipped => "skipped",
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct StateResult {
    /// `None` for a change that a dry run left undone.
    pub result: Option<bool>,
    pub comment: String,
    /// A dict, unless it was read from a function that only imitates a run.
    pub changes: Value,
    /// Its requisites kept it from running.
    pub was_held_back: bool,
    /// It is not to react to `watch`, although it changed nothing.
    pub skips_watch: bool,
    pub name: Option<Value>,
    /// `None` for an error of the run itself, which no state declared.
    pub id: Option<String>,
    pub sls: Option<String>,
    pub run_number: i64,
    /// The time of day on the host.
    pub start_time: Option<String>,
    /// Milliseconds: a number, or from an old Salt, text such as `1.5 ms`.
    pub duration: Option<Value>,
    /// Further keys, such as `warnings`, in the order in which they were given.
    pub extra: Dict,
    /// From a dry run. They are no part of Salt's dict.
    pub marks: Marks,
}

impl StateResult {
    pub fn new(result: Option<bool>, comment: impl Into<String>) -> Self {
        Self {
            result,
            comment: comment.into(),
            changes: Dict::new().into(),
            ..Self::default()
        }
    }

    pub fn failure(comment: impl Into<String>) -> Self {
        Self::new(Some(false), comment)
    }

    /// From Salt's dict, whatever it lacks.
    pub fn read(dict: &Value) -> Self {
        let mut state = Self::default();
        for (key, value) in dict.as_dict().into_iter().flatten() {
            match key.as_str() {
                Some("result") if value.is_none() => {}
                Some("result") => {
                    state.result = Some(value.is_truthy());
                    (state.extra).extend(value.as_bool().is_none().then_some((key, value)));
                }
                Some("comment") => state.comment = value.to_string(),
                Some("changes") => state.changes = value,
                Some("name") => state.name = Some(value),
                Some("__id__") => state.id = Some(value.to_string()),
                Some("__sls__") => state.sls = (!value.is_none()).then(|| value.to_string()),
                Some("__run_num__") => state.run_number = value.as_i64().unwrap_or(0),
                Some("start_time") => state.start_time = Some(value.to_string()),
                Some("duration") => state.duration = Some(value),
                _ => drop(state.extra.insert(key, value)),
            }
        }
        state.was_held_back = state.flag("__state_ran__") == Some(false);
        state.skips_watch = dict.get("skip_watch").is_some_and(|it| it.is_truthy());
        state
    }

    /// From what a state function in Python returned. An error is Salt's complaint about it.
    pub fn read_returned(returned: &Value) -> Result<Self, String> {
        let malformed = "Malformed state return. Data must be a dictionary type.";
        let dict = returned.as_dict().ok_or(malformed)?;
        let needed = ["name", "result", "changes", "comment"].into_iter();
        let lacking = Vec::from_iter(needed.filter(|key| !dict.contains_key(key))).join(", ");
        if !lacking.is_empty() {
            return Err(format!(
                "The following keys were not present in the state return: {lacking}."
            ));
        }
        let mut state = Self::read(returned);
        (state.changes.as_dict()).ok_or("'Changes' should be a dictionary.")?;
        if let Some(lines) = dict.get("comment").and_then(|it| it.to_vec()) {
            state.comment = joined(&lines);
        }
        state.extra.remove("result");
        // It has run, even if it returns the result of another that has not.
        state.was_held_back = false;
        Ok(state)
    }

    pub fn to_dict(&self) -> Dict {
        let dict = match &self.id {
            Some(id) => dict! {
                "name" => self.name.as_ref(),
                "changes" => &self.changes,
                "result" => self.result,
                "comment" => &self.comment,
                "__sls__" => self.sls.as_ref(),
                "__run_num__" => self.run_number,
                "start_time" => self.start_time.as_ref(),
                "duration" => self.duration.as_ref(),
                "__id__" => id,
            },
            None => dict! {
                "comment" => &self.comment,
                "name" => self.name.as_ref(),
                "result" => self.result,
                "changes" => &self.changes,
                "__run_num__" => self.run_number,
            },
        };
        dict.update(&self.extra);
        dict.extend(self.was_held_back.then_some(("__state_ran__", false)));
        dict
    }

    pub fn outcome(&self) -> StateOutcome {
        match self.result {
            // It is neither true nor false, so it proves nothing.
            _ if self.extra.contains_key("result") => StateOutcome::Changed,
            Some(false) => StateOutcome::Failed,
            _ if self.result.is_none() || self.changed() => StateOutcome::Changed,
            _ if self.was_held_back || self.flag("skip_watch") == Some(true) => {
                StateOutcome::Skipped
            }
            _ => StateOutcome::Ok,
        }
    }

    pub fn failed(&self) -> bool {
        self.result == Some(false)
    }

    pub fn changed(&self) -> bool {
        self.changes.is_truthy()
    }

    pub fn is_parallel(&self) -> bool {
        self.extra.contains_key("__parallel__")
    }

    pub fn mark_parallel(&mut self) {
        self.extra.insert("__parallel__", true);
    }

    /// One to a line.
    pub fn warnings(&self) -> Option<String> {
        let warnings = self.extra.get("warnings")?;
        Some(joined(&warnings.to_vec().unwrap_or(vec![warnings])))
    }

    pub fn warn(&mut self, warning: String) {
        let warnings = self.extra.get_list("warnings").unwrap_or_default();
        warnings.push(warning);
        self.extra.insert("warnings", warnings);
    }

    pub fn milliseconds(&self) -> f64 {
        let text = Value::from(self.duration.as_ref()).to_string();
        text.trim_end_matches(" ms").parse().unwrap_or(0.0)
    }

    fn flag(&self, key: &str) -> Option<bool> {
        self.extra.get(key)?.as_bool()
    }
}

fn joined(lines: &[Value]) -> String {
    Vec::from_iter(lines.iter().map(Value::to_string)).join("\n")
}
