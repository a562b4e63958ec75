//! A job's patience, pace and safeguards: its own settings, over the master config's.

use rsalt_wire::Streaming;

use super::{Job, Refusal};
use crate::jobs::effect_of;
use crate::model::{
    self, Argument, Caution, Config, Effect, Pace, PlanRole, Policy, Rollout, Safeguards,
    ThinPolicy, Work,
};

/// It also says what is wrong with the job.
pub fn policy(config: &Config, job: &Job) -> Result<Policy, Refusal> {
    check(&job.work)?;
    let patience = Policy {
        streaming: match job.streams || config.settings.ssh_stream {
            true => Streaming::Live,
            false => Streaming::WhenSlow,
        },
        ..patience(config, job.retries)?
    };
    if let Work::Collect = job.work {
        let caution = job.caution.without_health();
        let safeguards = caution.safeguards(&Caution::default(), Effect::StateRun)?;
        return Ok(Policy {
            safeguards,
            ..patience
        });
    }
    let safeguards = safeguards(config, job)?;
    let rollout = pace(config, job).rollout(safeguards.rollback, job.ask.clone())?;
    Ok(Policy {
        // A plan's pace is meant for the job that applies it.
        rollout: if job.makes_plan() {
            Rollout::default()
        } else {
            rollout
        },
        safeguards,
        ..patience
    })
}

/// A policy with no rollout and no safeguards.
pub fn patience(config: &Config, retries: Option<u32>) -> Result<Policy, Refusal> {
    let (settings, usual) = (&config.settings, Policy::default());
    let retries = retries.map(Ok).or_else(|| settings.ssh_retries.clone());
    Ok(Policy {
        retries: retries.transpose()?.unwrap_or(usual.retries),
        reattach_timeout: settings
            .ssh_reattach_timeout
            .unwrap_or(usual.reattach_timeout),
        thin: ThinPolicy {
            wipe: settings.ssh_wipe || settings.rand_thin_dir,
            random_dir: settings.rand_thin_dir,
            reinstall: settings.regen_thin,
        },
        pre_flight: settings.ssh_run_pre_flight,
        ..usual
    })
}

pub fn pace(config: &Config, job: &Job) -> Pace {
    let mut pace = job.pace.over(&config.settings.pace);
    if effect_of(&job.work, config) == Effect::DryRun {
        pace.pause = None;
    }
    pace
}

/// Those to store with the job. A plan keeps them for the job that applies it.
pub fn kept_safeguards(config: &Config, job: &Job, policy: &Policy) -> Result<Safeguards, Refusal> {
    Ok(match job.makes_plan() {
        true => (job.caution).safeguards(&config.settings.caution, Effect::StateRun)?,
        false => policy.safeguards.clone(),
    })
}

fn safeguards(config: &Config, job: &Job) -> Result<Safeguards, Refusal> {
    let usual = &config.settings.caution;
    let applies_plan = matches!(job.provenance.plan, Some(PlanRole::Applies(_)));
    let retried = (job.earlier.as_ref()).filter(|_| job.provenance.retry.is_some() || applies_plan);
    if let Some(Argument::Secret { shown }) = retried.and_then(|it| it.health.as_ref())
        && job.caution.health.is_none()
        && !(usual.health.iter()).any(|it| Argument::of_command(it, &[]).shown() == *shown)
    {
        return Err(Refusal::job(format!(
            "the job's health command may hold a secret, so it was not stored. Give it again: {shown}"
        )));
    }
    Ok((job.caution).safeguards(usual, effect_of(&job.work, config))?)
}

/// Neither input nor a script is stored, and only the command line can give them.
pub fn check_feed(job: &Job) -> Result<(), Refusal> {
    let was_fed = job.earlier.as_ref().is_some_and(|it| it.has_stdin);
    if was_fed && job.feed.stdin.is_none() && !matches!(job.work, Work::Collect) {
        return Err(Refusal::job(
            "the job's input was not stored. Give it again: rsalt-ssh --retry-failed JID --stdin < FILE",
        ));
    }
    if job.work.sent_script().is_some() && job.feed.script.is_none() {
        return Err(Refusal::job(
            "only rsalt-ssh can send a script from the controller",
        ));
    }
    Ok(())
}

pub fn is_function(name: &str) -> bool {
    name.contains('.') && !name.contains(|c: char| c == '/' || c.is_whitespace() || c.is_control())
}

fn check(work: &Work) -> Result<(), Refusal> {
    match work {
        Work::Call { function, .. } if function == model::RAW => {
            Err(Refusal::job("a shell command takes no arguments"))
        }
        Work::Call { function, .. } if !is_function(function) => Err(Refusal::job(format!(
            "{function:?} is not a function such as test.ping"
        ))),
        _ => Ok(()),
    }
}
