//! One state's entry in a report.

use rsalt_result::{StateKey, StateResult};
use rsalt_value::Value;

use crate::Style;
use crate::color::Color;
use crate::text::wrap;

/// What stands before the second line of a field.
const MARGIN: &str = "\n              ";

pub(super) struct State {
    pub key: StateKey,
    pub ended: StateResult,
    /// How many states this entry stands for.
    pub count: usize,
}

impl State {
    /// The start time and the duration, where they are known and wanted.
    fn timing(&self, style: &Style) -> Option<(&str, String)> {
        let started = self.ended.start_time.as_deref();
        let started = started.filter(|_| style.flag("state_output_profile", true))?;
        let duration = self.ended.duration.as_ref().map(Value::to_string);
        Some((started, duration.unwrap_or_default()))
    }

    pub fn full(&self, color: Color, changes: &str, style: &Style, body: &mut Vec<String>) {
        body.push(style.paint(color, "----------"));
        let mut field = |label: &str, text: &str| {
            body.push(format!(
                "    {}",
                style.paint(color, &format!("{label:>8}: {text}"))
            ));
        };
        let key = &self.key;
        field("ID", &key.id);
        field("Function", &format!("{}.{}", key.module, key.function));
        if key.name != key.id {
            field("Name", &key.name);
        }
        field("Result", &Value::from(self.ended.result).to_string());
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
        if let Some(warnings) = &self.ended.warnings() {
            let text = wrap(warnings, 80 - (MARGIN.len() - 1)).join(MARGIN);
            let text = format!(" Warnings: {}", text.trim_start());
            body.push(format!("   {}", style.paint(Color::LightRed, &text)));
        }
    }

    fn comment(&self) -> String {
        let mut comment = self.ended.comment.trim().replace('\n', MARGIN);
        match self.ended.extra.get("data") {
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
        let (module, function, name) = (&self.key.module, &self.key.function, &self.key.name);
        let verdict = match self.ended.result {
            Some(true) if self.ended.changed() => "Changed",
            Some(true) => "Clean",
            Some(false) => "Failed",
            None => "Differs",
        };
        let warn = |warnings| style.paint(Color::LightRed, &format!("Warnings:\n{warnings}"));
        let warnings = self.ended.warnings().map(warn);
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
