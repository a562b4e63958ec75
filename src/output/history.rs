//! The answers of `jobs.changes` and `fleet.status`, for a person.

use rsalt_value::Value;

use super::words;

const STATES_NAMED: usize = 10;
const FINDINGS: [(&str, &str); 4] = [
    ("failed", "failed"),
    ("drifted", "the host moved"),
    ("pending", "the tree moved"),
    ("every_run", "changes on every run"),
];

/// Oldest first, so that the newest stays on the screen.
pub fn changes_as_text(answer: &Value) -> String {
    let (mut lines, mut heading_of) = (Vec::new(), None);
    if let Some(next) = answer.get("next").filter(Value::is_truthy) {
        lines.push(format!(
            "There are older changes: raise limit=, or add before={next}"
        ));
    }
    for change in items(answer, "changes").iter().rev() {
        let job = change.get("job").unwrap_or_default();
        let visit = Some((text(change, "host"), text(&job, "jid")));
        if visit != heading_of {
            heading_of = visit;
            lines.extend((!lines.is_empty()).then(String::new));
            lines.extend(heading(change, &job));
        }
        let state = state_line(&change.get("state").unwrap_or_default());
        lines.push(match text(change, "result").as_str() {
            "changed" => format!("  {state}"),
            result => format!("  {state}  [{result}]"),
        });
        lines.extend((text(change, "diff").lines()).map(|line| format!("      {line}")));
    }
    match lines.is_empty() {
        true => "No change fits.".to_owned(),
        false => lines.join("\n"),
    }
}

fn heading(change: &Value, job: &Value) -> Vec<String> {
    let (user, person) = (text(job, "user"), text(job, "person"));
    let sudo = if user == person { "" } else { " (sudo)" };
    let (time, host) = (text(change, "time"), text(change, "host"));
    let call = match text(job, "kind").as_str() {
        "command" => "raw command".to_owned(),
        _ => format!("{} {}", text(job, "function"), text(job, "arguments")),
    };
    let mut facts = format!("  job {}", text(job, "jid"));
    if let Some(orchestration) = job.get("orchestration").filter(Value::is_truthy) {
        facts += &format!(" of orchestration {orchestration}");
    }
    if let Some(commit) = job.get("commit").filter(Value::is_truthy) {
        let is_dirty = job.get("dirty").is_some_and(|it| it.is_truthy());
        let dirty = if is_dirty { " (dirty)" } else { "" };
        facts += &format!(", commit {:.12}{dirty}", commit.to_string());
    }
    let first = format!("{time}  {host}  {person}{sudo}  {}", one_line(&call));
    let note = job.get("note").filter(Value::is_truthy);
    let note = note.map(|note| format!("  note: {}", one_line(&note.to_string())));
    [first, facts].into_iter().chain(note).collect()
}

pub fn fleet_as_text(answer: &Value) -> String {
    let hosts = items(answer, "hosts");
    let widths = hosts.iter().map(|host| text(host, "host").chars().count());
    let (width, mut lines) = (widths.max().unwrap_or(0), Vec::new());
    for host in &hosts {
        let (id, status) = (text(host, "host"), text(host, "status").replace('-', " "));
        let seconds = host.get("age_seconds").and_then(|it| it.as_i64());
        let age = seconds.map(age).unwrap_or_default();
        let scope = one_line(&text(host, "scope"));
        let line = format!("{id:width$}  {status:13}  {age:>10}  {scope}");
        lines.push(line.trim_end().to_owned());
        lines.extend((text(host, "why").lines()).map(|line| format!("    {line}")));
        for (kind, label) in FINDINGS {
            let states = items(host, kind);
            let named = states.iter().take(STATES_NAMED);
            lines.extend(named.map(|state| format!("    {label}: {}", state_line(state))));
            let count = host.get("counts").and_then(|it| it.get(kind)?.as_i64());
            let more = count.unwrap_or(0) - STATES_NAMED as i64;
            lines.extend((more > 0).then(|| format!("    {label}: {more} more")));
        }
    }
    let counts = answer.get("counts").and_then(|it| it.as_dict().cloned());
    let (mut total, mut parts) = (0, Vec::new());
    for (status, count) in counts.into_iter().flatten().filter(|it| it.1.is_truthy()) {
        total += usize::try_from(count.as_i64().unwrap_or(0)).unwrap_or(0);
        parts.push(format!("{count} {}", status.to_string().replace('-', " ")));
    }
    lines.extend((!lines.is_empty()).then(String::new));
    lines.push(match total {
        0 => "No host of the roster fits.".to_owned(),
        _ => format!("{}: {}", words::hosts(total), parts.join(", ")),
    });
    lines.join("\n")
}

fn state_line(state: &Value) -> String {
    let [function, id, name] = ["function", "id", "name"].map(|key| text(state, key));
    one_line(&match id.is_empty() || id == name {
        true => format!("{function} {name}"),
        false => format!("{function} {name} ({id})"),
    })
}

pub(super) fn age(seconds: i64) -> String {
    match seconds {
        ..120 => format!("{seconds} s ago"),
        120..7200 => format!("{} min ago", seconds / 60),
        7200..172_800 => format!("{} h ago", seconds / 3600),
        _ => format!("{} d ago", seconds / 86_400),
    }
}

/// A name of several lines must not pass for further entries.
pub(super) fn one_line(text: &str) -> String {
    text.trim_end().replace('\n', "\\n")
}

pub(super) fn text(of: &Value, key: &str) -> String {
    let value = of.get(key).filter(|it| !it.is_none());
    value.map(|it| it.to_string()).unwrap_or_default()
}

pub(super) fn items(of: &Value, key: &str) -> Vec<Value> {
    (of.get(key).and_then(|it| it.to_vec())).unwrap_or_default()
}
