//! `jobs.list_jobs --out table`: a line for each job, with its outcome.

use std::collections::HashSet;

use rsalt_output::harmless;
use rsalt_value::Value;
use rsalt_wire::Jid;

use crate::jobs::status::Overview;
use crate::jobs::{Store, StoreError, is_dry_run};
use crate::model::{HostStatus, JobSpec, PlanRole};

const HEADINGS: [&str; 7] = [
    "JID",
    "STARTED (UTC)",
    "USER",
    "TARGET",
    "FUNCTION",
    "OUTCOME",
    "HOSTS",
];
/// In letters, for a target or a call.
const WIDEST: usize = 40;

type Row = [String; HEADINGS.len()];

/// `listed` is Salt's answer: entries under their jids, or a list of entries that each have one.
pub fn render(store: &Store, listed: &Value) -> Result<String, StoreError> {
    let jids = match listed {
        Value::Dict(by_jid) => by_jid.keys(),
        list => (list.to_vec().into_iter().flatten())
            .filter_map(|entry| entry.get("JID"))
            .collect(),
    };
    let jids = jids.iter().filter_map(|jid| jid.as_str()?.parse().ok());
    let jids: Vec<Jid> = jids.collect();
    let all = HashSet::from_iter(&jids);
    let mut rows = vec![HEADINGS.map(str::to_owned)];
    for jid in &jids {
        let job = match store.job(jid) {
            // It has just been pruned.
            Err(StoreError::Unknown(_)) => continue,
            job => job?,
        };
        if !(job.provenance.parent.as_ref()).is_some_and(|parent| all.contains(&parent.jid)) {
            add_with_children(store, job, 0, &all, &mut rows)?;
        }
    }
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths = Vec::from_iter((0..HEADINGS.len()).filter_map(width));
    let line = |row: &Row| {
        let cells = row.iter().zip(&widths);
        let padded = String::from_iter(cells.map(|(cell, &width)| format!("{cell:<width$}  ")));
        padded.trim_end().to_owned()
    };
    Ok(Vec::from_iter(rows.iter().map(line)).join("\n"))
}

fn add_with_children(
    store: &Store,
    job: JobSpec,
    depth: usize,
    listed: &HashSet<&Jid>,
    rows: &mut Vec<Row>,
) -> Result<(), StoreError> {
    let children = store.children(&job.jid)?;
    rows.push(row(&Overview::of(store, job)?, depth));
    (children.into_iter())
        .filter(|child| listed.contains(&child.jid))
        .try_for_each(|child| add_with_children(store, child, depth + 1, listed, rows))
}

fn row(overview: &Overview, depth: usize) -> Row {
    let Overview { job, state, .. } = overview;
    let mut call = vec![job.call.function.clone()];
    call.extend(job.call.positional.iter().map(|it| it.shown().to_string()));
    call.extend((job.call.named.iter()).map(|(name, it)| format!("{name}={}", it.shown())));
    let is_dry = is_dry_run(job);
    let kind = match job.provenance.plan {
        Some(PlanRole::Makes) => " (plan)",
        _ if is_dry => " (dry run)",
        _ => "",
    };
    let counts = overview.counts.iter().map(|(status, count)| match status {
        HostStatus::Changed if is_dry => format!("{count} would change"),
        _ => format!("{count} {}", status.as_str()),
    });
    [
        "  ".repeat(depth) + job.jid.as_str(),
        job.started.strftime("%Y-%m-%d %H:%M:%S").to_string(),
        cell(&job.user),
        cell(&job.target),
        cell(&call.join(" ")),
        state.as_str().to_owned() + kind,
        Vec::from_iter(counts).join(", "),
    ]
}

fn cell(text: &str) -> String {
    let line = harmless(text).replace(char::is_whitespace, " ");
    match line.chars().count() > WIDEST {
        true => line.chars().take(WIDEST - 1).chain(['…']).collect(),
        false => line,
    }
}
