//! A job's patience and pace: its own settings, over the master config's.

use super::{Admission, Job, Refusal};
use crate::model::{self, Config, Rollout, ThinPolicy, Work};

/// The job as the fleet takes it, or what is wrong with it.
pub fn settled(config: &Config, job: &Job) -> Result<model::Job, Refusal> {
    check(&job.work)?;
    let settings = &config.settings;
    let usual = model::Job::new(job.work.clone());
    let retries = job.retries.map(Ok).or_else(|| settings.ssh_retries.clone());
    Ok(model::Job {
        jid: job.jid.clone().unwrap_or(usual.jid),
        family: match &job.admission {
            Admission::New(from) => from.retry.as_ref().map(|retry| retry.family.clone()),
            Admission::Collect(_) => None,
        },
        collected: match &job.admission {
            Admission::New(_) => None,
            Admission::Collect(stored) => {
                let whole = stored
                    .spec
                    .call
                    .with_secrets(rsalt_value::Args::new(), |_| Err(()));
                whole.ok().map(|(work, _)| work)
            }
        },
        user: job.user.clone().unwrap_or(usual.user),
        target: job.target.expression.clone(),
        target_type: job.target.kind.as_str().to_owned(),
        retries: retries.transpose()?.unwrap_or(usual.retries),
        reattach_timeout: settings
            .ssh_reattach_timeout
            .unwrap_or(usual.reattach_timeout),
        rollout: match job.work {
            Work::Collect => Rollout::default(),
            _ => job.pace.over(&settings.pace).rollout()?,
        },
        thin: ThinPolicy {
            wipe: settings.ssh_wipe || settings.rand_thin_dir,
            random_dir: settings.rand_thin_dir,
            reinstall: settings.regen_thin,
        },
        pre_flight: settings.ssh_run_pre_flight,
        ..usual
    })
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
