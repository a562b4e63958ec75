//! `--out highstate`: the report of a state run.

mod compress;
mod state;
mod totals;

use rsalt_result::RunResult;
use rsalt_value::{Dict, Value, lines};

use self::state::State;
use self::totals::Totals;
use crate::color::Color;
use crate::{Style, nested};

/// `None` where some host's answer is not a state run, nor a list of errors, nor a message.
pub(crate) fn render(hosts: &Dict, style: &Style) -> Option<String> {
    let report =
        |(host, answer): (Value, Value)| Some(host_report(&host.to_string(), &answer, style)?.text);
    Some(
        hosts
            .iter()
            .map(report)
            .collect::<Option<Vec<_>>>()?
            .join("\n"),
    )
}

/// Harmless, coloured text, and whether it tells of a change.
struct Section {
    text: String,
    changed: bool,
}

fn host_report(host: &str, answer: &Value, style: &Style) -> Option<Section> {
    let mut body = Vec::new();
    let (color, changed) = match answer {
        Value::Str(_) | Value::Int(_) | Value::Bool(_) => {
            let text = answer.to_string();
            let (of_text, of_host) = match style.has_failed(host) {
                true => (Color::Red, Color::Red),
                false => (Color::Green, Color::Cyan),
            };
            body.extend(lines(&text).map(|line| style.paint(of_text, &format!("    {line}"))));
            (of_host, true)
        }
        Value::List(errors) => {
            body.push(format!(
                "    {}",
                style.paint(Color::LightRed, "Data failed to compile:")
            ));
            let entry = |error| style.paint(Color::LightRed, &format!("----------\n    {error}"));
            body.extend(errors.iter().map(entry));
            (Color::LightRed, false)
        }
        Value::Dict(states) => run_report(host, states, style, &mut body)?,
        _ => return None,
    };
    body.insert(0, style.paint(color, &format!("{host}:")));
    Some(Section {
        text: body.join("\n"),
        changed,
    })
}

/// Adds the states and their totals. Gives the host's colour, and whether anything changed.
fn run_report(
    host: &str,
    run: &Dict,
    style: &Style,
    body: &mut Vec<String>,
) -> Option<(Color, bool)> {
    let (states, count) = (RunResult::read_whole(run)?.states.into_iter(), 1);
    let mut states = Vec::from_iter(states.map(|(key, ended)| State { key, ended, count }));
    if style.flag("state_compress_ids", false) {
        states = compress::by_id(states);
    }
    states.sort_by_key(|state| state.ended.run_number);
    let hide_clean = style.flag("state_output_diff", false) || !style.flag("state_verbose", true);
    let mode = style
        .setting("state_output")
        .map(|mode| mode.to_string().to_lowercase());
    let mode = mode.as_deref().unwrap_or("full");

    let mut host_color = Color::Green;
    let mut totals = Totals::default();
    for mut state in states {
        let changes = changes(&state.ended.changes, style)?;
        totals.count(&state, changes.changed);
        let is_clean = state.ended.result == Some(true) && !changes.changed;
        if is_clean && hide_clean {
            continue;
        }
        let color = match state.ended.result {
            Some(true) if is_clean => Color::Green,
            Some(true) => Color::Cyan,
            Some(false) => Color::Red,
            None => Color::LightYellow,
        };
        if state.ended.result != Some(true) {
            host_color = color;
        }
        if mode.ends_with("_id") {
            state.key.name.clone_from(&state.key.id);
        }
        let is_terse = match mode.trim_end_matches("_id") {
            "terse" => true,
            "mixed" => state.ended.result != Some(false),
            "changes" => is_clean,
            "filter" if is_listed(&state, "state_output_terse", style) => true,
            "filter" if is_listed(&state, "state_output_exclude", style) => continue,
            _ => false,
        };
        if is_terse {
            body.push(state.terse(color, style));
        } else {
            totals.warnings += usize::from(state.ended.warnings().is_some());
            state.full(color, &changes.text, style, body);
        }
    }
    totals.write(host, style, body);
    Some((host_color, totals.changed > 0))
}

/// Whether a setting, a list or text with commas, names this state's result.
fn is_listed(state: &State, setting: &str, style: &Style) -> bool {
    let result = Value::from(state.ended.result).to_string();
    let names = style
        .setting(setting)
        .map(|names| names.to_vec().unwrap_or(vec![names]));
    names
        .iter()
        .flatten()
        .any(|names| names.to_string().split(',').any(|name| name == result))
}

fn changes(changes: &Value, style: &Style) -> Option<Section> {
    const INDENT: usize = 14;
    let mut section = Section {
        text: String::new(),
        changed: changes.is_truthy(),
    };
    let inner_runs = changes
        .get("ret")
        .filter(|_| changes.get("out") == Some("highstate".into()));
    match (changes, inner_runs) {
        _ if !section.changed => {}
        (_, Some(Value::Dict(hosts))) => {
            section.changed = false;
            for (host, answer) in hosts {
                let report = host_report(&host.to_string(), &answer, style)?;
                section
                    .text
                    .extend(lines(&report.text).map(|line| format!("\n{:INDENT$}{line}", "")));
                section.changed |= report.changed;
            }
        }
        (Value::Dict(_), _) => {
            section.text = format!("\n{}", nested::render(changes, INDENT, style))
        }
        _ => {
            section.text = format!(
                "Invalid Changes data: {}",
                style.clean(&changes.to_string())
            )
        }
    }
    Some(section)
}
