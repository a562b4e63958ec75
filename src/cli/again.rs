//! `--retry-failed`.

use rsalt_value::{Args, Value};
use rsalt_wire::Jid;

use super::exit::{self, Failure};
use super::screen::Screen;
use super::site::Site;
use super::{feed, flags, request, run};
use crate::jobs::changes_nothing;
use crate::library::again::{self, Lookup, RetryPlan};
use crate::library::unrecorded_test;
use crate::model::{Config, Inputs, JobSpec, Missing, Outcome, Work};
use crate::output::{StatusLine, hosts, some_of};

/// `words` give the job's secret arguments again.
pub fn retry(mut site: Site, jid: &Jid, words: &[String]) -> Result<u8, Failure> {
    let store = site.open_store()?;
    let stored = site.stored_job(jid)?;
    let jid = &stored.jid;
    let mut site = site.as_for(&stored)?;
    let config = site.controller.config.clone();
    let screen = Screen::new(&config)?;
    let mut wanted = wanted_outcomes(&config)?;
    // They are those of its steps' hosts.
    let of_steps = wanted.take_if(|_| stored.is_orchestration());
    if (stored.inventory.as_ref()).is_some_and(|hosts| hosts.first_secret().is_some()) {
        return Err(Failure::Usage(format!(
            "job {jid} was given its hosts by a program, with secrets that were not stored. Retry it from there"
        )));
    }
    if config.settings.drift && !stored.overrides.contains_key("drift") {
        return Err(Failure::Usage(format!(
            "--retry-failed repeats job {jid} as it was, so it cannot make it a --drift check"
        )));
    }
    let was_dry = |inputs: &Inputs| changes_nothing(&stored.call.shown(), &inputs.over(&config));
    if config.settings.ssh_dry_run && !stored.inputs.as_ref().is_some_and(was_dry) {
        return Err(Failure::Usage(format!(
            "--retry-failed repeats job {jid} as it was, so it cannot make it a --dry-run"
        )));
    }
    let early = RetryPlan::of(&store, &stored, wanted.as_deref())?;
    if config.settings.preview_target {
        return preview(early, screen);
    }
    site.meet_the_operator_for(&stored, &[early.hosts, early.unknown].concat())?;

    collect_all(&site, &again::idle_family(&store, &stored)?)?;
    let plan = RetryPlan::of(&store, &stored, wanted.as_deref())?;
    let mut least_code = exit::OK;
    if !plan.unknown.is_empty() {
        least_code = exit::HOST_TROUBLE;
        StatusLine::say(&format!(
            "Left out, since the job may have run or may still run there, {}: {}\n  To run it there all the same: --outcomes no-return",
            hosts(plan.unknown.len()),
            some_of(&plan.unknown, run::NAMES_SHOWN),
        ));
    }
    if plan.hosts.is_empty() {
        StatusLine::say(&format!("No host of job {jid} needs it again."));
        return Ok(least_code);
    }
    request::check_test(words)?;
    let mut given = match words {
        // A shell command is text, even where it starts as `NAME=value`.
        [command] if stored.call.is_raw() => Args::new().arg(command.as_str()),
        _ => request::arguments(&config, words),
    };
    let test = unrecorded_test::for_retry(&store, &stored, &config, &mut given)?;
    let work = unrecorded_test::add(with_secrets(&site, &stored, given, "--retry-failed")?, test);
    let chosen = site
        .controller
        .hosts_of(&stored, &plan.hosts, Lookup::Anywhere)?;
    if chosen.len() < plan.hosts.len() {
        least_code = exit::HOST_TROUBLE;
    }
    let mut job =
        again::job_of(&stored, work).on(super::found(chosen).map_err(|_| site.no_match())?);
    job.provenance.retry = Some(plan.retry);
    job.provenance.is_copy = stored.provenance.is_copy;
    job.repeats_unknown = of_steps.is_some_and(|it| it.contains(&Outcome::NoReturn));
    job.jid = config.settings.jid.clone().transpose()?;
    let job = feed::fill(&config, site.with_own_flags(job)?)?;
    Ok(run::run(site.controller, job, screen)?.max(least_code))
}

/// Gathers the results that hosts may still hold of these jobs.
pub fn collect_all(site: &Site, jobs: &[JobSpec]) -> Result<(), Failure> {
    for job in jobs {
        let collection = site.controller.collection(job, Lookup::Anywhere)?;
        if let count @ 1.. = collection.chosen().len() {
            StatusLine::say(&format!("Collecting job {} from {}", job.jid, hosts(count)));
            run::quietly(&site.controller, collection)?;
        }
    }
    Ok(())
}

/// Lists the hosts that need the job, as far as the store knows. It collects from none.
fn preview(plan: RetryPlan, screen: Screen) -> Result<u8, Failure> {
    if !plan.unknown.is_empty() {
        log::warn!(
            "The result is not known for {}. A retry would first try to collect it",
            some_of(&plan.unknown, run::NAMES_SHOWN)
        );
    }
    screen.print(super::found(plan.hosts)?.into_iter().collect::<Value>())
}

fn wanted_outcomes(config: &Config) -> Result<Option<Vec<Outcome>>, Failure> {
    let flag = flags::spelling("retry_outcomes");
    let parse =
        |name: &String| Outcome::named(name).map_err(|it| Failure::Usage(format!("{flag}: {it}")));
    let names = config.settings.retry_outcomes.as_ref();
    names.map(|all| all.iter().map(parse).collect()).transpose()
}

/// Fills each secret argument from the command line, or else from the terminal.
pub fn with_secrets(site: &Site, job: &JobSpec, given: Args, flag: &str) -> Result<Work, Failure> {
    let ask = |secret: Missing| {
        let (what, example) = match secret {
            Missing::Place(place) => (format!("The job's argument {place}"), "VALUE".to_owned()),
            Missing::Name(name) => (format!("The job's {name}="), format!("{name}=VALUE")),
        };
        let terminal = site.controller.prompter.as_ref();
        let typed = terminal.and_then(|terminal| terminal.secret(&format!("{what}: ")));
        let missing = || {
            Failure::Usage(format!(
                "{what} may be secret, so it was not stored. Give it again: {flag} JID {example}"
            ))
        };
        let typed =
            rsalt_arguments::words::parse(&[format!("value={}", typed.ok_or_else(missing)?)]);
        Ok::<_, Failure>(typed.named.into_values().next().unwrap_or_default())
    };
    let (work, spare) = job.call.with_secrets(given, ask)?;
    if !spare.is_empty() {
        return Err(Failure::Usage(format!(
            "{flag} runs the same job again, so it takes no target, function or new argument"
        )));
    }
    Ok(work)
}
