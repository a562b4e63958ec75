//! One state's entry in a report.

use rsalt_value::{Dict, Value};

use crate::Style;
use crate::color::Color;
use crate::text::wrap;

/// What stands before the second line of a field.
const MARGIN: &str = "\n              ";

pub(super) struct State {
    pub module: String,
    pub id: String,
    pub name: String,
    pub function: String,
    pub number: i64,
    /// `None` for a change that a dry run left undone.
    pub result: Option<bool>,
    pub changes: Value,
    pub start_time: Option<String>,
    pub duration: Option<Value>,
    pub warnings: Option<String>,
    /// How many states this entry stands for.
    pub count: usize,
    pub entry: Dict,
}

impl State {
    pub fn read((tag, entry): (Value, Value)) -> Option<Self> {
        let entry = entry.as_dict()?.clone();
        let (rest, function) = tag.as_str()?.rsplit_once("_|-")?;
        let (module, rest) = rest.split_once("_|-")?;
        let (id, name) = rest.split_once("_|-")?;
        let as_lines = |warnings: Value| {
            let warnings = warnings.to_vec().unwrap_or(vec![warnings]);
            warnings
                .iter()
                .map(Value::to_string)
                .collect::<Vec<_>>()
                .join("\n")
        };
        Some(Self {
            module: module.to_owned(),
            id: id.to_owned(),
            name: name.to_owned(),
            function: function.to_owned(),
            number: entry
                .get("__run_num__")
                .and_then(|number| number.as_i64())
                .unwrap_or(0),
            result: entry
                .get("result")
                .map(|result| (!result.is_none()).then(|| result.is_truthy()))?,
            changes: entry.get("changes")?,
            start_time: entry.get("start_time").map(|time| time.to_string()),
            duration: entry.get("duration"),
            warnings: entry.get("warnings").map(as_lines),
            count: 1,
            entry,
        })
    }

    pub fn milliseconds(&self) -> f64 {
        let text = self
            .duration
            .as_ref()
            .map(Value::to_string)
            .unwrap_or_default();
        text.trim_end_matches(" ms").parse().unwrap_or(0.0)
    }

    /// The start time and the duration, where they are known and wanted.
    fn timing(&self, style: &Style) -> Option<(&str, String)> {
        let started = self
            .start_time
            .as_deref()
            .filter(|_| style.flag("state_output_profile", true))?;
        Some((
            started,
            self.duration
                .as_ref()
                .map(Value::to_string)
                .unwrap_or_default(),
        ))
    }

    pub fn full(&self, color: Color, changes: &str, style: &Style, body: &mut Vec<String>) {
        body.push(style.paint(color, "----------"));
        let mut field = |label: &str, text: &str| {
            body.push(format!(
                "    {}",
                style.paint(color, &format!("{label:>8}: {text}"))
            ));
        };
        field("ID", &self.id);
        field("Function", &format!("{}.{}", self.module, self.function));
        if self.name != self.id {
            field("Name", &self.name);
        }
        field("Result", &Value::from(self.result).to_string());
        field("Comment", &self.comment());
        if let Some((started, duration)) = self.timing(style) {
            field("Started", started);
            field(
                "Duration",
                &if duration.is_empty() {
                    duration
                } else {
                    duration + " ms"
                },
            );
        }
        body.push(style.tint(color, &format!("     Changes:   {changes}")));
        if let Some(warnings) = &self.warnings {
            let text = wrap(warnings, 80 - (MARGIN.len() - 1)).join(MARGIN);
            let text = format!(" Warnings: {}", text.trim_start());
            body.push(format!("   {}", style.paint(Color::LightRed, &text)));
        }
    }

    fn comment(&self) -> String {
        let comment = self
            .entry
            .get("comment")
            .map(|text| text.to_string())
            .unwrap_or_default();
        let mut comment = comment.trim().replace('\n', MARGIN);
        match self.entry.get("data") {
            None => {}
            Some(Value::List(items)) => comment.extend(items.iter().map(|item| format!(" {item}"))),
            Some(Value::Dict(data)) => {
                comment.extend(
                    data.iter()
                        .map(|(key, value)| format!("\n\t\t{key}: {value}")),
                );
            }
            Some(data) => comment.push_str(&format!(" {data}")),
        }
        comment
    }

    pub fn terse(&self, color: Color, style: &Style) -> String {
        let Self {
            module,
            function,
            name,
            ..
        } = self;
        let verdict = match self.result {
            Some(true) if self.changes.is_truthy() => "Changed",
            Some(true) => "Clean",
            Some(false) => "Failed",
            None => "Differs",
        };
        let warn = |warnings| style.paint(Color::LightRed, &format!("Warnings:\n{warnings}"));
        let warnings = self.warnings.as_ref().map(warn);
        let timing = self.timing(style);
        if style.flag("state_tabular", false) {
            let timing = timing
                .map(|(at, took)| format!("{at} [{took:>7} ms] "))
                .unwrap_or_default();
            let line = format!("{timing}{module:>10}.{function:<10} {verdict:7}   Name: {name}");
            warnings.map(|text| text + "\n").unwrap_or_default() + &style.paint(color, &line)
        } else {
            let timing = timing.map(|(at, took)| format!(" - Started: {at} - Duration: {took} ms"));
            let timing = timing.unwrap_or_default();
            let line = format!(
                " Name: {name} - Function: {module}.{function} - Result: {verdict}{timing}"
            );
            format!(
                "{} {}",
                warnings.unwrap_or_default(),
                style.paint(color, &line)
            )
        }
    }
}
