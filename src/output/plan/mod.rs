//! A plan for people: what the terminal's form and Markdown have in common.

mod markdown;
mod text;

use std::fmt;

use rsalt_output::{Style, harmless};
use rsalt_result::{NoUndo, Unpredictable};
use rsalt_value::Dict;

pub use self::text::plan_as_text;
use super::grouped::fold;
use super::{hosts, some_of};
use crate::model::{Plan, PlanNotice, PlannedChange};

/// A longer list of a change's hosts is cut. JSON has them all.
const LONGEST_LIST: usize = 160;
const NAMES_SHOWN: usize = 8;
const FAILURES_ADVICE: &str = "A state that fails here may succeed after an earlier change. Those that require it would then run, and are not shown.";

/// The form that `rsalt-ssh --plan` prints, without colour.
impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&plan_as_text(self, &Style::new(Dict::new())))
    }
}

fn one_line(text: &str) -> String {
    harmless(text).replace(['\n', '\r'], " ")
}

fn lines_of(text: &str) -> Vec<String> {
    harmless(text).lines().map(one_line).collect()
}

fn call(plan: &Plan) -> String {
    let words = plan.arguments.iter().filter(|it| it.len() <= LONGEST_LIST);
    words.fold(plan.function.clone(), |call, word| format!("{call} {word}"))
}

fn title(change: &PlannedChange) -> String {
    let PlannedChange {
        function, id, name, ..
    } = change;
    let step = change.step.as_ref().map(|step| format!("[{step}] "));
    let step = step.unwrap_or_default();
    one_line(&match id == name {
        true => format!("{step}{function} {id}"),
        false => format!("{step}{function} {id} ({name})"),
    })
}

fn some_hosts(names: &[String]) -> String {
    one_line(&match fold(names) {
        folded if folded.len() <= LONGEST_LIST => folded,
        _ => some_of(names, NAMES_SHOWN),
    })
}

fn all_hosts(notice: &PlanNotice) -> String {
    one_line(&fold(&notice.hosts))
}

/// Each entry with its lines. Where a state's new file differs by host in a few lines, as by the
/// host's name, only its first entry has the whole text.
fn with_bodies(changes: &[PlannedChange]) -> Vec<(&PlannedChange, Vec<String>)> {
    let mut all = Vec::new();
    for entries in changes.chunk_by(|a, b| title(a) == title(b)) {
        let first = body(&entries[0]);
        for entry in &entries[1..] {
            let own = body(entry);
            all.push((entry, shortened(&first, &own).unwrap_or(own)));
        }
        all.insert(all.len() + 1 - entries.len(), (&entries[0], first));
    }
    all
}

fn shortened(first: &[String], own: &[String]) -> Option<Vec<String>> {
    let is_new_file = own.first()?.starts_with("  newfile:");
    let pairs = first.iter().zip(own).filter(|(theirs, own)| theirs != own);
    let mut lines = vec!["  As in its first entry, but for these lines:".to_owned()];
    lines.extend(pairs.map(|(_, own)| own.clone()));
    let is_shorter = lines.len() > 1 && lines.len() * 2 < own.len();
    (is_new_file && first.len() == own.len() && is_shorter).then_some(lines)
}

/// Only a diff's lines start with a sign.
fn body(change: &PlannedChange) -> Vec<String> {
    let indented = |text: &str| lines_of(text).into_iter().map(|line| format!("  {line}"));
    let mut lines = Vec::from_iter(indented(change.comment.as_deref().unwrap_or_default()));
    for detail in &change.details {
        let path = match detail.path.split_last() {
            Some((last, rest)) if last == "diff" && detail.is_diff => rest,
            _ => &detail.path[..],
        };
        let label = one_line(&path.join(": "));
        if detail.is_diff || detail.text.contains('\n') {
            lines.extend((!label.is_empty()).then(|| format!("  {label}:")));
            match detail.is_diff {
                true => lines.extend(lines_of(&detail.text)),
                false => lines.extend(indented(&detail.text).map(|line| format!("  {line}"))),
            }
        } else if detail.text.is_empty() {
            lines.push(format!("  {label}"));
        } else if label.is_empty() {
            lines.extend(indented(&detail.text));
        } else {
            lines.push(format!("  {label}: {}", one_line(&detail.text)));
        }
    }
    lines
}

/// In our words alone, since a host chooses what it sends for a mark.
fn marks(change: &PlannedChange) -> Vec<String> {
    let say = |what: &str, reason: Option<&str>| match reason {
        Some(reason) => format!("Cannot be {what}: {reason}"),
        None => format!("Cannot be {what}"),
    };
    let undone = (change.cannot_be_undone.as_deref())
        .map(|word| say("undone", NoUndo::parse(word).map(NoUndo::reason)));
    let predicted = (change.cannot_be_predicted.as_deref()).map(|word| {
        say(
            "predicted",
            Unpredictable::parse(word).map(Unpredictable::reason),
        )
    });
    undone.into_iter().chain(predicted).collect()
}

fn advice_on_failures(plan: &Plan) -> Option<String> {
    (!plan.failures.is_empty() && can_be_applied(plan)).then(|| FAILURES_ADVICE.to_owned())
}

fn can_be_applied(plan: &Plan) -> bool {
    !plan.changed.is_empty() && !crate::model::is_undo(&plan.function)
}

fn totals(plan: &Plan) -> String {
    let count = |notices: &[PlanNotice]| notices.iter().map(|it| it.hosts.len()).sum::<usize>();
    let failed = plan.failures.iter().flat_map(|it| &it.hosts);
    let failed = std::collections::HashSet::<&String>::from_iter(failed).len();
    let mut parts = vec![match plan.changes.len() {
        0 => "No changes".to_owned(),
        1 => format!("1 change on {}", hosts(plan.changed.len())),
        many => format!("{many} changes on {}", hosts(plan.changed.len())),
    }];
    for (number, what) in [
        (plan.unchanged.len(), "unchanged"),
        (failed, "with failed states"),
        (count(&plan.errors), "with no plan"),
        (count(&plan.unreachable), "unreachable"),
    ] {
        parts.extend((number > 0).then(|| format!("{} {what}", hosts(number))));
    }
    parts.join(", ") + "."
}

/// What to say, and the command that goes with it.
fn next_step(plan: &Plan) -> Option<(String, String)> {
    if let Some(job) = &plan.applied_by {
        let command = format!("rsalt-run jobs.report {job}");
        return Some(("It has been applied".to_owned(), command));
    }
    let time = plan.expires.get(..16).unwrap_or_default().replace('T', " ");
    let command = format!("rsalt-ssh --apply-plan {}", plan.jid);
    can_be_applied(plan).then(|| (format!("To apply it, before {time} UTC"), command))
}
