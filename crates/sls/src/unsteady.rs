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

const PROGRAMS: [(&str, &str); 8] = [
    (TIME, "date"),
    (TIME, "hwclock"),
    (TIME, "uptime"),
    (CHANCE, "mcookie"),
    (CHANCE, "mktemp"),
    (CHANCE, "pwgen"),
    (CHANCE, "shuf"),
    (CHANCE, "uuidgen"),
];
const SOURCES_OF_CHANCE: [&str; 5] = [
    "$RANDOM",
    "${RANDOM",
    "/dev/random",
    "/dev/urandom",
    "/proc/sys/kernel/random/uuid",
];
/// These run the program that follows them.
const LAUNCHERS: [&str; 6] = ["bash", "busybox", "env", "exec", "sh", "sudo"];

/// The warning for a plan's reviewer, if this call of a function or filter needs one.
pub fn warning_for_call(renderer: &str, name: &str, args: &Args) -> Option<String> {
    let lacks = |place, key| args.get(place, key).is_none_or(Value::is_none);
    let date = args.get(0, "date").and_then(Value::as_str);
    let is_relative = matches!(date, Some("now" | "today" | "yesterday" | "tomorrow"));
    let uses = match name {
        "strftime" | "date_format" if lacks(0, "date") || is_relative => TIME,
        _ if CLOCKS.contains(&name) => TIME,
        _ if name.starts_with("cmd.") => {
            let command = args.get(0, "cmd")?;
            let words = command.to_vec().unwrap_or_else(|| vec![command.clone()]);
            let words = Vec::from_iter(words.iter().map(Value::to_string));
            let (uses, tool) = in_command(&words.join(" "))?;
            return Some(warning(renderer, uses, &format!("{tool}, in {name}")));
        }
        "shadow.gen_password" if lacks(1, "crypt_salt") => CHANCE,
        "gen_mac" | "random_str" | "random_hash" | "rand_str" | "random.get_str" => CHANCE,
        "random.rand_int" | "random.sample" | "random_sample" if lacks(2, "seed") => CHANCE,
        "random.shuffle" | "random_shuffle" if lacks(1, "seed") => CHANCE,
        _ => return None,
    };
    Some(warning(renderer, uses, name))
}

/// What a shell command uses, and by which name. That is one of ours, so it holds no secret.
fn in_command(text: &str) -> Option<(&'static str, &'static str)> {
    if let Some(source) = SOURCES_OF_CHANCE.into_iter().find(|it| text.contains(*it)) {
        return Some((CHANCE, source));
    }
    let starts_a_command = |letter: char| ";|&()`\n".contains(letter);
    text.split(starts_a_command).find_map(|command| {
        let is_lead_in = |word: &&str| {
            word.contains('=') || word.starts_with('-') || LAUNCHERS.contains(&program(word))
        };
        let mut words = command.split_whitespace().skip_while(is_lead_in);
        let (first, rest) = (program(words.next()?), Vec::from_iter(words));
        let has = |start: &str| rest.iter().any(|it| it.starts_with(start));
        match (first, rest.first().copied()) {
            // The time of a file, or a given one.
            ("date", _) if has("-r") || has("--reference") || command.contains('@') => None,
            ("openssl", Some("passwd")) if has("-salt") => None,
            ("openssl", Some("rand" | "passwd" | "genrsa" | "genpkey")) => {
                Some((CHANCE, "openssl"))
            }
            ("wg", Some("genkey" | "genpsk")) => Some((CHANCE, "wg")),
            _ => PROGRAMS.into_iter().find(|(_, name)| *name == first),
        }
    })
}

fn program(word: &str) -> &str {
    let word = word.trim_matches(['"', '\'']);
    word.rsplit('/').next().unwrap_or(word)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_is_judged_by_its_programs_and_not_by_its_words() {
        for (command, found) in [
            ("date", Some("date")),
            ("TZ=UTC /bin/date +%s", Some("date")),
            ("echo v$(date +%F)", Some("date")),
            ("sh -c 'date'", Some("date")),
            ("openssl rand -hex 8", Some("openssl")),
            ("head -c8 /dev/urandom | base64", Some("/dev/urandom")),
            ("date -d @0", None),
            ("date -r /etc/passwd", None),
            ("apt-get update", None),
            ("grep date /etc/app.conf", None),
            ("openssl passwd -6 -salt a b", None),
        ] {
            assert_eq!(in_command(command).map(|it| it.1), found, "{command}");
        }
    }
}
