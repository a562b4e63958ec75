//! Where output goes and how it looks, from the settings and from what is a terminal.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::path::PathBuf;

use rsalt_output::{Format, Style, render};
use rsalt_value::{Dict, Value};
use rustix::fs::{FileType, fstat};

use super::exit::{self, Failure};
use crate::config::{file, paths};
use crate::model::{BadSetting, Config, Job};
use crate::output::{Layout, Printer, Sink, Spool};

const STATE_OUTPUTS: [&str; 5] = ["full", "terse", "mixed", "changes", "filter"];

pub struct Screen {
    layout: Layout,
    style: Style,
    file: Option<PathBuf>,
    appends: bool,
    /// How the summary looks, on stderr.
    pub summary_style: Style,
    pub shows_progress: bool,
    /// The fewest hosts that are worth a summary.
    pub summary_from: usize,
}

impl Screen {
    pub fn new(config: &Config) -> Result<Self, Failure> {
        let output = config.settings.output.as_deref();
        let parse = |name: &str| {
            name.parse::<Format>()
                .map_err(|cause| BadSetting::new("output", name, cause))
        };
        let layout = match output {
            Some("grouped") => Layout::Grouped,
            Some("junit") => Layout::Junit,
            Some("events") => Layout::Events,
            _ if config.settings.r#static => Layout::Static(output.map(parse).transpose()?),
            _ => Layout::Streamed(output.map(parse).transpose()?),
        };
        let file = config.settings.output_file.as_ref().map(paths::absolute);
        let is_watched = is_capable(io::stderr()) && !config.settings.no_progress;
        // A pager or `tee` shares the terminal, and would tear the line.
        let is_piped = fstat(io::stdout())
            .is_ok_and(|stat| FileType::from_raw_mode(stat.st_mode) == FileType::Fifo);
        Ok(Self {
            layout,
            style: style(config, file.is_none() && is_capable(io::stdout()))?,
            summary_style: style(config, is_capable(io::stderr()))?,
            appends: config.settings.output_file_append,
            file,
            shows_progress: is_watched && !is_piped,
            summary_from: match (config.settings.cli_summary, is_watched) {
                (true, _) => 1,
                (false, true) => 2,
                (false, false) => usize::MAX,
            },
        })
    }

    /// Prints data that no job made.
    pub fn print(&self, data: Value) -> Result<u8, Failure> {
        self.print_as(None, data)
    }

    pub fn uses_stdout(&self) -> bool {
        self.file.is_none()
    }

    /// Whether answers go to a terminal, in no format that was asked for.
    pub fn is_for_a_reader(&self) -> bool {
        self.layout == Layout::Streamed(None) && self.uses_stdout() && is_capable(io::stdout())
    }

    /// Whether the operator named an outputter.
    pub fn has_format(&self) -> bool {
        matches!(
            self.layout,
            Layout::Streamed(Some(_)) | Layout::Static(Some(_))
        )
    }

    pub fn wants_junit(&self) -> bool {
        self.layout == Layout::Junit
    }

    pub fn wants_table(&self) -> bool {
        let table = Some(Format::Table);
        [Layout::Streamed(table), Layout::Static(table)].contains(&self.layout)
    }

    /// `suited` is used unless the operator named an outputter.
    pub fn print_as(&self, suited: Option<Format>, data: Value) -> Result<u8, Failure> {
        let format = match self.layout {
            Layout::Streamed(format) | Layout::Static(format) => format,
            Layout::Grouped | Layout::Events => None,
            Layout::Junit => {
                return Err(Failure::Usage(
                    "--out junit shows one job: give it to rsalt-ssh, or to rsalt-run jobs.report JID".into(),
                ));
            }
        };
        let mut sink = self.sink()?;
        sink.line(render(
            format.or(suited).unwrap_or(Format::Nested),
            &data,
            &self.style,
        ));
        sink.close().map(|()| exit::OK).map_err(lost)
    }

    /// Prints text that no outputter made.
    pub fn print_own(&self, text: impl FnOnce(&Style) -> String) -> Result<u8, Failure> {
        let mut sink = self.sink()?;
        sink.line(text(&self.style));
        sink.close().map(|()| exit::OK).map_err(lost)
    }

    pub fn printer(&self, job: &Job, sink: Spool) -> Printer {
        let printer = Printer::new(job.clone(), self.layout, self.style.clone(), sink);
        match self.uses_stdout() {
            true => printer.mixing_lines(),
            false => printer,
        }
    }

    pub fn sink(&self) -> Result<Sink, Failure> {
        let Some(path) = &self.file else {
            return Ok(Sink::stdout());
        };
        let file = File::options()
            .write(true)
            .create(true)
            .append(self.appends)
            .truncate(!self.appends)
            .open(path);
        file.map(Sink::file)
            .map_err(|error| Failure::Output(format!("cannot write {}: {error}", path.display())))
    }
}

pub fn print_text(text: String) -> Result<u8, Failure> {
    let mut sink = Sink::stdout();
    sink.line(text);
    sink.close().map(|()| exit::OK).map_err(lost)
}

pub fn lost(error: io::Error) -> Failure {
    Failure::Output(format!("the output could not be written: {error}"))
}

/// Whether a stream is a terminal that understands escape sequences.
fn is_capable(stream: impl IsTerminal) -> bool {
    stream.is_terminal() && std::env::var_os("TERM").is_none_or(|name| name != "dumb")
}

fn style(config: &Config, is_terminal: bool) -> Result<Style, Failure> {
    let settings = &config.settings;
    let mode = settings.state_output.as_deref().map(str::to_lowercase);
    if mode.is_some_and(|mode| !STATE_OUTPUTS.contains(&mode.trim_end_matches("_id"))) {
        return Err(Failure::Usage(format!(
            "--state-output takes {}",
            STATE_OUTPUTS.join(", ")
        )));
    }
    let mut style = Style::new(config.opts());
    match config.settings.output_indent.clone() {
        Some(Err(bad)) if bad.text == "pretty" => {}
        Some(indent) => style = style.with("output_indent", indent?),
        None => {}
    }
    let is_refused = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
    let is_wanted = settings.color.unwrap_or(is_terminal && !is_refused);
    if !settings.force_color && (settings.no_color || !is_wanted) {
        return Ok(style);
    }
    let theme = settings.color_theme.as_ref().map(paths::absolute);
    let theme = theme.map(|path| file::yaml(&path)).transpose()?;
    let codes = theme
        .iter()
        .flat_map(|theme| theme.node.as_mapping().unwrap_or_default());
    Ok(style.colored(
        &codes
            .map(|(name, code)| (name.text(), code.text()))
            .collect::<Dict>(),
    ))
}
