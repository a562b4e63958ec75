//! The `rsalt-ssh` command: a command line in, a job run and shown, an exit code out.

mod ask;
mod exit;
mod flags;
mod logging;
mod parser;
mod request;
mod run;
pub mod runner;
mod saltfile;
mod screen;

use std::process::ExitCode;
use std::sync::Arc;

use rsalt_value::{Dict, Value, dict};

use self::exit::Failure;
use self::parser::CommandLine;
use self::screen::Screen;
use crate::config;
use crate::model::Config;
use crate::serve::Records;

pub fn main() -> ExitCode {
    logging::start();
    ExitCode::from(execute().unwrap_or_else(Failure::report))
}

fn execute() -> Result<u8, Failure> {
    let CommandLine { flags, words } = parser::parse(std::env::args_os())?;
    if let Some(text) = parser::about_the_program(&flags)? {
        return screen::print_text(text);
    }
    let settings = saltfile::read(flags.get_str("saltfile"))?;
    settings.update(&flags);
    let config_dir = settings.get_str("config_dir");
    let config = Arc::new(config::load(
        config_dir.as_deref().map(AsRef::as_ref),
        &settings,
    )?);
    logging::configure(&config)?;
    let screen = Screen::new(&config)?;
    let records = Arc::new(Records::new(Arc::clone(&config)));

    if config.is_on("list_hosts") {
        let roster = records.roster();
        let addresses: Dict = roster
            .all()?
            .into_iter()
            .map(|host| (host.id, host.host))
            .collect();
        return screen.print(dict! {roster.name() => addresses}.into());
    }
    let (target, words) = request::target(&config, &words)?;
    if config.is_on("preview_target") {
        let hosts = found(records.roster().select(&target, &*records)?)?;
        return screen.print(hosts.into_iter().map(|host| host.id).collect::<Value>());
    }
    let job = request::job(&config, &target, words)?;
    ask::passwords(&config)?;
    let hosts = found(records.roster().select(&target, &*records)?)?;
    run::run(config, job, hosts, records, screen)
}

fn found<T>(hosts: Vec<T>) -> Result<Vec<T>, Failure> {
    if hosts.is_empty() {
        Err(Failure::NoMatch)
    } else {
        Ok(hosts)
    }
}

/// A setting that only text can hold, such as one from a flag.
fn parsed<T: std::str::FromStr<Err: std::fmt::Display>>(
    config: &Config,
    name: &str,
) -> Result<Option<T>, Failure> {
    let parse = |text: String| {
        text.parse()
            .map_err(|cause| Failure::Usage(format!("{} {text}: {cause}", flags::spelling(name))))
    };
    config.text(name).map(parse).transpose()
}
