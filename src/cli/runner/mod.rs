//! The `rsalt-run` command: functions that run on the controller.

mod arguments;
mod event;
mod jobs;
mod manage;

use std::process::ExitCode;

use rsalt_output::harmless;
use rsalt_sls::closest;

use self::arguments::Arguments;
use super::exit::{self, Failure};
use super::logging;
use super::parser::{self, CommandLine, Program};
use super::screen::{self, Screen};
use super::site::Site;
use crate::tree_check;

/// One call of a function.
struct Call {
    site: Site,
    screen: Screen,
    arguments: Arguments,
}

type Function = fn(Call) -> Result<u8, Failure>;

/// The name, the arguments in order, and what it does.
#[rustfmt::skip]
const FUNCTIONS: &[(&str, &str, Function, &str)] = &[
    ("jobs.report", "jid", jobs::report, "A job's hosts by outcome, each with its cause"),
    ("jobs.collect", "jid", jobs::collect, "Gather the results that hosts still hold"),
    ("jobs.active", "", jobs::active, "The jobs that are running"),
    ("jobs.list_jobs", "search_function search_target start_time end_time", jobs::list_jobs, "List jobs"),
    ("jobs.list_jobs_filter", "count", jobs::list_jobs_filter, "List the newest jobs"),
    ("jobs.lookup_jid", "jid returned missing", jobs::lookup_jid, "What each host returned"),
    ("jobs.list_job", "jid", jobs::list_job, "A job and its results"),
    ("jobs.print_job", "jid", jobs::print_job, "The same, under its jid"),
    ("jobs.last_run", "function target", jobs::last_run, "The newest job and its results"),
    ("jobs.exit_success", "jid", jobs::exit_success, "Whether each host ended ok"),
    ("jobs.flush", "", jobs::flush, "Send MySQL the results that wait for it"),
    ("manage.status", "tgt tgt_type timeout", manage::status, "Which hosts answer, and which do not"),
    ("manage.up", "tgt tgt_type timeout", manage::up, "The hosts that answer"),
    ("manage.down", "tgt tgt_type timeout", manage::down, "The hosts that do not"),
    ("state.event", "tagmatch count quiet pretty", event::follow, "Follow the events of all jobs"),
    (TREE_CHECK, "", check_tree, "Compile the state tree with no host"),
];
const TREE_CHECK: &str = "tree.check";

pub fn main() -> ExitCode {
    crate::resolver::avoid_nss_modules();
    logging::start();
    ExitCode::from(execute().unwrap_or_else(Failure::report))
}

fn execute() -> Result<u8, Failure> {
    let lines = FUNCTIONS
        .iter()
        .map(|(name, _, _, about)| format!("\n  {name:<23}{about}"));
    let program = Program::runner(format!("Functions:{}", String::from_iter(lines)));
    let CommandLine { flags, words } = parser::parse(&program, std::env::args_os())?;
    if let Some(text) = parser::about_the_program(&program, &flags)? {
        return screen::print_text(text);
    }
    let (name, words) = words
        .split_first()
        .ok_or_else(|| Failure::Usage("name a function, such as jobs.list_jobs".into()))?;
    let Some((_, parameters, function, _)) = FUNCTIONS.iter().find(|row| row.0 == name) else {
        let hint = closest(name, FUNCTIONS.iter().map(|row| row.0))
            .map(|known| format!(" Did you mean '{known}'?"));
        return Err(Failure::Usage(format!(
            "'{name}' is not available.{}",
            hint.unwrap_or_default()
        )));
    };
    let arguments = match name.as_str() {
        TREE_CHECK => Arguments::unchecked(words),
        _ => Arguments::bind(name, parameters, words)?,
    };
    let site = Site::load(flags)?;
    logging::configure(&site.dispatcher.config)?;
    function(Call {
        screen: Screen::new(&site.dispatcher.config)?,
        site,
        arguments,
    })
}

fn check_tree(
    Call {
        site,
        screen,
        arguments,
    }: Call,
) -> Result<u8, Failure> {
    let config = &site.dispatcher.config;
    let report = tree_check::check(
        config,
        &tree_check::Request::from_args(arguments.as_args())?,
    )?;
    match screen.has_format() {
        true => screen.print(report.to_value())?,
        false => screen::print_text(harmless(&report.to_string()).to_string())?,
    };
    Ok(if report.passed() {
        exit::OK
    } else {
        exit::BAD_INPUT
    })
}
