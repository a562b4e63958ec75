//! The answer of `cluster.status`, for a person.

use rsalt_value::Value;

use super::history::{age, items, one_line, text};

pub fn cluster_as_text(answer: &Value) -> String {
    let ago = |of: &Value, key| (of.get(key).and_then(|it| it.as_i64())).map_or("-".into(), age);
    let or = |text: String, otherwise: &str| match text.is_empty() {
        true => otherwise.to_owned(),
        false => text,
    };
    let workers = items(answer, "workers").into_iter().map(|it| {
        let zones = Vec::from_iter(items(&it, "zones").iter().map(Value::to_string));
        [
            text(&it, "name"),
            text(&it, "state").replace('-', " "),
            or(zones.join(","), "-"),
            format!("{}/{}", text(&it, "running"), text(&it, "capacity")),
            text(&it, "leads"),
            text(&it, "version"),
            ago(&it, "silent_seconds"),
        ]
    });
    let zones = items(answer, "zones").into_iter().map(|it| {
        [
            or(text(&it, "zone"), "(none)"),
            text(&it, "workers"),
            text(&it, "running"),
            text(&it, "waiting"),
            ago(&it, "longest_wait_seconds"),
        ]
    });
    let jobs = items(answer, "jobs").into_iter().map(|it| {
        [
            text(&it, "jid"),
            or(text(&it, "lead"), "(waiting)"),
            ago(&it, "age_seconds"),
        ]
    });
    let problems = items(answer, "problems").into_iter();
    let problems = problems.map(|it| format!("problem: {}", one_line(&it.to_string())));
    let parts = [
        table(
            [
                "WORKER", "STATE", "ZONES", "HOSTS", "LEADS", "VERSION", "SEEN",
            ],
            workers,
        ),
        table(["ZONE", "WORKERS", "RUNNING", "WAITING", "SINCE"], zones),
        table(["JOB", "LEAD", "STARTED"], jobs),
        or(Vec::from_iter(problems).join("\n"), "No problems."),
    ];
    Vec::from_iter(parts.into_iter().filter(|it| !it.is_empty())).join("\n\n")
}

/// Empty if it has no rows.
fn table<const N: usize>(head: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let mut rows = Vec::from_iter(rows.map(|row| row.map(|cell| one_line(&cell))));
    if !rows.is_empty() {
        rows.insert(0, head.map(str::to_owned));
    }
    let widths: [usize; N] = std::array::from_fn(|column| {
        (rows.iter().map(|row| row[column].chars().count()).max()).unwrap_or(0)
    });
    let line = |row: &[String; N]| {
        let cells = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| format!("{cell:width$}"));
        Vec::from_iter(cells).join("  ").trim_end().to_owned()
    };
    Vec::from_iter(rows.iter().map(line)).join("\n")
}
