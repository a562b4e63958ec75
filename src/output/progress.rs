//! The live line at the foot of a terminal.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rsalt_output::harmless;
use rsalt_wire::Progress as Step;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::spool::Queue;
use crate::model::{Cause, Event};

/// A host gets its name in the line once it has taken this long.
const SLOW: Duration = Duration::from_secs(2);
const RUNNING: &str = "running";
const ERASE: &str = "\r\x1b[K";

/// Whether the line is on the screen. Whoever writes to the terminal holds this lock.
static SHOWN: Mutex<bool> = Mutex::new(false);
/// Where messages go while a job runs.
static DIVERTED: Mutex<Option<Queue>> = Mutex::new(None);

/// The one line of stderr that is rewritten in place.
pub struct StatusLine;

impl StatusLine {
    /// Shows the text, cut to the terminal's width, unless the terminal is in use.
    pub fn show(text: &str) {
        let Some(mut shown) = SHOWN.try_lock().filter(|_| !is_held_up()) else {
            return;
        };
        let size = rustix::termios::tcgetwinsize(io::stderr()).ok();
        let columns = size
            .map(|size| size.ws_col)
            .filter(|columns| *columns > 0)
            .unwrap_or(80);
        let mut room = usize::from(columns) - 1;
        // A line that wraps cannot be erased, so count every letter beyond ASCII as a wide one.
        let fits = |letter: &char| {
            let left = room.checked_sub(if letter.is_ascii() { 1 } else { 2 });
            left.inspect(|left| room = *left).is_some()
        };
        let text = harmless(text).replace(['\r', '\n', '\t'], " ");
        let line: String = ERASE.chars().chain(text.chars().take_while(fits)).collect();
        *shown = io::stderr().write_all(line.as_bytes()).is_ok();
    }

    /// Takes the line away, and keeps it away while `write` uses the terminal.
    pub fn aside<T>(write: impl FnOnce() -> T) -> T {
        let mut shown = SHOWN.lock();
        if std::mem::take(&mut *shown) {
            // With stderr gone there is no line to erase.
            let _ = io::stderr().write_all(ERASE.as_bytes());
        }
        write()
    }

    /// Writes a message for the operator to stderr.
    pub fn say(message: &str) {
        Self::say_painted(&harmless(message));
    }

    /// For text that is harmless already, and may hold colours of ours.
    pub fn say_painted(message: &str) {
        if let Some(queue) = &*DIVERTED.lock() {
            return queue.push(message.to_owned());
        }
        let line = format!("{message}\n");
        // There is nowhere left to report that stderr is closed.
        let _ = Self::aside(|| io::stderr().write_all(line.as_bytes()));
    }

    pub(super) fn divert(queue: Option<Queue>) {
        *DIVERTED.lock() = queue;
    }
}

/// Whether a write to stderr would wait, as after Ctrl-S.
fn is_held_up() -> bool {
    let stderr = io::stderr();
    let mut watched = [PollFd::new(&stderr, PollFlags::OUT)];
    poll(&mut watched, Some(&Timespec::default())) == Ok(0)
}

/// Where a job stands.
#[derive(Default)]
pub struct Progress {
    total: usize,
    /// In the order of `Outcome`'s variants.
    ended: [usize; 4],
    untouched: usize,
    /// Its one host is the controller, which is not worth counting.
    is_of_steps: bool,
    held: BTreeSet<String>,
    open: BTreeMap<String, Activity>,
}

struct Activity {
    since: Instant,
    doing: String,
    last_line: Option<String>,
}

