//! Writes a job's answers as they arrive, or all at its end.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::fd::{AsFd, BorrowedFd};

use rsalt_output::{Format, Style, harmless, render};
use rsalt_result::RunResult;
use rsalt_value::{Dict, Value, dict};
use rsalt_wire::{Printed, Progress, Streaming};
use rustix::fs::fstat;

use super::answer::Answer;
use super::grouped::Groups;
use super::junit::{self, Suite};
use super::live::LiveLines;
use super::{Spool, StatusLine, events};
use crate::model::{CallSpec, Ending, Event, HostResult, Job, Record, Work};

/// Where data goes. A failed write never stops a job: hosts are in the middle of their work.
pub struct Sink {
    writer: Box<dyn Write + Send>,
    is_terminal: bool,
    is_also_stderr: bool,
    failure: Option<io::Error>,
}

impl Sink {
    pub fn stdout() -> Self {
        Self::of(io::stdout())
    }

    pub(super) fn stderr() -> Self {
        Self::of(io::stderr())
    }

    pub fn file(file: File) -> Self {
        Self::of(file)
    }

    fn of(writer: impl Write + AsFd + Send + 'static) -> Self {
        let identity = |stream: BorrowedFd| fstat(stream).ok().map(|it| (it.st_dev, it.st_ino));
        Self {
            is_terminal: writer.as_fd().is_terminal(),
            is_also_stderr: identity(writer.as_fd()) == identity(io::stderr().as_fd()),
            writer: Box::new(writer),
            failure: None,
        }
    }

    pub(super) fn is_also_stderr(&self) -> bool {
        self.is_also_stderr
    }

    /// Writes text, unless it is empty, and a newline.
    pub fn line(&mut self, mut text: String) {
        if self.failure.is_none() && !text.is_empty() {
            text.push('\n');
            let mut write = || {
                self.writer
                    .write_all(text.as_bytes())
                    .and_then(|()| self.writer.flush())
            };
            self.failure = if self.is_terminal {
                StatusLine::aside(write)
            } else {
                write()
            }
            .err();
        }
    }

    /// Why output was lost. A reader that went away, as `head` does, has lost nothing.
    pub fn close(self) -> io::Result<()> {
        self.failure
            .filter(|error| error.kind() != io::ErrorKind::BrokenPipe)
            .map_or(Ok(()), Err)
    }
}

/// When and how answers are written. With no format, each function chooses its own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    /// Each host's answer as it arrives.
    Streamed(Option<Format>),
    /// One document at the end, in the roster's order.
    Static(Option<Format>),
    Grouped,
    Events,
    /// One document at the end.
    Junit,
}

pub struct Printer {
    job: Job,
    layout: Layout,
    style: Style,
    sink: Spool,
    /// Each host's place in the roster.
    places: HashMap<String, usize>,
    held: BTreeMap<usize, (String, Answer)>,
    groups: Groups,
    suites: BTreeMap<usize, Suite>,
    live: LiveLines,
    /// Whether streamed lines stand among the answers. If not, they go to stderr.
    mixes_lines: bool,
}

impl Printer {
    pub fn new(mut job: Job, layout: Layout, style: Style, sink: Spool) -> Self {
        // A collection's events name it, and not the function whose results it gathers.
        if let Work::Collect = job.work {
            std::sync::Arc::make_mut(&mut job.spec).call = CallSpec::of(&job.work, &[]);
        }
        let style = if layout == Layout::Events {
            style.with("output_indent", -1)
        } else {
            style
        };
        let (places, held, groups, suites, live) = Default::default();
        Self {
            job,
            layout,
            style,
            sink,
            places,
            held,
            groups,
            suites,
            live,
            mixes_lines: false,
        }
    }

    /// For answers that go to stdout. Programs read most layouts, and must find nothing else there.
    pub fn mixing_lines(mut self) -> Self {
        self.mixes_lines = matches!(self.layout, Layout::Streamed(None | Some(Format::Text)));
        self
    }

    fn lines(&mut self, host: &str, printed: &Printed) {
        let write = |text| self.sink.offer(text, self.mixes_lines);
        self.live.show(host, printed, write);
    }

    /// Writes text of our own among the answers.
    pub fn line(&self, text: String) {
        match self.layout {
            // It would spoil the document.
            Layout::Junit if !text.is_empty() => StatusLine::say(&text),
            _ => self.sink.line(text),
        }
    }

    /// As [`Spool::written`].
    pub fn written(&self) -> impl FnOnce() + Send + use<> {
        self.sink.written()
    }

