//! Refuses a raw command whose words may have been read as our flags.

use super::exit::Failure;
use super::flags::Flag;
use super::parser::CommandLine;

/// The settings that a raw command never reads.
const WITHOUT_MEANING: &[&str] = &[
    "bridge",
    "extra_filerefs",
    "hard_crash",
    "min_extra_mods",
    "no_parse",
    "python2_bin",
    "python3_bin",
    "rand_thin_dir",
    "refresh_cache",
    "regen_thin",
    "relenv",
    "ssh_reattach_timeout",
    "ssh_run_pre_flight",
    "ssh_wipe",
    "state_output",
    "state_verbose",
    "thin_exclude_saltexts",
    "thin_extra_mods",
    "version",
    "versions_report",
];

pub fn check(line: &CommandLine) -> Result<(), Failure> {
    let command = line.words.get(1..).unwrap_or_default();
    let asks_for_sudo = |name| line.flags.contains_key(name);
    let is_doubtful = |flag: &&&Flag| {
        !matches!(flag.setting, "ssh_sudo" | "ssh_ask_sudo_pass")
            && (command.len() > 1 || WITHOUT_MEANING.contains(&flag.setting))
    };
    let complaint = if let Some(flag) = line.late_flags.iter().find(is_doubtful) {
        format!(
            "{} stands after the start of the command, so it is unclear whose flag it is.\n  \
             If it is the command's, quote the command: -r {}\n  \
             If it is ours, put it before the command",
            flag.names.replace(' ', "/"),
            quoted(&as_typed(line)),
        )
    } else if ["ssh_sudo", "ssh_ask_sudo_pass"]
        .into_iter()
        .any(asks_for_sudo)
    {
        format!(
            "a raw command runs as the login user, never through sudo. \
             Instead of -r, use: --sudo cmd.run {}",
            quoted(command)
        )
    } else if command
        .iter()
        .skip(1)
        .any(|word| word.eq_ignore_ascii_case("test=true"))
    {
        format!(
            "a raw command has no dry run. If `test=True` is part of it, quote it: -r {}",
            quoted(command)
        )
    } else {
        return Ok(());
    };
    Err(Failure::Usage(complaint))
}

/// The command line from the command's first word on, up to a password of ours.
fn as_typed(line: &CommandLine) -> Vec<String> {
    let mut rest = line.typed.as_slice();
    for word in line.words.iter().take(2) {
        let place = rest.iter().skip(1).position(|typed| typed == word);
        rest = place.map_or(rest, |place| &rest[place + 1..]);
    }
    let is_password = |word: &&String| word.starts_with("--pa") || word.starts_with("--priv-");
    rest.iter()
        .take_while(|word| !is_password(word))
        .cloned()
        .collect()
}

fn quoted(words: &[String]) -> String {
    format!("'{}'", words.join(" ").replace('\'', r"'\''"))
}
