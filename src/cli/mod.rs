//! The `rsalt-ssh` command: a command line in, a job run and shown, an exit code out.

mod again;
#[cfg(feature = "api")]
pub mod api;
mod ask;
mod background;
mod completion;
pub mod copy;
mod exit;
mod feed;
mod flags;
mod logging;
mod parser;
mod pause;
mod piped;
mod plan;
mod raw;
mod request;
mod run;
pub mod runner;
mod saltfile;
mod screen;
mod shortened;
mod signals;
mod site;
mod spooled_input;
mod stdin;
mod undo;

use std::process::ExitCode;
use std::sync::Arc;

use rsalt_value::{Dict, Value, dict};

use self::exit::Failure;
use self::parser::Program;
use self::screen::Screen;
use self::site::Site;
use crate::roster::Target;

pub fn main() -> ExitCode {
    enter(execute)
}

/// What each program does before and after its own work.
fn enter(execute: fn() -> Result<u8, Failure>) -> ExitCode {
    if cfg!(target_feature = "crt-static") {
        rsalt_net::avoid_nss_modules();
    }
    logging::start();
    ExitCode::from(execute().unwrap_or_else(Failure::report))
}

fn execute() -> Result<u8, Failure> {
    let program = Program::ssh();
    if let Some(code) = completion::if_asked(&program, completion::Words::Call) {
        return code;
    }
    let line = raw::parse(&program, &Vec::from_iter(std::env::args_os()))?;
    let (flags, words) = (line.flags.clone(), line.words.clone());
    // Before any flag is acted on, since `-c` or `-V` may be the command's.
    if flags.contains_key("raw_shell") {
        raw::check(&line)?;
    }
    feed::check_flags(&line)?;
    if let Some(text) = parser::about_the_program(&program, &flags)? {
        return screen::print_text(text);
    }
    let mut site = Site::load(flags)?;
    let config = Arc::clone(&site.controller.config);
    if config.settings.raw_shell && !line.flags.contains_key("raw_shell") {
        raw::check(&line)?;
    }
    logging::configure(&config)?;
    plan::check_flags(&config)?;
    if let Some(jid) = config.settings.ssh_apply_plan.clone().transpose()?
        && !config.settings.list_hosts
    {
        return plan::apply(site, &jid, &words);
    }
    match config.settings.undo_jid.clone().transpose()? {
        Some(_)
            if config.settings.retry_jid.is_some() || config.settings.retry_outcomes.is_some() =>
        {
            return Err(Failure::Usage(
                "--undo does not go with --retry-failed or --outcomes".into(),
            ));
        }
        Some(jid) if !config.settings.list_hosts => return undo::undo(site, &jid, &words),
        None if line.flags.contains_key("ssh_force_undo") => {
            return Err(Failure::Usage("--force-undo goes with --undo".into()));
        }
        _ => {}
    }
    match config.settings.retry_jid.clone().transpose()? {
        Some(jid) if !config.settings.list_hosts => return again::retry(site, &jid, &words),
        None if config.settings.retry_outcomes.is_some() => {
            return Err(Failure::Usage("--outcomes goes with --retry-failed".into()));
        }
        _ => {}
    }
    let screen = plan::screen_if_wanted(&config)?;
    if config.settings.list_hosts {
        return list_hosts(&site, &screen);
    }
    let (target, words) = request::target(&config, &words)?;
    if config.settings.preview_target {
        return preview(&site, &target, &screen);
    }
    let job = request::job(&config, target.clone(), words)?;
    let job = site.with_own_flags(site.with_last_jid(job)?)?;
    site.meet_the_operator()?;
    let hosts = site.hosts_for(&target)?;
    let job = feed::fill(&config, job.on(hosts))?;
    if plan::is_wanted(&config) {
        return plan::make(site, job);
    }
    run::run(site.controller, job, screen)
}

fn list_hosts(site: &Site, screen: &Screen) -> Result<u8, Failure> {
    let records = site.controller.records();
    let roster = records.roster();
    let addresses = Dict::from_iter(roster.all()?.into_iter().map(|host| (host.id, host.host)));
    screen.print(dict! {roster.name() => addresses}.into())
}

fn preview(site: &Site, target: &Target, screen: &Screen) -> Result<u8, Failure> {
    let records = site.controller.records();
    let hosts = found(records.roster().preview(target, &records)?).map_err(|_| site.no_match())?;
    screen.print(hosts.into_iter().map(|host| host.id).collect::<Value>())
}

fn found<T>(hosts: Vec<T>) -> Result<Vec<T>, Failure> {
    if hosts.is_empty() {
        Err(Failure::NoMatch)
    } else {
        Ok(hosts)
    }
}
