//! A plan for a pull request. Names and hosts' text stand only in code spans and fenced blocks.

use super::{
    advice_on_failures, all_hosts, call, hosts, lines_of, marks, next_step, one_line, some_hosts,
    title, totals, with_bodies,
};
use crate::model::{Plan, PlanNotice, PlannedChange};

impl Plan {
    /// The form that `rsalt-ssh --plan --out markdown` prints.
    pub fn to_markdown(&self) -> String {
        let (function, target) = (span(&call(self)), span(&self.target));
        let mut blocks = vec![
            format!("## Plan {}: {function} on {target}", span(&self.jid)),
            format!("**{}**", totals(self)),
        ];
        blocks.extend(
            with_bodies(&self.changes)
                .into_iter()
                .map(|it| change(it, "")),
        );
        blocks.extend(
            with_bodies(&self.failures)
                .into_iter()
                .map(|it| change(it, "Failed: ")),
        );
        blocks.extend(advice_on_failures(self));
        blocks.extend(self.errors.iter().map(|it| notice(it, "No plan")));
        blocks.extend(self.warnings.iter().map(|it| notice(it, "Warning")));
        if !self.unreachable.is_empty() {
            let item = |it: &PlanNotice| format!("\n- {}: {}", it.message, span(&all_hosts(it)));
            let items = String::from_iter(self.unreachable.iter().map(item));
            blocks.push(format!("### Unreachable\n{items}"));
        }
        blocks.extend(next_step(self).map(|(words, it)| format!("{words}: {}", span(&it))));
        blocks.join("\n\n")
    }
}

fn change((change, lines): (&PlannedChange, Vec<String>), label: &str) -> String {
    let heading = format!("### {label}{}", span(&title(change)));
    let mut blocks = vec![heading, on(&change.hosts)];
    blocks.extend(marks(change).iter().map(|mark| format!("**{mark}**")));
    blocks.extend((!lines.is_empty()).then(|| fenced("diff", &lines)));
    blocks.join("\n\n")
}

fn notice(notice: &PlanNotice, heading: &str) -> String {
    let text = fenced("text", &lines_of(&notice.message));
    format!("### {heading}\n\n{}\n\n{text}", on(&notice.hosts))
}

fn on(names: &[String]) -> String {
    format!("On {}: {}", hosts(names.len()), span(&some_hosts(names)))
}

fn span(text: &str) -> String {
    let text = one_line(text);
    match ticks_around(&text, 1) {
        tick if tick.len() == 1 => format!("`{text}`"),
        ticks => format!("{ticks} {text} {ticks}"),
    }
}

fn fenced(language: &str, lines: &[String]) -> String {
    let text = lines.join("\n");
    let fence = ticks_around(&text, 3);
    format!("{fence}{language}\n{text}\n{fence}")
}

/// More backticks than any run of them in the text, so that it cannot close them.
fn ticks_around(text: &str, least: usize) -> String {
    let longest = text.split(|letter| letter != '`').map(str::len).max();
    "`".repeat(least.max(longest.unwrap_or(0) + 1))
}
