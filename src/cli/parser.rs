//! Reads the command line into settings and words.

use std::ffi::OsString;

use clap::{Arg, ArgAction, ArgGroup, ArgMatches, Command};
use clap_complete::Shell;
use rsalt_value::{Dict, Value};

use super::exit::Failure;
use super::flags::{self, Flag, SECTIONS, TARGET, Takes};
use super::shortened;
use crate::model::Settings;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const WORDS: &str = "words";

const EXAMPLES: &str = "\
Examples:
  rsalt-ssh 'web*' test.ping
  rsalt-ssh '*' -r uptime --out grouped
  rsalt-ssh -N eu state.apply test=True
  rsalt-ssh '*' state.apply -b 10% --failhard

Exit codes: 0 all hosts ok, 20 some host was not, 1 bad config or roster, 2 no host matched,
3 drift, 64 bad usage, 73 output not written, 130 interrupted.";

/// The settings whose flags `rsalt-run` has too.
#[rustfmt::skip]
const RUNNER_SETTINGS: &[&str] = &[
    "jid", "ssh_async", "ssh_plan", "ssh_review", "ssh_apply_plan", "retry_jid", "retry_outcomes",
    "undo_jid", "ssh_force_undo", "ssh_dry_run", "ssh_deadline", "show_jid", "ssh_persist",
    "show_secrets", "no_progress", "ssh_stream", "ssh_note", "ssh_cluster",
    "config_dir", "saltfile", "bridge", "completions", "man", "version", "roster", "roster_file",
    "ssh_max_procs", "ssh_retries", "ssh_reattach_timeout", "output", "static", "output_indent",
    "output_file", "no_color", "force_color", "state_output", "state_verbose", "ssh_user",
    "ssh_priv", "ssh_askpass", "ssh_sudo", "ssh_ask_sudo_pass", "ignore_host_keys", "log_level",
];

const RUNNER_FLAGS: &[Flag] = &[flags::flag(
    "--strict",
    "strict",
    Takes::On,
    "Have tree.check fail on warnings too",
)];

#[rustfmt::skip]
const API_SETTINGS: [&str; 8] = [
    "config_dir", "completions", "man", "version", "log_level", "ssh_max_procs", "ssh_persist",
    "ssh_persist_max_age",
];

/// One of the commands that take their flags from [`SECTIONS`].
pub struct Program {
    pub name: &'static str,
    pub about: &'static str,
    pub usage: &'static str,
    pub words: &'static str,
    pub epilogue: String,
    /// `None` for all.
    pub settings: Option<&'static [&'static str]>,
    /// Those that no other command has. Their letters win.
    pub own: &'static [Flag],
}

impl Program {
    pub fn ssh() -> Self {
        Self {
            name: "rsalt-ssh",
            about: "Run Salt functions, states and shell commands on many hosts over SSH",
            usage: "rsalt-ssh [OPTIONS] TARGET FUNCTION [ARGUMENT]...\n       rsalt-ssh [OPTIONS] TARGET -r COMMAND\n       rsalt-ssh [OPTIONS] TARGET --script FILE [ARGUMENT]...\n       rsalt-ssh [OPTIONS] --apply-plan JID\n       rsalt-ssh [OPTIONS] --retry-failed JID\n       rsalt-ssh [OPTIONS] --undo JID [TARGET]",
            words: "The target, then a function and its arguments, or with -r a shell command",
            epilogue: EXAMPLES.to_owned(),
            settings: None,
            own: &[],
        }
    }

    pub fn runner(functions: String) -> Self {
        Self {
            name: "rsalt-run",
            about: "Run orchestrations, look at jobs, and check state trees",
            usage: "rsalt-run [OPTIONS] FUNCTION [ARGUMENT]...",
            words: "A function, then its values and `name=value` pairs",
            epilogue: functions,
            settings: Some(RUNNER_SETTINGS),
            own: RUNNER_FLAGS,
        }
    }

