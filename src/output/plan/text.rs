//! A plan on a terminal. All that a host said is indented, so none of it can pass for our lines.

use rsalt_output::{Color, Style};

use super::{
    advice_on_failures, all_hosts, call, hosts, lines_of, marks, next_step, one_line, some_hosts,
    title, totals, with_bodies,
};
use crate::model::{Plan, PlanNotice, PlannedChange};

pub fn plan_as_text(plan: &Plan, style: &Style) -> String {
    let head = format!("Plan {}: {} on {}", plan.jid, call(plan), plan.target);
    let mut blocks = vec![style.paint(Color::White, &one_line(&head))];
    let changes = with_bodies(&plan.changes).into_iter();
    blocks.extend(changes.map(|it| change(it, "~", Color::LightYellow, style)));
    let failures = with_bodies(&plan.failures).into_iter();
    blocks.extend(failures.map(|it| change(it, "Failed:", Color::LightRed, style)));
    blocks.extend(advice_on_failures(plan));
    let errors = plan.errors.iter();
    blocks.extend(errors.map(|it| notice(it, "No plan for", Color::LightRed, style)));
    let warnings = plan.warnings.iter();
    blocks.extend(warnings.map(|it| notice(it, "Warning for", Color::LightYellow, style)));

    let mut end = Vec::new();
    for notice in &plan.unreachable {
        let label = style.paint(
            Color::LightRed,
            &format!("Unreachable ({}):", notice.message),
        );
        end.push(format!("{label} {}", all_hosts(notice)));
    }
    if !end.is_empty() {
        end.push(format!("To see why: rsalt-run jobs.report {}", plan.jid));
    }
    end.push(style.paint(Color::White, &totals(plan)));
    end.extend(next_step(plan).map(|(words, command)| format!("{words}: {command}")));
    blocks.push(end.join("\n"));
    blocks.join("\n\n")
}

fn change(
    (change, body): (&PlannedChange, Vec<String>),
    sign: &str,
    color: Color,
    style: &Style,
) -> String {
    let mut lines = vec![
        style.paint(color, &format!("{sign} {}", title(change))),
        format!(
            "  on {}: {}",
            hosts(change.hosts.len()),
            some_hosts(&change.hosts)
        ),
    ];
    let marks = marks(change).into_iter();
    lines.extend(marks.map(|it| style.paint(Color::LightRed, &format!("  ! {it}"))));
    for line in body {
        lines.push(match line.chars().next() {
            Some('+') => format!("    {}", style.paint(Color::Green, &line)),
            Some('-') => format!("    {}", style.paint(Color::Red, &line)),
            _ => format!("    {line}"),
        });
    }
    lines.join("\n")
}

fn notice(notice: &PlanNotice, label: &str, color: Color, style: &Style) -> String {
    let head = format!("{label} {}:", hosts(notice.hosts.len()));
    let mut text = format!(
        "{} {}",
        style.paint(color, &head),
        some_hosts(&notice.hosts)
    );
    for line in lines_of(&notice.message) {
        text += &format!("\n    {line}");
    }
    text
}
