//! The `rsalt-api` command.

use std::process::ExitCode;
use std::sync::Arc;

use rsalt_diagnostic::Diagnostic;

use super::exit::{self, Failure};
use super::parser::{self, CommandLine, Program};
use super::run::runtime;
use super::{logging, screen};
use crate::api::{self, Listener, ServerSettings};
use crate::config;
use crate::library::Controller;
use crate::output::StatusLine;
use crate::persist::HolderTasks;

pub fn main() -> ExitCode {
    super::enter(execute)
}

fn execute() -> Result<u8, Failure> {
    let program = Program::api();
    if let Some(code) = super::completion::if_asked(&program, super::completion::Words::None) {
        return code;
    }
    let CommandLine { flags, words, .. } = parser::parse(&program, std::env::args_os())?;
    if let Some(text) = parser::about_the_program(&program, &flags)? {
        return screen::print_text(text);
    }
    if let Some(word) = words.first() {
        return Err(Failure::Usage(format!("rsalt-api does not take `{word}`")));
    }
    let folder = flags.get_str("config_dir");
    let config = config::load(folder.as_deref().map(AsRef::as_ref), &flags)?;
    logging::configure(&config)?;
    let settings = ServerSettings::of(&config)?;
    let mut controller = Controller::new(Arc::new(config));
    controller.open_store()?;
    let store = controller.store()?.clone();
    crate::ssh::raise_descriptor_limit();

    // Requests have threads of their own, so that they do not queue behind key exchanges.
    let (requests, jobs) = (runtime(usize::MAX)?, runtime(usize::MAX)?);
    controller.runtime = Some(jobs.handle().clone());
    controller.holders = Some(HolderTasks::default());
    let served = requests.block_on(async {
        let listener = Listener::bind(&settings).await?;
        let server = api::Server::start(controller, store, settings).await;
        StatusLine::say(&format!("rsalt-api listens on {}", listener.url()));
        listener.serve(server).await.map_err(Diagnostic::error)
    });
    // Work on hosts goes on, and the next start collects it.
    requests.shutdown_background();
    jobs.shutdown_background();
    Ok(served.map(|()| exit::OK)?)
}