    pub fn api() -> Self {
        Self {
            name: "rsalt-api",
            about: "Serve salt-api's HTTP interface, and a web page of jobs",
            usage: "rsalt-api [OPTIONS]",
            words: "None are taken",
            epilogue: "It reads rest_cherrypy, netapi_enable_clients and external_auth from the master config.".to_owned(),
            settings: Some(&API_SETTINGS),
            own: &[],
        }
    }

    pub fn flags(&self) -> impl Iterator<Item = &'static Flag> {
        flags::all().filter(|flag| self.takes(flag)).chain(self.own)
    }

    pub fn short(&self, flag: &Flag) -> Option<char> {
        let is_rival = |own: &Flag| own.short() == flag.short() && own.names != flag.names;
        flag.short().filter(|_| !self.own.iter().any(is_rival))
    }

    fn takes(&self, flag: &Flag) -> bool {
        self.settings
            .is_none_or(|settings| settings.contains(&flag.setting))
    }
}

pub struct CommandLine {
    /// What the flags that were given set.
    pub flags: Dict,
    /// The target, the function and its arguments.
    pub words: Vec<String>,
    /// The flags that stand after the second of those words.
    pub late_flags: Vec<&'static Flag>,
    /// All of it, from the program's name on.
    pub typed: Vec<String>,
}

pub fn parse(
    program: &Program,
    arguments: impl IntoIterator<Item = OsString>,
) -> Result<CommandLine, Failure> {
    let arguments = Vec::from_iter(arguments);
    let matches = with_salts_short_forms(command(program), program, &arguments)
        .try_get_matches_from(&arguments)
        .map_err(Failure::Parser)?;
    let second_word = matches.indices_of(WORDS).and_then(|mut all| all.nth(1));
    let (settings, mut late_flags) = (Dict::new(), Vec::new());
    for flag in program.flags() {
        if let Some(value) = given(flag, &matches) {
            let place = matches.indices_of(flag.name()).and_then(Iterator::max);
            if second_word.is_some() && place > second_word {
                late_flags.push(flag);
            }
            let invalid = |kind| Failure::Usage(format!("--{} must be {kind}", flag.name()));
            settings.insert(
                flag.setting,
                Settings::check(flag.setting, value).map_err(invalid)?,
            );
        }
    }
    let words = matches
        .get_many::<String>(WORDS)
        .into_iter()
        .flatten()
        .cloned()
        .collect();
    Ok(CommandLine {
        flags: settings,
        words,
        late_flags,
        typed: arguments
            .iter()
            .map(|word| word.to_string_lossy().into())
            .collect(),
    })
}

fn with_salts_short_forms(mut command: Command, program: &Program, typed: &[OsString]) -> Command {
    for flag in program.flags() {
        for start in shortened::meaning(&Vec::from_iter(flag.longs()), typed) {
            command = command.mut_arg(flag.name(), |arg| arg.alias(start));
        }
    }
    // clap makes this flag itself, too late to be given an alias.
    match shortened::meaning(&["help"], typed).first() {
        Some(&start) => command.arg(Arg::new("h").long(start).hide(true).action(ArgAction::Help)),
        None => command,
    }
}

fn given(flag: &Flag, matches: &ArgMatches) -> Option<Value> {
    let id = flag.name();
    match flag.takes {
        Takes::On => matches.get_flag(id).then_some(true.into()),
        Takes::Off => matches.get_flag(id).then_some(false.into()),
        Takes::Choice(word) => matches.get_flag(id).then(|| word.into()),
        Takes::One(_) => matches
            .get_one::<String>(id)
            .map(|text| text.as_str().into()),
        Takes::Many(_) => matches
            .get_many::<String>(id)
            .map(|texts| texts.map(String::as_str).collect()),
    }
}

