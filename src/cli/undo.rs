//! `--undo`.

use rsalt_arguments::words;
use rsalt_value::Value;
use rsalt_wire::Jid;

use super::exit::{self, Failure};
use super::site::Site;
use super::{again, ask, request, run};
use crate::jobs::Store;
use crate::library::again::Lookup;
use crate::library::undo::{UNDO, UndoPlan, why_no_journal};
use crate::library::{Job, Refusal};
use crate::model::{self, Caution, Config, JobSpec, Pace, Work};
use crate::output::StatusLine;
use crate::roster::{Target, TargetKind};

/// `words` are a target that narrows the hosts, and named arguments such as `test=True`.
pub fn undo(mut site: Site, jid: &Jid, words: &[String]) -> Result<u8, Failure> {
    let store = site.open_store()?;
    let stored = site.controller.job_to_undo(jid, &model::operator())?;
    let is_last = stored.jid != *jid;
    let mut site = site.as_for(&as_undone(&stored, &site.controller.config))?;
    let config = site.controller.config.clone();
    let screen = super::plan::screen_if_wanted(&config)?;
    let asked = site.with_own_flags(asked_by(&config, words)?)?;
    if is_last {
        point_to_an_earlier(&store, &config, &stored)?;
    }
    let plan = UndoPlan::of(&store, &config, &stored)?;
    if !config.settings.preview_target && !plan.hosts.is_empty() {
        site.meet_the_operator_for(&stored, &plan.ids())?;
        again::collect_all(&site, &plan.jobs)?;
    }
    let job = match site.controller.undoing(&stored, asked, Lookup::Anywhere) {
        Err(Refusal::NoHosts) => {
            let (jid, hosts) = (&stored.jid, run::listed(&plan.ids()));
            log::warn!(
                "A target chooses among the hosts where job {jid} can be undone. It has {hosts}"
            );
            return Err(site.no_match());
        }
        job => job?,
    };
    let ids = Vec::from_iter(job.chosen().iter().map(|host| host.id.clone()));
    if config.settings.preview_target {
        return screen.print(super::found(ids)?.into_iter().collect::<Value>());
    }
    let jid = &stored.jid;
    if ids.is_empty() {
        StatusLine::say(&format!("Job {jid} left no change to undo on any host."));
        return Ok(exit::OK);
    }
    if let Some(retry) = &stored.provenance.retry {
        log::warn!(
            "Job {jid} is a retry. To undo the earlier tries too: --undo {}",
            retry.family
        );
    }
    if super::plan::is_wanted(&config) {
        return super::plan::make(site, job);
    }
    if is_last && !crate::jobs::changes_nothing(&job.work, &config) {
        let ids = match stored.is_orchestration() {
            true => Vec::from_iter(site.controller.hosts_with_journals(&stored)?),
            false => ids,
        };
        confirm(&stored, &ids)?;
    }
    run::run(site.controller, job, screen)
}

/// An undo has the rollout flags that it is given, and none of the job's. It is a dry run if the
/// Saltfile of this folder says so, although the job's is read in its place.
fn as_undone(job: &JobSpec, here: &Config) -> JobSpec {
    let overrides = job.overrides.shallow_copy();
    for name in Pace::NAMES.into_iter().chain(Caution::NAMES) {
        overrides.remove(name);
    }
    overrides.extend(here.settings.test.then_some(("test", true)));
    overrides.extend(here.settings.ssh_dry_run.then_some(("ssh_dry_run", true)));
    JobSpec {
        overrides,
        ..job.clone()
    }
}

fn asked_by(config: &Config, words: &[String]) -> Result<Job, Failure> {
    let (target, named) = match words.first() {
        Some(first) if words::split_named(first).is_none() => request::target(config, words)?,
        _ => (Target::new(TargetKind::Glob, "*"), words),
    };
    request::check_test(named)?;
    let mut args = request::arguments(config, named);
    let is_known = |name: &String| matches!(name.as_str(), "test" | "queue");
    if config.settings.raw_shell || !args.positional.is_empty() || !args.named.keys().all(is_known)
    {
        return Err(Failure::Usage(
            "--undo takes a job id, then at most a target, test=True and queue=True".into(),
        ));
    }
    request::make_dry(config, &mut args)?;
    if config.settings.ssh_force_undo {
        args.named.insert("force".into(), true.into());
    }
    let function = UNDO.to_owned();
    request::job_of(config, target, Work::Call { function, args })
}

/// The newest job is often a look at what the one before it did.
fn point_to_an_earlier(store: &Store, config: &Config, last: &JobSpec) -> Result<(), Failure> {
    if why_no_journal(last, config).is_some() {
        let user = model::operator();
        let is_wanted = |job: &JobSpec| job.is_by(&user) && why_no_journal(job, config).is_none();
        if let Some(JobSpec { jid, call, .. }) = store.newest(&is_wanted)? {
            log::warn!(
                "Your newest job that keeps a journal is {jid}, {}",
                call.function
            );
        }
    }
    Ok(())
}

fn confirm(job: &JobSpec, ids: &[String]) -> Result<(), Failure> {
    let words = job
        .call
        .positional
        .iter()
        .map(|it| format!(" {}", it.shown()));
    let what = format!(
        "job {} ({}{}, started {}) on {}",
        job.jid,
        job.call.function,
        String::from_iter(words),
        job.started.strftime("%Y-%m-%d %H:%M:%S UTC"),
        run::listed(ids)
    );
    match ask::prompter() {
        Some(terminal) if terminal.confirm(&format!("Undo {what}?")) => Ok(()),
        Some(_) => Err(rsalt_diagnostic::Diagnostic::error("nothing was undone").into()),
        None => Err(Failure::Usage(format!(
            "--undo last asks first, and there is no terminal. It means {what}. Name it: --undo {}",
            job.jid
        ))),
    }
}
