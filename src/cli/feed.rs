//! `--script` and `--stdin`, and the input that is piped to a command without a flag.

use std::io::{self, Cursor, IsTerminal, Read};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use encoding_rs::{Encoding, UTF_8};
use rsalt_diagnostic::Diagnostic;
use rsalt_value::{Args, Value};
use rsalt_wire::SENT_SCRIPT;

use super::exit::Failure;
use super::flags::{Flag, Takes};
use super::parser::CommandLine;
use super::piped::{self, Stdin};
use super::spooled_input::{Limit, SpooledInput};
use crate::config::paths;
use crate::library::Job;
use crate::model::{Config, Input, Work, arguments_of};
use crate::output::StatusLine;
use crate::ssh::Terminal;

const SCRIPT: &str = "cmd.script";
const COMMANDS: [&str; 11] = [
    "cmd.exec_code",
    "cmd.exec_code_all",
    "cmd.retcode",
    "cmd.run",
    "cmd.run_all",
    "cmd.run_bg",
    "cmd.run_stderr",
    "cmd.run_stdout",
    "cmd.script",
    "cmd.script_retcode",
    "cmd.shell",
];
/// The flags that are ours even among a script's arguments.
const NEVER_A_SCRIPTS: [&str; 5] = [
    "output",
    "ssh_ask_sudo_pass",
    "ssh_stdin",
    "ssh_stream",
    "ssh_sudo",
];

const SHARED: &str =
    "the program that started this one may need it. To send it add --stdin, and else </dev/null";

const STDIN_LIMIT: Limit = Limit {
    bytes: 4 << 30,
    complaint: "it is over the limit of 4 GiB. Copy it with rsalt-cp",
};
const UNASKED_LIMIT: Limit = Limit {
    bytes: 64 << 20,
    complaint: "over 64 MiB is piped in. To send it add --stdin, and else </dev/null",
};
const SCRIPT_LIMIT: Limit = Limit {
    bytes: 256 << 20,
    complaint: "it is over the limit of 256 MiB. Copy it with rsalt-cp",
};

/// Refuses a flag that may have been meant for the script.
pub fn check_flags(line: &CommandLine) -> Result<(), Failure> {
    let has = |name| line.flags.contains_key(name);
    let goes_back = ["retry_jid", "undo_jid", "ssh_apply_plan"].map(has);
    if has("ssh_stdin") && goes_back[1..].contains(&true) {
        return Err(Failure::Usage(no_command()));
    }
    let Some(script) = line.flags.get_str("ssh_script") else {
        return Ok(());
    };
    if has("raw_shell") || goes_back.contains(&true) {
        return Err(Failure::Usage(
            "--script does not go with -r, --retry-failed, --undo or --apply-plan".into(),
        ));
    }
    let after = line.typed.iter().skip_while(|it| !it.starts_with("--scri"));
    let after = Vec::from_iter(after.take_while(|it| *it != "--"));
    if after.iter().any(|it| it.eq_ignore_ascii_case("test=true")) {
        return Err(Failure::Usage(format!(
            "a script has no dry run. If `test=True` is for the script: --script {script} -- ARGUMENTS"
        )));
    }
    let is_short_switch = |flag: &&Flag| {
        let short = flag.short().map(|letter| format!("-{letter}"));
        matches!(flag.takes, Takes::On) && short.is_some_and(|it| after.contains(&&it))
    };
    let late = line.late_flags.iter().copied();
    let mut doubtful = (late.filter(|flag| !NEVER_A_SCRIPTS.contains(&flag.setting)))
        .chain(super::flags::all().filter(is_short_switch));
    doubtful.next().map_or(Ok(()), |flag| {
        Err(Failure::Usage(format!(
            "{} stands among the script's arguments, so it is unclear whose flag it is.\n  \
             If it is the script's, put -- before them: --script {script} -- ARGUMENTS\n  \
             If it is ours, put it before --script",
            flag.names.replace(' ', "/")
        )))
    })
}

/// Its arguments stay text.
pub fn script_work(path: &str, arguments: &[String]) -> Work {
    let source = format!("{SENT_SCRIPT}{}", paths::absolute(path).display());
    let arguments = Value::from_iter(arguments.iter().map(String::as_str));
    Work::Call {
        function: SCRIPT.to_owned(),
        args: Args::new().arg(source).kwarg("args", arguments),
    }
}