    pub fn show(&mut self, event: &Event) {
        match event {
            Event::Progress {
                host,
                progress: Progress::Output(printed),
            } if self.job.policy.streaming == Streaming::Live => self.lines(host, printed),
            _ if self.layout == Layout::Events => {
                let Job { spec, work, .. } = &self.job;
                if let Some(record) = events::record_of(work, event).filter(Record::is_salts) {
                    let data = events::event_data(spec, &record, jiff::Timestamp::now());
                    let tagged = dict! {"tag" => record.tag(&spec.jid), "data" => data};
                    self.print(Some(Format::Json), tagged, None);
                }
            }
            Event::JobStarted { hosts } => self.places = hosts.iter().cloned().zip(0..).collect(),
            Event::HostDone(result) => self.answer(result),
            _ => {}
        }
    }

    fn answer(&mut self, result: &HostResult) {
        let answer = Answer::of(&self.job.work, &result.ending);
        let place = self.places.get(&result.host).copied().unwrap_or(usize::MAX);
        let (notice, was_streamed) = self.live.end(&result.host, &answer.value);
        if let Some(text) = notice {
            StatusLine::say(&text);
        }
        let exit = exit_line(result, &answer.value);
        let is_repeat = was_streamed && self.mixes_lines && exit.is_some();
        let is_text = matches!(
            self.layout,
            Layout::Streamed(Some(Format::Text)) | Layout::Static(Some(Format::Text))
        );
        let complaint = exit.clone().filter(|_| is_text && answer.is_error);
        match self.layout {
            _ if is_repeat && is_text => {}
            _ if is_repeat => self.line(exit.unwrap_or_default()),
            Layout::Streamed(format) | Layout::Static(format)
                if self.job.spec.is_orchestration() =>
            {
                self.orchestration(format, &result.host, answer);
            }
            Layout::Streamed(format) => {
                self.print(
                    format.or(answer.format),
                    dict! {result.host.as_str() => answer.value},
                    answer.is_error.then(|| result.host.clone()),
                );
            }
            Layout::Junit => {
                let done = events::return_of(&self.job.work, result);
                (self.suites).insert(place, Suite::of(&self.job.spec, &done));
            }
            Layout::Grouped => self.groups.add(place, &result.host, answer),
            _ => drop(self.held.insert(place, (result.host.clone(), answer))),
        }
        if let Some(text) = complaint {
            StatusLine::say(&text);
        }
    }

    /// As `salt-run` prints it.
    fn orchestration(&mut self, format: Option<Format>, id: &str, answer: Answer) {
        let (function, format) = (
            &self.job.spec.call.function,
            format.unwrap_or(Format::Highstate),
        );
        let data = match format {
            Format::Highstate => dict! {id => answer.value},
            _ => super::orchestration_answer(function, id, answer.value, !answer.is_error),
        };
        self.print(Some(format), data, answer.is_error.then(|| id.to_owned()));
        self.layout = Layout::Streamed(Some(format));
    }

    pub fn finish(mut self) -> io::Result<()> {
        if let Layout::Static(format) = self.layout {
            let answers = std::mem::take(&mut self.held);
            let format = format.or_else(|| answers.values().find_map(|(_, answer)| answer.format));
            let failed = answers.values().filter(|(_, answer)| answer.is_error);
            let failed = Vec::from_iter(failed.map(|(host, _)| host.clone()));
            self.print(
                format,
                answers
                    .into_values()
                    .map(|(host, it)| (host, it.value))
                    .collect(),
                failed,
            );
        }
        if self.layout == Layout::Junit {
            let suites = std::mem::take(&mut self.suites).into_values();
            self.sink.line(junit::document(&self.job.spec, suites));
        }
        self.groups
            .render(&self.style)
            .into_iter()
            .for_each(|text| self.sink.line(text));
        self.sink.close()
    }

    fn print(&self, format: Option<Format>, data: Dict, failed: impl IntoIterator<Item = String>) {
        let is_run = |answer: &Value| !RunResult::read(answer).states.is_empty();
        let format = match format {
            // A state run has no stdout of its own.
            Some(Format::Text) if data.values().iter().any(is_run) => Format::Highstate,
            _ => format.unwrap_or(Format::Nested),
        };
        self.sink.line(render(
            format,
            &Value::Dict(data),
            &self.style.with_failed(failed),
        ));
    }
}

/// `None` if there is more to say of how the host ended.
fn exit_line(result: &HostResult, answer: &Value) -> Option<String> {
    let (Ending::Replied(reply), None) = (&result.ending, result.ending.cause()) else {
        return None;
    };
    let code = answer.get("retcode").unwrap_or(reply.retcode.into());
    Some(harmless(&format!("{}: exit code {code}", result.host)).into_owned())
}