impl Progress {
    pub fn note(&mut self, event: &Event) {
        let (host, doing) = match event {
            Event::JobStarted { hosts } => return self.total = hosts.len(),
            Event::Orchestrated(_) => return self.is_of_steps = true,
            Event::JobDone => return,
            Event::HostHeld { host } => {
                self.open.remove(host);
                self.held.insert(host.clone());
                return;
            }
            Event::HostDone(result) => {
                self.held.remove(&result.host);
                self.open.remove(&result.host);
                if (result.ending.fault()).is_some_and(|it| it.cause == Cause::Untouched) {
                    return self.untouched += 1;
                }
                return self.ended[result.ending.outcome() as usize] += 1;
            }
            Event::HostStarted { host } => (host, "connecting".to_owned()),
            Event::HostRunning { host } => (host, RUNNING.to_owned()),
            Event::HostRetrying { host, cause } => (host, format!("retrying: {cause}")),
            Event::Progress { host, progress } => match progress {
                Step::StateStarted(state) => (
                    host,
                    format!(
                        "{}/{} {} {}",
                        state.number.saturating_add(1),
                        state.total,
                        state.function,
                        state.id
                    ),
                ),
                Step::Output(printed) => {
                    let mut texts = printed.lines.iter().map(|line| line.text.trim());
                    let Some(last) = texts.rfind(|text| !text.is_empty()) else {
                        return;
                    };
                    if let Some(activity) = self.open.get_mut(host) {
                        activity.last_line = Some(last.to_owned());
                    } else if let Some(controller) = self.open.values_mut().next() {
                        // An orchestration's one host tells of its steps' hosts.
                        controller.last_line = Some(format!("{host}| {last}"));
                    }
                    return;
                }
                Step::Waiting(reason) => (host, reason.clone()),
                Step::StateFinished { .. } | Step::Secrets(_) => return,
            },
        };
        let fresh = || Activity {
            since: Instant::now(),
            doing: String::new(),
            last_line: None,
        };
        let activity = self.open.entry(host.clone()).or_insert_with(fresh);
        (activity.doing, activity.last_line) = (doing, None);
    }

    /// The hosts whose turn has come, and that have not ended.
    pub fn running(&self) -> Vec<String> {
        self.open.keys().cloned().collect()
    }

    pub fn done(&self) -> usize {
        self.ended.iter().sum::<usize>() + self.untouched + self.held.len()
    }

    pub fn line(&self) -> String {
        if let Some(Activity { since, doing, .. }) =
            self.open.values().next().filter(|_| self.is_of_steps)
        {
            return format!("{}s, step {doing}", since.elapsed().as_secs());
        }
        let [_, failed, no_return, not_connected] = self.ended;
        let done = self.done();
        let mut line = format!("{done}/{} done, {} running", self.total, self.open.len());
        let troubles = [
            (failed, "failed"),
            (no_return, "no return"),
            (not_connected, "not connected"),
            (self.untouched, "untouched"),
        ];
        line.extend(
            troubles
                .iter()
                .filter(|row| row.0 > 0)
                .map(|(count, label)| format!(", {count} {label}")),
        );
        let mut slow: Vec<_> = self
            .open
            .iter()
            .filter(|(_, it)| it.since.elapsed() >= SLOW)
            .collect();
        slow.sort_by_key(|(_, activity)| activity.since);
        for (host, activity) in slow.into_iter().take(3) {
            let doing = match (activity.doing.as_str(), &activity.last_line) {
                (doing, None) => doing.to_owned(),
                (RUNNING, Some(last)) => last.clone(),
                (doing, Some(last)) => format!("{doing}: {last}"),
            };
            let seconds = activity.since.elapsed().as_secs();
            line.push_str(&format!(" | {host} {seconds}s: {doing}"));
        }
        line
    }
}

/// What stays on the terminal once an orchestration's step has ended.
pub fn ended_step(event: &Event) -> Option<String> {
    let Event::Progress {
        progress: Step::StateFinished { state, report },
        ..
    } = event
    else {
        return None;
    };
    let result = rsalt_result::StateResult::read(report);
    let (outcome, seconds) = (result.outcome().as_str(), result.milliseconds() / 1000.0);
    Some(format!("{outcome:<8}{} ({seconds:.1} s)", state.id))
}
