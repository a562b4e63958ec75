//! `--plan`, `--review` and `--apply-plan`.

use std::sync::Arc;

use rsalt_value::{Value, to_value};
use rsalt_wire::Jid;

use super::exit::{self, Failure};
use super::screen::Screen;
use super::site::Site;
use super::{again, request, run};
use crate::jobs;
use crate::library::again::Lookup;
use crate::library::plan::check_can_be_planned;
use crate::library::{Controller, Job};
use crate::model::{Config, JobSpec, Plan, Work};
use crate::output::{StatusLine, hosts, plan_as_text, some_of};

const MARKDOWN: &str = "markdown";

pub fn is_wanted(config: &Config) -> bool {
    config.settings.ssh_plan || config.settings.ssh_review
}

/// Refuses flags that exclude each other.
pub fn check_flags(config: &Config) -> Result<(), Failure> {
    let settings = &config.settings;
    let given = [
        ("--plan", settings.ssh_plan),
        ("--review", settings.ssh_review),
        ("--apply-plan", settings.ssh_apply_plan.is_some()),
        ("--retry-failed", settings.retry_jid.is_some()),
    ];
    let given = Vec::from_iter(given.iter().filter(|it| it.1).map(|it| it.0));
    let changes_hosts = settings.ssh_review || settings.ssh_apply_plan.is_some();
    let other = match given[..] {
        [_, second, ..] => second,
        [_] if changes_hosts && settings.drift => "--drift",
        [_] if changes_hosts && settings.ssh_dry_run => "--dry-run",
        [_] if settings.ssh_apply_plan.is_some() && settings.undo_jid.is_some() => "--undo",
        [_] if changes_hosts && settings.ssh_async => "--async",
        [_] if is_wanted(config) && settings.output.as_deref() == Some("junit") => "--out junit",
        _ => return Ok(()),
    };
    Err(Failure::Usage(format!(
        "{} does not go with {other}",
        given[0]
    )))
}

/// The screen for a job's answers, which have no Markdown form.
fn screen(config: &Config) -> Result<Screen, Failure> {
    match config.settings.output.as_deref() {
        Some(MARKDOWN) => Screen::new(&config.with("output", Value::None)),
        _ => Screen::new(config),
    }
}

/// As [`screen`], if the flags ask for a plan.
pub fn screen_if_wanted(config: &Config) -> Result<Screen, Failure> {
    match is_wanted(config) {
        true => screen(config),
        false => Screen::new(config),
    }
}

/// Runs the job as a plan, and shows that. With `--review` it then asks, and applies it.
pub fn make(mut site: Site, job: Job) -> Result<u8, Failure> {
    let config = Arc::clone(&site.controller.config);
    let mut dry = job.clone().plan();
    check_can_be_planned(&dry.work).map_err(|fault| Failure::Usage(fault.to_string()))?;
    let is_review = config.settings.ssh_review;
    let operator = site.controller.prompter.clone().filter(|_| is_review);
    if is_review && operator.is_none() {
        return Err(Failure::Usage(
            "--review needs a terminal to ask on. Use --plan, and then --apply-plan JID".into(),
        ));
    }
    let quiet = config.with("output", "quiet");
    let quiet = Screen::new(&quiet.with("output_file", Value::None))?;
    if config.settings.ssh_async {
        return run::run(site.controller, dry, quiet);
    }
    let store = site.open_store()?;
    // Under `--review`, `--jid` is for the real run.
    let jid = dry.jid.take().filter(|_| !is_review);
    let jid = dry.jid.insert(jid.unwrap_or_else(Jid::now)).clone();
    let code = run::run(site.controller.clone(), dry, quiet)?;
    let stored = store.job(&jid)?;
    let plan = jobs::plan::read(&store.to_act_on(&stored)?, &stored)?;
    show(&config, &plan)?;
    let is_open = code != exit::INTERRUPTED && !plan.changed.is_empty();
    let Some(operator) = operator.filter(|_| is_open) else {
        return Ok(code);
    };
    if !operator.confirm(&format!("Apply this to {}?", hosts(plan.changed.len()))) {
        StatusLine::say("Nothing was changed.");
        return Ok(exit::DRIFT);
    }
    let (mut chosen, work) = (job.chosen().to_vec(), job.work.clone());
    let changed = std::collections::HashSet::<&String>::from_iter(&plan.changed);
    chosen.retain(|host| host.is_controller || changed.contains(&host.id));
    let mut real = match jobs::plan::is_undo(&stored) {
        true => job,
        false => job.applying(&stored, work),
    };
    // The plan has picked them.
    real.pace.take_subset()?;
    let screen = screen(&config.with("output_file_append", true))?;
    let code = run::run(site.controller, real.on(chosen), screen)?;
    Ok(match plan.unplanned().is_empty() {
        true => code,
        false => code.max(exit::HOST_TROUBLE),
    })
}

