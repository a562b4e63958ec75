//! Settings and words in, a target and a job out.

use std::num::NonZeroUsize;
use std::time::Duration;

use rsalt_sls::args;
use rsalt_value::Args;

use super::exit::Failure;
use super::{flags, parsed};
use crate::config::{as_seconds, as_texts};
use crate::model::{Config, Job, Rollout, Share, ThinPolicy, Work};
use crate::roster::{Target, TargetKind};

/// The functions that take `test=True`.
const STATE_RUNS: [&str; 7] = [
    "apply",
    "highstate",
    "sls",
    "sls_id",
    "top",
    "single",
    "high",
];

/// The target, and the words after it.
pub fn target<'a>(config: &Config, words: &'a [String]) -> Result<(Target, &'a [String]), Failure> {
    let (expression, rest) = words
        .split_first()
        .filter(|(first, _)| !first.is_empty())
        .ok_or_else(too_few)?;
    let kind = config
        .text(flags::TARGET)
        .and_then(|name| TargetKind::named(&name));
    let mut target = Target::new(kind.unwrap_or(TargetKind::Glob), expression);
    target.delimiter = config
        .text("delimiter")
        .filter(|text| !text.is_empty())
        .unwrap_or(target.delimiter);
    Ok((target, rest))
}

pub fn job(config: &Config, target: &Target, words: &[String]) -> Result<Job, Failure> {
    let job = Job {
        target: target.expression.clone(),
        target_type: target.kind.as_str().to_owned(),
        ..Job::new(work(config, words)?)
    };
    with_settings(config, job)
}

/// The job with the jid, the patience and the pace that the settings ask for.
pub fn with_settings(config: &Config, usual: Job) -> Result<Job, Failure> {
    let failhard = config
        .is_on("ssh_failhard")
        .then_some(Share::Count(NonZeroUsize::MIN));
    Ok(Job {
        jid: parsed(config, "jid")?.unwrap_or_else(|| usual.jid.clone()),
        retries: parsed(config, "ssh_retries")?.unwrap_or(usual.retries),
        reattach_timeout: seconds(config, "ssh_reattach_timeout").unwrap_or(usual.reattach_timeout),
        rollout: Rollout {
            batch: parsed(config, "ssh_batch")?,
            batch_wait: seconds(config, "ssh_batch_wait").unwrap_or_default(),
            stop_after: failhard.or(parsed(config, "ssh_max_failures")?),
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

fn work(config: &Config, words: &[String]) -> Result<Work, Failure> {
    let (function, rest) = words.split_first().ok_or_else(too_few)?;
    let is_raw = config.is_on("raw_shell");
    let is_state_run = function
        .strip_prefix("state.")
        .is_some_and(|name| STATE_RUNS.contains(&name));
    if config.is_on("drift") && (is_raw || !is_state_run) {
        return Err(Failure::Usage(
            "--drift needs a state run, such as state.apply".into(),
        ));
    }
    if is_raw {
        return Ok(Work::Raw {
            command: words.join(" "),
        });
    }
    if !function.contains('.') || function.contains([' ', '/']) {
        return Err(Failure::Usage(format!(
            "`{function}` is not a function such as test.ping. For a shell command, add -r. \
             If the shell expanded your target, put it in quotes"
        )));
    }
    let mut args = arguments(config, rest);
    if config.is_on("drift")
        && args
            .named
            .insert("test".into(), true.into())
            .is_some_and(|test| !test.is_truthy())
    {
        return Err(Failure::Usage(
            "--drift is a dry run, so it cannot go with test=False".into(),
        ));
    }
    Ok(Work::Call {
        function: function.clone(),
        args,
    })
}

pub fn arguments(config: &Config, words: &[String]) -> Args {
    let listed = config
        .get("no_parse")
        .or_else(|| Some(std::env::var("SALT_NO_PARSE").ok()?.into()));
    let listed = listed
        .and_then(|names| as_texts(&names))
        .unwrap_or_default();
    let is_text = |name: &str| {
        listed
            .iter()
            .flat_map(|names| names.split(','))
            .any(|it| it.trim() == name)
    };
    let kept = words
        .iter()
        .filter_map(|word| args::split_named(word))
        .filter(|(name, _)| is_text(name));
    kept.fold(args::parse(words), |args, (name, text)| {
        args.kwarg(name, text)
    })
}

fn seconds(config: &Config, name: &str) -> Option<Duration> {
    as_seconds(&config.get(name)?)
}

fn too_few() -> Failure {
    Failure::Usage(
        "Insufficient arguments: give a target and a function, as in `rsalt-ssh '*' test.ping`"
            .into(),
    )
}
