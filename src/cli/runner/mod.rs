//! The `rsalt-run` command: functions that run on the controller.

mod bridge;
mod event;
mod jobs;
mod manage;
mod persist;

use std::process::ExitCode;

use rsalt_output::harmless;
use rsalt_sls::closest;
use rsalt_value::Dict;

use super::exit::{self, Failure};
use super::logging;
use super::parser::{self, CommandLine, Program};
use super::screen::{self, Screen};
use super::site::Site;
use crate::jobs::arguments::Arguments;
use crate::jobs::queries::QUERIES;
use crate::library::manage::PARAMETERS as PING;
use crate::tree_check;

/// One call of a function.
struct Call {
    function: String,
    site: Site,
    screen: Screen,
    arguments: Arguments,
}

type Function = fn(Call) -> Result<u8, Failure>;

/// The name, the arguments in order, and what it does. [`QUERIES`] has the rest.
#[rustfmt::skip]
const FUNCTIONS: &[(&str, &str, Function, &str)] = &[
    ("bridge.bundle", "", bridge::bundle, "Pack Salt for the hosts that need it and lack it"),
    ("jobs.collect", "jid", jobs::collect, "Gather the results that hosts still hold"),
    ("jobs.flush", "", jobs::flush, "Send MySQL the results that wait for it"),
    ("manage.status", PING, manage::ping, "Which hosts answer, and which do not"),
    ("manage.up", PING, manage::ping, "The hosts that answer"),
    ("manage.down", PING, manage::ping, "The hosts that do not"),
    ("persist.list", "", persist::list, "The hosts whose connections are held"),
    ("persist.stop", "", persist::stop, "Close those connections"),
    ("state.event", "tagmatch count quiet pretty", event::follow, "Follow the events of all jobs"),
    (TREE_CHECK, "", check_tree, "Compile the state tree with no host"),
];
const TREE_CHECK: &str = "tree.check";

pub fn main() -> ExitCode {
    super::enter(execute)
}

fn execute() -> Result<u8, Failure> {
    let queries = QUERIES.iter().map(|it| (it.name, it.about));
    let all = Vec::from_iter(queries.chain(FUNCTIONS.iter().map(|row| (row.0, row.3))));
    let lines = all
        .iter()
        .map(|(name, about)| format!("\n  {name:<23}{about}"));
    let program = Program::runner(format!("Functions:{}", String::from_iter(lines)));
    let CommandLine { flags, words, .. } = parser::parse(&program, std::env::args_os())?;
    if let Some(text) = parser::about_the_program(&program, &flags)? {
        return screen::print_text(text);
    }
    let (name, words) = words
        .split_first()
        .ok_or_else(|| Failure::Usage("name a function, such as jobs.list_jobs".into()))?;
    if let Some(query) = QUERIES.iter().find(|query| query.name == name) {
        let arguments = Arguments::bind(name, query.parameters, words)?;
        return jobs::ask(Call::new(name, flags, arguments)?, query);
    }
    let Some((_, parameters, function, _)) = FUNCTIONS.iter().find(|row| row.0 == name) else {
        let hint = closest(name, all.iter().map(|row| row.0))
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
    function(Call::new(name, flags, arguments)?)
}

impl Call {
    fn new(function: &str, flags: Dict, arguments: Arguments) -> Result<Self, Failure> {
        let site = Site::load(flags)?;
        logging::configure(&site.controller.config)?;
        Ok(Self {
            function: function.to_owned(),
            screen: Screen::new(&site.controller.config)?,
            site,
            arguments,
        })
    }
}

fn check_tree(
    Call {
        site,
        screen,
        arguments,
        ..
    }: Call,
) -> Result<u8, Failure> {
    let config = &site.controller.config;
    let report = tree_check::check(
        config,
        &tree_check::CheckOptions::from_args(arguments.as_args())?,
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