/// `words` give the plan's secret arguments again.
pub fn apply(mut site: Site, jid: &Jid, words: &[String]) -> Result<u8, Failure> {
    let store = site.open_store()?;
    let stored = site.stored_job(jid)?;
    let jid = &stored.jid;
    let plan = jobs::plan::read_unused(&store, &stored)?;
    let mut site = site.as_for(&stored)?;
    forget_drift(&mut site.controller);
    let config = Arc::clone(&site.controller.config);
    let screen = Screen::new(&config)?;
    if (stored.inventory.as_ref()).is_some_and(|hosts| hosts.first_secret().is_some()) {
        return Err(Failure::Usage(format!(
            "plan {jid} was given its hosts by a program, with secrets that were not stored. Apply it from there"
        )));
    }
    if config.settings.preview_target {
        return screen.print(super::found(plan.changed)?.into_iter().collect());
    }
    let unplanned = plan.unplanned();
    if !unplanned.is_empty() {
        StatusLine::say(&format!(
            "Left out, since the plan has nothing for {}: {}",
            hosts(unplanned.len()),
            some_of(&unplanned, run::NAMES_SHOWN),
        ));
    }
    if plan.changed.is_empty() {
        StatusLine::say(&format!("Plan {jid} has no changes."));
        return Ok(exit::OK);
    }
    let work = work_of(&mut site, &stored, &plan, words)?;
    let chosen = (site.controller).hosts_of(&stored, &plan.changed, Lookup::Anywhere)?;
    let least_code = match chosen.len() < plan.changed.len() && !stored.is_orchestration() {
        true => exit::HOST_TROUBLE,
        false => exit::OK,
    };
    let mut job = Job::new("*", work.function()).applying(&stored, work);
    job.jid = config.settings.jid.clone().transpose()?;
    let chosen = super::found(chosen).map_err(|_| site.no_match())?;
    let job = site.with_own_flags(job)?.on(chosen);
    Ok(run::run(site.controller, job, screen)?.max(least_code))
}

pub fn show(config: &Config, plan: &Plan) -> Result<u8, Failure> {
    let screen = screen(config)?;
    match config.settings.output.as_deref() {
        Some(MARKDOWN) => screen.print_own(|_| plan.to_markdown()),
        None | Some("highstate" | "nested" | "grouped") => {
            screen.print_own(|style| plan_as_text(plan, style))
        }
        Some(_) => screen.print(to_value(plan).map_err(|it| Failure::Output(it.to_string()))?),
    }
}

/// Asks for all that the store lacks.
fn work_of(
    site: &mut Site,
    stored: &JobSpec,
    plan: &Plan,
    words: &[String],
) -> Result<Work, Failure> {
    let given = request::arguments(&site.controller.config, words);
    site.meet_the_operator_for(stored, &plan.changed)?;
    again::with_secrets(site, stored, given, "--apply-plan")
}

/// A plan that was also a drift check is applied as any other.
fn forget_drift(controller: &mut Controller) {
    controller.overrides.remove("drift");
    controller.config = Arc::new(controller.config.with("drift", false));
}
