//! `--script` and `--stdin`, and the input that is piped to a command without a flag.

use std::io::{self, Cursor, Read};
use std::path::Path;
use std::sync::Arc;

use encoding_rs::{Encoding, UTF_8};
use rsalt_diagnostic::Diagnostic;
use rsalt_value::{Args, Value};
use rsalt_wire::SENT_SCRIPT;

use super::exit::Failure;
use super::flags::{Flag, Takes};
use super::parser::CommandLine;
use super::spooled_input::{Limit, SpooledInput};
use super::stdin;
use crate::config::paths;
use crate::library::{Job, settings};
use crate::model::{Config, Input, Work};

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
    let path = if path == "-" { "/dev/stdin" } else { path };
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
            let deadline = settings::policy(config, &job)?.rollout.deadline;
            job.feed.stdin = stdin::read(config, &job.work, deadline).map_err(unread)?;
        }
        _ => {}
    }
    Ok(job)
}

fn no_command() -> String {
    "--stdin needs a command that has no stdin= of its own: -r, --script, or cmd.run and its kin"
        .into()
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
