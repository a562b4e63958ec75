//! `--health`: a command that is tried until it passes, or its time is up.

use std::thread;
use std::time::{Duration, Instant};

use super::GuardedJob;
use crate::error::Result;
use crate::host::process::Output;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// The last try gets this long, however little time is left.
const SHORTEST_TRY: Duration = Duration::from_secs(1);
const LINES_SHOWN: usize = 10;
const BYTES_SHOWN: usize = 2000;

impl GuardedJob {
    /// The error says how the command failed.
    pub(super) fn check_health(&self) -> Result<(), String> {
        let Some(health) = &self.terms.guard.health else {
            return Ok(());
        };
        self.tell("checking its health");
        let (host, began) = (self.host(), Instant::now());
        let left = || health.timeout.saturating_sub(began.elapsed());
        let attempt = || {
            let command = host.shell(&health.command).merge_stderr(true);
            command.timeout(Some(left().max(SHORTEST_TRY))).run()
        };
        let (mut last, mut pause) = (attempt(), FIRST_PAUSE);
        while !last.as_ref().is_ok_and(Output::succeeded) {
            if left().is_zero() {
                let seconds = health.timeout.as_secs_f64();
                let how = self.describe(last);
                return Err(format!(
                    "The health check did not pass in {seconds} s: {how}"
                ));
            }
            thread::sleep(pause.min(left()));
            pause = (pause * 2).min(LONGEST_PAUSE);
            match attempt() {
                // One that the deadline cut short says less than the one before.
                Ok(output) if output.timed_out => {}
                next => last = next,
            }
        }
        Ok(())
    }

    fn describe(&self, attempt: Result<Output>) -> String {
        let output = match attempt {
            Ok(output) => output,
            Err(error) => return error.message,
        };
        let mut text = match output.code {
            _ if output.timed_out => "it did not end".to_owned(),
            ..0 => format!("signal {}", -output.code),
            code => format!("exit code {code}"),
        };
        // Output that cannot be masked is left out. It is masked before it is cut, since half a
        // secret would not be known for one.
        if self.knows_all_secrets {
            let masked = self.secrets.masked_text(&output.stdout);
            text.extend(last_lines(&masked).map(|line| format!("\n  {line}")));
        }
        text
    }
}

fn last_lines(text: &str) -> impl Iterator<Item = &str> {
    let text = text.trim_end();
    let tail = &text[text.ceil_char_boundary(text.len().saturating_sub(BYTES_SHOWN))..];
    (tail.lines()).skip(tail.lines().count().saturating_sub(LINES_SHOWN))
}
