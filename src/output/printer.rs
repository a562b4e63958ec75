//! Writes a job's answers as they arrive, or all at its end.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{self, IsTerminal, Write};

use rsalt_output::{Format, Style, render};
use rsalt_value::{Dict, Value, dict};

use super::answer::Answer;
use super::grouped::Groups;
use super::{StatusLine, events};
use crate::model::{Event, HostResult, Job};

/// Where data goes. A failed write never stops a job: hosts are in the middle of their work.
pub struct Sink {
    writer: Box<dyn Write + Send>,
    is_terminal: bool,
    failure: Option<io::Error>,
}

impl Sink {
    pub fn stdout() -> Self {
        Self {
            is_terminal: io::stdout().is_terminal(),
            writer: Box::new(io::stdout()),
            failure: None,
        }
    }

    pub fn file(file: File) -> Self {
        Self {
            is_terminal: file.is_terminal(),
            writer: Box::new(file),
            failure: None,
        }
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
}

pub struct Printer {
    job: Job,
    layout: Layout,
    style: Style,
    sink: Sink,
    /// Each host's place in the roster.
    places: HashMap<String, usize>,
    held: BTreeMap<usize, (String, Answer)>,
    groups: Groups,
}

impl Printer {
    pub fn new(job: Job, layout: Layout, style: Style, sink: Sink) -> Self {
        let style = if layout == Layout::Events {
            style.with("output_indent", -1)
        } else {
            style
        };
        let (places, held, groups) = Default::default();
        Self {
            job,
            layout,
            style,
            sink,
            places,
            held,
            groups,
        }
    }

    pub fn show(&mut self, event: &Event) {
        match event {
            _ if self.layout == Layout::Events => {
                if let Some(tagged) = events::tagged(&self.job, event) {
                    self.print(Some(Format::Json), tagged);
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
        match self.layout {
            Layout::Streamed(format) => {
                self.print(
                    format.or(answer.format),
                    dict! {result.host.as_str() => answer.value},
                );
            }
            Layout::Grouped => self.groups.add(place, &result.host, answer),
            _ => drop(self.held.insert(place, (result.host.clone(), answer))),
        }
    }

    pub fn finish(mut self) -> io::Result<()> {
        if let Layout::Static(format) = self.layout {
            let answers = std::mem::take(&mut self.held);
            let format = format.or_else(|| answers.values().find_map(|(_, answer)| answer.format));
            self.print(
                format,
                answers
                    .into_values()
                    .map(|(host, it)| (host, it.value))
                    .collect(),
            );
        }
        self.groups
            .render(&self.style)
            .into_iter()
            .for_each(|text| self.sink.line(text));
        self.sink.close()
    }

    fn print(&mut self, format: Option<Format>, data: Dict) {
        self.sink.line(render(
            format.unwrap_or(Format::Nested),
            &Value::Dict(data),
            &self.style,
        ));
    }
}
