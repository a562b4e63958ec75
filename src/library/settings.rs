//! A job's patience and pace: its own settings, over the master config's.

use std::fmt::Display;
use std::num::NonZeroUsize;
use std::str::FromStr;
use std::time::Duration;

use super::{Admission, Job, Refusal};
use crate::config::{as_flag, as_seconds};
use crate::model::{self, Config, Rollout, Share, ThinPolicy, Work};

pub const BATCH: &str = "ssh_batch";
pub const BATCH_WAIT: &str = "ssh_batch_wait";
pub const MAX_FAILURES: &str = "ssh_max_failures";
pub const FAILHARD: &str = "ssh_failhard";
pub const RETRIES: &str = "ssh_retries";
/// The settings that only say how fast a job spreads.
pub const PACE: [&str; 4] = [BATCH, BATCH_WAIT, MAX_FAILURES, FAILHARD];

/// The job as the fleet takes it, or what is wrong with it.
pub fn settled(config: &Config, job: &Job) -> Result<model::Job, Refusal> {
    check(&job.work)?;
    let given = Given { config, job };
    let usual = model::Job::new(job.work.clone());
    let failhard = given
        .is_on(FAILHARD)
        .then_some(Share::Count(NonZeroUsize::MIN));
    Ok(model::Job {
        jid: job.jid.clone().unwrap_or(usual.jid),
        family: match &job.entry {
            Admission::New(from) => from.retry.as_ref().map(|retry| retry.family.clone()),
            Admission::Collect(_) => None,
        },
        collected: match &job.entry {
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
        retries: given.parsed(RETRIES)?.unwrap_or(usual.retries),
        reattach_timeout: given
            .seconds("ssh_reattach_timeout")?
            .unwrap_or(usual.reattach_timeout),
        rollout: match job.work {
            Work::Collect => Rollout::default(),
            _ => Rollout {
                batch: given.parsed(BATCH)?,
                batch_wait: given.seconds(BATCH_WAIT)?.unwrap_or_default(),
                stop_after: failhard.or(given.parsed(MAX_FAILURES)?),
            },
        },
        thin: ThinPolicy {
            wipe: config.is_on("ssh_wipe") || config.is_on("rand_thin_dir"),
            random_dir: config.is_on("rand_thin_dir"),
            reinstall: config.is_on("regen_thin"),
        },
        pre_flight: config.is_on("ssh_run_pre_flight"),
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

struct Given<'a> {
    config: &'a Config,
    job: &'a Job,
}

impl Given<'_> {
    fn text(&self, name: &str) -> Option<String> {
        let own = self.job.settings.get(name).cloned();
        own.or_else(|| self.config.text(name))
    }

    fn is_on(&self, name: &str) -> bool {
        self.text(name).and_then(|text| as_flag(&text.into())) == Some(true)
    }

    fn parsed<T: FromStr<Err: Display>>(&self, name: &'static str) -> Result<Option<T>, Refusal> {
        self.read(name, str::parse)
    }

    fn seconds(&self, name: &'static str) -> Result<Option<Duration>, Refusal> {
        self.read(name, |text| {
            as_seconds(&text.into()).ok_or("it must be a number of seconds")
        })
    }

    fn read<T, E: Display>(
        &self,
        name: &'static str,
        read: impl Fn(&str) -> Result<T, E>,
    ) -> Result<Option<T>, Refusal> {
        let checked = |text: String| {
            read(&text).map_err(|cause| Refusal::Setting {
                name,
                cause: cause.to_string(),
                text,
            })
        };
        self.text(name).map(checked).transpose()
    }
}
