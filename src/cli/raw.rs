//! Refuses a raw command whose words may have been read as our flags.

use std::ffi::OsString;

use clap::error::ErrorKind;

use super::exit::Failure;
use super::flags::Flag;
use super::parser::{self, CommandLine, Program};

/// The settings that a raw command never reads.
const WITHOUT_MEANING: &[&str] = &[
    "bridge",
    "completions",
    "extra_filerefs",
    "hard_crash",
    "list_hosts",
    "man",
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

/// Reads the command line of `rsalt-ssh`. The `-h` of `-r df -h` is no request for help.
pub fn parse(program: &Program, typed: &[OsString]) -> Result<CommandLine, Failure> {
    let parsed = parser::parse(program, typed.to_vec());
    if !matches!(&parsed, Err(Failure::Parser(error)) if error.kind() == ErrorKind::DisplayHelp) {
        return parsed;
    }
    let start = |end: usize| parser::parse(program, typed[..end].to_vec()).ok();
    match (1..typed.len()).rev().find_map(start) {
        Some(mut line) if line.flags.contains_key("raw_shell") && line.words.len() > 1 => {
            line.typed =
                Vec::from_iter(typed.iter().map(|word| word.to_string_lossy().into_owned()));
            Err(Failure::Usage(unclear("-h/--help", &line)))
        }
        _ => parsed,
    }
}

pub fn check(line: &CommandLine) -> Result<(), Failure> {
    let command = line.words.get(1..).unwrap_or_default();
    let asks_for_sudo = |name| line.flags.contains_key(name);
    let is_doubtful = |flag: &&&Flag| {
        !matches!(flag.setting, "ssh_sudo" | "ssh_ask_sudo_pass")
            && (command.len() > 1
                || WITHOUT_MEANING.contains(&flag.setting)
                || (flag.setting == "raw_shell" && is_raw_before_the_command(line)))
    };
    let complaint = if let Some(flag) = line.late_flags.iter().find(is_doubtful) {
        unclear(&flag.names.replace(' ', "/"), line)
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

fn unclear(flag: &str, line: &CommandLine) -> String {
    let is_password = |word: &&String| {
        (word.starts_with("--pa") && *word != "--pause") || word.starts_with("--priv-")
    };
    let command = line.typed[start_of_command(line)..].iter();
    let command = Vec::from_iter(command.take_while(|word| !is_password(word)).cloned());
    format!(
        "{flag} stands after the start of the command, so it is unclear whose flag it is.\n  \
         If it is the command's, quote the command: -r {}\n  \
         If it is ours, put it before the command",
        quoted(&command),
    )
}

/// Then a later `-r` is the command's, as in `-r shutdown -r`.
fn is_raw_before_the_command(line: &CommandLine) -> bool {
    let before = line.typed[..start_of_command(line)]
        .iter()
        .map(OsString::from);
    parser::parse(&Program::ssh(), before).is_ok_and(|it| it.flags.contains_key("raw_shell"))
}

/// The place of the command's first word among all that was typed.
fn start_of_command(line: &CommandLine) -> usize {
    line.words.iter().take(2).fold(0, |start, word| {
        let place = line.typed.iter().skip(start + 1).position(|it| it == word);
        place.map_or(start, |place| start + 1 + place)
    })
}

fn quoted(words: &[String]) -> String {
    format!("'{}'", words.join(" ").replace('\'', r"'\''"))
}
