//! The summary that ends a host's report.

use rsalt_value::float_repr;

use super::compress::CHANGES_KEY;
use super::state::State;
use crate::Style;
use crate::color::Color;

#[derive(Default)]
pub(super) struct Totals {
    succeeded: usize,
    failed: usize,
    pending: usize,
    pub changed: usize,
    pub warnings: usize,
    serial_ms: f64,
    longest_parallel_ms: f64,
}

impl Totals {
    pub fn count(&mut self, state: &State, changed: bool) {
        *match state.ended.result {
            Some(true) => &mut self.succeeded,
            Some(false) => &mut self.failed,
            None => &mut self.pending,
        } += state.count;
        if changed {
            let merged = state
                .ended
                .changes
                .get(CHANGES_KEY)
                .filter(|_| state.count > 1);
            self.changed += merged.and_then(|changes| changes.length()).unwrap_or(1);
        }
        if state.ended.is_parallel() {
            self.longest_parallel_ms = self.longest_parallel_ms.max(state.ended.milliseconds());
        } else {
            self.serial_ms += state.ended.milliseconds();
        }
    }

    pub fn write(&self, host: &str, style: &Style, body: &mut Vec<String>) {
        let largest = self
            .succeeded
            .max(self.failed)
            .max(self.pending)
            .max(self.warnings);
        let digits = if largest == 0 {
            0
        } else {
            largest.to_string().len()
        };
        let columns = "Succeeded: ".len() + digits;
        let rule = "-".repeat(columns);
        let row = |color, label: &str, count: String| {
            style.paint(
                color,
                &format!("{label}: {count:>0$}", columns - label.len() - 2),
            )
        };
        let good = self.succeeded + self.pending;
        let total = good + self.failed;
        let failure_color = if self.failed > 0 {
            Color::Red
        } else {
            Color::Cyan
        };

        body.push(style.paint(Color::Cyan, &format!("\nSummary for {host}\n{rule}")));
        body.push(row(Color::Green, "Succeeded", good.to_string()) + &self.change_counts(style));
        body.push(row(failure_color, "Failed", self.failed.to_string()));
        if style.flag("state_output_pct", false) && total > 0 {
            body.push(row(Color::Green, "Success %", percent(good, total)));
            body.push(row(failure_color, "Failure %", percent(self.failed, total)));
        }
        if self.warnings > 0 {
            body.push(row(Color::LightRed, "Warnings", self.warnings.to_string()));
        }
        body.push(style.paint(
            Color::Cyan,
            &format!("{rule}\nTotal states run: {total:>0$}", columns - 7),
        ));
        if style.flag("state_output_profile", true) {
            let (time, unit) = match self.serial_ms + self.longest_parallel_ms {
                time if time > 999.0 => (time / 1000.0, "s"),
                time => (time, "ms"),
            };
            body.push(style.paint(
                Color::Cyan,
                &format!("Total run time: {time:>0$.3} {unit}", columns - 5),
            ));
        }
    }

    fn change_counts(&self, style: &Style) -> String {
        let counts = [
            (Color::LightYellow, "unchanged", self.pending),
            (Color::Green, "changed", self.changed),
        ];
        let shown: Vec<_> = (counts.iter().filter(|(.., count)| *count > 0))
            .map(|(color, label, count)| style.paint(*color, &format!("{label}={count}")))
            .collect();
        if shown.is_empty() {
            String::new()
        } else {
            format!(" ({})", shown.join(", "))
        }
    }
}

fn percent(part: usize, whole: usize) -> String {
    let rounded = format!("{:.2}", part as f64 / whole as f64 * 100.0);
    rounded.parse().map_or(rounded.clone(), float_repr)
}