fn command(program: &Program) -> Command {
    let words = Arg::new(WORDS)
        .value_name("WORDS")
        .help(program.words)
        .action(ArgAction::Append)
        .allow_negative_numbers(true);
    let in_section = |(heading, flags): &(&'static str, &'static [Flag])| {
        let heading = Some(*heading).filter(|heading| *heading != "Options");
        flags
            .iter()
            .filter(|flag| program.takes(flag))
            .map(move |flag| argument(program, flag).help_heading(heading))
    };
    let target_kinds = flags::all()
        .filter(|flag| flag.setting == TARGET && program.takes(flag))
        .map(Flag::name);
    Command::new(program.name)
        .version(VERSION)
        .disable_version_flag(true)
        .about(program.about)
        .override_usage(program.usage)
        .after_help(program.epilogue.clone())
        // Both are habits of Python's optparse that scripts lean on.
        .infer_long_args(true)
        .args_override_self(true)
        .arg(words)
        .args(program.own.iter().map(|flag| argument(program, flag)))
        .args(SECTIONS.iter().flat_map(in_section))
        .group(ArgGroup::new(TARGET).args(target_kinds))
}

fn argument(program: &Program, flag: &'static Flag) -> Arg {
    let arg = Arg::new(flag.name())
        .long(flag.name())
        .short(program.short(flag))
        .aliases(flag.longs().skip(1))
        .help(flag.help);
    let hint = |value| match value {
        "FILE" => clap::ValueHint::FilePath,
        "DIR" => clap::ValueHint::DirPath,
        _ => clap::ValueHint::Other,
    };
    match flag.takes {
        Takes::One(value) => arg
            .value_name(value)
            .value_hint(hint(value))
            .allow_hyphen_values(true),
        Takes::Many(value) => arg.value_name(value).action(ArgAction::Append),
        _ => arg.action(ArgAction::SetTrue),
    }
}

/// The answer to a flag that asks about the program itself.
pub fn about_the_program(program: &Program, flags: &Dict) -> Result<Option<String>, Failure> {
    let name = program.name;
    let mut text = Vec::new();
    if let Some(shell) = flags.get_str("completions") {
        if let Some(script) = super::completion::script(&shell, name) {
            return Ok(Some(script));
        }
        let unknown =
            |_| Failure::Usage("--completions takes bash, zsh, fish, elvish or powershell".into());
        clap_complete::generate(
            shell.parse::<Shell>().map_err(unknown)?,
            &mut command(program),
            name,
            &mut text,
        );
    } else if flags.contains_key("man") {
        clap_mangen::Man::new(command(program))
            .render(&mut text)
            .map_err(|error| Failure::Output(error.to_string()))?;
    } else if flags.contains_key("versions_report") {
        let (system, cpu) = (std::env::consts::OS, std::env::consts::ARCH);
        return Ok(Some(format!("{name}: {VERSION}\nplatform: {system} {cpu}")));
    } else {
        return Ok(flags
            .contains_key("version")
            .then(|| format!("{name} {VERSION}")));
    }
    Ok(Some(String::from_utf8_lossy(&text).trim_end().to_owned()))
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_two_flags_clash() {
        super::command(&super::Program::ssh()).debug_assert();
        super::command(&super::Program::runner(String::new())).debug_assert();
        super::command(&super::Program::api()).debug_assert();
        super::command(&crate::cli::copy::program()).debug_assert();
    }

    #[test]
    fn every_switch_is_checked_in_files_too() {
        use super::Takes::{Off, On};
        let is_inert = |heading: &str| heading.starts_with("Accepted for");
        let sections = super::SECTIONS.iter().filter(|row| !is_inert(row.0));
        for flag in sections.flat_map(|row| row.1) {
            let is_typed_only = ["man", "version", "versions_report"].contains(&flag.setting);
            if matches!(flag.takes, On | Off) && !is_typed_only {
                assert!(
                    super::Settings::check(flag.setting, "ture".into()).is_err(),
                    "{}",
                    flag.setting
                );
            }
        }
    }
}
