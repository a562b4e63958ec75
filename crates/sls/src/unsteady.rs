//! Tells the renders that use the clock or chance, and so may never give the same text again.

use rsalt_value::{Args, Value};

const TIME: &str = "the time";
const CHANCE: &str = "a random number";

const CLOCKS: [&str; 5] = [
    "status.time",
    "status.uptime",
    "system.get_system_date",
    "system.get_system_date_time",
    "system.get_system_time",
];

/// The warning for a plan's reviewer, if this call of a function or filter needs one.
pub fn warning_for_call(renderer: &str, name: &str, args: &Args) -> Option<String> {
    let lacks = |place, key| args.get(place, key).is_none_or(Value::is_none);
    let date = args.get(0, "date").and_then(Value::as_str);
    let is_relative = matches!(date, Some("now" | "today" | "yesterday" | "tomorrow"));
    let uses = match name {
        "strftime" | "date_format" if lacks(0, "date") || is_relative => TIME,
        _ if CLOCKS.contains(&name) => TIME,
        "gen_mac" | "random_str" | "random.get_str" => CHANCE,
        "random.rand_int" | "random.sample" | "random_sample" if lacks(2, "seed") => CHANCE,
        "random.shuffle" | "random_shuffle" if lacks(1, "seed") => CHANCE,
        _ => return None,
    };
    Some(warning(renderer, uses, name))
}

/// The same for Jinja's own `random` filter, which makes no call.
pub fn warning_for_text(renderer: &str, template: &str) -> Option<String> {
    let is_random = |filter: &str| {
        let rest = filter.trim_start().strip_prefix("random");
        rest.is_some_and(|it| !it.starts_with(|c: char| c.is_alphanumeric() || c == '_'))
    };
    let has_it = template.split('|').skip(1).any(is_random);
    has_it.then(|| warning(renderer, CHANCE, "random"))
}

fn warning(renderer: &str, uses: &str, name: &str) -> String {
    format!(
        "{renderer} uses {uses} ({name}). If a state comes out differently later, the plan is refused there"
    )
}
