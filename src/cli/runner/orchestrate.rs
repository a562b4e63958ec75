//! `state.orchestrate` and its kin, and the flags that go back to a stored job.

use std::sync::Arc;

use rsalt_value::Dict;

use crate::cli::exit::{self, Failure};
use crate::cli::site::Site;
use crate::cli::{again, flags, plan, request, run, undo};
use crate::library::Job;
use crate::library::orchestrate::Form;

/// What `salt-run` exits with when an orchestration has failed.
const FAILED: u8 = 1;

/// The settings whose flags make sense only with an orchestration.
#[rustfmt::skip]
const OWN_SETTINGS: [&str; 14] = [
    "ssh_note",
    "jid", "ssh_async", "ssh_plan", "ssh_review", "ssh_apply_plan", "retry_jid", "retry_outcomes",
    "undo_jid", "ssh_force_undo", "ssh_dry_run", "ssh_deadline", "show_jid", "ssh_persist",
];

pub fn refuse_its_flags(runner: &str, given: &Dict) -> Result<(), Failure> {
    match OWN_SETTINGS.iter().find(|it| given.contains_key(it)) {
        Some(setting) => Err(Failure::Usage(format!(
            "{} goes with state.orchestrate, not with {runner}",
            flags::spelling(setting)
        ))),
        None => Ok(()),
    }
}

pub fn run(mut site: Site, form: Form, words: &[String]) -> Result<u8, Failure> {
    let config = Arc::clone(&site.controller.config);
    plan::check_flags(&config)?;
    request::check_test(words)?;
    let mut args = request::arguments(&config, words);
    request::make_dry(&config, &mut args)?;
    let work = form.work(args)?;
    let screen = plan::screen_if_wanted(&config)?;
    site.meet_the_operator()?;
    if form == Form::Show {
        let (value, is_ok) = site.controller.show_orchestration(&work)?;
        screen.print(value)?;
        return Ok(if is_ok { exit::OK } else { FAILED });
    }
    let mut job = Job::orchestration(work);
    job.jid = config.settings.jid.clone().transpose()?;
    let job = site.controller.on_itself(site.with_own_flags(job)?)?;
    match plan::is_wanted(&config) {
        true => plan::make(site, job).map(as_salts),
        false => run::run(site.controller, job, screen).map(as_salts),
    }
}

/// `--apply-plan`, `--undo` or `--retry-failed`, as `rsalt-ssh` does them.
pub fn go_back(site: Site, words: &[String]) -> Result<u8, Failure> {
    plan::check_flags(&site.controller.config)?;
    let settings = site.controller.config.settings.clone();
    let ended = match (
        settings.ssh_apply_plan,
        settings.undo_jid,
        settings.retry_jid,
    ) {
        (Some(jid), None, None) => plan::apply(site, &jid?, words),
        (None, Some(jid), None) => undo::undo(site, &jid?, words),
        (None, None, Some(jid)) => again::retry(site, &jid?, words),
        _ => Err(Failure::Usage(
            "give only one of --apply-plan, --undo and --retry-failed".into(),
        )),
    };
    ended.map(as_salts)
}

fn as_salts(code: u8) -> u8 {
    match code {
        exit::HOST_TROUBLE => FAILED,
        other => other,
    }
}
