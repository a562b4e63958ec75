//! A job's patience and pace: its own settings, over the master config's.

use super::{Job, Refusal};
use crate::model::{self, Config, Policy, Rollout, ThinPolicy, Work};

/// It also says what is wrong with the job.
pub fn policy(config: &Config, job: &Job) -> Result<Policy, Refusal> {
    check(&job.work)?;
    let (settings, usual) = (&config.settings, Policy::default());
    let retries = job.retries.map(Ok).or_else(|| settings.ssh_retries.clone());
    Ok(Policy {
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
