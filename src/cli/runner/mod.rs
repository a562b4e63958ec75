//! The `rsalt-run` command: functions that run on the controller.

mod cluster_status;
mod event;
mod follow;
mod history;
mod job_table;
mod jobs;
mod orchestrate;
mod site;
mod worker;

use std::process::ExitCode;

use rsalt_diagnostic::closest;
use rsalt_value::Value;

use super::exit::Failure;
use super::logging;
use super::parser::{self, CommandLine, Program};
use super::screen::{self, Screen};
use super::site::Site;
use crate::jobs::arguments::Arguments;
use crate::library::runners::{Action, RUNNERS, Runner};

/// One call of a function.
struct Call {
    site: Site,
    screen: Screen,
    arguments: Arguments,
}

pub fn main() -> ExitCode {
    super::enter(execute)
}

fn execute() -> Result<u8, Failure> {
    let lines = RUNNERS
        .iter()
        .map(|it| format!("\n  {:<28}{}", it.name, it.about));
    let program = Program::runner(format!("Functions:{}", String::from_iter(lines)));
    if let Some(code) = super::completion::if_asked(&program, super::completion::Words::Runner) {
        return code;
    }
    let CommandLine { flags, words, .. } = parser::parse(&program, std::env::args_os())?;
    if let Some(text) = parser::about_the_program(&program, &flags)? {
        return screen::print_text(text);
    }
    if ["ssh_apply_plan", "undo_jid", "retry_jid"]
        .iter()
        .any(|it| flags.contains_key(it))
    {
        let site = Site::load(flags)?;
        logging::configure(&site.controller.config)?;
        return orchestrate::go_back(site, &words);
    }
    let (name, words) = words
        .split_first()
        .ok_or_else(|| Failure::Usage("name a function, such as jobs.list_jobs".into()))?;
    let Some(runner) = Runner::named(name) else {
        let hint = closest(name, RUNNERS.iter().map(|it| it.name))
            .map(|known| format!(" Did you mean '{known}'?"));
        return Err(Failure::Usage(format!(
            "'{name}' is not available.{}",
            hint.unwrap_or_default()
        )));
    };
    if !matches!(runner.action, Action::Orchestrate(_)) {
        orchestrate::refuse_its_flags(name, &flags)?;
    }
    let is_strict = flags.remove("strict").is_some();
    let arguments = match runner.action {
        Action::CheckTree if is_strict => {
            Arguments::unchecked(&[words, &["strict=True".to_owned()]].concat())
        }
        _ if is_strict => return Err(Failure::Usage("--strict goes with tree.check".into())),
        Action::Orchestrate(_) => Arguments::unchecked(words),
        // It checks its own, and tells of a wrong one as it does of a fault in the tree.
        Action::CheckTree => Arguments::unchecked(words),
        _ => runner.bind(Vec::from_iter(words.iter().map(Value::from)).into())?,
    };
    let site = Site::load(flags)?;
    logging::configure(&site.controller.config)?;
    if let Action::Orchestrate(form) = runner.action {
        return orchestrate::run(site, form, words);
    }
    if runner.name == "jobs.plan" {
        return jobs::plan(site, &arguments);
    }
    let screen = Screen::new(&site.controller.config)?;
    let call = Call {
        site,
        screen,
        arguments,
    };
    match runner.action {
        Action::Query(query) => jobs::ask(call, runner.name, query),
        Action::History(query) => history::ask(call, query),
        Action::Ping(listed) => site::ping(call, listed),
        Action::Upkeep(work) => site::keep_up(call, work),
        Action::Orchestrate(form) => orchestrate::run(call.site, form, words),
        Action::ClusterStatus => cluster_status::show(call),
        Action::ClusterWorker => worker::work(call),
        Action::Bundle => site::bundle(call),
        Action::Cancel => jobs::cancel(call),
        Action::Collect => jobs::collect(call),
        Action::Flush => jobs::flush(call),
        Action::ListHeld => site::print_held(call, false),
        Action::CloseHeld => site::print_held(call, true),
        Action::FollowJob => follow::follow(call),
        Action::FollowEvents => event::follow(call),
        Action::CheckTree => site::check_tree(call),
    }
}