/// Gives a job its script and its stdin. It blocks, and comes after any password is read.
pub fn fill(config: &Config, mut job: Job) -> Result<Job, Failure> {
    if let Some(path) = job.work.sent_script() {
        let script = read_script(Path::new(&path), &config.cachedir);
        let unread = |error| Diagnostic::error(format!("cannot run the script {path}: {error}"));
        job.feed.script = Some(script.map_err(unread)?);
    }
    let takes_input = match &job.work {
        Work::Raw { .. } => true,
        Work::Call { function, args } => {
            COMMANDS.contains(&function.as_str()) && !args.named.contains_key("stdin")
        }
        Work::Collect => false,
    };
    let was_fed = job.earlier.as_ref().map(|earlier| earlier.has_stdin);
    match (config.settings.ssh_stdin, takes_input, was_fed) {
        (true, false, _) => return Err(Failure::Usage(no_command())),
        (true, _, Some(false)) => {
            return Err(Failure::Usage(
                "--retry-failed repeats the job as it was, and it had no input".into(),
            ));
        }
        // A retry takes input only on demand, and is refused without it.
        (true, ..) | (_, true, None) => {
            let unread = |error| Diagnostic::error(format!("cannot send stdin: {error}"));
            job.feed.stdin = read_stdin(config, &job.work).map_err(unread)?;
        }
        _ => {}
    }
    Ok(job)
}

fn no_command() -> String {
    "--stdin needs a command that has no stdin= of its own: -r, --script, or cmd.run and its kin"
        .into()
}

fn read_stdin(config: &Config, work: &Work) -> io::Result<Option<Arc<dyn Input>>> {
    let settings = &config.settings;
    let is_raw = matches!(work, Work::Raw { .. });
    if !settings.ssh_stdin {
        let held_passwords = settings.ssh_askpass || settings.ssh_ask_sudo_pass;
        match piped::stdin() {
            _ if held_passwords && Terminal::open().is_none() => return Ok(None),
            Stdin::Ours => {}
            Stdin::Empty => return Ok(None),
            Stdin::Shared if saves_its_input(work) => return Err(io::Error::other(SHARED)),
            Stdin::Shared => {
                log::warn!("stdin is not sent: {SHARED}");
                return Ok(None);
            }
        }
    }
    // As with ssh, a command that reads nothing does not wait for the pipe's end.
    let is_read_on_demand = is_raw && !settings.ssh_stdin && !settings.ssh_async;
    let limit = match settings.ssh_stdin || is_read_on_demand {
        true => STDIN_LIMIT,
        false => UNASKED_LIMIT,
    };
    if piped::file_len().is_some_and(|len| len > limit.bytes) {
        return Err(io::Error::other(limit.complaint));
    }
    let input = SpooledInput::new(io::stdin(), limit, &config.cachedir);
    if !is_read_on_demand {
        if io::stdin().is_terminal() {
            StatusLine::say("Type the input, and end it with Ctrl-D.");
        } else if io::stderr().is_terminal() && !piped::is_ready_within(Duration::from_secs(1)) {
            StatusLine::say("Waiting for the end of stdin.");
        }
        input.read_to_end()?;
    } else if piped::is_ready_within(Duration::ZERO) {
        // A short text is then masked once for the job, and not for each host.
        input.read_once()?;
    }
    Ok(Some(input))
}

/// Whether the command plainly writes its input to a file, which no input would leave empty.
fn saves_its_input(work: &Work) -> bool {
    let args = arguments_of(work);
    let command = args.positional.first().or(args.named.get("cmd"));
    let command = command.and_then(Value::as_str).unwrap_or_default();
    let saves = |part: &str| {
        let part = part.trim_start().trim_start_matches("sudo ");
        let is_cat = (part.strip_prefix("cat")).is_some_and(|it| it.trim_start().starts_with('>'));
        is_cat || part.starts_with("tee ")
    };
    !command.contains('<') && command.split([';', '&', '\n']).any(saves)
}

fn read_script(path: &Path, cachedir: &Path) -> io::Result<Arc<dyn Input>> {
    let mut bytes = Vec::new();
    let file = std::fs::File::open(path)?;
    file.take(SCRIPT_LIMIT.bytes + 1).read_to_end(&mut bytes)?;
    let script = SpooledInput::new(Cursor::new(as_unix_text(bytes)?), SCRIPT_LIMIT, cachedir);
    script.read_to_end()?;
    Ok(script)
}

/// Undoes what an editor on Windows does. A program, or a script with an archive in it, stays as it is.
fn as_unix_text(mut bytes: Vec<u8>) -> io::Result<Vec<u8>> {
    let unclear = || io::Error::other("it is neither UTF-8 nor UTF-16 with a byte order mark");
    match Encoding::for_bom(&bytes) {
        Some((encoding, len)) if encoding == UTF_8 => drop(bytes.drain(..len)),
        Some((encoding, len)) => {
            let text = encoding.decode_without_bom_handling_and_without_replacement(&bytes[len..]);
            bytes = text.ok_or_else(unclear)?.into_owned().into_bytes();
        }
        None => {}
    }
    if bytes.trim_ascii().is_empty() {
        return Err(io::Error::other("it is empty"));
    } else if bytes.iter().take(2).any(|byte| *byte == 0) {
        return Err(unclear());
    } else if bytes.contains(&0) {
        return Ok(bytes);
    }
    let end = if bytes.contains(&b'\n') { b'\n' } else { b'\r' };
    let lines = bytes.split(|byte| *byte == end);
    let lines = lines.map(|line| line.strip_suffix(b"\r").unwrap_or(line));
    Ok(Vec::from_iter(lines).join(&b'\n'))
}
