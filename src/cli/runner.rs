//! The `rsalt-run` command: functions that run on the controller and ask no host.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use clap::Parser;
use rsalt_output::harmless;
use rsalt_value::Dict;

use super::exit::{self, Failure};
use super::screen::{self, Screen};
use super::{logging, saltfile};
use crate::{config, tree_check};

/// Runs a function on the controller.
#[derive(Parser)]
#[command(name = "rsalt-run", version)]
struct CommandLine {
    /// The folder that holds `master` and `roster`
    #[arg(short, long, value_name = "DIR")]
    config_dir: Option<PathBuf>,
    /// The outputter, such as `json` or `yaml`
    #[arg(long, alias = "output", value_name = "NAME")]
    out: Option<String>,
    #[arg(value_parser = ["tree.check"])]
    function: String,
    /// Values, and `key=value` pairs
    arguments: Vec<String>,
}

pub fn main() -> ExitCode {
    logging::start();
    ExitCode::from(execute().unwrap_or_else(Failure::report))
}

fn execute() -> Result<u8, Failure> {
    let line = CommandLine::try_parse().map_err(Failure::Parser)?;
    let settings: Dict = saltfile::read(None)?;
    settings.insert("output", line.out.as_deref());
    let config_dir = line
        .config_dir
        .or_else(|| settings.get_str("config_dir").map(PathBuf::from));
    let config = Arc::new(config::load(config_dir.as_deref(), &settings)?);
    logging::configure(&config)?;
    let screen = Screen::new(&config)?;

    let request = tree_check::Request::from_args(&rsalt_sls::args::parse(&line.arguments))?;
    let report = tree_check::check(&config, &request)?;
    match line.out {
        Some(_) => screen.print(report.to_value())?,
        None => screen::print_text(harmless(&report.to_string()).to_string())?,
    };
    Ok(if report.passed() {
        exit::OK
    } else {
        exit::BAD_INPUT
    })
}
