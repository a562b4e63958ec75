//! What a command gets of our stdin, and how long we wait for it.

use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rsalt_value::Value;
use rsalt_wire::INPUT_PIECE;

use super::piped::{self, Stdin};
use super::spooled_input::{Limit, SpooledInput};
use crate::config::as_flag;
use crate::model::{Config, Input, Work, arguments_of};
use crate::output::StatusLine;
use crate::ssh::Terminal;

const LIMIT: Limit = Limit {
    bytes: 4 << 30,
    complaint: "it is over the limit of 4 GiB. Copy it with rsalt-cp",
};
const SHARED: &str =
    "the program that started this one may need it. To send it add --stdin, and else </dev/null";
const OPEN: &str = "a job in the background needs all its input first. \
    To wait for its end add --stdin, and else </dev/null";
/// A pipe that ends in this time is whole on the host before the command starts.
const SHORT_PIPE: Duration = Duration::from_millis(250);
/// How long a caller that holds the other end may take to write.
const FIRST_WRITE: Duration = Duration::from_millis(100);
const FIRST_WRITE_TO_A_READER: Duration = Duration::from_secs(2);
/// Programs that are commonly fed.
const READERS: &str = "base64 bash cat chpasswd cpio dd gunzip gzip mariadb mysql patch perl \
    pg_restore psql python3 read sh sha256sum sqlite3 tar tee wc xargs xz zcat zstd";

/// What a command's words tell of its need for input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Need {
    Unlikely,
    Likely,
    /// It would write an empty file.
    Saves,
}

/// It blocks.
pub fn read(
    config: &Config,
    work: &Work,
    deadline: Option<Duration>,
) -> io::Result<Option<Arc<dyn Input>>> {
    let settings = &config.settings;
    if !settings.ssh_stdin && !is_for_the_command(config, work)? {
        return Ok(None);
    }
    if piped::file_len().is_some_and(|len| len > LIMIT.bytes) {
        return Err(io::Error::other(LIMIT.complaint));
    }
    let input = SpooledInput::new(io::stdin(), LIMIT, &config.cachedir);
    let is_raw = matches!(work, Work::Raw { .. });
    let is_detached = settings.ssh_async || runs_in_background(work);
    if settings.ssh_stdin || (piped::file_len().is_some() && (is_detached || !is_raw)) {
        if io::stdin().is_terminal() {
            StatusLine::say("Type the input, and end it with Ctrl-D.");
        } else if io::stderr().is_terminal() && !piped::is_ready_within(Duration::from_secs(1)) {
            StatusLine::say("Waiting for the end of stdin.");
        }
        match deadline {
            Some(time) if !ends_within(&input, time, u64::MAX)? => {
                return Err(io::Error::other(
                    "it had not ended at the deadline, so nothing ran",
                ));
            }
            _ => input.read_to_end()?,
        }
    } else if !ends_within(&input, SHORT_PIPE, INPUT_PIECE as u64)? && is_detached {
        return Err(io::Error::other(OPEN));
    }
    // The rest is read as a command takes it, so as with ssh one that takes none does not wait.
    Ok(Some(input))
}

fn ends_within(input: &SpooledInput, time: Duration, bytes: u64) -> io::Result<bool> {
    let start = Instant::now();
    while input.len() < bytes
        && (time.checked_sub(start.elapsed())).is_some_and(piped::is_ready_within)
    {
        if !input.read_once()? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn is_for_the_command(config: &Config, work: &Work) -> io::Result<bool> {
    let held_passwords = config.settings.ssh_askpass || config.settings.ssh_ask_sudo_pass;
    if held_passwords && Terminal::open().is_none() {
        return Ok(false);
    }
    let need = need_of(work);
    let patience = match need {
        Need::Unlikely => FIRST_WRITE,
        Need::Likely | Need::Saves => FIRST_WRITE_TO_A_READER,
    };
    match (piped::stdin(patience), need) {
        (Stdin::Ours, _) => return Ok(true),
        (Stdin::Empty, _) => {}
        (Stdin::Shared, Need::Saves) => return Err(io::Error::other(SHARED)),
        (Stdin::Shared, Need::Likely) => log::warn!("stdin is not sent: {SHARED}"),
        (Stdin::Shared, Need::Unlikely) => log::info!("stdin is not sent: {SHARED}"),
    }
    Ok(false)
}

fn runs_in_background(work: &Work) -> bool {
    let is_on = arguments_of(work).named.get("bg").and_then(as_flag);
    is_on.unwrap_or(work.function() == "cmd.run_bg")
}

fn need_of(work: &Work) -> Need {
    if work.sent_script().is_some() {
        return Need::Likely;
    }
    let args = arguments_of(work);
    let command = args.positional.first().or(args.named.get("cmd"));
    let command = command.and_then(Value::as_str).unwrap_or_default();
    need_of_command(command)
}

fn need_of_command(command: &str) -> Need {
    let need = |pipeline: &str| {
        let first = pipeline.split('|').next().unwrap_or_default();
        let first = first.trim().trim_start_matches("sudo ");
        let after_cat = first.strip_prefix("cat").map(str::trim_start);
        let is_reader = |word: &str| {
            let name = word.rsplit('/').next().unwrap_or_default();
            matches!(name, "-" | "stdin") || READERS.split(' ').any(|it| it == name)
        };
        match after_cat {
            _ if first.contains('<') => Need::Unlikely,
            Some(rest) if rest.starts_with('>') => Need::Saves,
            Some(rest) if rest.starts_with('/') => Need::Unlikely,
            _ if first.starts_with("tee ") => Need::Saves,
            // A program that is named by its path is the site's own.
            _ if first.starts_with(['/', '.']) => Need::Likely,
            _ if first.split_whitespace().any(is_reader) => Need::Likely,
            _ => Need::Unlikely,
        }
    };
    // The lines of a here-document are no commands.
    let commands = command.split("<<").next().unwrap_or_default();
    let end = if commands.len() < command.len() {
        "<"
    } else {
        ""
    };
    let commands = [commands, end].concat();
    let needs = commands.split([';', '&', '\n']).map(need);
    needs.max().unwrap_or(Need::Unlikely)
}

#[cfg(test)]
mod tests {
    use super::{Need, need_of_command};

    #[test]
    fn a_command_tells_whether_it_is_fed() {
        for (command, need) in [
            ("cd /tmp && cat >f", Need::Saves),
            ("sudo tee /etc/motd", Need::Saves),
            ("sudo -u postgres psql shop", Need::Likely),
            ("crontab -", Need::Likely),
            ("/opt/restore", Need::Likely),
            ("systemctl restart nginx", Need::Unlikely),
            ("cat /etc/hosts | wc -l", Need::Unlikely),
            ("date | tee log", Need::Unlikely),
            ("cat >f <<END\ntee x\nEND", Need::Unlikely),
        ] {
            assert_eq!(need_of_command(command), need, "{command}");
        }
    }
}
